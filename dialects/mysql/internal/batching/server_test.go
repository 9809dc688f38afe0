package batching

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// eachServer runs a test on MySQL and on MariaDB, with the config of a database of its own.
// Package dbtest cannot do that here, since it imports this one.
func eachServer(t *testing.T, test func(t *testing.T, config *mysql.Config)) {
	t.Parallel()
	for _, server := range []string{"mysql", "mariadb"} {
		t.Run(server, func(t *testing.T) {
			variable := "OCC_TEST_" + strings.ToUpper(server)
			if os.Getenv(variable) == "" {
				t.Skipf("%s is not set; scripts/test starts the server", variable)
			}
			u, err := url.Parse(os.Getenv(variable))
			must(t, err)
			config := mysql.NewConfig()
			config.Net, config.Addr, config.User = "tcp", u.Host, u.User.Username()
			config.Passwd, _ = u.User.Password()

			admin := connect(t, config)
			config.DBName = "occ_test_" + strings.ToLower(rand.Text()[:12])
			exec(t, admin, "CREATE DATABASE "+config.DBName)
			t.Cleanup(func() { exec(t, admin, "DROP DATABASE "+config.DBName) })
			test(t, config)
		})
	}
}

// connect returns a connection that can run batches.
func connect(t *testing.T, config *mysql.Config) *sql.Conn {
	connector, err := NewConnector(config)
	must(t, err)
	pool := sql.OpenDB(connector)
	db, err := pool.Conn(t.Context())
	must(t, err)
	t.Cleanup(func() {
		_ = db.Close()
		_ = pool.Close()
	})
	return db
}

func exec(t *testing.T, db *sql.Conn, query string) {
	t.Helper()
	if _, err := db.ExecContext(context.Background(), query); err != nil { // cleanups call it too
		t.Fatalf("%s: %v", query, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rounds returns how often to repeat a property test, which is more in the full matrix.
func rounds(few int) int {
	if os.Getenv("CI") == "true" {
		return 20 * few
	}
	return few
}
