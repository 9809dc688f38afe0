package dbtest

import (
	"context"
	"database/sql"
	"sync"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
)

// An admin makes and drops the databases of one server. It lasts as long as the process, since
// to connect costs more than those statements do.
type admin struct {
	engine dburl.Engine
	pool   *sql.DB
	// createOptions follows the name in CREATE DATABASE.
	createOptions string
}

var (
	adminsMu sync.Mutex
	admins   = map[string]*admin{} // by the server's URL
)

func adminOf(t testing.TB, url string) *admin {
	t.Helper()
	adminsMu.Lock()
	defer adminsMu.Unlock()
	if admins[url] == nil {
		a, err := newAdmin(url)
		if err != nil {
			t.Fatal(err)
		}
		admins[url] = a
	}
	return admins[url]
}

func newAdmin(url string) (*admin, error) {
	source, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	pool, err := source.Open()
	if err != nil {
		return nil, err
	}
	pool.SetMaxIdleConns(4)
	a := &admin{engine: source.Engine, pool: pool}
	if a.engine == dburl.Postgres && prefersFileCopy(pool) {
		a.createOptions = " STRATEGY FILE_COPY"
	}
	return a, nil
}

// prefersFileCopy reports whether a PostgreSQL server should make a database by copying its
// template's files, at a third of the cost of copying the pages. That takes two checkpoints,
// which are quick only without fsync. Releases before 15 have no choice.
func prefersFileCopy(pool *sql.DB) bool {
	const query = "SELECT 1 WHERE current_setting('fsync') = 'off' AND current_setting('server_version_num')::int >= 150000"
	result, err := pool.ExecContext(context.Background(), query) // a Query would be prepared, which PgBouncer may not allow
	if err != nil {
		return false
	}
	rows, _ := result.RowsAffected()
	return rows == 1
}

func (a *admin) create(t testing.TB, name string) {
	t.Helper()
	Exec(t, a.pool, "CREATE DATABASE "+name+a.createOptions)
}

func (a *admin) drop(t testing.TB, name string) {
	t.Helper()
	drop := "DROP DATABASE " + name //nolint:gosec // NewURL made the name, of letters and digits
	if a.engine == dburl.Postgres {
		// PgBouncer keeps its connections, and may be making one. WITH (FORCE) needs PostgreSQL 13.
		evict := "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '" + name + "'"
		Exec(t, a.pool, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false", evict)
		if _, err := a.pool.ExecContext(context.Background(), drop); err == nil {
			return
		}
		Exec(t, a.pool, evict)
	}
	Exec(t, a.pool, drop)
}
