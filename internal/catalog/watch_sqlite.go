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
func (w *watcher) sqlite(ctx context.Context) error {
	attached, err := w.query(ctx, `SELECT name FROM pragma_database_list WHERE name = ?1 COLLATE NOCASE`, cmp.Or(w.schema, "main"))
	if err != nil || len(attached) == 0 {
		return err
	}
	catalog := sqlscan.Quote(sqlscan.SQLite, attached[0][0]).SQL + ".sqlite_schema"
	if err := w.readSQLiteDefinition(ctx, catalog); err != nil || w.Definition == nil {
		return err
	}
	w.checkSQLiteUpdate()
	leap := w.checkSQLiteLeap()
	if leap == 0 {
		return nil
	}
	deleted, err := w.query(ctx, `SELECT 1 FROM `+catalog+` WHERE name = ?1 COLLATE NOCASE`, w.deletedTableName())
	if err != nil {
		return err
	}
	if len(deleted) == 0 {
		w.reportNoDeletedTable()
		return nil
	}
	w.RecreationGap = leap
	return nil
}

// readSQLiteDefinition reads the statements that SQLite has stored for the table, its
// indexes and its triggers. catalog is the name of their sqlite_schema table.
func (w *watcher) readSQLiteDefinition(ctx context.Context, catalog string) error {
	rows, err := w.query(ctx, `SELECT type, name, sql FROM `+catalog+
		` WHERE tbl_name = ?1 COLLATE NOCASE AND sql IS NOT NULL ORDER BY type <> 'table'`, w.name)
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
			t.Role = w.sqliteRole(t)
			triggers = append(triggers, t)
		}
	}
	w.setTriggers(triggers)
	if len(schema.Tables) > 0 {
		w.Definition = schema.Tables[0]
	}
	return nil
}

// sqliteRole returns the role of a trigger that runs what one of occ's does, or "".
func (w *watcher) sqliteRole(t Trigger) string {
	// The triggers that raise the version read:
	//
	//	WHEN NEW.version <= OLD.version BEGIN UPDATE orders SET version = OLD.version + 1
	//	WHERE NEW.id = orders.id AND version <= OLD.version; END
	//
	// The one for timestamp columns has an UPDATE OF before that, and one more condition.
	table := strings.ToLower(w.name)
	raise := table + w.withVersion(" when new . @ < = old . @ begin update ") + table + w.withVersion(" set @ = old . @ + 1 where ")
	_, condition, raises := strings.Cut(t.Body, " "+raise)
	if !raises || t.Event != "after update" {
		return rememberingRole(t)
	}
	keyTerms, rest, _ := strings.Cut(condition, w.withVersion(" and @ < = old . @ "))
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
func (w *watcher) checkSQLiteUpdate() {
	update, ok := w.require("update", "after update")
	if !ok || !w.checkFit(update, usesColumns(update.Body, w.key...)) {
		return
	}
	covered := w.updateOf(update)
	if covered == nil {
		return
	}
	w.MayMissWrites = true // a write that only sets the time keeps the version
	if w.has("stamp") {
		covered = append(covered, w.updateOf(w.Triggers[w.find("stamp")])...)
	}
	for _, c := range w.Definition.Columns {
		if !c.Generated && !slices.Contains(covered, strings.ToLower(c.Name)) {
			w.reportOutdated("trigger %s does not know column %s, so a write to it from outside occ could go unseen", update.Name, c.Name)
		}
	}
}

// updateOf returns the columns after a trigger's UPDATE OF, or nil if it runs for all.
func (w *watcher) updateOf(t Trigger) []string {
	rest, ok := strings.CutPrefix(t.Body, " of ")
	if !ok {
		return nil
	}
	columns, _, _ := strings.Cut(rest, " on "+strings.ToLower(w.name)+" when ")
	return strings.Split(columns, " , ")
}

// checkSQLiteLeap judges the triggers that remember deleted rows. It returns their leap, or 0 after a gap.
func (w *watcher) checkSQLiteLeap() int64 {
	insert, inserts := w.require("insert", "after insert")
	remove, deletes := w.require("delete", "after delete")
	replace, replaces := w.require("replace", "before insert")
	if !inserts || !deletes || !replaces {
		return 0
	}
	if !w.checkFit(insert, w.usesKeyAndVersion(insert)) || !w.checkFit(remove, usesColumns(remove.Body, w.version)) {
		return 0
	}
	// REPLACE removes the rows in its way with no trigger, so occ's look them up first.
	for _, collision := range w.Definition.Collisions("r") {
		words := sqlscan.Words(sqlscan.SQLite, collision)
		if !hasAlternative(replace.Body, words) {
			w.reportOutdated("trigger %s does not know one of the unique indexes, so a row that REPLACE removes could repeat versions", replace.Name)
			return 0
		}
	}
	return leapOf(insert)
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
