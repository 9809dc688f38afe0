package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/sqlscan"
)

// sqliteEvent matches the event in the words of a CREATE TRIGGER.
var sqliteEvent = regexp.MustCompile(` ((?:before |after )?(?:insert|delete|update)) `)

// sqlite gathers the Guards on SQLite. A rename needs no care here, since SQLite rewrites the triggers.
func (in *inspector) sqlite(ctx context.Context) error {
	attached, err := in.query(ctx, `SELECT name FROM pragma_database_list WHERE name = ?1 COLLATE NOCASE`, cmp.Or(in.schema, "main"))
	if err != nil || len(attached) == 0 {
		return err
	}
	catalog := sqlscan.Quote(sqlscan.SQLite, attached[0][0]).SQL + ".sqlite_schema"
	if err := in.readSQLiteDefinition(ctx, catalog); err != nil || in.Definition == nil {
		return err
	}
	in.checkSQLiteUpdate()
	gap := in.checkSQLiteRecreation()
	if gap == 0 {
		return nil
	}
	deleted, err := in.query(ctx, `SELECT 1 FROM `+catalog+` WHERE name = ?1 COLLATE NOCASE`, in.deletedTableName())
	if err != nil {
		return err
	}
	if len(deleted) == 0 {
		in.reportNoDeletedTable()
		return nil
	}
	in.RecreationGap = gap
	return nil
}

// readSQLiteDefinition reads the statements that SQLite has stored for the table, its
// indexes and its triggers. catalog is the name of their sqlite_schema table.
func (in *inspector) readSQLiteDefinition(ctx context.Context, catalog string) error {
	rows, err := in.query(ctx, `SELECT type, name, sql FROM `+catalog+
		` WHERE tbl_name = ?1 COLLATE NOCASE AND sql IS NOT NULL ORDER BY type <> 'table'`, in.name)
	if err != nil {
		return err
	}
	schema := sqlscan.Schema{Engine: sqlscan.SQLite}
	var triggers []Trigger
	for _, row := range rows {
		kind, name, definition := row[0], row[1], row[2]
		schema.Add("", definition)
		if kind != "trigger" {
			continue
		}
		words := sqlscan.Words(sqlscan.SQLite, definition)
		if at := sqliteEvent.FindStringSubmatchIndex(words); at != nil {
			eventStart, eventEnd := at[2], at[3]
			t := Trigger{Name: name, Event: words[eventStart:eventEnd], Body: words[eventEnd:]}
			t.Role = in.sqliteRole(t)
			triggers = append(triggers, t)
		}
	}
	in.setTriggers(triggers)
	if len(schema.Tables) > 0 {
		in.Definition = schema.Tables[0]
	}
	return nil
}

// sqliteRole returns the role of a trigger that runs what one of occ's does, or "".
func (in *inspector) sqliteRole(t Trigger) string {
	// The triggers that raise the version read:
	//
	//	WHEN NEW.version <= OLD.version BEGIN UPDATE orders SET version = OLD.version + 1
	//	WHERE NEW.id = orders.id AND version <= OLD.version; END
	//
	// The one for timestamp columns has an UPDATE OF before that, and one more condition.
	table := strings.ToLower(in.name)
	raise := table + in.withVersion(" when new . @ < = old . @ begin update ") + table + in.withVersion(" set @ = old . @ + 1 where ")
	_, condition, raises := strings.Cut(t.Body, " "+raise)
	if !raises || t.Event != "after update" {
		return rememberingRole(t)
	}
	keyTerms, rest, _ := strings.Cut(condition, in.withVersion(" and @ < = old . @ "))
	for term := range strings.SplitSeq(keyTerms, " and ") {
		column, _, _ := strings.Cut(strings.TrimPrefix(term, "new . "), " = ")
		if term != "new . "+column+" = "+table+" . "+column {
			return ""
		}
	}
	switch {
	case rest == "; end ":
		return "update"
	case strings.HasPrefix(t.Body, " of ") && strings.HasPrefix(rest, "and ( new . "):
		return "stamp"
	}
	return ""
}

// checkSQLiteUpdate judges the triggers that raise the version. Where a trigger of the user's stamps
// rows with the time, two of occ's share the columns between them.
func (in *inspector) checkSQLiteUpdate() {
	update, ok := in.require("update", "after update")
	if !ok || !in.checkFit(update, usesColumns(update.Body, in.key...)) {
		return
	}
	covered := in.updateOf(update)
	if covered == nil {
		return
	}
	in.MayMissWrites = true // a write that only sets the time keeps the version
	if in.has("stamp") {
		covered = append(covered, in.updateOf(in.Triggers[in.find("stamp")])...)
	}
	for _, c := range in.Definition.Columns {
		if !c.Generated && !slices.Contains(covered, strings.ToLower(c.Name)) {
			in.reportOutdated("trigger %s does not know column %s, so a write to it from outside occ could go unseen", update.Name, c.Name)
		}
	}
}

// updateOf returns the columns after a trigger's UPDATE OF, or nil if it runs for all.
func (in *inspector) updateOf(t Trigger) []string {
	rest, ok := strings.CutPrefix(t.Body, " of ")
	if !ok {
		return nil
	}
	columns, _, _ := strings.Cut(rest, " on "+strings.ToLower(in.name)+" when ")
	return strings.Split(columns, " , ")
}

// checkSQLiteRecreation judges the triggers that remember deleted rows. It returns their gap, or 0 after a problem.
func (in *inspector) checkSQLiteRecreation() int64 {
	insert, inserts := in.require("insert", "after insert")
	remove, deletes := in.require("delete", "after delete")
	replace, replaces := in.require("replace", "before insert")
	if !inserts || !deletes || !replaces {
		return 0
	}
	if !in.checkFit(insert, in.usesKeyAndVersion(insert)) || !in.checkFit(remove, usesColumns(remove.Body, in.version)) {
		return 0
	}
	// REPLACE removes the rows in its way with no trigger, so occ's look them up first.
	for _, collision := range in.Definition.Collisions("r") {
		words := sqlscan.Words(sqlscan.SQLite, collision)
		if !hasAlternative(replace.Body, words) {
			in.reportOutdated("trigger %s does not know one of the unique indexes, so a row that REPLACE removes could repeat versions", replace.Name)
			return 0
		}
	}
	return gapOf(insert)
}

// hasAlternative reports whether a condition is one whole alternative of the clause
// WHERE a OR b ON CONFLICT in a trigger's body. Both are [sqlscan.Words].
func hasAlternative(body, condition string) bool {
	for _, before := range []string{" where", " or"} {
		for _, after := range []string{"or ", "on "} {
			if strings.Contains(body, before+condition+after) {
				return true
			}
		}
	}
	return false
}
