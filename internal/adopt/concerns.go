package adopt

import (
	"fmt"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// concerns lists the project's queries and triggers that the migration affects.
func concerns(p *project.Project, t project.Located) ([]string, error) {
	queries, err := t.Entry.OwnQueries()
	if err != nil {
		return nil, err
	}
	if err := refuseSecondRise(p, t); err != nil {
		return nil, err
	}
	var list []string
	add := func(s sqlscan.Statement, why string) {
		if why != "" {
			list = append(list, where(p, s)+" "+why)
		}
	}
	for _, q := range queries {
		if !t.Existing {
			add(q, q.Breaks(t.Def, t.Column))
		}
		if !t.NoTrigger {
			add(q, queryUnderTrigger(q, t))
		}
	}
	if !t.Existing {
		for _, c := range t.Def.Breakages(t.Column) {
			add(c.Statement, c.Why)
		}
	}
	for _, g := range t.Def.Triggers {
		_, role := catalog.ParseName(g.Name)
		if t.NoTrigger || !g.AnyUpdate || role != "" {
			continue
		}
		switch t.Def.Engine {
		case dburl.SQLite:
			// Told to delete values that it never indexed, FTS corrupts its index.
			if g.Has("'delete'") {
				return nil, fmt.Errorf("%s keeps a full-text index, which running twice would corrupt: first make it AFTER UPDATE OF the indexed columns", where(p, g.Statement))
			}
			add(g.Statement, "will run again when occ's trigger sets the version; to prevent that, make it UPDATE OF its columns")
		case dburl.Postgres:
			if g.Has("suppress_redundant_updates_trigger") || g.Has("DISTINCT FROM NEW . *") || g.Has("OLD IS DISTINCT") || g.Has("DISTINCT FROM OLD . *") {
				add(g.Statement, "compares whole rows, which will now differ on every update")
			} else if t.Existing && g.Has("AFTER") {
				add(g.Statement, "will also run when a deleted row is created again")
			}
		case dburl.MySQL:
		}
	}
	return list, nil
}

// refuseSecondRise refuses a SQLite trigger under which each write would raise the user's own version
// twice. Code that counts on the version which it wrote would then match no row.
func refuseSecondRise(p *project.Project, t project.Located) error {
	if !t.Existing || t.NoTrigger {
		return nil
	}
	for _, update := range t.Def.SelfUpdates(t.Column) {
		if update.Time != "" {
			continue // occ's triggers allow for it
		}
		return fmt.Errorf("%s updates column %s of its own row, which would raise %s a second time: "+
			"make that a generated column or set it in your statements, and drop the trigger; "+
			"or leave out --existing and have occ add a column, as with --column occ_version",
			where(p, update.Trigger.Statement), update.Column.Name, t.Column)
	}
	return nil
}

func queryUnderTrigger(q sqlscan.Statement, t project.Located) string {
	verb := q.Writes(t.Def)
	updates := verb == "UPDATE" || verb == "UPSERT"
	mysql := t.Def.Engine == dburl.MySQL
	switch {
	case mysql && updates && q.Returns != ":exec":
		return "will report an affected row even when it changes nothing"
	case !t.Existing:
		return ""
	case updates && !q.Assigns(t.Column):
		return "does not raise " + t.Column + " today, and will"
	case verb == "REPLACE" && migration.Leap(t) == 4096 && mysql:
		return "will raise " + t.Column + " by 4096 each time, which can fill its 32 bits; make it a BIGINT first"
	case mysql && verb == "REPLACE":
		return "can fail with SQLSTATE 40001 when it races with another write to its row"
	}
	return ""
}

// diverging lists the statements of a schema that another column in the table's
// CREATE TABLE would affect. sqlc reads them anew, but a database does not.
func diverging(p *project.Project, t project.Located) (list []string, _ error) {
	for _, path := range p.Files.Expand(t.Entry.Schema) {
		src, err := p.Files.Read(path)
		if err != nil {
			return nil, err
		}
		for _, s := range sqlscan.Split(t.Def.Engine, path, string(src)) {
			if why := s.Diverges(t.Def, t.Column); why != "" {
				list = append(list, fmt.Sprintf("%s:%d: this statement %s", p.Rel(path), s.Line, why))
			}
		}
	}
	return list, nil
}

func where(p *project.Project, s sqlscan.Statement) string {
	if s.File == "" {
		return "in the database: " + s.Name
	}
	return fmt.Sprintf("%s:%d: %s", p.Rel(s.File), s.Line, s.Name)
}
