package catalog

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/occkit/occkit/internal/sqlscan"
)

const mysqlTriggers = `
SELECT trigger_name, LOWER(CONCAT(action_timing, ' ', event_manipulation)), action_statement, definer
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

// mysqlAccount has a row if an account exists. MariaDB's roles have no host.
const mysqlAccount = `
SELECT 1 FROM mysql.user
WHERE CAST(? AS BINARY) IN (CAST(CONCAT(user, '@', host) AS BINARY), CAST(IF(host = '', user, NULL) AS BINARY))`

// The numbers of the errors from which the catalog learns something.
const (
	mysqlTableDenied  = 1142
	mysqlColumnDenied = 1143
	mysqlNoTable      = 1146
	mysqlNoTrigger    = 1360
	mysqlNoDefiner    = 1449
)

// mysqlErrorText is how the driver begins the text of an error from the server.
var mysqlErrorText = regexp.MustCompile(`\bError (\d+)[ :]`)

// mysqlNumber returns the number of an error that the server has sent, or 0.
// It goes by the text, since this package imports no driver.
func mysqlNumber(err error) int {
	if err == nil {
		return 0
	}
	parts := mysqlErrorText.FindStringSubmatch(err.Error())
	if parts == nil {
		return 0
	}
	number, _ := strconv.Atoi(parts[1]) // too many digits are no number of the server's
	return number
}

// mysqlRefusal runs a statement, and returns the number of the error with which the server refuses it, or 0.
func mysqlRefusal(ctx context.Context, query Query, statement string) (int, error) {
	_, err := query(ctx, statement)
	if number := mysqlNumber(err); number != 0 {
		return number, nil
	}
	return 0, err
}

// mysqlName quotes the name of something in a schema, which may be empty.
func mysqlName(schema, name string) string {
	quoted := sqlscan.Quote(sqlscan.MySQL, name).SQL
	if schema == "" {
		return quoted
	}
	return sqlscan.Quote(sqlscan.MySQL, schema).SQL + "." + quoted
}

func (w *watcher) mysql(ctx context.Context) error {
	if err := w.readMySQLTriggers(ctx); err != nil {
		return err
	}
	if err := w.readDefault(ctx, mysqlDefault); err != nil {
		return err
	}
	judge := w.mysqlVisible
	if w.Hidden {
		judge = w.mysqlHidden
	}
	if err := judge(ctx); err != nil {
		return err
	}
	return w.readCascades(ctx)
}

func (w *watcher) readMySQLTriggers(ctx context.Context) error {
	rows, err := w.query(ctx, mysqlTriggers, w.schema, w.name)
	if err != nil {
		return err
	}
	// MariaDB may list a trigger and hide its body.
	if len(rows) == 0 || rows[0][2] == "" {
		sees, err := w.query(ctx, mysqlSeesTriggers, w.schema, w.name)
		w.Hidden = len(sees) == 0
		if err != nil || w.Hidden {
			return err
		}
	}
	var triggers []Trigger
	for _, row := range rows {
		body := row[2]
		t := Trigger{
			Name: row[0], Event: row[1], Body: bodyWords(sqlscan.MySQL, body),
			Definer: row[3], SpoilsDump: strings.HasSuffix(strings.TrimSpace(body), ";"),
		}
		t.Role = w.mysqlRole(t)
		triggers = append(triggers, t)
	}
	w.setTriggers(triggers)
	return nil
}

// mysqlRole returns the role of a trigger that runs what one of occ's does, or "". Earlier
// releases wrote some bodies without BEGIN and END.
func (w *watcher) mysqlRole(t Trigger) string {
	version := `(?:` + regexp.QuoteMeta(strings.ToLower(w.version)) + `|\S+)` // any name, as before a rename
	matches := func(pattern string) bool {
		pattern = `^(?: begin)?` + strings.ReplaceAll(pattern, "@", version) + `(?: ; end)? $`
		return regexp.MustCompile(pattern).MatchString(t.Body)
	}
	const (
		readLast = ` declare occ_last bigint ; if not .* then select max [^;]* ; end if ;`
		raise    = ` set new \. @ = greatest \( new \. @ , `
		clock    = `timestampdiff \( microsecond , '1970-01-01' , utc_timestamp \( 6 \) \)`
		onNewKey = `(?: , if \( .* , 0 , ` + clock + ` \)| , coalesce \( occ_last \+ \d+ , new \. @ \))?`
	)
	switch t.Event {
	case "before update":
		if matches(`(?:` + readLast + `)?` + raise + `old \. @ \+ 1` + onNewKey + ` \)`) {
			return "update"
		}
		return ""
	case "before insert":
		if matches(raise + clock + ` \)`) {
			return "insert"
		}
	}
	return rememberingRole(t)
}

// mysqlVisible judges triggers whose bodies this user may see.
func (w *watcher) mysqlVisible(ctx context.Context) error {
	if t, ok := w.need("update", "before update"); ok {
		raises := strings.Contains(t.Body, w.spell(" set new . @ = greatest ( new . @ , old . @ + 1 "))
		watchesKey := strings.Contains(t.Body, "< = >")
		w.expect(t, raises && (!watchesKey || names(t.Body, w.key...)))
		w.mysqlOrder(t)
	}
	if w.Clock {
		w.mysqlClock()
	} else if err := w.mysqlLeap(ctx); err != nil {
		return err
	}
	return w.mysqlDefiners(ctx)
}

func (w *watcher) mysqlClock() {
	i := w.find("insert")
	if i < 0 {
		return // the default alone does it
	}
	t := w.Triggers[i]
	w.Clock = w.expect(t, names(t.Body, w.version)) && w.mysqlOrder(t)
}

func (w *watcher) mysqlLeap(ctx context.Context) error {
	if w.find("replace") < 0 && w.find("delete") < 0 {
		w.forgetful()
		return nil
	}
	for _, kind := range []struct{ role, event string }{{"delete", "after delete"}, {"insert", "after insert"}, {"replace", "before insert"}} {
		t, ok := w.need(kind.role, kind.event)
		if !ok || !w.expect(t, w.namesRow(t)) {
			return nil
		}
	}
	// Only this one reads the table by its name, which a rename leaves behind.
	replace := w.Triggers[w.find("replace")]
	if !w.expect(replace, strings.Contains(replace.Body, " "+strings.ToLower(w.name)+" r where ")) {
		return nil
	}
	// A second one would take what the first has recorded for another transaction's delete.
	for i, t := range w.Triggers {
		recordsInserts := t.IsOurs() && t.Event == "after insert"
		if recordsInserts && i != w.find("insert") {
			w.gap("trigger %s is a second copy of one of occ's, so inserts fail: run `occ upgrade --db URL`, and apply the migration that it writes", t.Name)
		}
	}
	// The catalog would not list a table on which this user has no privilege.
	refusal, err := mysqlRefusal(ctx, w.query, "SELECT 1 FROM "+mysqlName(w.schema, w.deleted())+" LIMIT 0")
	if refusal == mysqlNoTable {
		w.lacksDeleted()
		return nil
	}
	w.Leap = leapOf(replace)
	if !w.has("move") {
		w.Leap = min(w.Leap, 1)
	}
	return err
}

// mysqlOrder reports whether the version that t sets is the one that is stored.
func (w *watcher) mysqlOrder(t Trigger) bool {
	name := w.undoer(t.Event, func(i int) bool { return i > w.find(t.Role) })
	if name != "" {
		w.gap("trigger %s runs after %s and may set the version back: create it again with PRECEDES %[2]s", name, t.Name)
	}
	return name == ""
}

// recreateAsLastingUser is the way out for a trigger whose definer has been dropped.
const recreateAsLastingUser = "run `occ upgrade`, and apply the migration that it writes as a user that will last"

// mysqlDefiners looks for the accounts that occ's triggers run as, if this user may list accounts.
func (w *watcher) mysqlDefiners(ctx context.Context) error {
	found := map[string]bool{}
	for _, t := range w.Triggers {
		if !t.IsOurs() || found[t.Definer] {
			continue
		}
		accounts, err := w.query(ctx, mysqlAccount, t.Definer)
		if mysqlNumber(err) != 0 {
			return nil
		}
		if err != nil {
			return err
		}
		if len(accounts) == 0 {
			w.gap("trigger %s runs as %s, an account that no longer exists, so writes fail: %s", t.Name, t.Definer, recreateAsLastingUser)
			return nil
		}
		found[t.Definer] = true
	}
	w.DefinersFound = true
	return nil
}

func (w *watcher) readCascades(ctx context.Context) error {
	keys, err := w.query(ctx, mysqlForeignKeys, w.schema, w.name)
	for _, key := range keys {
		name, onUpdate, onDelete := key[0], key[1], key[2]
		switch {
		case strings.HasPrefix(onDelete, "SET "):
			w.Cascades = append(w.Cascades, Cascade{name, "ON DELETE " + onDelete})
		case strings.HasPrefix(onUpdate, "SET ") || onUpdate == "CASCADE":
			w.Cascades = append(w.Cascades, Cascade{name, "ON UPDATE " + onUpdate})
		}
	}
	w.Silent = w.Silent || len(w.Cascades) > 0
	return err
}
