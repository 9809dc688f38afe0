package migration

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// A Placed migration is one that [Write] has added to the project.
type Placed struct {
	Path   string // empty if the table needs no migration
	Tool   string // empty for plain files
	Schema string // the schema file that changed too, if sqlc does not read the migrations
}

// Write adds a table's migration to dir or, if that is empty, to where the
// project keeps its migrations.
func Write(p *project.Project, t project.Located, dir string, now time.Time) (Placed, error) {
	created := t.Def.Created.File
	// A service that runs its schema at each start may do so before the migration.
	script, err := NewScript(t, t.Def.Created.Has("IF NOT EXISTS") && !isMigration(created))
	if err != nil || len(script.Down) == 0 {
		return Placed{}, err
	}
	if dir != "" {
		dir = p.Path(dir)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return Placed{}, fmt.Errorf("--migrations: there is no directory %s", p.Rel(dir))
		}
	} else if dir, err = find(p, t); err != nil {
		return Placed{}, err
	}

	title := "occ_" + catalog.Stem(t.String())
	s := readSeries(&p.Files, dir)
	name := s.next(title, now)
	if dir == "" {
		// The schema is all there is, but databases that exist need the change too.
		s, name = series{dir: filepath.Join(filepath.Dir(created), "upgrades")}, strings.TrimSuffix(filepath.Base(created), ".sql")+"_"+title+".sql"
	}
	stamp := findStamp(&p.Files, t.Def.Engine, s, name)
	if stamp.sql != "" {
		script.Guards = append(script.Guards, stamp.sql)
	}
	placed := Placed{Path: s.write(&p.Files, name, t.Def.Engine, script), Tool: s.tool.name}
	if s.tool == atlas {
		if err := s.sum(&p.Files); err != nil {
			return placed, err
		}
	}

	readsMigrations := slices.ContainsFunc(p.Files.Expand(t.Entry.Schema), func(path string) bool {
		return isMigration(path) && filepath.Dir(path) == s.dir
	})
	if !readsMigrations {
		placed.Schema = created
		return placed, editSchema(p, t, stamp)
	}
	if err := t.Entry.Include("schema", placed.Path); err != nil {
		return placed, err
	}
	if order := p.Files.Expand(t.Entry.Schema); !t.Existing && slices.Index(order, placed.Path) < slices.Index(order, created) {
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
		dirs = append(slices.DeleteFunc(dirs, plain), own)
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
	root := cmp.Or(project.Module(p.Dir), p.Dir)
	// A directory that cannot be read is passed over.
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, _ error) error {
		switch {
		case path == root:
		case d.IsDir() && (d.Name()[0] == '.' || slices.Contains([]string{"vendor", "node_modules", "testdata"}, d.Name())):
			return fs.SkipDir
		case strings.HasSuffix(path, ".sql") && isMigration(path) && !slices.Contains(dirs, filepath.Dir(path)):
			dirs = append(dirs, filepath.Dir(path))
		}
		return nil
	})
	return slices.DeleteFunc(dirs, func(dir string) bool {
		files := slices.DeleteFunc(p.Files.Expand([]string{dir}), func(path string) bool { return !isMigration(path) })
		if len(files) == 0 || slices.ContainsFunc(t.Entry.Config.Entries, func(e *project.Entry) bool { return project.Reads(e.Schema, files[0]) }) {
			return true
		}
		schema, err := p.Files.ScanSchema(t.Def.Engine, files)
		return dir != filepath.Dir(t.Def.Created.File) && (err != nil || schema.Table(t.Schema, t.Name) == nil)
	})
}

// editSchema makes the file that defines a table show it as it is after the migration.
func editSchema(p *project.Project, t project.Located, stamp stamp) error {
	def := t.Def
	path := def.Created.File
	src, err := p.Files.Read(path)
	if err != nil {
		return err
	}
	script, err := NewScript(t, def.Created.Has("IF NOT EXISTS"))
	if err != nil {
		return err
	}

	rest := script.Guards
	switch {
	case t.Existing:
	case def.LastColumnEnd == 0:
		rest = slices.Concat(script.Column, rest)
	default:
		src = addColumn(src, def, names{Located: t}.V())
	}
	if len(rest) > 0 {
		end := len(src)
		hide := tool{}.hide()
		if at := sqlscan.Rollback.FindIndex(src); at != nil && !bytes.HasPrefix(src[at[0]:], []byte(hide)) {
			end = at[0]
		}
		if def.Engine == dburl.MySQL && !bytes.Contains(src, []byte(hide)) {
			rest = append([]string{"-- Keep tables above this line.\n" + hide}, rest...)
		}
		text := "\n" + tool{}.join(rest)
		if !sqlscan.Terminated(def.Engine, string(src[:end])) {
			text = "\n;\n" + text
		} else if !bytes.HasSuffix(src[:end], []byte("\n")) {
			text = "\n" + text
		}
		src = project.Splice(src, end, text)
	}
	p.Files.Write(path, stamp.advance(def.Engine, src))
	return nil
}

// addColumn puts the version after the last column of a CREATE TABLE.
func addColumn(src []byte, def *sqlscan.Table, version string) []byte {
	column := version + " BIGINT NOT NULL DEFAULT 1"
	if def.Engine == dburl.SQLite {
		column = version + " INTEGER NOT NULL DEFAULT 1"
	}
	end := def.LastColumnEnd
	indent := string(src[bytes.LastIndexByte(src[:def.LastColumnStart], '\n')+1 : def.LastColumnStart])
	if strings.TrimSpace(indent) != "" {
		return project.Splice(src, end, ", "+column)
	}
	// A comment at the end of the line stays with its column.
	tail, _, _ := strings.Cut(string(src[end:]), "\n")
	tail = strings.TrimSuffix(tail, "\r")
	code, _, _ := strings.Cut(tail, "--")
	switch strings.TrimSpace(code) {
	case ",":
		return project.Splice(src, end+len(tail), "\n"+indent+column+",")
	case "":
		if after := bytes.TrimSpace(src[end+len(tail):]); !bytes.HasPrefix(after, []byte(",")) {
			return project.Splice(project.Splice(src, end+len(tail), "\n"+indent+column), end, ",")
		}
	}
	return project.Splice(src, end, ",\n"+indent+column)
}
