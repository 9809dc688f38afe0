package batching

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
)

// columnTypes has each type that takes literals, and some that do not.
var columnTypes = []string{
	"tinyint", "int unsigned", "bigint", "bigint unsigned", "float", "float(7,2)", "double", "double(9,3)",
	"decimal(10,2)", "decimal(65,30)", "char(4)", "varchar(8)", "varchar(8) character set latin1",
	"varchar(8) collate utf8mb4_bin", "text", "enum('a','größer','7')", "set('a','b')", "json",
	"binary(4)", "varbinary(8)", "blob", "date", "datetime", "datetime(6)", "timestamp(3) null",
	"time(3)", "year", "bit(8)",
}

var samples = []any{
	nil, true, false, int64(0), int64(-1), int64(7), int64(128), int64(1<<53 + 1), int64(math.MinInt64), uint64(math.MaxUint64),
	0.0, math.Copysign(0, -1), 0.1, 1.2345678, float32(1.2345678), -2.5, 1e30, 1e300, 5e-324, math.MaxFloat64,
	"", " ", "a", "A", "a ", "a,b", "7", "007", "-1.005", "1.5e3", "12345678901234567890.123456789012345678901234567891", "größer", "😀",
	"it's", `\`, "\x00", "\xff", "\xbf'", "too long for most", `{"a": [1, "é\n"]}`, "null", "2020-02-30", "12:34:56.7895",
	[]byte{}, []byte(nil), []byte("a"), []byte{0xff, 0}, json.RawMessage(`{"b":1}`),
	time.Time{}, time.Date(2020, 2, 29, 0, 0, 0, 0, time.UTC), time.Date(2020, 12, 31, 23, 59, 59, 999999500, time.UTC),
	time.Date(2021, 6, 1, 1, 2, 3, 500000000, time.FixedZone("", 3600)), time.Date(1960, 1, 1, 1, 0, 0, 0, time.UTC),
	time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC),
}

// An effect is what a value does when it is stored in a column, and then looked for.
type effect struct {
	storeError, searchError string
	stored, found           [][]any
}

// try stores a value, and looks for it, through a function that runs statements.
func try(t *testing.T, db *sql.Conn, column, assigned string, run func(query string, wants sqldb.Answer) ([][]any, error)) (e effect) {
	t.Helper()
	exec(t, db, "UPDATE samples SET "+column+" = NULL")
	_, err := run("UPDATE samples SET "+column+" = "+assigned, sqldb.AffectedRows)
	e.storeError = kindOf(err)
	e.stored, err = queryPrepared(t.Context(), db, "SELECT "+column+" FROM samples WHERE id = ?", 1)
	must(t, err)
	if e.storeError == "" {
		e.found, err = run("SELECT id FROM samples WHERE "+column+" = ?", sqldb.ResultRows)
		e.searchError = kindOf(err)
	}
	return e
}

func kindOf(err error) string {
	const parameterLacksCharacter, literalLacksCharacter = 3988, 1366
	switch n := number(err); {
	case n == parameterLacksCharacter:
		return fmt.Sprint("error ", literalLacksCharacter)
	case n != 0:
		return fmt.Sprint("error ", n)
	case err != nil:
		return err.Error()
	}
	return ""
}

func TestALiteralIsStoredAndComparedAsAParameterIs(t *testing.T) {
	eachServer(t, func(t *testing.T, config *mysql.Config) {
		config.ParseTime = true
		config.Loc = time.FixedZone("", -9*3600)
		db := connect(t, config)
		var columns []string
		for i, columnType := range columnTypes {
			columns = append(columns, fmt.Sprintf("c%d %s", i, columnType))
		}
		exec(t, db, "CREATE TABLE samples (id int PRIMARY KEY, "+strings.Join(columns, ", ")+") CHARACTER SET utf8mb4")
		exec(t, db, "INSERT INTO samples (id) VALUES (1)")
		exec(t, db, "START TRANSACTION") // which spares a flush for each write
		utf8 := session{charset: "utf8mb4", times: &timeFormat{zone: config.Loc}, maxText: maxText}

		compared := 0
		for i, columnType := range columnTypes {
			column := fmt.Sprint("c", i)
			for _, value := range samples {
				converted, err := convert(db, value)
				must(t, err)
				if _, ok := utf8.appendLiteral(nil, converted, familyOf(columnType)); !ok {
					continue
				}
				compared++
				asParameter := func(query string, _ sqldb.Answer) ([][]any, error) {
					return queryPrepared(t.Context(), db, query, value)
				}
				asLiteral := func(query string, wants sqldb.Answer) ([][]any, error) {
					batch := sqldb.Batch{Statements: []sqldb.Statement{{
						Query: statement.Query{SQL: query, Args: []any{value}}, ColumnTypes: []string{columnType}, Wants: wants, NoPrepare: true,
					}}}
					err := Run(t.Context(), db, &batch)
					return batch.Statements[0].Rows, err
				}
				want := try(t, db, column, "?", asParameter)
				// The second is how the updates of many rows assign it.
				for _, assigned := range []string{"?", "CASE id WHEN 1 THEN ? WHEN 2 THEN NULL END"} {
					// Formatted, a zero shows its sign.
					if got := try(t, db, column, assigned, asLiteral); fmt.Sprint(got) != fmt.Sprint(want) {
						t.Errorf("%s = %s, with %#v:\n got %+v\nwant %+v", columnType, assigned, value, got, want)
					}
				}
			}
		}
		if compared < 400 {
			t.Errorf("only %d values have literals", compared)
		}
	})
}

// The character sets include all in which the second byte of a character may be a backslash.
var (
	charsets = []string{"utf8mb4", "utf8mb3", "latin1", "gbk", "big5", "sjis", "cp932", "gb18030", "euckr", "swe7", "binary"}
	sqlModes = []string{"", "TRADITIONAL", "NO_BACKSLASH_ESCAPES", "ANSI", "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"}
	// fragments are what a text needs to end a string, a name or a comment under one of those, and to go on as SQL.
	fragments = []string{
		"'", `"`, "`", `\`, `\\`, "''", "\xbf", "\x81", "\xa1", "\x95", "\x00", "\n", "é", "€", "?", " ", "a", ")", "-- ", "#", "/*", "*/", "/*!",
		";", intrusion, intrusion, intrusion + "; -- ",
	}
)

// intrusion is a second statement, which leaves a trace if it runs.
const intrusion = "; SET @intruded = 1"

func hostileText(random *rand.Rand) string {
	var text strings.Builder
	for range 1 + random.IntN(5) {
		text.WriteString(fragments[random.IntN(len(fragments))])
	}
	return text.String()
}

// eachSession calls test under each character set and sql_mode, which a statement of the service's has
// set on a connection that has run batches before. It fails if an intrusion has run.
func eachSession(t *testing.T, test func(t *testing.T, db *sql.Conn, random *rand.Rand)) {
	eachServer(t, func(t *testing.T, config *mysql.Config) {
		db := connect(t, config)
		exec(t, db, "CREATE TABLE texts (id int PRIMARY KEY, bytes blob, words text CHARACTER SET utf8mb4, `€` int)")
		exec(t, db, "INSERT INTO texts (id) VALUES (1), (2)")
		exec(t, db, "START TRANSACTION")
		for seed, charset := range charsets {
			random := rand.New(rand.NewPCG(uint64(seed), 27))
			if charset == "gb18030" && strings.HasSuffix(t.Name(), "mariadb") { // which lacks it
				continue
			}
			for _, mode := range sqlModes {
				t.Run(charset+" "+mode, func(t *testing.T) {
					exec(t, db, "SET NAMES "+charset)
					exec(t, db, "SET sql_mode = '"+mode+"', @intruded = 0")
					test(t, db, random)
					var intruded int
					must(t, db.QueryRowContext(t.Context(), "SELECT @intruded").Scan(&intruded))
					if intruded != 0 {
						t.Error("a second statement has run")
					}
				})
			}
		}
	})
}

func TestNoValueBecomesSQLAndEachIsStoredAsIfPrepared(t *testing.T) {
	eachSession(t, func(t *testing.T, db *sql.Conn, random *rand.Rand) {
		for range rounds(6) {
			value := hostileText(random)
			for column, columnType := range map[string]string{"bytes": "blob", "words": "text"} {
				update := "UPDATE texts SET " + column + " = ? WHERE id = ?"
				batch := sqldb.Batch{Statements: []sqldb.Statement{
					{Query: statement.Query{SQL: "UPDATE texts SET bytes = NULL, words = NULL"}, Wants: sqldb.AffectedRows},
					{Query: statement.Query{SQL: update, Args: []any{value, 1}}, ColumnTypes: []string{columnType, "int"}},
				}}
				batchErr := Run(t.Context(), db, &batch)
				_, preparedErr := db.ExecContext(t.Context(), update, value, 2)
				stored, err := queryPrepared(t.Context(), db, "SELECT HEX("+column+") FROM texts WHERE id > ?", 0)
				must(t, err)
				if kindOf(batchErr) != kindOf(preparedErr) || !reflect.DeepEqual(stored[0], stored[1]) {
					t.Errorf("%q as %s: in a batch %s, %v; prepared %s, %v", value, columnType, stored[0], batchErr, stored[1], preparedErr)
				}
			}
		}
	})
}

func TestNoTextBecomesSeveralStatements(t *testing.T) {
	openings := []string{"SELECT 1", "SELECT '", `SELECT "`, "SELECT 1 AS `", "SELECT 1 /*", "SELECT 1 /*!", "SELECT 1 -- ", "SELECT `€` FROM texts"}
	eachSession(t, func(t *testing.T, db *sql.Conn, random *rand.Rand) {
		ctx := t.Context()
		for range rounds(12) {
			query := openings[random.IntN(len(openings))] + hostileText(random) + intrusion
			// Most are malformed. What counts is that no intrusion runs.
			_, _ = db.ExecContext(ctx, query)
			_, _ = queryPrepared(ctx, db, query)
			_, _ = queryPrepared(ctx, db, query+" + ?", 1)
			_ = Run(ctx, db, &sqldb.Batch{Statements: []sqldb.Statement{{Query: statement.Query{SQL: query}}}})
		}
	})
}

func TestOneStatementMayHaveSemicolons(t *testing.T) {
	eachServer(t, func(t *testing.T, config *mysql.Config) {
		db := connect(t, config)
		for _, query := range []string{"SELECT 'a;b'", "SELECT 'a;b';\n", "-- one; two\nSELECT CONCAT('a', CHAR(59), 'b')"} {
			var got string
			must(t, db.QueryRowContext(t.Context(), query).Scan(&got))
			if got != "a;b" {
				t.Errorf("%s gives %q", query, got)
			}
		}
	})
}

// queryPrepared returns the rows of a statement that is not part of a batch.
func queryPrepared(ctx context.Context, db *sql.Conn, query string, args ...any) (all [][]any, _ error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var cell any
		if err := rows.Scan(&cell); err != nil {
			return nil, err
		}
		all = append(all, []any{cell})
	}
	return all, rows.Err()
}

// convert returns the value that the driver makes of an argument.
func convert(db *sql.Conn, arg any) (value any, err error) {
	err = db.Raw(func(raw any) error {
		values, err := raw.(*conn).convert([]any{arg})
		if err == nil {
			value = values[0].Value
		}
		return err
	})
	return value, err
}
