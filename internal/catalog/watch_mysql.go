package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/sqlscan"
)

const mysqlTriggers = `
SELECT trigger_name, LOWER(CONCAT(action_timing, ' ', event_manipulation)), '', action_statement
FROM information_schema.triggers
WHERE event_object_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND event_object_table = ? ORDER BY action_order`

const mysqlDefault = `SELECT column_default FROM information_schema.columns WHERE ` + mysqlTable + ` AND column_name = ?`

// mysqlSeesTriggers has a row if the user holds the privilege, other than by a role. The LIMIT
// keeps MySQL from copying the WHERE into the union, which fails under NO_BACKSLASH_ESCAPES.
const mysqlSeesTriggers = `
SELECT 1 FROM (SELECT COALESCE(NULLIF(?, ''), DATABASE()) AS db, ? AS name) t, (
  SELECT grantee, privilege_type, '%' AS db, '%' AS name FROM information_schema.user_privileges
  UNION ALL SELECT grantee, privilege_type, table_schema, '%' FROM information_schema.schema_privileges
  UNION ALL SELECT grantee, privilege_type, table_schema, table_name FROM information_schema.table_privileges
  LIMIT 2147483647) p
WHERE privilege_type = 'TRIGGER' AND CAST(REPLACE(grantee, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)
  AND CAST(t.db AS BINARY) LIKE CAST(p.db AS BINARY) AND CAST(t.name AS BINARY) LIKE CAST(p.name AS BINARY)`

const mysqlForeignKeys = `
SELECT constraint_name, update_rule, delete_rule FROM information_schema.referential_constraints
WHERE constraint_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ? ORDER BY 1`

func (w *watcher) mysql(ctx context.Context) error {
	if err := w.read(ctx, sqlscan.MySQL, mysqlTriggers); err != nil {
		return err
	}
	if err := w.readDefault(ctx, mysqlDefault); err != nil {
		return err
	}

	// MariaDB may list a trigger and hide its body.
	if len(w.Triggers) == 0 || w.Triggers[0].Body == " " {
		sees, err := w.query(ctx, mysqlSeesTriggers, w.schema, w.name)
		if err != nil {
			return err
		}
		w.Hidden = len(sees) == 0
	}
	if !w.Hidden {
		w.mysqlTriggers()
	} else if err := w.mysqlLastStep(ctx); err != nil {
		return err
	}

	keys, err := w.query(ctx, mysqlForeignKeys, w.schema, w.name)
	for _, k := range keys {
		switch {
		case strings.HasPrefix(k[2], "SET "):
			w.Cascades = append(w.Cascades, Cascade{k[0], "ON DELETE " + k[2]})
		case strings.HasPrefix(k[1], "SET ") || k[1] == "CASCADE":
			w.Cascades = append(w.Cascades, Cascade{k[0], "ON UPDATE " + k[1]})
		}
	}
	w.Silent = len(w.Cascades) > 0
	return err
}

func (w *watcher) mysqlTriggers() {
	if t, ok := w.need("update", "before update"); ok {
		follows := strings.Contains(t.Body, "< = >") // it looks for a change of key
		w.expect(t, strings.Contains(t.Body, w.spell(" set new . @ = greatest ( new . @ , old . @ + 1 ")) && (!follows || names(t.Body, w.key...)))
		w.mysqlOrder(t)
	}
	if w.Clock {
		if i := w.find("insert"); i >= 0 {
			w.Clock = w.expect(w.Triggers[i], names(w.Triggers[i].Body, w.version)) && w.mysqlOrder(w.Triggers[i])
		}
		return
	}
	if w.find("replace") < 0 && w.find("delete") < 0 {
		w.forgetful()
		return
	}
	whole := true
	for _, kind := range [][2]string{{"delete", "after delete"}, {"insert", "after insert"}, {"replace", "before insert"}} {
		t, ok := w.need(kind[0], kind[1])
		whole = whole && ok && w.expect(t, names(t.Body, w.version) && names(t.Body, w.key...))
	}
	if !whole {
		return
	}
	// Only this one reads the table by its name, which a rename leaves behind.
	t := w.Triggers[w.find("replace")]
	if !w.expect(t, strings.Contains(t.Body, " "+strings.ToLower(w.name)+" r where ")) {
		return
	}
	if w.Leap = leapOf(t); w.find("move") < 0 {
		w.Leap = min(w.Leap, 1)
	}
}

// mysqlOrder reports whether the version that t sets is the one that is stored.
func (w *watcher) mysqlOrder(t Trigger) bool {
	name := w.undoer(t.Event, func(i int) bool { return i > w.find(t.Role()) })
	if name != "" {
		w.gap("trigger %s runs after %s and may set the version back: create it again with PRECEDES %[2]s", name, t.Name)
	}
	return name == ""
}

// mysqlLastStep judges by what the migration does after it has made the triggers:
// it sets the clock default, or the comment of the table of last versions.
func (w *watcher) mysqlLastStep(ctx context.Context) error {
	if w.Clock {
		return nil
	}
	deleted := OwnName(w.name, "deleted")
	rows, err := w.query(ctx, `SELECT table_comment FROM information_schema.tables WHERE `+mysqlTable, w.schema, deleted)
	if err != nil {
		return err
	}
	if len(rows) > 0 && rows[0][0] == "" { // from before that step existed
		w.Leap = 1
	} else if _, err := fmt.Sscanf(strings.Join(slices.Concat(rows...), ""), "occ: leap %d", &w.Leap); err != nil {
		w.outdated("this user sees no triggers, and no sign that their migration came to its end (the clock default, or a table %s that it may read)", deleted)
	}
	return nil
}
