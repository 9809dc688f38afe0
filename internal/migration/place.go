package migration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/project"
)

// A Placed migration is one that [Write] has added to the project.
type Placed struct {
	Path   string // empty if the table needs no migration
	Tool   string // empty for plain files
	Schema string // the schema file that changed too, if sqlc does not read the migrations
	Old    bool   // it was there already
}

// Write adds a table's migration to dir or, if that is empty, to where the
// project keeps its migrations.
func Write(p *project.Project, t project.Located, dir string, now time.Time) (Placed, error) {
	// A service that runs its schema at each start may do so before the migration.
	script, err := NewScript(t, t.Def.Created.Has("IF NOT EXISTS") && !isMigration(t.Def.Created.File))
	if err != nil || len(script.Down) == 0 {
		return Placed{}, err
	}
	s, err := choose(p, t, dir)
	if err != nil {
		return Placed{}, err
	}
	return s.place(p, t, "occ_"+catalog.Stem(t.String()), script, now, func(src []byte) []byte {
		if t.Existing || t.Def.LastColumnEnd == 0 {
			return src
		}
		return addColumn(src, t.Def, Version(t))
	})
}

// choose returns the series in dir or, if that is empty, the one that has t.
func choose(p *project.Project, t project.Located, dir string) (_ series, err error) {
	if dir != "" {
		dir = p.Path(dir)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return series{}, fmt.Errorf("--migrations: there is no directory %s", p.Rel(dir))
		}
	} else if dir, err = find(p, t); err != nil {
		return series{}, err
	}
	if dir == "" {
		// The schema is all there is, but databases that exist need the change too.
		return series{dir: filepath.Join(filepath.Dir(t.Def.Created.File), "upgrades"), unnumbered: true}, nil
	}
	return readSeries(&p.Files, dir), nil
}

// place adds a migration, and has sqlc see it. If sqlc reads a schema file
// instead, that goes through edit and then gets t's guards.
func (s series) place(p *project.Project, t project.Located, title string, script Script, now time.Time, edit func([]byte) []byte) (Placed, error) {
	if err := s.checkSum(p); err != nil {
		return Placed{}, err
	}
	created, name := t.Def.Created.File, s.next(title, now)
	if s.unnumbered {
		base := strings.TrimSuffix(filepath.Base(created), ".sql") + "_" + title
		name = base + ".sql"
		for n := 2; p.Files.Exists(filepath.Join(s.dir, name)); n++ {
			name = fmt.Sprintf("%s_%d.sql", base, n)
		}
	}
	stamp := findStamp(&p.Files, t.Def.Engine, s, name)
	if stamp.sql != "" {
		script.Guards = append(script.Guards, stamp.sql)
	}
	placed := Placed{Path: s.write(&p.Files, name, t.Def.Engine, script), Tool: s.tool.name}
	if err := s.writeSum(&p.Files); err != nil {
		return placed, err
	}

	readsMigrations := slices.ContainsFunc(p.Files.Expand(t.Entry.Schema), func(path string) bool {
		return isMigration(path) && filepath.Dir(path) == s.dir
	})
	if !readsMigrations {
		placed.Schema = created
		src, err := p.Files.Read(created)
		if err != nil {
			return placed, err
		}
		src, err = withGuards(t, edit(src), len(script.Column) > 0 && t.Def.LastColumnEnd == 0)
		p.Files.Write(created, stamp.advance(t.Def.Engine, src))
		return placed, err
	}
	if err := t.Entry.Include("schema", placed.Path); err != nil {
		return placed, err
	}
	if order := p.Files.Expand(t.Entry.Schema); len(script.Column) > 0 && slices.Index(order, placed.Path) < slices.Index(order, created) {
		return placed, fmt.Errorf("sqlc reads files in the order of their names, so it would read %s before %s: pad the numbers with zeros",
			p.Rel(placed.Path), p.Rel(created))
	}
	return placed, nil
}

// isMigration reports whether a file is history, which must not be edited.
func isMigration(path string) bool {
	return numbered.MatchString(filepath.Base(path))
}

// find returns the directory of the migrations that create a table, or "".
func find(p *project.Project, t project.Located) (string, error) {
	created := t.Def.Created.File
	files, own := p.Files.Expand(t.Entry.Schema), "" // own is a series that sqlc reads
	// A base schema may come before the migrations.
	for _, path := range files[slices.Index(files, created):] {
		if isMigration(path) && (own == "" || !isMigration(created)) {
			own = filepath.Dir(path)
		}
	}
	plain := func(dir string) bool { return readSeries(&p.Files, dir).tool.name == "" }
	if own != "" && !plain(own) {
		return own, nil
	}

	dirs := unread(p, t)
	if own != "" { // plain numbered files may be no more than a schema in parts
		// Nobody lists a growing series file by file while a tool keeps another.
		if dirs = slices.DeleteFunc(dirs, plain); len(dirs) == 0 || !slices.Contains(t.Entry.Schema, created) {
			dirs = append(dirs, own)
		}
	} else if slices.Contains(dirs, filepath.Dir(created)) {
		return filepath.Dir(created), nil
	}
	if len(dirs) > 1 {
		for i := range dirs {
			dirs[i] = p.Rel(dirs[i])
		}
		return "", fmt.Errorf("the migrations of %s may be in %s: choose with --migrations DIR", t.Table, strings.Join(dirs, " or "))
	}
	return strings.Join(dirs, ""), nil
}

// unread returns the series of migrations that sqlc does not read, and that
// create a table or lie beside its schema.
func unread(p *project.Project, t project.Located) (dirs []string) {
	for _, path := range p.Walk(func(name string) bool { return strings.HasSuffix(name, ".sql") && isMigration(name) }) {
		if dir := filepath.Dir(path); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		files := slices.DeleteFunc(p.Files.Expand([]string{dir}), func(path string) bool { return !isMigration(path) })
		if len(files) == 0 || slices.ContainsFunc(t.Entry.Config.Entries, func(e *project.Entry) bool { return project.Reads(e.Schema, files[0]) }) {
			return true
		}
		schema, err := p.Files.ScanSchema(t.Def.Engine, files)
		return dir != filepath.Dir(t.Def.Created.File) && (err != nil || schema.Table(t.Schema, t.Name) == nil)
	})
}
