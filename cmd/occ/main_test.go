package main

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"occ": main}) }

func TestScripts(t *testing.T) {
	runScripts(t, "testdata", dbtest.SQLite)
}

func TestScriptsOnEachEngine(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) { runScripts(t, "testdata/engines", s) })
}

// runScripts gives scripts these commands and, after `database`, an empty one in $DB.
//
//	needs PROGRAM...   skip, or under CI fail, unless they are on PATH
//	expand FILE...     replace ${ENGINE} and the like in files
//	crlf FILE...       save files as Windows does
//	forward OLD NEW    make a goose migration of the way back of another
//	module             write a go.mod that uses this checkout
//	sql STATEMENT      run it on $DB and print its value; <FILE runs a file
//	snapshot           remember all files, for `unchanged`
//	exits N ARGS...    run occ and require a status
func runScripts(t *testing.T, dir string, server dbtest.Server) {
	t.Helper()
	goEnv, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE", "GOMOD").Output()
	if err != nil {
		t.Fatal(err)
	}
	paths := strings.Split(strings.TrimSpace(string(goEnv)), "\n")
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "GOCACHE="+paths[0], "GOMODCACHE="+paths[1], "CHECKOUT="+filepath.Dir(paths[2]),
				"GOPROXY=off", "GOFLAGS=-mod=mod", "GOTOOLCHAIN=local", "ENGINE="+string(server.Engine))
			env.Values["t"], env.Values["files"] = env.T(), map[string]string{}
			return nil
		},
		Condition: func(name string) (bool, error) {
			if engine, ok := strings.CutPrefix(name, "engine:"); ok {
				return engine == string(server.Engine), nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"needs": needs, "module": module, "sql": runSQL, "exits": exits, "forward": forward,
			"database": func(ts *testscript.TestScript, _ bool, _ []string) { database(ts, server) },
			"expand": func(ts *testscript.TestScript, _ bool, files []string) {
				rewrite(ts, files, func(s string) string { return os.Expand(s, ts.Getenv) })
			},
			"crlf": func(ts *testscript.TestScript, _ bool, files []string) {
				rewrite(ts, files, strings.NewReplacer("\n", "\r\n").Replace)
			},
			"snapshot": func(ts *testscript.TestScript, _ bool, _ []string) {
				saved, _ := ts.Value("files").(map[string]string)
				clear(saved)
				maps.Copy(saved, tree(ts))
			},
			"unchanged": func(ts *testscript.TestScript, _ bool, _ []string) {
				if saved, _ := ts.Value("files").(map[string]string); !maps.Equal(saved, tree(ts)) {
					ts.Fatalf("the files changed")
				}
			},
		},
	})
}

func needs(ts *testscript.TestScript, _ bool, programs []string) {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "true" {
			ts.Fatalf("%v", err)
		} else if err != nil {
			testOf(ts).Skipf("%s is not on PATH; scripts/test provides it", name)
		}
	}
}

func testOf(ts *testscript.TestScript) testing.TB {
	t, _ := ts.Value("t").(testing.TB)
	return t
}

// database also sets the forms of $DB that goose and golang-migrate take.
func database(ts *testscript.TestScript, server dbtest.Server) {
	db := server.NewURL(testOf(ts))
	source, err := dburl.Parse(db)
	ts.Check(err)
	driver, migrate := string(source.Engine), string(source.Engine)+"://"+source.DSN
	if source.Engine == dburl.Postgres {
		driver, migrate = "postgres", db
	}
	ts.Setenv("DB", db)
	ts.Setenv("MIGRATE_DB", migrate)
	ts.Setenv("GOOSE_DRIVER", driver)
	ts.Setenv("GOOSE_DBSTRING", source.DSN)
}

// module names the module so that it may import our internal packages.
func module(ts *testscript.TestScript, _ bool, _ []string) {
	const library = "github.com/occkit/occkit"
	root := ts.Getenv("CHECKOUT")
	gomod := strings.Replace(ts.ReadFile(filepath.Join(root, "go.mod")), library, library+"/fixture", 1)
	gomod += fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", library, root)
	ts.Check(os.WriteFile(ts.MkAbs("go.mod"), []byte(gomod), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("go.sum"), []byte(ts.ReadFile(filepath.Join(root, "go.sum"))), 0o600))
}

func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db := ts.Getenv("DB")
	if u, err := url.Parse(db); err == nil && u.Scheme == "mysql" {
		db += "?multiStatements=true"
	}
	pool := dbtest.Open(testOf(ts), db)
	defer pool.Close()
	statement := args[0]
	if file, ok := strings.CutPrefix(statement, "<"); ok {
		statement = ts.ReadFile(file)
	}
	if !strings.HasPrefix(statement, "SELECT") {
		_, err := pool.ExecContext(context.Background(), statement)
		ts.Check(err)
		return
	}
	var value string
	ts.Check(pool.QueryRowContext(context.Background(), statement).Scan(&value))
	_, err := fmt.Fprintln(ts.Stdout(), value)
	ts.Check(err)
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("occ", args[1:]...); fmt.Sprint(err) != "exit status "+args[0] {
		ts.Fatalf("occ ended with %v, want status %s", err, args[0])
	}
}

func forward(ts *testscript.TestScript, _ bool, files []string) {
	_, down, _ := strings.Cut(ts.ReadFile(files[0]), "-- +goose Down")
	ts.Check(os.WriteFile(ts.MkAbs(files[1]), []byte("-- +goose Up"+down), 0o600))
}

func rewrite(ts *testscript.TestScript, files []string, edit func(string) string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(edit(ts.ReadFile(file))), 0o600))
	}
}

// tree returns the files and directories of the script, but for hidden ones.
func tree(ts *testscript.TestScript) map[string]string {
	files := map[string]string{}
	ts.Check(filepath.WalkDir(ts.Getenv("WORK"), func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case d.IsDir():
			files[path] = ""
		default:
			files[path] = ts.ReadFile(path)
		}
		return nil
	}))
	return files
}
