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

// mysqlAccount has a row if an account exists. MariaDB's roles have no host. The columns are CHAR,
// which one sql_mode pads with spaces.
const mysqlAccount = `
SELECT 1 FROM (SELECT RTRIM(user) AS name, RTRIM(host) AS host FROM mysql.user) accounts
WHERE CAST(? AS BINARY) IN (CAST(CONCAT(name, '@', host) AS BINARY), CAST(IF(host = '', name, NULL) AS BINARY))`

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

// mysqlErrorNumber returns the number of an error that the server has sent, or 0.
// It goes by the text, since this package imports no driver.
func mysqlErrorNumber(err error) int {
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

// mysqlRefusal runs a statement to learn whether something exists, or may be used. It returns the
// number of the error with which the server says no, or 0. Any other error, such as a lock's
// timeout, proves nothing and is returned as it is.
func mysqlRefusal(ctx context.Context, query Query, statement string) (int, error) {
	_, err := query(ctx, statement)
	number := mysqlErrorNumber(err)
	if number == 0 {
		return 0, err
	}
	// SQLSTATE class 42 is that of names and privileges.
	isAboutName := number == mysqlNoTrigger || strings.Contains(err.Error(), strconv.Itoa(number)+" (42")
	if !isAboutName {
		return 0, err
	}
	return number, nil
}

// mysqlName quotes the name of something in a schema, which may be empty.
func mysqlName(schema, name string) string {
	quoted := sqlscan.Quote(sqlscan.MySQL, name).SQL
	if schema == "" {
		return quoted
	}
	return sqlscan.Quote(sqlscan.MySQL, schema).SQL + "." + quoted
}

// mysql gathers the Guards on MySQL and MariaDB.
func (in *inspector) mysql(ctx context.Context) error {
	if err := in.readMySQLTriggers(ctx); err != nil {
		return err
	}
	if err := in.readDefault(ctx, mysqlDefault); err != nil {
		return err
	}
	judge := in.checkMySQLVisible
	if in.Hidden {
		judge = in.checkMySQLHidden
	}
	if err := judge(ctx); err != nil {
		return err
	}
	return in.readCascades(ctx)
}

func (in *inspector) readMySQLTriggers(ctx context.Context) error {
	rows, err := in.query(ctx, mysqlTriggers, in.schema, in.name)
	if err != nil {
		return err
	}
	// MariaDB may list a trigger and hide its body.
	if len(rows) == 0 || rows[0][2] == "" {
		sees, err := in.query(ctx, mysqlSeesTriggers, in.schema, in.name)
		in.Hidden = len(sees) == 0
		if err != nil || in.Hidden {
			return err
		}
	}
	var triggers []Trigger
	for _, row := range rows {
		body := row[2]
		t := Trigger{
			Name:       row[0],
			Event:      row[1],
			Body:       bodyWords(sqlscan.MySQL, body),
			Definer:    row[3],
			SpoilsDump: strings.HasSuffix(strings.TrimSpace(body), ";"),
		}
		t.Role = in.mysqlRole(t)
		triggers = append(triggers, t)
	}
	in.setTriggers(triggers)
	return nil
}

// mysqlRole returns the role of a trigger that runs what one of occ's does, or "". Earlier
// releases wrote some bodies without BEGIN and END.
func (in *inspector) mysqlRole(t Trigger) string {
	version := `(?:` + regexp.QuoteMeta(strings.ToLower(in.version)) + `|\S+)` // any name, as before a rename
	matches := func(pattern string) bool {
		pattern = `^(?: begin)?` + strings.ReplaceAll(pattern, "@", version) + `(?: ; end)? $`
		return regexp.MustCompile(pattern).MatchString(t.Body)
	}
	// The parts of those bodies, as patterns for their words. An @ stands for the version.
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

// checkMySQLVisible judges triggers whose bodies this user may see.
func (in *inspector) checkMySQLVisible(ctx context.Context) error {
	if t, ok := in.require("update", "before update"); ok {
		raises := strings.Contains(t.Body, in.withVersion(" set new . @ = greatest ( new . @ , old . @ + 1 "))
		comparesKey := strings.Contains(t.Body, "< = >") // NEW.id <=> OLD.id
		keyFits := !comparesKey || usesColumns(t.Body, in.key...)
		in.checkFit(t, raises && keyFits)
		in.checkMySQLOrder(t)
	}
	if in.StartsAtClock {
		in.checkMySQLClock()
	} else if err := in.checkMySQLRecreation(ctx); err != nil {
		return err
	}
	return in.checkMySQLDefiners(ctx)
}

// checkMySQLClock checks the trigger that starts new rows at the clock.
func (in *inspector) checkMySQLClock() {
	i := in.find("insert")
	if i < 0 {
		return // the default alone does it
	}
	t := in.Triggers[i]
	in.StartsAtClock = in.checkFit(t, usesColumns(t.Body, in.version)) && in.checkMySQLOrder(t)
}

// checkMySQLRecreation checks the triggers that keep a key from repeating a version, and sets
// RecreationGap. They share a table of deleted rows, and have these roles:
//
//	delete   records the version of a row that is deleted
//	replace  starts a new row above that version, or above the row that a REPLACE is about to remove
//	insert   fails the insert if another transaction has deleted a row with its key meanwhile
//	move     does all that for a row whose key changes
func (in *inspector) checkMySQLRecreation(ctx context.Context) error {
	if in.find("replace") < 0 && in.find("delete") < 0 {
		in.reportRepeatingVersions()
		return nil
	}
	required := []struct{ role, event string }{
		{"delete", "after delete"},
		{"insert", "after insert"},
		{"replace", "before insert"},
	}
	for _, kind := range required {
		t, ok := in.require(kind.role, kind.event)
		if !ok || !in.checkFit(t, in.usesKeyAndVersion(t)) {
			return nil
		}
	}
	// Only this one reads the table by its name, as in "FROM orders r WHERE", and a rename does not change that.
	replace := in.Triggers[in.find("replace")]
	readsThisTable := strings.Contains(replace.Body, " "+strings.ToLower(in.name)+" r where ")
	if !in.checkFit(replace, readsThisTable) {
		return nil
	}
	// The insert trigger writes to the table of deleted rows. A second copy of it would find that
	// entry, mistake it for another transaction's delete, and fail every insert.
	for i, t := range in.Triggers {
		recordsInserts := t.IsOurs() && t.Event == "after insert"
		if recordsInserts && i != in.find("insert") {
			in.reportProblem("trigger %s is a second copy of one of occ's, so inserts fail: run `occ upgrade --db URL`, and apply the migration that it writes", t.Name)
		}
	}
	// The catalog would not list a table on which this user has no privilege.
	refusal, err := mysqlRefusal(ctx, in.query, "SELECT 1 FROM "+mysqlName(in.schema, in.deletedTableName())+" LIMIT 0")
	if refusal == mysqlNoTable {
		in.reportNoDeletedTable()
		return nil
	}
	in.RecreationGap = gapOf(replace)
	if !in.coversKeyChanges() {
		in.RecreationGap = min(in.RecreationGap, 1)
	}
	return err
}

// checkMySQLOrder reports a problem, and returns false, if a later trigger may replace the version that t sets.
func (in *inspector) checkMySQLOrder(t Trigger) bool {
	name := in.laterOverwriter(t.Event, func(i int) bool { return i > in.find(t.Role) })
	if name != "" {
		in.reportProblem("trigger %s runs after %s and may set the version back: create it again with PRECEDES %[2]s", name, t.Name)
	}
	return name == ""
}

// recreateAsLastingUser is the way out for a trigger whose definer has been dropped.
const recreateAsLastingUser = "run `occ upgrade`, and apply the migration that it writes as a user that will last"

// checkMySQLDefiners looks for the accounts that occ's triggers run as, if this user may list accounts.
func (in *inspector) checkMySQLDefiners(ctx context.Context) error {
	found := map[string]bool{}
	for _, t := range in.Triggers {
		if !t.IsOurs() || found[t.Definer] {
			continue
		}
		accounts, err := in.query(ctx, mysqlAccount, t.Definer)
		if mysqlErrorNumber(err) != 0 {
			return nil // this user may not read mysql.user
		}
		if err != nil {
			return err
		}
		if len(accounts) == 0 {
			in.reportProblem("trigger %s runs as %s, an account that no longer exists, so writes fail: %s", t.Name, t.Definer, recreateAsLastingUser)
			return nil
		}
		found[t.Definer] = true
	}
	in.DefinersFound = true
	return nil
}

// readCascades finds the foreign keys whose actions change rows of the table. MySQL fires no trigger for those.
func (in *inspector) readCascades(ctx context.Context) error {
	keys, err := in.query(ctx, mysqlForeignKeys, in.schema, in.name)
	for _, key := range keys {
		name, onUpdate, onDelete := key[0], key[1], key[2]
		switch {
		case strings.HasPrefix(onDelete, "SET "):
			in.Cascades = append(in.Cascades, Cascade{name, "ON DELETE " + onDelete})
		case strings.HasPrefix(onUpdate, "SET ") || onUpdate == "CASCADE":
			in.Cascades = append(in.Cascades, Cascade{name, "ON UPDATE " + onUpdate})
		}
	}
	in.MayMissWrites = in.MayMissWrites || len(in.Cascades) > 0
	return err
}
