//go:build unix

package cluster

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dbtest/adopted"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
)

// patience bounds each wait. Only a test that is about to fail waits that long.
const patience = 2 * time.Minute

// start starts servers for one test, and returns their directory and their URLs.
func start(t *testing.T, names ...string) (dir string, urls []string) {
	t.Helper()
	if os.Getenv("OCC_TEST_MARIADB") == "" && os.Getenv("CI") != "true" {
		t.Skip("it starts servers, so it runs only under scripts/test")
	}
	dir, err := os.MkdirTemp("", "occ-cluster-") // not t.TempDir, which the server's own user could not enter
	ok(t, err)
	t.Cleanup(func() {
		servers(t, "stop", dir)
		eventually(t, func() error { return os.RemoveAll(dir) })
	})
	for line := range strings.Lines(servers(t, append([]string{"start", dir}, names...)...)) {
		urls = append(urls, strings.Split(line, "'")[1])
	}
	return dir, urls
}

func servers(t *testing.T, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience) // it may have to install them
	defer cancel()
	out, err := exec.CommandContext(ctx, "../../scripts/servers", args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		t.Fatalf("scripts/servers %s: %v\n%s", args[0], err, exit.Stderr)
	}
	ok(t, err)
	return string(out)
}

type (
	account  = mysqlstore.Account
	accounts = occ.Table[account, int64, any]
)

func define[R, D any](t *testing.T, db *occ.DB, spec occ.Spec[R, int64, D], config occ.TableConfig[account]) *accounts {
	t.Helper()
	table, err := occ.NewTable(t.Context(), db, anyengine.Spec[account, int64, any](spec), config)
	ok(t, err)
	return table
}

// schema returns the statements that create the tables, insert the first rows, which stay at
// version 1, and then adopt accounts.
func schema(t *testing.T, engine dburl.Engine, insert string) []string {
	t.Helper()
	file := map[dburl.Engine]string{dburl.Postgres: "postgres.sql", dburl.MySQL: "mysql.sql"}[engine]
	text, err := os.ReadFile("../conformance/store/schema/" + file)
	ok(t, err)
	statements := strings.Split(strings.TrimSuffix(strings.TrimSpace(string(text)), ";"), ";\n")
	statements = append(statements, insert)
	return append(statements, adopted.Triggers(t, engine, string(text), "accounts", "id")...)
}

func add(n int64) func(context.Context, *account) error {
	return func(_ context.Context, a *account) error {
		a.Balance += n
		return nil
	}
}

func failed[T any](_ T, err error) error { return err }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got the error %v, want one that says %q", err, word)
		}
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
