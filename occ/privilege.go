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
	onTable := rightsOnAnyColumn(held.Columns)
	// A service may start as a role that holds nothing, and give each call a role of its own.
	callsMayHaveOtherRoles := db.config.Settings != nil || !db.traits.NoHooks
	if callsMayHaveOtherRoles && onTable == (driver.Rights{}) {
		return nil
	}

	grants := missingOnColumns(held, onTable)
	if onTable.Insert || onTable.Update {
		grants = append(grants, db.missingOnOwnTables(held, audited)...)
	}
	if len(grants) == 0 {
		return nil
	}
	return fmt.Errorf("this database user lacks privileges that its calls need: %s", strings.Join(grants, "; "))
}

// checkOwnTablesArePrivate refuses to keep history and reviews where anybody can read and write them.
func checkOwnTablesArePrivate(held driver.Privileges) error {
	if len(held.OpenToAnybody) == 0 {
		return nil
	}
	return fmt.Errorf("the occ_ tables are granted to the role anon, which a host's API serves to anybody: "+
		"keep them in a private schema, or run REVOKE ALL ON %s FROM anon, and the same for its other roles, such as authenticated",
		strings.Join(held.OpenToAnybody, ", "))
}

func rightsOnAnyColumn(columns []driver.ColumnRights) (rights driver.Rights) {
	for _, column := range columns {
		rights.Select = rights.Select || column.Select
		rights.Insert = rights.Insert || column.Insert
		rights.Update = rights.Update || column.Update
	}
	return rights
}

// missingOnColumns returns the grants that a user lacks on the service's table. Every read selects all
// of its columns, and every update sets its version.
func missingOnColumns(held driver.Privileges, onTable driver.Rights) (grants []string) {
	var unreadable []string
	for _, column := range held.Columns {
		if !column.Select {
			unreadable = append(unreadable, column.Name)
		}
	}
	if len(unreadable) > 0 {
		grants = append(grants, grantStatement("SELECT ("+strings.Join(unreadable, ", ")+")", held.Table, held.Grantee))
	}

	for _, column := range held.Columns {
		if column.IsVersion && onTable.Update && !column.Update {
			grants = append(grants, grantStatement("UPDATE ("+column.Name+")", held.Table, held.Grantee))
		}
	}
	return grants
}

// missingOnOwnTables returns the grants that a user who writes lacks on the occ_ tables.
func (db *DB) missingOnOwnTables(held driver.Privileges, audited bool) (grants []string) {
	for _, need := range db.needsOfAWriter(audited) {
		rights, exists := held.OwnTables[need.table]
		if exists && !covers(rights, need.least) {
			grants = append(grants, grantStatement(need.privileges, need.table, held.Grantee))
		}
	}
	return grants
}

func grantStatement(privileges, table, grantee string) string {
	return fmt.Sprintf("GRANT %s ON %s TO %s", privileges, table, grantee)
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
