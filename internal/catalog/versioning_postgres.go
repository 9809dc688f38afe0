package catalog

import (
	"context"
	"regexp"
	"strings"

	"github.com/occkit/occkit/internal/sqlscan"
)

// postgresFamily is a table, its partitions and the tables that inherit from it.
const postgresFamily = `
WITH RECURSIVE root AS (SELECT ` + postgresTable + `::oid AS id),
family AS (SELECT id FROM root UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)`

// ownFunction is the pattern of the names of occ's trigger functions, in Go and in SQL.
const ownFunction = `^occ_(.+)_(update|recreate)$`

var ownFunctionName = regexp.MustCompile(ownFunction)

// The bits of tgtype are ROW, BEFORE, INSERT, DELETE, UPDATE and TRUNCATE. Triggers
// fire in the order of their names. Of occ's, only the table's own are listed.
const postgresTriggers = postgresFamily + `
SELECT DISTINCT tgname::text COLLATE "C",
  concat(CASE WHEN tgtype & 2 > 0 THEN 'before ' ELSE 'after ' END, event, CASE WHEN tgattr::text <> '' THEN ' of' END),
  coalesce(substring(pg_get_triggerdef(t.oid) FROM ' WHEN (\(.*\)) EXECUTE '), ''), prosrc, proname::text
FROM pg_trigger t JOIN family ON tgrelid = id JOIN pg_proc p ON p.oid = tgfoid
JOIN (VALUES (4, 'insert'), (8, 'delete'), (16, 'update'), (32, 'truncate')) e (flag, event) ON tgtype & flag > 0
WHERE tgenabled IN ('O', 'A') AND tgtype & 33 > 0
  AND (id = (SELECT id FROM root) OR NOT tgisinternal AND proname !~ '` + ownFunction + `')
ORDER BY 1, 2`

// postgresUncovered finds, for each of occ's triggers, a child that lacks it.
const postgresUncovered = postgresFamily + `
SELECT (tgtype & 32 > 0)::int::text, min(family.id::regclass::text) FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid, family
WHERE tgrelid = (SELECT id FROM root) AND proname ~ '` + ownFunction + `' AND tgenabled IN ('O', 'A') AND NOT EXISTS (
  SELECT FROM pg_trigger c WHERE c.tgrelid = family.id AND c.tgfoid = t.tgfoid AND c.tgtype = t.tgtype AND c.tgenabled IN ('O', 'A'))
GROUP BY 1`

// postgresNotAlways returns the statement that repairs each update trigger which is enabled, but not
// ALWAYS. ENABLE TRIGGER ALL leaves them so, and pg_restore --disable-triggers ends with that.
const postgresNotAlways = postgresFamily + `
SELECT format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', id::regclass, tgname)
FROM pg_trigger JOIN family ON tgrelid = id JOIN pg_proc p ON p.oid = tgfoid
WHERE tgenabled = 'O' AND proname ~ '^occ_.+_update$' ORDER BY 1`

// postgresReach reads what the function of trigger $3 finds on its own search path: the table's
// schema, whether that is on the path, and whether there is a table $4.
const postgresReach = `
SELECT nspname::text, (strpos(path, ' ' || n.oid::regnamespace::text || ',') > 0)::int::text,
  EXISTS (SELECT FROM pg_class d WHERE d.relname = $4::text
    AND (d.relnamespace = n.oid OR strpos(path, ' ' || d.relnamespace::regnamespace::text || ',') > 0))::int::text
FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace,
  concat(replace(array_to_string(proconfig, ','), 'search_path=', ' '), ',') AS path
WHERE tgrelid = ` + postgresTable + ` AND tgname = $3::text`

const postgresDefault = `
SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
WHERE adrelid = ` + postgresTable + ` AND attname = $3::text`

// bracketsAndCasts matches what the catalog adds of its own when it prints a trigger's condition.
var bracketsAndCasts = regexp.MustCompile(`[()] |: : \w+ `)

// noCondition is the Condition of a trigger that has no WHEN: the [sqlscan.Words] of nothing.
const noCondition = " "

// postgres gathers the Guards on PostgreSQL.
func (in *inspector) postgres(ctx context.Context) error {
	if err := in.readPostgresTriggers(ctx); err != nil {
		return err
	}
	if err := in.readDefault(ctx, postgresDefault); err != nil {
		return err
	}
	in.checkPostgresUpdate()
	if err := in.checkPostgresChildren(ctx); err != nil {
		return err
	}
	statements, err := in.query(ctx, postgresNotAlways, in.schema, in.name)
	if err != nil {
		return err
	}
	for _, row := range statements {
		in.EnableAlways = append(in.EnableAlways, row[0])
	}
	if in.StartsAtClock {
		in.checkPostgresClock()
		return nil
	}
	return in.checkPostgresRecreation(ctx)
}

func (in *inspector) readPostgresTriggers(ctx context.Context) error {
	rows, err := in.query(ctx, postgresTriggers, in.schema, in.name)
	if err != nil {
		return err
	}
	var triggers []Trigger
	for _, row := range rows {
		t := Trigger{
			Name:      row[0],
			Event:     row[1],
			Condition: sqlscan.Words(sqlscan.Postgres, row[2]),
			Body:      bodyWords(sqlscan.Postgres, row[3]),
		}
		if parts := ownFunctionName.FindStringSubmatch(row[4]); parts != nil {
			stem, function := parts[1], parts[2]
			t.Role = postgresRole(function, t)
			if t.Role != "" {
				in.Stem = stem
			}
		}
		triggers = append(triggers, t)
	}
	in.setTriggers(triggers)
	return nil
}

// postgresRole returns the role of a trigger whose function is named like one of occ's, or "".
// function is the last part of that name: "update" or "recreate".
func postgresRole(function string, t Trigger) string {
	startsAtClock := function == "recreate" && strings.Contains(t.Body, " clock_timestamp ( ) ")
	switch {
	case function == "update" && t.Event == "before update" && t.Condition != noCondition:
		return "update"
	case startsAtClock && t.Event == "before insert":
		return "insert"
	case startsAtClock && t.Event == "before update":
		return "move"
	}
	return rememberingRole(t)
}

// checkPostgresUpdate checks the trigger that raises the version.
func (in *inspector) checkPostgresUpdate() {
	t, ok := in.require("update", "before update")
	if !ok {
		return
	}
	raises := t.Body == in.withVersion(" begin new . @ : = old . @ + 1 ; return new ; end ")
	condition := bracketsAndCasts.ReplaceAllString(t.Condition, "")
	wantedCondition := bracketsAndCasts.ReplaceAllString(in.withVersion(" new . @ < = old . @ "), "")
	in.checkFit(t, raises && condition == wantedCondition)
	in.checkPostgresOrder(t)
}

// checkPostgresOrder reports a problem, and returns false, if a later trigger may replace the version that t sets.
func (in *inspector) checkPostgresOrder(t Trigger) bool {
	name := in.laterOverwriter(t.Event, func(i int) bool { return in.Triggers[i].Name > t.Name })
	if name != "" {
		in.reportProblem("trigger %s runs after %s and may set the version back: give it a name that sorts earlier", name, t.Name)
	}
	return name == ""
}

// checkPostgresChildren checks that each partition and child table has occ's triggers too.
func (in *inspector) checkPostgresChildren(ctx context.Context) error {
	uncovered, err := in.query(ctx, postgresUncovered, in.schema, in.name)
	for _, row := range uncovered {
		lacksTruncate, child := row[0] == "1", row[1]
		if lacksTruncate {
			in.Truncated = child
		} else {
			in.reportOutdated("its child table %s lacks occ's triggers, or has one disabled", child)
		}
	}
	return err
}

// checkPostgresClock checks the trigger that starts new rows at the clock.
func (in *inspector) checkPostgresClock() {
	i := in.find("insert")
	if i < 0 {
		return // the default alone does it
	}
	t := in.Triggers[i]
	in.checkFit(t, usesColumns(t.Body, in.version))
	in.StartsAtClock = in.checkPostgresOrder(t)
}

// checkPostgresRecreation checks the triggers that remember deleted rows, and sets RecreationGap.
func (in *inspector) checkPostgresRecreation(ctx context.Context) error {
	if in.find("delete") < 0 && in.find("truncate") < 0 {
		in.reportRepeatingVersions()
		return nil
	}
	insert, inserts := in.require("insert", "after insert")
	remove, deletes := in.require("delete", "after delete")
	if !inserts || !deletes {
		return nil
	}
	// occ gives neither a condition.
	if !in.checkFit(insert, in.usesKeyAndVersion(insert) && insert.Condition == noCondition) {
		return nil
	}
	if !in.checkFit(remove, remove.Body == insert.Body && remove.Condition == noCondition) {
		return nil
	}
	reaches, err := in.checkPostgresNames(ctx, insert)
	if !reaches {
		return err
	}
	in.RecreationGap = gapOf(insert)
	if !in.coversKeyChanges() || !in.has("truncate") || in.Truncated != "" {
		in.RecreationGap = min(in.RecreationGap, 1) // a row can get its key in a way that makes no gap
	}
	return nil
}

// checkPostgresNames reports whether the names in the function of a trigger still lead to this table,
// and to its table of deleted rows. After a rename of the schema they may lead to another's.
func (in *inspector) checkPostgresNames(ctx context.Context, t Trigger) (bool, error) {
	rows, err := in.query(ctx, postgresReach, in.schema, in.name, t.Name, in.deletedTableName())
	if err != nil || len(rows) == 0 {
		return false, err
	}
	schema, onPath, hasDeleted := rows[0][0], rows[0][1] == "1", rows[0][2] == "1"
	usesBareName := strings.Contains(t.Body, strings.ToLower(" update "+in.name+" r set "))
	usesQualifiedName := strings.Contains(t.Body, strings.ToLower(" update "+schema+" . "+in.name+" r set "))
	findsTable := usesQualifiedName || (usesBareName && onPath)
	switch {
	case !findsTable:
		in.reportOutdated("trigger %s does not fit the table's name and schema, as after a rename", t.Name)
	case !hasDeleted:
		in.reportNoDeletedTable()
	default:
		return true, nil
	}
	return false, nil
}
