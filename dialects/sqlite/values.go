package sqlite

import (
	"context"
	sqldriver "database/sql/driver"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	codes "modernc.org/sqlite/lib"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/occ/driver"
)

var values = sqldb.Values{Argument: argument, Ambiguous: isNumberText, Mismatch: alteredNumber, StoredKey: storedKey, Blame: blame}

// argument keeps SQLite, which takes anything, from storing a value that cannot be read back.
func argument(arg any) (_ any, replaced bool) {
	// What a Valuer gives is sent in its place, so that it is asked only once.
	_, isValuer := arg.(sqldriver.Valuer)
	value := statement.DriverValue(arg)
	switch value := value.(type) {
	case float64:
		if math.IsNaN(value) {
			return statement.Refused{Reason: "SQLite has no NaN, and would store NULL"}, true
		}
	case time.Time:
		return readableTime(value), true
	}
	return value, isValuer
}

// goTimeLayout is that of time.Time.String, in which modernc.org/sqlite writes a time unless
// its DSN has _time_format.
const goTimeLayout = "2006-01-02 15:04:05.999999999 -0700 MST"

// readableTime returns the same instant in a zone that every driver can read back.
func readableTime(t time.Time) any {
	name, offset := t.Zone()
	// No format has room for the seconds of an offset, which zones had before 1972.
	if offset%60 != 0 || max(offset, -offset) >= 24*3600 {
		t = t.UTC()
		name, offset = t.Zone()
	}
	if t.Year() < 0 || t.Year() > 9999 {
		return statement.Refused{Reason: "a time is outside the years 0 to 9999, and could not be read back"}
	}
	if name == "UTC" && offset == 0 {
		return t
	}
	parsed, err := time.Parse(goTimeLayout, t.Format(goTimeLayout))
	if err == nil && parsed.Equal(t) {
		return t
	}
	// The zone has no name, as after parsing "+02:00", or one that time.Parse does not take. The
	// offset is written beside the name, and is all that counts when the time is read.
	name = "LMT"
	if offset%3600 == 0 {
		name = fmt.Sprintf("%+03d", offset/3600)
	}
	return t.In(time.FixedZone(name, offset))
}

var (
	failedColumns = regexp.MustCompile(`(?:UNIQUE|NOT NULL) constraint failed: (.*?)(?: \(\d+\))?$`)
	failedCheck   = regexp.MustCompile(`(?s)CHECK constraint failed: (.*?)(?: \(\d+\))?$`)
	strictColumn  = regexp.MustCompile(`cannot store \w+ value in \w+ column (.*?)(?: \(\d+\))?$`)
)

// blame is sqldb.Values.Blame.
func blame(ctx context.Context, f sqldb.Failure) driver.Refusal {
	code, e := resultCode(f.Err)
	fault, _ := diagnose(f.Err)
	isAboutValue := fault == driver.Rejected || fault == driver.Duplicate
	if e == nil || !isAboutValue {
		return driver.Refusal{}
	}
	_, table := syntax.Target(f.Query.SQL)
	switch code {
	case codes.SQLITE_CONSTRAINT_TRIGGER:
		return driver.Refusal{Table: table}
	case codes.SQLITE_CONSTRAINT_FOREIGNKEY:
		return blameForeignKey(ctx, f)
	}
	if match := failedCheck.FindStringSubmatch(e.Error()); match != nil {
		return driver.Refusal{Table: table, Constraint: match[1]} // its name, or else its expression
	}
	for _, pattern := range []*regexp.Regexp{failedColumns, strictColumn} {
		if match := pattern.FindStringSubmatch(e.Error()); match != nil {
			return blameColumns(table, match[1])
		}
	}
	if code == codes.SQLITE_MISMATCH { // only a row id has a type that is enforced in this way
		if t := f.Tables(table); t.HasPrimaryKey {
			return driver.Refusal{Table: table, Columns: t.Unique[0]}
		}
	}
	return f.Arguments.Stored().Blame()
}

// blameColumns reads a list such as "items.account_id, items.name", or "index 'by_name'".
func blameColumns(table, list string) driver.Refusal {
	refusal := driver.Refusal{Table: table}
	if index, ok := strings.CutPrefix(list, "index "); ok {
		refusal.Constraint = strings.Trim(index, "'")
		return refusal
	}
	for qualified := range strings.SplitSeq(list, ", ") {
		table, column, _ := strings.Cut(qualified, ".")
		refusal.Table = table
		refusal.Columns = append(refusal.Columns, column)
	}
	return refusal
}

// blameForeignKey asks the catalog, since SQLite says only that some foreign key has failed.
func blameForeignKey(ctx context.Context, f sqldb.Failure) driver.Refusal {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // in case the pool has no connection to spare
	defer cancel()
	if err := sqldb.Exec(ctx, f.DB, "SELECT 1"); err != nil {
		f.DB = f.Pool
	}
	statements := []statement.Query{f.Query}
	if _, table := syntax.Target(f.Query.SQL); table == "" || strings.HasPrefix(table, "occ_") {
		statements = f.Written // it was deferred to the commit
	}
	for _, q := range slices.Backward(statements) {
		verb, table := syntax.Target(q.SQL)
		if verb != "DELETE" {
			if refusal := blameMissingParent(ctx, f.DB, table, q); refusal.Columns != nil {
				return refusal
			}
		}
		if verb == "DELETE" || verb == "UPDATE" {
			if refusal := blameChildren(ctx, f.DB, table); refusal.Reason != "" {
				return refusal
			}
		}
	}
	return driver.Refusal{}
}

// blameMissingParent names the columns of those foreign keys of a table that a statement may have broken.
func blameMissingParent(ctx context.Context, db sqldb.DBTX, table string, q statement.Query) driver.Refusal {
	refusal := driver.Refusal{Table: table}
	const keys = `SELECT k."from", k."table", coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1), ''),
		(SELECT count(*) FROM pragma_foreign_key_list(?1) other WHERE other.id = k.id)
		FROM pragma_foreign_key_list(?1) k ORDER BY k.id, k.seq`
	rows, _ := catalog.SQL(db)(ctx, keys, table) // without them, the error only says less
	verb, _ := syntax.Target(q.SQL)
	args := syntax.Arguments(q)
	for _, row := range rows {
		column, parent, parentColumn, alone := row[0], row[1], row[2], row[3] == "1"
		given := args.Where(func(a statement.Argument) bool { return a.Stored && strings.EqualFold(a.Column, column) })
		if len(given) == 0 && verb == "UPDATE" && !strings.Contains(q.SQL, column) {
			continue
		}
		if len(given) == 1 && alone && hasParent(ctx, db, parent, parentColumn, given[0].Value) {
			continue
		}
		refusal.Columns = append(refusal.Columns, column)
	}
	return refusal
}

// hasParent reports whether a value is known to satisfy a foreign key of one column.
func hasParent(ctx context.Context, db sqldb.DBTX, table, column string, value any) bool {
	query := fmt.Sprintf("SELECT ?1 IS NULL OR EXISTS (SELECT 1 FROM %s WHERE %s = ?1)", syntax.Quote(table), syntax.Quote(column))
	var found bool
	err := db.QueryRowContext(ctx, query, value).Scan(&found)
	return err == nil && found
}

// blameChildren names the foreign keys that refer to a table, and do not give way to a change of it.
func blameChildren(ctx context.Context, db sqldb.DBTX, table string) driver.Refusal {
	const keys = `SELECT s.name || '.' || k."from" FROM sqlite_schema s, pragma_foreign_key_list(s.name) k
		WHERE s.type = 'table' AND k."table" = ? COLLATE NOCASE ORDER BY k.on_delete IN ('CASCADE', 'SET NULL'), 1`
	rows, _ := catalog.SQL(db)(ctx, keys, table) // without them, the error only says less
	if len(rows) == 0 {
		return driver.Refusal{}
	}
	referrers := strings.Join(slices.Concat(rows...), " or ")
	return driver.Refusal{Table: table, Reason: "FOREIGN KEY constraint failed: another row still refers to this one, by " + referrers}
}
