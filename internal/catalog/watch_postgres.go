package catalog

import (
	"context"
	"regexp"

	"github.com/occkit/occkit/internal/sqlscan"
)

// postgresFamily is a table, its partitions and the tables that inherit from it.
const postgresFamily = `
WITH RECURSIVE root AS (SELECT ` + postgresTable + `::oid AS id),
family AS (SELECT id FROM root UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)`

// The bits of tgtype are ROW, BEFORE, INSERT, DELETE, UPDATE and TRUNCATE. Triggers
// fire in the order of their names. Of occ's, only the table's own are listed.
const postgresTriggers = postgresFamily + `
SELECT DISTINCT tgname::text COLLATE "C",
  concat(CASE WHEN tgtype & 2 > 0 THEN 'before ' ELSE 'after ' END, event, CASE WHEN tgattr::text <> '' THEN ' of' END),
  coalesce(substring(pg_get_triggerdef(t.oid) FROM ' WHEN (\(.*\)) EXECUTE '), ''), prosrc
FROM pg_trigger t JOIN family ON tgrelid = id JOIN pg_proc p ON p.oid = tgfoid
JOIN (VALUES (4, 'insert'), (8, 'delete'), (16, 'update'), (32, 'truncate')) e (flag, event) ON tgtype & flag > 0
WHERE tgenabled IN ('O', 'A') AND tgtype & 33 > 0 AND (id = (SELECT id FROM root) OR NOT tgisinternal AND tgname !~ '^occ_')
ORDER BY 1, 2`

// postgresUncovered finds, for each of occ's triggers, a child that lacks it.
const postgresUncovered = postgresFamily + `
SELECT (tgtype & 32 > 0)::int::text, min(family.id::regclass::text) FROM pg_trigger t, family
WHERE tgrelid = (SELECT id FROM root) AND tgname ~ '^occ_' AND tgenabled IN ('O', 'A') AND NOT EXISTS (
  SELECT FROM pg_trigger c WHERE c.tgrelid = family.id AND c.tgfoid = t.tgfoid AND c.tgtype = t.tgtype AND c.tgenabled IN ('O', 'A'))
GROUP BY 1`

const postgresDefault = `
SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
WHERE adrelid = ` + postgresTable + ` AND attname = $3::text`

// The catalog spells a condition with brackets and casts of its own.
var respelled = regexp.MustCompile(`[()] |: : \w+ `)

func (w *watcher) postgres(ctx context.Context) error {
	if err := w.read(ctx, sqlscan.Postgres, postgresTriggers); err != nil {
		return err
	}
	if err := w.readDefault(ctx, postgresDefault); err != nil {
		return err
	}
	uncovered, err := w.query(ctx, postgresUncovered, w.schema, w.name)
	if err != nil {
		return err
	}

	if t, ok := w.need("update", "before update"); ok {
		w.expect(t, t.Body == w.spell(" begin new . @ : = old . @ + 1 ; return new ; end ") &&
			respelled.ReplaceAllString(t.Condition, "") == respelled.ReplaceAllString(w.spell(" new . @ < = old . @ "), ""))
		if name := w.undoer("before update", func(i int) bool { return w.Triggers[i].Name > t.Name }); name != "" {
			w.gap("trigger %s runs after %s and may set the version back: give it a name that sorts earlier", name, t.Name)
		}
	}
	for _, r := range uncovered {
		if r[0] == "1" {
			w.Truncated = r[1]
		} else {
			w.outdated("its child table %s lacks occ's triggers, or has one disabled", r[1])
		}
	}
	if w.Clock {
		w.postgresClock()
	} else {
		w.postgresLeap()
	}
	return nil
}

func (w *watcher) postgresClock() {
	i := w.find("insert")
	if i < 0 {
		return // the default alone does it
	}
	t := w.Triggers[i]
	w.expect(t, names(t.Body, w.version))
	if name := w.undoer("before insert", func(i int) bool { return w.Triggers[i].Name > t.Name }); name != "" {
		w.Clock = false
		w.gap("trigger %s runs after %s and may set the version back: give it a name that sorts earlier", name, t.Name)
	}
}

func (w *watcher) postgresLeap() {
	if w.find("delete") < 0 && w.find("truncate") < 0 {
		w.forgetful()
		return
	}
	insert, inserts := w.need("insert", "after insert")
	remove, deletes := w.need("delete", "after delete")
	if !inserts || !deletes || !w.expect(insert, names(insert.Body, w.version) && names(insert.Body, w.key...)) ||
		!w.expect(remove, remove.Body == insert.Body) {
		return
	}
	if w.Leap = leapOf(insert); w.find("move") < 0 || w.find("truncate") < 0 || w.Truncated != "" {
		w.Leap = min(w.Leap, 1)
	}
}
