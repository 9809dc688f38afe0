// Package project reads and edits a sqlc project: its configs, its occ.yaml and
// the files that they name.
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

	configs map[string]*Config
	schemas map[*Entry]*sqlscan.Schema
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
	} else if err != nil {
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

// Walk returns the files of the project's module that a test accepts, by their names.
func (p *Project) Walk(accept func(name string) bool) (paths []string) {
	root := cmp.Or(Module(p.Dir), p.Dir)
	// A directory that cannot be read is passed over.
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, _ error) error {
		switch {
		case path == root:
		case d.IsDir() && (d.Name()[0] == '.' || slices.Contains([]string{"vendor", "node_modules", "testdata"}, d.Name())):
			return fs.SkipDir
		case !d.IsDir() && accept(d.Name()):
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

var configName = regexp.MustCompile(`sqlc.*\.(ya?ml|json)$`)

// OtherReaders returns the sqlc configs of the module that read one of the files
// as their schema, but for those that the project has opened.
func (p *Project) OtherReaders(files ...string) []string {
	return slices.DeleteFunc(p.Walk(configName.MatchString), func(path string) bool {
		c, err := readConfig(&p.Files, path)
		return err != nil || p.configs[path] != nil || !slices.ContainsFunc(c.Entries, func(e *Entry) bool {
			return slices.ContainsFunc(files, func(file string) bool { return Reads(e.Schema, file) })
		})
	})
}

// ErrNoConfig is the error for a directory with no sqlc config.
var ErrNoConfig = errors.New("there is no sqlc.yaml, sqlc.yml or sqlc.json here: go to the directory of your sqlc config, or name it with --config")

// Config returns a sqlc config. The empty name is the one that sqlc would pick.
func (p *Project) Config(name string) (*Config, error) {
	for _, usual := range []string{"sqlc.yaml", "sqlc.yml", "sqlc.json"} {
		if name == "" && p.Files.Exists(p.Path(usual)) {
			name = usual
		}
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

// A Located table is one together with its entry and its definition there.
type Located struct {
	Table
	Entry *Entry
	Def   *sqlscan.Table
}

// SharesSchema reports whether two entries have a table from the same file.
func (l Located) SharesSchema(other Located) bool {
	return l.Def.Created.File == other.Def.Created.File && l.Def.Schema == other.Def.Schema && l.Def.Name == other.Def.Name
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

// Locate finds the one entry that defines a table, of any engine if that is empty.
func (p *Project) Locate(t Table, engine dburl.Engine) (Located, error) {
	c, err := p.Config(t.Config)
	if err != nil {
		return Located{}, err
	}
	entries := slices.DeleteFunc(slices.Clone(c.Entries), func(e *Entry) bool {
		return e.Out == "" || t.Out != "" && e.Out != p.Path(t.Out) || engine != "" && e.Engine != engine
	})
	if len(entries) == 0 {
		return Located{}, fmt.Errorf("%s has no entry whose engine is %s and whose gen.go.out is %s; a codegen plugin cannot stand in for gen.go",
			p.Rel(c.Path), cmp.Or(string(engine), "postgresql, mysql or sqlite"), cmp.Or(t.Out, "set"))
	}
	var found []Located
	var outs, known []string
	for _, e := range entries {
		schema, err := p.schema(e)
		if err != nil {
			return Located{}, err
		}
		if def := schema.Table(t.Schema, t.Name); def != nil {
			found, outs = append(found, Located{t, e, def}), append(outs, p.Rel(e.Out))
		}
		for _, def := range schema.Tables {
			known = append(known, def.Qualify(def.Name))
		}
	}
	switch {
	case len(found) == 0:
		return Located{}, fmt.Errorf("the schema in %s has no table %s; %s", p.Rel(c.Path), t, suggest(known, t.Name))
	case len(found) > 1:
		return Located{}, fmt.Errorf("table %s is in several entries of %s: choose with --out (out in %s) among %s",
			t, p.Rel(c.Path), ManifestName, strings.Join(outs, ", "))
	case found[0].Def.View:
		return Located{}, fmt.Errorf("%s is a view: adopt the table that it reads", t)
	case found[0].Def.Created.Has("CREATE VIRTUAL"):
		return Located{}, fmt.Errorf("%s is a virtual table, which can have no trigger: adopt the table that it is filled from", t)
	}
	return found[0], nil
}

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

// suggest lists a few tables, those that resemble name if there are any.
func suggest(known []string, name string) string {
	slices.Sort(known)
	known = slices.Compact(known)
	alike := slices.DeleteFunc(slices.Clone(known), func(k string) bool {
		return !strings.Contains(strings.ToLower(k), strings.ToLower(name))
	})
	switch {
	case len(alike) > 0:
		return "did you mean " + strings.Join(alike[:min(len(alike), 5)], " or ") + "?"
	case len(known) == 0:
		return "its schema paths hold no CREATE TABLE"
	case len(known) > 10:
		known = append(known[:10], "and more")
	}
	return "it has " + strings.Join(known, ", ")
}
