// Package dbtest gives a test an empty database of its own on each server that
// the environment names. scripts/servers starts them; SQLite needs none.
package dbtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
)

// A Server is somewhere to make databases.
type Server struct {
	Name   string // postgres, pgbouncer, mysql, mariadb or sqlite
	Engine dburl.Engine
}

// The servers. All but SQLite take their URL from OCC_TEST_<NAME>.
var (
	Postgres  = Server{"postgres", dburl.Postgres}
	PgBouncer = Server{"pgbouncer", dburl.Postgres}
	MySQL     = Server{"mysql", dburl.MySQL}
	MariaDB   = Server{"mariadb", dburl.MySQL}
	SQLite    = Server{"sqlite", dburl.SQLite}
)

// Each runs test on PostgreSQL, MySQL, MariaDB and SQLite.
func Each(t *testing.T, test func(t *testing.T, s Server)) {
	t.Helper()
	for _, s := range []Server{Postgres, MySQL, MariaDB, SQLite} {
		t.Run(s.Name, func(t *testing.T) { test(t, s) })
	}
}

// FullMatrix reports whether every test is to run on every server and driver, as it does in CI.
func FullMatrix() bool { return os.Getenv("CI") == "true" }

// EachEngine is Each for a test to which it does not matter whether the server is MySQL or
// MariaDB. It runs on MariaDB only in the full matrix.
func EachEngine(t *testing.T, test func(t *testing.T, s Server)) {
	t.Helper()
	for _, s := range []Server{Postgres, MySQL, MariaDB, SQLite} {
		if s != MariaDB || FullMatrix() {
			t.Run(s.Name, func(t *testing.T) { test(t, s) })
		}
	}
}

// NewURL makes an empty database that lasts as long as the test, and returns its
// URL in the form that --db takes. It skips the test if the server is not there.
func (s Server) NewURL(t testing.TB) string {
	t.Helper()
	if s.Engine == dburl.SQLite {
		return "sqlite:" + filepath.Join(t.TempDir(), "test.db")
	}
	variable := "OCC_TEST_" + strings.ToUpper(s.Name)
	server := os.Getenv(variable)
	if server == "" {
		t.Skipf("%s is not set; scripts/test starts the server", variable)
	}
	u, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s is not a URL", variable)
	}

	name := "occ_test_" + strings.ToLower(rand.Text()[:12])
	admin := adminOf(t, server)
	admin.create(t, name)
	t.Cleanup(func() { admin.drop(t, name) })
	u.Path = "/" + name
	return u.String()
}

// Open returns a pool for a URL, which is closed when the test ends.
func Open(t testing.TB, url string) *sql.DB {
	t.Helper()
	source, err := dburl.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	pool, err := source.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// Exec runs each statement, and fails the test on an error.
func Exec(t testing.TB, pool *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		// Not t.Context, which has ended by the time that cleanups run.
		if _, err := pool.ExecContext(context.Background(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}
