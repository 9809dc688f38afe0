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
	mariaDB    bool
	dirty      bool // a statement outside a transaction reads uncommitted data
	manual     bool // autocommit is off, so any statement starts a transaction
	parsesTime bool
	zone       *time.Location // in which the driver spells times, if it parses them

	strict      bool // a value that does not fit is an error, rather than cut to fit with a warning
	roundsTimes bool // MariaDB rounds a fraction of a second that is too fine, rather than cut it
	maxPacket   int  // the server's max_allowed_packet
}

// inspect learns the pool's settings, and refuses those under which occ cannot work.
func inspect(ctx context.Context, pool *sql.DB) (s session, err error) {
	var limit string
	var now any
	if err := pool.QueryRowContext(ctx, "SELECT @@sql_select_limit, NOW() LIMIT 1").Scan(&limit, &now); err != nil {
		return s, err
	}
	if rows, _ := strconv.ParseUint(limit, 10, 64); rows < math.MaxInt32 { // first, since it cuts SHOW short too
		return s, errors.New("sql_select_limit cuts results short without an error: add sql_select_limit=DEFAULT to the DSN")
	}
	rows, err := catalog.SQL(pool)(ctx, `SHOW VARIABLES WHERE Variable_name IN ('version', 'autocommit', 'transaction_isolation',
		'tx_isolation', 'completion_type', 'sql_mode', 'log_bin', 'sql_log_bin', 'binlog_format', 'max_allowed_packet', 'max_error_count')`)
	is := map[string]string{}
	for _, row := range rows {
		is[row[0]] = row[1]
	}
	switch {
	case err != nil:
		return s, err
	case is["completion_type"] == "CHAIN", is["completion_type"] == "RELEASE":
		return s, errors.New("completion_type leaves a connection in a transaction, or closed, after each commit: " +
			"add completion_type=0 to the DSN")
	case strings.Contains(is["sql_mode"], "EMPTY_STRING_IS_NULL"):
		return s, errors.New("EMPTY_STRING_IS_NULL stores NULL for an empty value: set sql_mode without it in the DSN")
	case !strings.Contains(is["sql_mode"], "STRICT_") && is["max_error_count"] == "0":
		return s, errors.New("with max_error_count=0 and a sql_mode that is not strict, a value is cut to fit without a trace: " +
			"add max_error_count=64 to the DSN")
	case is["log_bin"] == "ON" && is["sql_log_bin"] != "OFF" && is["binlog_format"] == "STATEMENT":
		return s, errors.New("with binlog_format=STATEMENT, InnoDB refuses writes at READ COMMITTED: set it to ROW or MIXED")
	}
	if parsed, ok := now.(time.Time); ok {
		s.parsesTime, s.zone = true, parsed.Location()
	}
	s.mariaDB, s.manual = strings.Contains(is["version"], "MariaDB"), is["autocommit"] == "OFF"
	s.dirty = is["transaction_isolation"] == "READ-UNCOMMITTED" || is["tx_isolation"] == "READ-UNCOMMITTED"
	s.strict = strings.Contains(is["sql_mode"], "STRICT_")
	s.roundsTimes = strings.Contains(is["sql_mode"], "TIME_ROUND_FRACTIONAL")
	s.maxPacket, err = strconv.Atoi(is["max_allowed_packet"])
	if err != nil {
		s.maxPacket = math.MaxInt // a proxy does not tell
	}
	return s, nil
}

// misfit refuses a table with a time, which the driver would give as text.
func (s session) misfit(spec driver.Spec) error {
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

func (s session) isolation(mode driver.Mode) (sql.IsolationLevel, bool) {
	if s.manual {
		return sql.LevelDefault, true // begin sets it
	}
	if mode > driver.Atomic || s.dirty {
		return sql.LevelReadCommitted, true
	}
	// Naming a level costs a round trip, and a transaction that starts by writing
	// its row behaves alike under all of them.
	return sql.LevelDefault, mode == driver.Atomic
}

// begin starts over on a connection that may have come with a transaction open,
// in which the level cannot be set.
func (s session) begin(ctx context.Context, tx sqldb.DBTX, _ driver.Mode) error {
	if !s.manual {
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
