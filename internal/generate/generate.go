// Package generate writes the code that connects an adopted table to the library.
//
// Each table gets three queries in occ.sql: a get, an update and a delete. The last
// two are compare-and-swap writes, which match only at the version that was read:
//
//	-- name: OccDeleteOrder :exec
//	DELETE FROM orders
//	WHERE id = $1
//	  AND version = $2;
//
// sqlc compiles those like any other query. This package then reads sqlc's Go, and
// writes occ_tables.go beside it, with a NewOrderTable that hands the three methods
// to the library. That file also names the table's columns, lists the values of its
// enums, and has aliases and adapters that spare the user type parameters and closures.
//
// The queries need the name of the table's model and its columns, on which sqlc has
// the last word, but a run of sqlc takes seconds. So the queries are written from a
// guess, and written again only if sqlc's output shows that the guess was wrong.
package generate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/project"
)

// GoFile is the name of the file of typed tables, in sqlc's package.
const GoFile = "occ_tables.go"

// A Result is what generating changes for the code that uses an entry.
type Result struct {
	Package string
	Tables  map[string]TableNames // by the table's name in occ.yaml
	// VersionInJSON has, by the same name, what a model's JSON tag calls its version. That is
	// empty if it has no tag, or is left out.
	VersionInJSON map[string]string
	// Querier reports whether the package has the interface that mocks implement.
	Querier bool
	// Pgx reports whether the package runs on pgx, and not on database/sql.
	Pgx bool
	// Types is the Go that sqlc wrote, for each entry of the config.
	Types Types
}

// Run brings everything that is generated up to date, in p.Files.
func Run(ctx context.Context, p *project.Project) (map[*project.Entry]Result, error) {
	adopted, err := p.LocateAll()
	if err != nil {
		return nil, err
	}
	configs, err := configsToGenerate(p, adopted)
	if err != nil {
		return nil, err
	}
	g := generator{
		Project: p,
		tables:  map[*project.Entry][]*table{},
		results: map[*project.Entry]Result{},
	}
	for _, t := range adopted {
		g.tables[t.Entry] = append(g.tables[t.Entry], &table{Located: t})
	}
	for _, c := range configs {
		if err := g.generateConfig(ctx, c); err != nil {
			return nil, err
		}
	}
	return g.results, nil
}

// configsToGenerate returns the sqlc configs of the adopted tables, each once. It adds the
// default config, whose packages may still hold the files of a table that has left occ.yaml.
func configsToGenerate(p *project.Project, adopted []project.Located) ([]*project.Config, error) {
	var configs []*project.Config
	add := func(c *project.Config) {
		if !slices.Contains(configs, c) {
			configs = append(configs, c)
		}
	}
	for _, t := range adopted {
		add(t.Entry.Config)
	}
	defaultConfig, err := p.Config("")
	if errors.Is(err, project.ErrNoConfig) {
		return configs, nil
	}
	if err != nil {
		return nil, err
	}
	add(defaultConfig)
	return configs, nil
}

// A generator is the state of one [Run].
type generator struct {
	*project.Project
	tables  map[*project.Entry][]*table
	results map[*project.Entry]Result
}

// generateConfig generates the code of the entries in one sqlc config.
func (g generator) generateConfig(ctx context.Context, c *project.Config) error {
	var entries []*project.Entry
	for _, e := range c.Entries {
		if g.needsGenerating(e) {
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	output, err := g.compileQueries(ctx, c, entries)
	if err != nil {
		return err
	}
	types := typesOf(output, c)
	for _, e := range entries {
		if err := g.writeGo(e, output, types); err != nil {
			return err
		}
	}
	if g.Run != "" {
		return nil // the project's own command writes sqlc's files
	}
	for path, data := range output {
		g.Files.Write(path, data)
	}
	return nil
}

// needsGenerating reports whether an entry has adopted tables, or the files of ones that it had.
func (g generator) needsGenerating(e *project.Entry) bool {
	if e.Out == "" {
		return false
	}
	return len(g.tables[e]) > 0 || g.isGenerated(filepath.Join(e.Out, GoFile))
}

// compileQueries returns sqlc's output for queries that agree with its view of the tables.
// That takes one run of sqlc if each guess is right, and at most three.
func (g generator) compileQueries(ctx context.Context, c *project.Config, entries []*project.Entry) (project.Output, error) {
	var tables []*table
	for _, e := range entries {
		current := parseGo(goFiles(g.Project, e), e.Out)
		for _, t := range g.tables[e] {
			t.reset(len(tables))
			t.guess(current)
			tables = append(tables, t)
		}
	}

	output, err := g.compile(ctx, c, entries)
	if err != nil && guessMayHaveCaused(err, tables) {
		for i, t := range tables {
			t.reset(i)
		}
		output, err = g.compile(ctx, c, entries)
	}
	if err != nil {
		return nil, err
	}

	queriesChanged, err := g.learnTables(output, entries)
	if err != nil {
		return nil, err
	}
	if queriesChanged {
		return g.compile(ctx, c, entries)
	}
	return output, nil
}

// faultySQLFile matches the file at the start of each fault that sqlc finds, as in "queries/a.sql:2:8: …".
var faultySQLFile = regexp.MustCompile(`(?m)^(.*\.sql):\d+:\d+: `)

// guessMayHaveCaused reports whether a failure might go away if the tables' queries were written
// without guesses. It would not if there are none, or if sqlc has blamed only the project's own files.
func guessMayHaveCaused(err error, tables []*table) bool {
	blamed := faultySQLFile.FindAllStringSubmatch(err.Error(), -1)
	for _, t := range tables {
		isGuessed := t.key != nil
		queryFile := filepath.Base(t.Entry.QueryFile())
		isQueryFile := func(match []string) bool { return filepath.Base(match[1]) == queryFile }
		if isGuessed && (len(blamed) == 0 || slices.ContainsFunc(blamed, isQueryFile)) {
			return true
		}
	}
	return false
}

// compile writes the queries from what is known of the tables now, and runs sqlc once.
func (g generator) compile(ctx context.Context, c *project.Config, entries []*project.Entry) (project.Output, error) {
	if err := g.writeQueries(entries); err != nil {
		return nil, err
	}
	output, err := g.RunSqlc(ctx, c)
	if !errors.Is(err, project.ErrSqlc) {
		return output, err
	}
	for _, e := range entries {
		for _, t := range g.tables[e] {
			err = fmt.Errorf("%w%s", err, t.oddColumnsHint())
		}
	}
	return nil, err
}

// learnTables replaces each guess with what sqlc's output says, and reports whether that changed a query.
func (g generator) learnTables(output project.Output, entries []*project.Entry) (queriesChanged bool, _ error) {
	sameText := func(a, b query) bool { return a.text == b.text }
	for _, e := range entries {
		pkg := parseGo(output, e.Out)
		for _, t := range g.tables[e] {
			guessed := t.queries()
			if err := t.learn(pkg, t.getQuery().name); err != nil {
				return false, fmt.Errorf("table %s: %w", t.Table, err)
			}
			if !slices.EqualFunc(guessed, t.queries(), sameText) {
				queriesChanged = true
			}
		}
	}
	return queriesChanged, nil
}

// goFiles returns the Go of an entry's package as it is now, without the file of typed tables.
func goFiles(p *project.Project, e *project.Entry) project.Output {
	files := project.Output{}
	for _, path := range p.Files.List(e.Out) {
		if filepath.Base(path) != GoFile && strings.HasSuffix(path, ".go") {
			files[path], _ = p.Files.Read(path) // the compiler will report it
		}
	}
	return files
}

// writeQueries writes each entry's file of queries, and has its config read that file.
func (g generator) writeQueries(entries []*project.Entry) error {
	files := map[string][]query{} // by path, since entries may share a file
	for _, e := range entries {
		path := e.QueryFile()
		queries := files[path]
		for _, t := range g.tables[e] {
			var err error
			queries, err = g.addQueries(queries, t, path)
			if err != nil {
				return err
			}
			if err := e.Include("queries", path); err != nil {
				return err
			}
		}
		files[path] = queries
	}
	for path, queries := range files {
		namedInConfig := slices.ContainsFunc(entries, func(e *project.Entry) bool { return slices.Contains(e.Queries, path) })
		var text []byte // nil removes the file
		if len(queries) > 0 || namedInConfig {
			text = queryFileText(queries)
		}
		if err := g.write(path, text); err != nil {
			return err
		}
	}
	return nil
}

// addQueries appends t's queries to those for the file at path, unless they are there already.
func (g generator) addQueries(queries []query, t *table, path string) ([]query, error) {
	for _, q := range t.queries() {
		i := slices.IndexFunc(queries, func(other query) bool { return other.name == q.name })
		switch {
		case i < 0:
			queries = append(queries, q)
		case queries[i].text != q.text:
			return nil, fmt.Errorf("table %s: %s would hold two different queries called %s: give each entry its own queries, and each table its own model name",
				t.Table, g.Rel(path), q.name)
		}
	}
	return queries, nil
}

func queryFileText(queries []query) []byte {
	var text bytes.Buffer
	for _, q := range queries {
		text.WriteString(q.text + ";\n\n")
	}
	// The marker comes last, since sqlc would attach it to the first query.
	text.WriteString("-- " + project.Marker + "\n")
	return text.Bytes()
}

// writeGo writes an entry's file of typed tables, and records its [Result].
func (g generator) writeGo(e *project.Entry, output project.Output, types Types) error {
	tables := g.tables[e]
	if len(tables) == 0 {
		return g.removeGo(e, output)
	}

	pkg := types[e]
	pgxImport := pkg.imports["pgx"]
	if strings.HasSuffix(pgxImport, "/v4") {
		return fmt.Errorf("package %s is for pgx/v4, which occkit does not run on: set its sql_package to pgx/v5 or database/sql", pkg.name)
	}
	// The package may have hand-written files too, whose names must not be declared again.
	allFiles := goFiles(g.Project, e)
	maps.Copy(allFiles, output)
	names, err := chooseNames(pkg.name, tables, namespaceOf(pkg.name, allFiles, e.Out))
	if err != nil {
		return err
	}
	src, err := render(pkg, tables, names)
	if err != nil {
		return err
	}
	versionInJSON := map[string]string{}
	for _, t := range tables {
		versionInJSON[t.String()] = t.version.field.jsonName()
	}
	g.results[e] = Result{
		VersionInJSON: versionInJSON,
		Package:       pkg.name,
		Tables:        names.tables,
		Querier:       pkg.declared["Querier"],
		Pgx:           pgxImport != "",
		Types:         types,
	}
	return g.write(filepath.Join(e.Out, GoFile), src)
}

// removeGo removes the Go of an entry that has no adopted table any more. That
// includes what sqlc wrote for our queries, which sqlc itself would leave behind.
func (g generator) removeGo(e *project.Entry, output project.Output) error {
	sourceComment := []byte("\n// source: " + filepath.Base(e.QueryFile()))
	for path, src := range goFiles(g.Project, e) {
		if output[path] == nil && bytes.Contains(src, sourceComment) {
			g.Files.Write(path, nil)
		}
	}
	return g.write(filepath.Join(e.Out, GoFile), nil)
}

// isGenerated reports whether there is a file at path, and occ wrote it.
func (g generator) isGenerated(path string) bool {
	src, _ := g.Files.Read(path) // a missing file has no marker
	return bytes.Contains(src, []byte(project.Marker))
}

// write sets a file's contents, or removes it if data is nil. It refuses to replace a file of the user's.
func (g generator) write(path string, data []byte) error {
	old, _ := g.Files.Read(path) // a missing file is empty
	if len(old) > 0 && !g.isGenerated(path) {
		return fmt.Errorf("occ needs the name %s, and did not write the file that has it: rename that file", g.Rel(path))
	}
	g.Files.Write(path, data)
	return nil
}
