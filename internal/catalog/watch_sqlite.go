package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/sqlscan"
)

var sqliteHead = regexp.MustCompile(` ((?:before|after) (?:insert|delete|update)(?: of)?) `)

func (w *watcher) sqlite(ctx context.Context) error {
	attached, err := w.query(ctx, `SELECT name FROM pragma_database_list WHERE name = ?1 COLLATE NOCASE`, cmp.Or(w.schema, "main"))
	if err != nil || len(attached) == 0 {
		return err
	}
	rows, err := w.query(ctx, `SELECT type, name, sql FROM `+sqlscan.Quote(sqlscan.SQLite, attached[0][0]).SQL+
		`.sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND sql IS NOT NULL ORDER BY type <> 'table'`, w.name)
	if err != nil {
		return err
	}
	schema := sqlscan.Schema{Engine: sqlscan.SQLite}
	for _, r := range rows {
		if r[0] != "trigger" {
			schema.Add("", r[2])
			continue
		}
		words := sqlscan.Words(sqlscan.SQLite, r[2])
		if at := sqliteHead.FindStringSubmatchIndex(words); at != nil {
			w.Triggers = append(w.Triggers, Trigger{Name: r[1], Event: words[at[2]:at[3]], Body: words[at[3]:]})
		}
	}
	if len(schema.Tables) > 0 {
		w.sqliteTriggers(schema.Tables[0])
	}
	return nil
}

// A rename needs no care here: SQLite rewrites the triggers.
func (w *watcher) sqliteTriggers(table *sqlscan.Table) {
	if t, ok := w.need("update", "after update"); ok {
		w.expect(t, strings.Contains(t.Body, w.spell(" when new . @ < = old . @ begin update ")) &&
			strings.Contains(t.Body, w.spell(" set @ = old . @ + 1 where ")) && names(t.Body, w.key...))
	}
	insert, inserts := w.need("insert", "after insert")
	remove, deletes := w.need("delete", "after delete")
	replace, replaces := w.need("replace", "before insert")
	if !inserts || !deletes || !replaces || !w.expect(insert, names(insert.Body, w.version) && names(insert.Body, w.key...)) ||
		!w.expect(remove, names(remove.Body, w.version)) {
		return
	}
	// REPLACE removes the rows in its way with no trigger, so occ's look them up first.
	for _, collision := range table.Collisions("r") {
		words := sqlscan.Words(sqlscan.SQLite, collision)
		if !slices.ContainsFunc([]string{" where%or ", " where%on ", " or%or ", " or%on "}, func(around string) bool {
			return strings.Contains(replace.Body, strings.Replace(around, "%", words, 1))
		}) {
			w.outdated("trigger %s does not know one of the unique indexes, so a row that REPLACE removes could repeat versions", replace.Name)
			return
		}
	}
	w.Leap = leapOf(insert)
}
