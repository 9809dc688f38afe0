// Package generate writes the queries and the typed table of each adopted table.
//
// sqlc has the last word on a table's model and columns, but a run of it takes
// seconds. So the queries are written from a guess, and written again if sqlc's
// output shows that the guess was wrong.
package generate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/project"
)

// GoFile is the name of the file of typed tables, in sqlc's package.
const GoFile = "occ_tables.go"

// A Result is what generating changes for the code that uses an entry.
type Result struct {
	Package string
	Models  map[string]string // by the table's name in occ.yaml
	// Querier reports whether the package has the interface that mocks implement.
	Querier bool
	// Pgx reports whether the package runs on pgx, and not on database/sql.
	Pgx bool
	// Types is the Go that sqlc wrote, for each entry of the config.
	Types Types
}

// Run brings everything that is generated up to date, in p.Files.
func Run(ctx context.Context, p *project.Project) (map[*project.Entry]Result, error) {
	located, err := p.LocateAll()
	if err != nil {
		return nil, err
	}
	g := generator{p, map[*project.Entry][]*table{}, map[*project.Entry]Result{}}
	var configs []*project.Config
	for _, l := range located {
		g.tables[l.Entry] = append(g.tables[l.Entry], &table{Located: l})
		configs = append(configs, l.Entry.Config)
	}
	// The usual config may hold the files of a table that was taken out.
	if c, err := p.Config(""); err == nil {
		configs = append(configs, c)
	} else if !errors.Is(err, project.ErrNoConfig) {
		return nil, err
	}
	for i, c := range configs {
		if slices.Index(configs, c) == i {
			if err := g.config(ctx, c); err != nil {
				return nil, err
			}
		}
	}
	return g.results, nil
}

type generator struct {
	*project.Project
	tables  map[*project.Entry][]*table
	results map[*project.Entry]Result
}

func (g generator) config(ctx context.Context, c *project.Config) error {
	entries := slices.DeleteFunc(slices.Clone(c.Entries), func(e *project.Entry) bool {
		return e.Out == "" || len(g.tables[e]) == 0 && !g.ours(filepath.Join(e.Out, GoFile))
	})
	if len(entries) == 0 {
		return nil
	}
	output, err := g.settle(ctx, c, entries)
	if err != nil {
		return err
	}
	types := typesOf(output, c)
	for _, e := range entries {
		if err := g.writeGo(e, output, types); err != nil {
			return err
		}
	}
	if g.Run == "" {
		for path, data := range output {
			g.Files.Write(path, data)
		}
	}
	return nil
}

// settle returns sqlc's output for queries that agree with its view of the tables.
func (g generator) settle(ctx context.Context, c *project.Config, entries []*project.Entry) (project.Output, error) {
	var tables []*table
	compile := func() (project.Output, error) {
		if err := g.writeQueries(entries); err != nil {
			return nil, err
		}
		output, err := g.RunSqlc(ctx, c)
		for _, t := range tables {
			if errors.Is(err, project.ErrSqlc) {
				err = fmt.Errorf("%w%s", err, t.hint())
			}
		}
		return output, err
	}
	for _, e := range entries {
		current := parseGo(goFiles(g.Project, e), e.Out)
		for _, t := range g.tables[e] {
			t.ask(len(tables))
			t.guess(current)
			tables = append(tables, t)
		}
	}
	output, err := compile()
	if err != nil {
		for i, t := range tables {
			t.ask(i)
		}
		if output, err = compile(); err != nil {
			return nil, err
		}
	}

	wrong := false
	for _, e := range entries {
		pkg := parseGo(output, e.Out)
		for _, t := range g.tables[e] {
			guessed := t.queries()
			if err := t.learn(pkg, guessed[0].name); err != nil {
				return nil, fmt.Errorf("table %s: %w", t.Table, err)
			}
			wrong = wrong || !slices.EqualFunc(guessed, t.queries(), func(a, b query) bool { return a.text == b.text })
		}
	}
	if wrong {
		return compile()
	}
	return output, nil
}

// goFiles returns the Go of an entry's package as it is now, without ours.
func goFiles(p *project.Project, e *project.Entry) project.Output {
	files := project.Output{}
	for _, path := range p.Files.List(e.Out) {
		if filepath.Base(path) != GoFile && strings.HasSuffix(path, ".go") {
			files[path], _ = p.Files.Read(path) // the compiler will report it
		}
	}
	return files
}

func (g generator) writeQueries(entries []*project.Entry) error {
	files := map[string][]query{} // entries may share their queries
	for _, e := range entries {
		path := e.QueryFile()
		queries := files[path]
		for _, t := range g.tables[e] {
			for _, q := range t.queries() {
				if i := slices.IndexFunc(queries, func(other query) bool { return other.name == q.name }); i < 0 {
					queries = append(queries, q)
				} else if queries[i].text != q.text {
					return fmt.Errorf("table %s: %s would hold two different queries called %s: give each entry its own queries, and each table its own model name",
						t.Table, g.Rel(path), q.name)
				}
			}
			if err := e.Include("queries", path); err != nil {
				return err
			}
		}
		files[path] = queries
	}
	for path, queries := range files {
		var text []byte
		for _, q := range queries {
			text = append(text, q.text+";\n\n"...)
		}
		// A config that names the file needs it even when it is empty. The marker
		// comes last, since sqlc would attach it to the first query.
		if text != nil || slices.ContainsFunc(entries, func(e *project.Entry) bool { return slices.Contains(e.Queries, path) }) {
			text = append(text, "-- "+project.Marker+"\n"...)
		}
		if err := g.write(path, text); err != nil {
			return err
		}
	}
	return nil
}

func (g generator) writeGo(e *project.Entry, output project.Output, types Types) error {
	path := filepath.Join(e.Out, GoFile)
	onDisk := goFiles(g.Project, e)
	tables := g.tables[e]
	if len(tables) == 0 {
		// sqlc does not remove what it wrote for queries that are gone.
		for file, src := range onDisk {
			if output[file] == nil && bytes.Contains(src, []byte("\n// source: "+filepath.Base(e.QueryFile()))) {
				g.Files.Write(file, nil)
			}
		}
		return g.write(path, nil)
	}

	pkg := types[e]
	driver := pkg.imports["pgx"]
	if strings.HasSuffix(driver, "/v4") {
		return fmt.Errorf("package %s is for pgx/v4, which occkit does not run on: set its sql_package to pgx/v5 or database/sql", pkg.name)
	}
	maps.Copy(onDisk, output)
	src, err := render(pkg, tables, parseGo(onDisk, e.Out).declared)
	if err != nil {
		return err
	}
	r := Result{Package: pkg.name, Querier: pkg.declared["Querier"], Models: map[string]string{}, Pgx: driver != "", Types: types}
	for _, t := range tables {
		r.Models[t.String()] = t.model
	}
	g.results[e] = r
	return g.write(path, src)
}

func (g generator) ours(path string) bool {
	src, _ := g.Files.Read(path) // a missing file is not ours
	return bytes.Contains(src, []byte(project.Marker))
}

func (g generator) write(path string, data []byte) error {
	if old, _ := g.Files.Read(path); len(old) > 0 && !g.ours(path) {
		return fmt.Errorf("occ needs the name %s, and did not write the file that has it: rename that file", g.Rel(path))
	}
	g.Files.Write(path, data)
	return nil
}
