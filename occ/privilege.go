package occ

import (
	"fmt"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// checkPrivileges refuses a table on which every read or every write would be denied, and names the
// grants that are missing. A user may hold less than everything on purpose: one that only reads,
// never deletes, or updates only some columns is accepted.
func (db *DB) checkPrivileges(held driver.Privileges, audited bool) error {
	var (
		unreadable []string
		anyColumn  driver.Rights
		version    *driver.ColumnRights
	)
	for _, column := range held.Columns {
		if !column.Select {
			unreadable = append(unreadable, column.Name)
		}
		if column.IsVersion {
			version = &column
		}
		anyColumn.Select = anyColumn.Select || column.Select
		anyColumn.Insert = anyColumn.Insert || column.Insert
		anyColumn.Update = anyColumn.Update || column.Update
	}
	// A service may start as a role that holds nothing, and give each call a role of its own.
	callsMayHaveOtherRoles := db.config.Settings != nil || !db.traits.NoHooks
	if callsMayHaveOtherRoles && anyColumn == (driver.Rights{}) {
		return nil
	}

	var grants []string
	grant := func(privileges, table string) {
		grants = append(grants, fmt.Sprintf("GRANT %s ON %s TO %s", privileges, table, held.Grantee))
	}
	if len(unreadable) > 0 {
		grant("SELECT ("+strings.Join(unreadable, ", ")+")", held.Table)
	}
	if anyColumn.Update && version != nil && !version.Update {
		grant("UPDATE ("+version.Name+")", held.Table)
	}
	if anyColumn.Insert || anyColumn.Update {
		for _, need := range db.needsOfAWriter(audited) {
			rights, exists := held.OwnTables[need.table]
			if exists && !covers(rights, need.least) {
				grant(need.privileges, need.table)
			}
		}
	}
	if len(grants) == 0 {
		return nil
	}
	return fmt.Errorf("this database user lacks privileges that its calls need: %s", strings.Join(grants, "; "))
}

// A tableNeed is what writes need on one of the occ_ tables.
type tableNeed struct {
	table      string
	least      driver.Rights // without these, calls fail
	privileges string        // what to grant, which allows housekeeping too
}

func (db *DB) needsOfAWriter(audited bool) []tableNeed {
	const all = "SELECT, INSERT, UPDATE, DELETE"
	var (
		read   = driver.Rights{Select: true}
		add    = driver.Rights{Select: true, Insert: true}
		change = driver.Rights{Select: true, Insert: true, Update: true}
	)
	needs := []tableNeed{
		{"occ_schema", read, "SELECT"},
		{"occ_migrations", read, "SELECT"},
		{"occ_keys", add, all},
		{"occ_turns", change, all},
	}
	if audited {
		needs = append(needs, tableNeed{"occ_audit", add, "SELECT, INSERT"})
	}
	if db.config.OnReview != nil {
		needs = append(needs, tableNeed{"occ_reviews", change, all}, tableNeed{"occ_review_index", add, all})
	}
	return needs
}

// covers reports whether some rights include others.
func covers(held, needed driver.Rights) bool {
	lacksSelect := needed.Select && !held.Select
	lacksInsert := needed.Insert && !held.Insert
	lacksUpdate := needed.Update && !held.Update
	return !lacksSelect && !lacksInsert && !lacksUpdate
}
