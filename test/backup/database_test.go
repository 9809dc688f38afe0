package backup

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/occkit/occkit/internal/dbtest"
)

// A database is one of a project's, as one user reaches it.
type database struct {
	project
	url  string
	pool *sql.DB
}

func (p project) newDatabase() database {
	p.Helper()
	return p.open(p.server.NewURL(p))
}

func (p project) open(url string) database {
	p.Helper()
	return database{project: p, url: url, pool: dbtest.Open(p, url)}
}

func (db database) exec(statements ...string) {
	db.Helper()
	dbtest.Exec(db, db.pool, statements...)
}

func (db database) number(query string) (n int64) {
	db.Helper()
	db.ok(db.pool.QueryRowContext(db.Context(), query).Scan(&n))
	return n
}

func (db database) address() *url.URL {
	db.Helper()
	address, err := url.Parse(db.url)
	db.ok(err)
	return address
}

// name returns the database's name on its server, or for SQLite its file.
func (db database) name() string {
	if file, ok := strings.CutPrefix(db.url, "sqlite:"); ok {
		return file
	}
	return db.address().Path[1:]
}

// asNewUser returns a MySQL database as a new user with some privileges on it, and that user's account.
func (db database) asNewUser(privileges string) (database, string) {
	db.Helper()
	name := "occ_test_" + strings.ToLower(rand.Text()[:12])
	account := name + "@127.0.0.1"
	quoted := name + "@'127.0.0.1'"
	db.exec("CREATE USER "+quoted, "GRANT "+privileges+" ON "+db.name()+".* TO "+quoted)
	db.Cleanup(func() { db.exec("DROP USER IF EXISTS " + quoted) })
	address := db.address()
	address.User = url.User(name)
	return db.open(address.String()), account
}

// client returns the path of one of the engine's own programs.
func (db database) client(name string) string {
	db.Helper()
	dir := os.Getenv("OCC_TEST_" + strings.ToUpper(db.server.Name) + "_TOOLS")
	if dir == "" {
		db.lacks(name)
	}
	return filepath.Join(dir, name)
}

// mysqlArgs returns the arguments with which a client of MySQL or MariaDB reaches the database.
func (db database) mysqlArgs(more ...string) []string {
	address := db.address()
	args := []string{"--no-defaults", "-h", address.Hostname(), "-P", address.Port(), "-u", address.User.Username(), db.name()}
	return append(args, more...)
}

// dump returns a backup in SQL. The arguments go to the engine's tool.
func (db database) dump(args ...string) string {
	db.Helper()
	switch db.server {
	case dbtest.Postgres:
		return db.must("", db.client("pg_dump"), append(args, "--dbname", db.url)...)
	case dbtest.MySQL:
		return db.must("", db.client("mysqldump"), db.mysqlArgs(append(args, "--set-gtid-purged=OFF")...)...)
	case dbtest.MariaDB:
		return db.must("", db.client("mariadb-dump"), db.mysqlArgs(args...)...)
	}
	return db.must("", db.client("sqlite3"), db.name(), ".dump "+strings.Join(args, " "))
}

// load runs SQL through the engine's own client, up to the first error. The arguments go to a client of MySQL.
func (db database) load(script string, args ...string) (err error) {
	db.Helper()
	switch db.server {
	case dbtest.Postgres:
		_, err = db.run(script, db.client("psql"), "--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--dbname", db.url)
	case dbtest.MySQL:
		_, err = db.run(script, db.client("mysql"), db.mysqlArgs(args...)...)
	case dbtest.MariaDB:
		_, err = db.run(script, db.client("mariadb"), db.mysqlArgs(args...)...)
	default:
		_, err = db.run(script, db.client("sqlite3"), "-bail", db.name())
	}
	return err
}

// restored returns a database of another name, into which a dump has been loaded.
func (db database) restored(dumpArgs ...string) database {
	db.Helper()
	target := db.newDatabase()
	db.ok(target.load(db.dump(dumpArgs...)))
	return target
}
