package backup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
)

// binaries is the directory into which the occ command is built.
var binaries string

func TestMain(m *testing.M) {
	var err error
	binaries, err = os.MkdirTemp("", "occ-backup-test")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

// occCommand builds the command once, and returns its path.
var occCommand = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaries, "occ")
	build := exec.Command("go", "build", "-o", path, "./cmd/occ")
	build.Dir = "../.."
	output, err := build.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

// A migrator is a migration tool, by the name of its program.
type migrator string

const (
	goose         migrator = "goose"
	golangMigrate migrator = "migrate"
	dbmate        migrator = "dbmate"
)

// The tables of a project. occ adds a version to orders, and items has one of its own.
const (
	createOrders = "CREATE TABLE orders (id INTEGER PRIMARY KEY, code INTEGER UNIQUE, n INTEGER);\n"
	createItems  = "CREATE TABLE items (id INTEGER PRIMARY KEY, code INTEGER UNIQUE, n INTEGER, version INTEGER NOT NULL DEFAULT 1);\n"
)

var tables = []string{"orders", "items"}

// A project is a service's directory, with its sqlc config and its migrations.
type project struct {
	*testing.T
	server   dbtest.Server
	migrator migrator
	dir      string
}

// newProject returns a project whose first migration runs some statements.
func newProject(t *testing.T, server dbtest.Server, tool migrator, statements string) project {
	t.Helper()
	t.Parallel()
	p := project{T: t, server: server, migrator: tool, dir: t.TempDir()}
	p.write("sqlc.yaml", fmt.Sprintf("version: \"2\"\nsql:\n  - {engine: %s, schema: migrations, queries: query.sql, gen: {go: {out: store}}}\n", server.Engine))
	p.write("query.sql", "-- name: Items :many\nSELECT * FROM items;\n")
	p.addMigration("001_tables", statements)
	return p
}

// adoptedProject returns a project that has adopted both tables, and its database.
func adoptedProject(t *testing.T, server dbtest.Server, tool migrator) (project, database) {
	t.Helper()
	p := newProject(t, server, tool, createOrders+createItems)
	db := p.newDatabase()
	p.occ(0, "adopt", "orders", "--no-generate")
	p.occ(0, "adopt", "items", "--existing", "--no-generate")
	p.migrate(db)
	p.ok(db.connect().Migrate(t.Context()))
	for _, table := range tables {
		db.exec("INSERT INTO " + table + " (id, n) VALUES (1, 0), (2, 0), (3, 0), (4, 0)")
	}
	return p, db
}

func (p project) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// says requires a text to have each of some phrases.
func (p project) says(text string, phrases ...string) {
	p.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			p.Fatalf("want %q in:\n%s", phrase, text)
		}
	}
}

func (p project) write(name, text string) {
	p.Helper()
	path := filepath.Join(p.dir, name)
	p.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	p.ok(os.WriteFile(path, []byte(text), 0o600))
}

func (p project) read(name string) string {
	p.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	p.ok(err)
	return string(text)
}

func (p project) addMigration(name, statements string) {
	p.Helper()
	switch p.migrator {
	case goose:
		p.write("migrations/"+name+".sql", "-- +goose Up\n"+statements)
	case golangMigrate:
		p.write("migrations/"+name+".up.sql", statements)
	case dbmate:
		p.write("migrations/"+name+".sql", "-- migrate:up\n"+statements+"\n-- migrate:down\n")
	}
}

// migrate applies the project's new migrations with its tool.
func (p project) migrate(db database) {
	p.Helper()
	program, err := exec.LookPath(string(p.migrator))
	if err != nil {
		p.lacks(string(p.migrator))
	}
	source, err := dburl.Parse(db.url)
	p.ok(err)
	driver, url := string(source.Engine), string(source.Engine)+"://"+source.DSN
	if source.Engine == dburl.Postgres {
		driver, url = "postgres", db.url
	}
	switch p.migrator {
	case goose:
		p.must("", program, "-dir", "migrations", driver, source.DSN, "up")
	case golangMigrate:
		p.must("", program, "-path", "migrations", "-database", url, "up")
	case dbmate:
		p.must("", program, "--url", db.url, "--migrations-dir", "migrations", "--no-dump-schema", "migrate")
	}
}

// lacks skips a test for want of a program, or under CI fails it.
func (p project) lacks(program string) {
	p.Helper()
	if os.Getenv("CI") == "true" {
		p.Fatalf("%s is missing", program)
	}
	p.Skipf("%s is missing; scripts/test provides it", program)
}

// occ runs the command, requires an exit status, and returns what it printed.
func (p project) occ(status int, args ...string) string {
	p.Helper()
	program, err := occCommand()
	p.ok(err)
	output, err := p.run("", program, args...)
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		p.ok(err)
	}
	if got != status {
		p.Fatalf("occ %q ended with status %d, want %d: %v\n%s", args, got, status, err, output)
	}
	return output
}

// passes requires that occ check has nothing to say of a database.
func (p project) passes(db database) {
	p.Helper()
	p.occ(0, "check", "--strict", "--db", db.url)
}

// upgrade mends a database's triggers.
func (p project) upgrade(db database) {
	p.Helper()
	p.occ(0, "upgrade", "--db", db.url)
	p.migrate(db)
	p.passes(db)
}

// run returns a program's output. An error holds what the program said on stderr.
func (p project) run(input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(p.Context(), program, args...)
	cmd.Dir = p.dir
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(program), err, &stderr)
	}
	return string(output), err
}

// must is run for a program that has to succeed.
func (p project) must(input, program string, args ...string) string {
	p.Helper()
	output, err := p.run(input, program, args...)
	p.ok(err)
	return output
}

// onInnoDB runs a test on MySQL and on MariaDB.
func onInnoDB(t *testing.T, test func(t *testing.T, server dbtest.Server)) {
	t.Helper()
	t.Parallel()
	for _, server := range []dbtest.Server{dbtest.MySQL, dbtest.MariaDB} {
		t.Run(server.Name, func(t *testing.T) { test(t, server) })
	}
}
