// Package project reads and edits a sqlc project: its sqlc configs, its occ.yaml and
// the files that they name.
//
// A command such as occ adopt changes many files, and can fail at any step. So no step
// writes to disk. Each reads and writes [Files], an overlay of pending edits, and sqlc runs
// on a temporary copy. At the end the command shows the edits as a diff, or calls [Apply].
//
// The types follow the files:
//
//	Manifest   occ.yaml, with a Table for each adopted table
//	Config     a sqlc.yaml, with an Entry for each item of its sql list
//	Located    a Table, the Entry whose schema defines it, and that definition
//
// The YAML files are the user's, so they are edited as text, which keeps comments and layout.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/sqlscan"
)

// A Project is the directory that holds occ.yaml, or will.
type Project struct {
	Manifest
	Dir   string
	Files Files

	configs map[string]*Config         // those read so far, by path
	schemas map[*Entry]*sqlscan.Schema // those scanned since the last Rescan
}

// Open reads the project in the current directory. It need not have an occ.yaml.
func Open() (*Project, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	p := &Project{Dir: dir, configs: map[string]*Config{}}
	src, err := p.Files.Read(p.Path(ManifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err != nil {
		return nil, err
	}
	p.Manifest, err = parseManifest(src)
	return p, err
}

// OpenAdopted is [Open] for a project that must have an occ.yaml.
func OpenAdopted() (*Project, error) {
	p, err := Open()
	if err == nil && p.Version == "" {
		return nil, errors.New("there is no occ.yaml here: go to the directory of your sqlc config, or start with: occ adopt TABLE")
	}
	return p, err
}

// Untouched returns the project without the edits so far.
func (p *Project) Untouched() *Project {
	return &Project{Manifest: p.Manifest, Dir: p.Dir, configs: map[string]*Config{}}
}

// Path makes a path absolute.
func (p *Project) Path(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Dir, path)
}

// Rel returns a path as the user would write it.
func (p *Project) Rel(path string) string { return relative(p.Dir, path) }

func relative(dir, path string) string {
	rel, _ := filepath.Rel(dir, path)
	return filepath.ToSlash(cmp.Or(rel, path))
}

// Module returns the directory of the go.mod that governs dir, or "".
func Module(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}

// Walk returns the paths of the files in the project's module for whose names accept is true.
func (p *Project) Walk(accept func(name string) bool) (paths []string) {
	root := cmp.Or(Module(p.Dir), p.Dir)
	// A directory that cannot be read is passed over.
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, _ error) error {
		if path == root {
			return nil
		}
		if d.IsDir() && isSkippedDir(d.Name()) {
			return fs.SkipDir
		}
		if !d.IsDir() && accept(d.Name()) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// isSkippedDir reports whether a directory is hidden, or holds files that are not the project's own source.
func isSkippedDir(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"vendor", "node_modules", "testdata"}, name)
}

var configName = regexp.MustCompile(`sqlc.*\.(ya?ml|json)$`)

// OtherReaders returns the sqlc configs of the module that read one of the files
// as their schema, other than the configs that the project has opened.
func (p *Project) OtherReaders(files ...string) []string {
	var readers []string
	for _, path := range p.Walk(configName.MatchString) {
		if p.configs[path] != nil {
			continue
		}
		c, err := readConfig(&p.Files, path)
		if err != nil {
			continue // it only has the name of a config
		}
		if slices.ContainsFunc(files, c.ReadsAsSchema) {
			readers = append(readers, path)
		}
	}
	return readers
}

// ErrNoConfig is the error for a directory with no sqlc config.
var ErrNoConfig = errors.New("there is no sqlc.yaml, sqlc.yml or sqlc.json here: go to the directory of your sqlc config, or name it with --config")

// Config returns a sqlc config. The empty name is the one that sqlc would pick.
func (p *Project) Config(name string) (*Config, error) {
	if name == "" {
		name = p.defaultConfigName()
	}
	if name == "" {
		return nil, ErrNoConfig
	}
	path := p.Path(name)
	if p.configs[path] == nil {
		c, err := readConfig(&p.Files, path)
		if err != nil {
			return nil, err
		}
		p.configs[path] = c
	}
	return p.configs[path], nil
}

// defaultConfigName returns the name of the config that sqlc would pick, or "".
func (p *Project) defaultConfigName() string {
	for _, name := range []string{"sqlc.yaml", "sqlc.yml", "sqlc.json"} {
		if p.Files.Exists(p.Path(name)) {
			return name
		}
	}
	return ""
}

// Located is a table of occ.yaml, together with where the sqlc project defines it.
type Located struct {
	Table                // its settings in occ.yaml
	Entry *Entry         // the entry whose schema has it
	Def   *sqlscan.Table // its definition in that schema
}

// SharesSchema reports whether two entries have the same table from the same file, so that one migration serves both.
func (l Located) SharesSchema(other Located) bool {
	sameFile := l.Def.Created.File == other.Def.Created.File
	sameName := l.Def.Schema == other.Def.Schema && l.Def.Name == other.Def.Name
	return sameFile && sameName
}

// Rescan makes [Project.Locate] see the edits to schema files so far.
func (p *Project) Rescan() { p.schemas = nil }

// LocateAll locates the tables of occ.yaml, in the files as they are now.
func (p *Project) LocateAll() ([]Located, error) {
	p.Rescan()
	var all []Located
	for _, t := range p.Tables {
		l, err := p.Locate(t, "")
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(other Located) bool { return other.Def == l.Def }) {
			return nil, fmt.Errorf("%s lists table %s twice: remove one", ManifestName, t)
		}
		all = append(all, l)
	}
	return all, nil
}

// Locate finds the one entry that defines a table. An empty engine stands for any.
func (p *Project) Locate(t Table, engine dburl.Engine) (Located, error) {
	c, err := p.Config(t.Config)
	if err != nil {
		return Located{}, err
	}
	entries := p.matchingEntries(c, t.Out, engine)

	var found []Located
	var foundOuts, allTables []string // for errors
	for _, e := range entries {
		schema, err := p.schema(e)
		if err != nil {
			return Located{}, err
		}
		if def := schema.Table(t.Schema, t.Name); def != nil {
			found = append(found, Located{Table: t, Entry: e, Def: def})
			foundOuts = append(foundOuts, p.Rel(e.Out))
		}
		for _, def := range schema.Tables {
			allTables = append(allTables, def.Qualify(def.Name))
		}
	}
	if len(found) == 0 {
		if err := p.explainPlugin(c, t); err != nil {
			return Located{}, err
		}
	}
	switch {
	case len(entries) == 0:
		return Located{}, fmt.Errorf("%s has no entry whose engine is %s and whose gen.go.out is %s",
			p.Rel(c.Path), cmp.Or(string(engine), "postgresql, mysql or sqlite"), cmp.Or(t.Out, "set"))
	case len(found) == 0:
		return Located{}, fmt.Errorf("the schema in %s has no table %s; %s", p.Rel(c.Path), t, suggest(allTables, t.Name))
	case len(found) > 1:
		return Located{}, fmt.Errorf("table %s is in several entries of %s: choose with --out (out in %s) among %s",
			t, p.Rel(c.Path), ManifestName, strings.Join(foundOuts, ", "))
	case found[0].Def.View:
		return Located{}, fmt.Errorf("%s is a view: adopt the table that it reads", t)
	case found[0].Def.Created.Has("CREATE VIRTUAL"):
		return Located{}, fmt.Errorf("%s is a virtual table, which can have no trigger: adopt the table that it is filled from", t)
	}
	return found[0], nil
}

// matchingEntries returns the entries that generate Go into out for an engine. Either may be empty, for any.
func (p *Project) matchingEntries(c *Config, out string, engine dburl.Engine) []*Entry {
	var entries []*Entry
	for _, e := range c.Entries {
		outMatches := out == "" || e.Out == p.Path(out)
		engineMatches := engine == "" || e.Engine == engine
		if e.Out != "" && outMatches && engineMatches {
			entries = append(entries, e)
		}
	}
	return entries
}

// schema returns an entry's schema, which it scans only once until the next [Project.Rescan].
func (p *Project) schema(e *Entry) (*sqlscan.Schema, error) {
	if p.schemas == nil {
		p.schemas = map[*Entry]*sqlscan.Schema{}
	}
	var err error
	if p.schemas[e] == nil {
		p.schemas[e], err = p.Files.ScanSchema(e.Engine, e.Schema)
	}
	return p.schemas[e], err
}

// Limits on how many names of tables an error lists.
const (
	maxSimilarTables = 5  // that resemble the one which was not found
	maxListedTables  = 10 // if none does
)

// suggest lists a few tables, those that resemble name if there are any.
func suggest(known []string, name string) string {
	slices.Sort(known)
	known = slices.Compact(known)
	var similar []string
	for _, table := range known {
		if strings.Contains(strings.ToLower(table), strings.ToLower(name)) {
			similar = append(similar, table)
		}
	}
	switch {
	case len(similar) > 0:
		return "did you mean " + strings.Join(similar[:min(len(similar), maxSimilarTables)], " or ") + "?"
	case len(known) == 0:
		return "its schema paths hold no CREATE TABLE"
	case len(known) > maxListedTables:
		known = append(known[:maxListedTables], "and more")
	}
	return "it has " + strings.Join(known, ", ")
}
