package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

// A session is what the pool's connections are like.
type session struct {
	mariaDB bool
	// readsUncommitted says that a statement outside a transaction reads uncommitted data.
	readsUncommitted bool
	// noAutocommit says that any statement starts a transaction.
	noAutocommit bool
	// parsesTime says that the DSN has parseTime. Zone is then its loc, in which the driver spells times.
	parsesTime bool
	zone       *time.Location

	// strict says that a value which does not fit is an error, and is not cut to fit with a warning.
	strict bool
	// roundsTimes says that MariaDB rounds a fraction of a second that is too fine, and does not cut it.
	roundsTimes bool
	// maxPacket is the server's max_allowed_packet.
	maxPacket int
}

// inspect learns the pool's settings, and refuses those under which occ cannot work.
func inspect(ctx context.Context, pool *sql.DB) (session, error) {
	var (
		limit string
		now   any
	)
	if err := pool.QueryRowContext(ctx, "SELECT @@sql_select_limit, NOW() LIMIT 1").Scan(&limit, &now); err != nil {
		return session{}, err
	}
	if rows, _ := strconv.ParseUint(limit, 10, 64); rows < math.MaxInt32 { // first, since it cuts SHOW short too
		return session{}, errors.New("sql_select_limit cuts results short without an error: add sql_select_limit=DEFAULT to the DSN")
	}
	vars, err := showVariables(ctx, pool, "version", "autocommit", "transaction_isolation", "tx_isolation", "completion_type",
		"sql_mode", "log_bin", "sql_log_bin", "binlog_format", "max_allowed_packet", "max_error_count")
	if err != nil {
		return session{}, err
	}
	if err := checkVariables(vars); err != nil {
		return session{}, err
	}

	s := session{
		mariaDB:          strings.Contains(vars["version"], "MariaDB"),
		readsUncommitted: vars["transaction_isolation"] == "READ-UNCOMMITTED" || vars["tx_isolation"] == "READ-UNCOMMITTED",
		noAutocommit:     vars["autocommit"] == "OFF",
		strict:           isStrict(vars),
		roundsTimes:      strings.Contains(vars["sql_mode"], "TIME_ROUND_FRACTIONAL"),
	}
	if parsed, ok := now.(time.Time); ok {
		s.parsesTime = true
		s.zone = parsed.Location()
	}
	if s.maxPacket, err = strconv.Atoi(vars["max_allowed_packet"]); err != nil {
		s.maxPacket = math.MaxInt // a proxy does not tell
	}
	return s, nil
}

// showVariables returns the values of server variables. It leaves out those that the server lacks.
func showVariables(ctx context.Context, pool *sql.DB, names ...string) (map[string]string, error) {
	rows, err := catalog.SQL(pool)(ctx, "SHOW VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
	vars := map[string]string{}
	for _, row := range rows {
		vars[row[0]] = row[1]
	}
	return vars, err
}

func isStrict(vars map[string]string) bool { return strings.Contains(vars["sql_mode"], "STRICT_") }

// checkVariables refuses the settings under which occ cannot work.
func checkVariables(vars map[string]string) error {
	writesBinlog := vars["log_bin"] == "ON" && vars["sql_log_bin"] != "OFF"
	switch {
	case vars["completion_type"] == "CHAIN", vars["completion_type"] == "RELEASE":
		return errors.New("completion_type leaves a connection in a transaction, or closed, after each commit: " +
			"add completion_type=0 to the DSN")
	case strings.Contains(vars["sql_mode"], "EMPTY_STRING_IS_NULL"):
		return errors.New("EMPTY_STRING_IS_NULL stores NULL for an empty value: set sql_mode without it in the DSN")
	case !isStrict(vars) && vars["max_error_count"] == "0":
		return errors.New("with max_error_count=0 and a sql_mode that is not strict, a value is cut to fit without a trace: " +
			"add max_error_count=64 to the DSN")
	case writesBinlog && vars["binlog_format"] == "STATEMENT":
		return errors.New("with binlog_format=STATEMENT, InnoDB refuses writes at READ COMMITTED: set it to ROW or MIXED")
	}
	return nil
}

// checkSpec refuses a table with a time, which the driver would give as text.
func (s session) checkSpec(spec driver.Spec) error {
	for i, t := range spec.Types {
		if !s.parsesTime && slices.Contains(times, t) {
			return fmt.Errorf("the driver cannot scan column %q into a %s: add parseTime=true to the DSN", spec.Columns[i], t)
		}
	}
	return nil
}

var times = []reflect.Type{
	reflect.TypeFor[time.Time](), reflect.TypeFor[*time.Time](), reflect.TypeFor[sql.NullTime](), reflect.TypeFor[sql.Null[time.Time]](),
}

// isolation is sqldb.Engine.Isolation.
func (s session) isolation(mode driver.Mode) (sql.IsolationLevel, bool) {
	if s.noAutocommit {
		return sql.LevelDefault, true // begin sets it
	}
	if mode > driver.Atomic || s.readsUncommitted {
		return sql.LevelReadCommitted, true
	}
	// Naming a level costs a round trip, and a transaction that starts by writing
	// its row behaves alike under all of them.
	return sql.LevelDefault, mode == driver.Atomic
}

// begin starts over on a connection that may have come with a transaction open,
// in which the level cannot be set.
func (s session) begin(ctx context.Context, tx sqldb.DBTX, _ driver.Mode) error {
	if !s.noAutocommit {
		return nil
	}
	return sqldb.Exec(ctx, tx, "ROLLBACK", "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION")
}

// firstSelect matches a query up to its first word, after any comments.
var firstSelect = regexp.MustCompile(`(?is)^(\s|--[^\n]*\n|/\*.*?\*/)*select`)

// limitQuery limits the statement's time, since innodb_lock_wait_timeout counts
// whole seconds. That timeout still holds, and occ then waits again.
func (s session) limitQuery(query string, wait time.Duration) string {
	ms := max(wait.Milliseconds(), 1)
	if s.mariaDB {
		return fmt.Sprintf("SET STATEMENT max_statement_time = %.3f FOR %s", float64(ms)/1000, query)
	}
	return firstSelect.ReplaceAllString(query, fmt.Sprintf("$0 /*+ MAX_EXECUTION_TIME(%d) */", ms))
}
