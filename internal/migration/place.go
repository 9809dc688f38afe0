package migration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/project"
)

// A Placed migration is one that [Write] or [Upgrade] has added to the project.
type Placed struct {
	Path   string // empty if the table needs no migration
	Tool   string // empty for plain files
	Schema string // the schema file that changed too, if sqlc does not read the migrations
	Old    bool   // the project had this migration already, so nothing was added
}

// Write adds a table's migration to dir or, if that is empty, to where the
// project keeps its migrations.
func Write(p *project.Project, t project.Located, dir string, now time.Time) (Placed, error) {
	// A service that runs its schema at each start may do so before the migration.
	repeatable := t.Def.Created.Has("IF NOT EXISTS") && !isMigration(t.Def.Created.File)
	script, err := NewScript(t, repeatable)
	if err != nil {
		return Placed{}, err
	}
	if len(script.Down) == 0 {
		return Placed{}, nil // it adds neither a column nor a trigger
	}
	s, err := chooseSeries(p, t, dir)
	if err != nil {
		return Placed{}, err
	}
	editSchema := func(src []byte) []byte {
		if t.Existing || !listsColumns(t.Def) {
			return src
		}
		return addColumn(src, t.Def, Version(t))
	}
	return s.place(p, t, "occ_"+catalog.Stem(t.String()), script, now, editSchema)
}

// place adds a migration to the series, and makes sure that sqlc sees the change. If sqlc reads
// a schema file and not the series, that file goes through editSchema and then gets t's triggers.
func (s series) place(p *project.Project, t project.Located, title string, script Script, now time.Time, editSchema func([]byte) []byte) (Placed, error) {
	if err := s.checkSum(p); err != nil {
		return Placed{}, err
	}
	name := s.next(title, now)
	if s.unnumbered {
		name = s.unusedName(&p.Files, t.Def.Created.File, title)
	}
	record := s.findNumberRecord(&p.Files, t.Def.Engine, name)
	if record.sql != "" {
		script.Guards = append(script.Guards, record.sql)
	}
	path := s.write(&p.Files, name, t.Def.Engine, script)
	placed := Placed{Path: path, Tool: s.runner()}
	if err := s.writeSum(&p.Files); err != nil {
		return placed, err
	}

	addsColumn := len(script.Column) > 0
	if s.isReadBy(&p.Files, t.Entry) {
		return placed, includeInSchema(p, t, path, addsColumn)
	}

	placed.Schema = t.Def.Created.File
	src, err := p.Files.Read(placed.Schema)
	if err != nil {
		return placed, err
	}
	needsAlterTable := addsColumn && !listsColumns(t.Def)
	src, err = withGuards(t, editSchema(src), needsAlterTable)
	if err != nil {
		return placed, err
	}
	p.Files.Write(placed.Schema, record.advance(t.Def.Engine, src))
	return placed, nil
}

// unusedName returns the name for an unnumbered script, such as schema_occ_orders.sql.
func (s series) unusedName(files *project.Files, schemaFile, title string) string {
	base := strings.TrimSuffix(filepath.Base(schemaFile), ".sql") + "_" + title
	name := base + ".sql"
	for i := 2; files.Exists(filepath.Join(s.dir, name)); i++ {
		name = fmt.Sprintf("%s_%d.sql", base, i)
	}
	return name
}

// isReadBy reports whether any migration of the series is part of an entry's schema.
func (s series) isReadBy(files *project.Files, e *project.Entry) bool {
	return slices.ContainsFunc(files.Expand(e.Schema), func(path string) bool {
		return isMigration(path) && filepath.Dir(path) == s.dir
	})
}

// includeInSchema has sqlc read the new migration at path. If that adds a
// column, sqlc must come to it after the file that creates the table.
func includeInSchema(p *project.Project, t project.Located, path string, addsColumn bool) error {
	if err := t.Entry.Include("schema", path); err != nil {
		return err
	}
	created := t.Def.Created.File
	order := p.Files.Expand(t.Entry.Schema)
	if addsColumn && slices.Index(order, path) < slices.Index(order, created) {
		return fmt.Errorf("sqlc reads files in the order of their names, so it would read %s before %s: pad the numbers with zeros",
			p.Rel(path), p.Rel(created))
	}
	return nil
}
