package conformance

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"testing"

	"github.com/XSAM/otelsql"
	"github.com/jackc/pgx/v5/tracelog"
	_ "github.com/mattn/go-sqlite3"
	ncruces "github.com/ncruces/go-sqlite3/driver"
	modernc "modernc.org/sqlite"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	_ "github.com/occkit/occkit/test/conformance/internal/unregistered"
)

func init() {
	sql.Register("ncruces", &ncruces.SQLite{})
	sql.Register("otelsql", otelsql.WrapDriver(&modernc.Driver{}))
	sql.Register("mute", mute{})
}

// tracer is one of pgx's own, which sees each query, batch and prepare with its arguments.
func tracer() *tracelog.TraceLog {
	return &tracelog.TraceLog{
		LogLevel: tracelog.LogLevelTrace,
		Logger:   tracelog.LoggerFunc(func(context.Context, tracelog.LogLevel, string, map[string]any) {}),
	}
}

// sqlPool opens a URL with a driver of database/sql, or with dburl's own if that is empty.
func (w *world) sqlPool(driver, url string) (dburl.Source, *sql.DB) {
	source, err := dburl.Parse(url)
	w.ok(err)
	if driver != "" {
		source.Driver = driver
	}
	if driver == "ncruces" { // which otherwise takes the parameters for part of the name
		source.DSN = "file:" + strings.TrimPrefix(source.DSN, "file:")
	}
	pool, err := source.Open()
	w.ok(err)
	w.Cleanup(func() { _ = pool.Close() })
	return source, pool
}

// A mute driver's errors are only text, as a remote SQLite's are.
type mute struct{ driver.Conn }

func (mute) Open(string) (driver.Conn, error)    { return mute{}, nil }
func (mute) Prepare(string) (driver.Stmt, error) { return nil, errors.New("no such function") }
func (mute) Close() error                        { return nil }

func TestADriverWhoseErrorsHaveNoCodeIsRefusedByName(t *testing.T) {
	w := &world{T: t}
	_, pool := w.sqlPool("mute", "sqlite:unused")
	w.says(failed(sqlite.Open(t.Context(), pool, occ.Config{})), "conformance.mute", "mattn/go-sqlite3")
}
