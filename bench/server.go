package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/dburl"
)

// An engine holds the SQL that differs between the databases.
type engine struct {
	name, title string
	// describe selects the version, and the setting that says whether commits are synced.
	describe string
	// key is the idempotency key at place %s among 2^32: 32 hex digits, behind the
	// byte that occ puts before a caller's key. random is %d random bytes.
	key, random string
	// settle leaves tables that were just filled as those in service would be.
	settle func(tables string) []string
}

var (
	postgres = engine{
		name: "postgres", title: "PostgreSQL",
		describe: "SELECT current_setting('server_version'), 'fsync = ' || current_setting('fsync')",
		key:      "convert_to('k' || lpad(to_hex(%s), 8, '0') || left(md5(random()::text), 24), 'UTF8')",
		random:   "substr(sha256(float8send(random())), 1, %d)",
		settle:   func(tables string) []string { return []string{"VACUUM ANALYZE " + tables, "CHECKPOINT"} },
	}
	mysql = engine{
		name: "mysql", title: "MySQL",
		describe: "SELECT VERSION(), CONCAT('innodb_flush_log_at_trx_commit = ', @@innodb_flush_log_at_trx_commit)",
		key:      "LOWER(CONCAT('k', LPAD(HEX(%s), 8, '0'), HEX(RANDOM_BYTES(12))))",
		random:   "RANDOM_BYTES(%d)",
		settle:   func(tables string) []string { return []string{"ANALYZE TABLE " + tables} },
	}
	sqlite = engine{
		name: "sqlite", title: "SQLite",
		describe: "SELECT sqlite_version(), 'journal_mode = ' || journal_mode || ', synchronous = ' || synchronous " +
			"FROM pragma_journal_mode, pragma_synchronous",
		key:    "CAST(printf('k%%08x', %s) || lower(hex(randomblob(12))) AS BLOB)",
		random: "randomblob(%d)",
		settle: func(string) []string { return []string{"PRAGMA wal_checkpoint(TRUNCATE)"} },
	}
	engines = []engine{postgres, mysql, sqlite}
)

// A server is somewhere to make databases. For SQLite that is a directory.
type server struct {
	engine
	description string
	url, dir    string
	durable     bool
	stop        func() error
}

func startServer(ctx context.Context, e engine, dir string, o options) (_ *server, err error) {
	s := &server{engine: e, dir: dir, durable: o.durable, stop: func() error { return nil }}
	variable := "OCC_TEST_" + strings.ToUpper(e.name)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.stop())
		}
	}()
	switch {
	case e.name == sqlite.name:
		s.url = s.fileURL("server")
	case o.running:
		if s.url = os.Getenv(variable); s.url == "" {
			return nil, fmt.Errorf("-running needs the server's URL in %s", variable)
		}
	default:
		s.stop = func() error {
			_, err := s.script(context.WithoutCancel(ctx), o.root, "stop", dir)
			return errors.Join(err, os.RemoveAll(filepath.Join(dir, e.name)))
		}
		export, err := s.script(ctx, o.root, "start", dir, e.name)
		if err != nil {
			return nil, err
		}
		s.url = strings.Trim(strings.TrimPrefix(export, "export "+variable+"="), "'\n")
	}

	var version, durability string
	err = s.administer(func(admin *sql.DB) error {
		return admin.QueryRowContext(ctx, e.describe).Scan(&version, &durability)
	})
	s.description = fmt.Sprintf("%s %s (%s)", e.title, version, durability)
	return s, err
}

func (s *server) script(ctx context.Context, root string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(root, "scripts", "servers"), args...) //nolint:gosec // the checkout's own
	cmd.Env, cmd.Stderr = append(os.Environ(), "OCC_DURABLE="), os.Stderr
	if s.durable {
		cmd.Env = append(cmd.Env, "OCC_DURABLE=1")
	}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/servers %s: %w", args[0], err)
	}
	return string(out), nil
}

// fileURL has the one DSN that all contenders use on SQLite.
func (s *server) fileURL(name string) string {
	synchronous := "OFF"
	if s.durable {
		synchronous = "FULL"
	}
	return "sqlite:" + filepath.Join(s.dir, name+".db") + "?_txlock=immediate&_pragma=busy_timeout(60000)" +
		"&_pragma=journal_mode(WAL)&_pragma=synchronous(" + synchronous + ")"
}

func (s *server) administer(fn func(*sql.DB) error) error {
	admin, err := openAdmin(s.url)
	if err != nil {
		return err
	}
	defer admin.Close()
	return fn(admin)
}

// openAdmin returns a pool for setting up and checking, which takes whole scripts.
func openAdmin(url string) (*sql.DB, error) {
	source, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	if source.Engine == dburl.MySQL {
		source.DSN += "&multiStatements=true"
	}
	return source.Open()
}

// create makes an empty database.
func (s *server) create(ctx context.Context) (*database, error) {
	name := "occ_bench_" + strings.ToLower(rand.Text()[:12])
	db := &database{engine: s.engine}
	if s.name == sqlite.name {
		db.url = s.fileURL(name)
		db.remove = func(context.Context) error { return os.Remove(filepath.Join(s.dir, name+".db")) }
		return db, nil
	}
	u, err := url.Parse(s.url)
	if err != nil {
		return nil, err
	}
	u.Path = "/" + name
	db.url = u.String()
	run := func(ctx context.Context, verb string) error {
		return s.administer(func(admin *sql.DB) error { return execute(ctx, admin, verb+" DATABASE "+name) })
	}
	db.remove = func(ctx context.Context) error { return run(ctx, "DROP") }
	return db, run(ctx, "CREATE")
}

// describeMachine times fsync in dir too, since that sets the pace of durable commits.
func describeMachine(dir string) (string, error) {
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return "", err
	}
	defer file.Close()
	var syncs sample
	for range 50 {
		start := time.Now()
		_, err := file.WriteAt(make([]byte, 4096), 0)
		if err := errors.Join(err, file.Sync()); err != nil {
			return "", err
		}
		syncs = append(syncs, time.Since(start).Seconds())
	}
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		cpu = string(model[1])
	}
	return fmt.Sprintf("%d cores of %s, %s/%s, %s; a 4 KiB write and fsync takes %s",
		runtime.NumCPU(), cpu, runtime.GOOS, runtime.GOARCH, runtime.Version(), duration(syncs.median())), nil
}
