package adopt

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// concerns lists the project's queries and triggers that will behave differently after the
// migration. It returns an error for one that would make the adoption unsafe.
func concerns(p *project.Project, t project.Located) ([]string, error) {
	queries, err := t.Entry.OwnQueries()
	if err != nil {
		return nil, err
	}
	if err := refuseDoubleIncrement(p, t); err != nil {
		return nil, err
	}
	var list []string
	add := func(s sqlscan.Statement, why string) {
		if why != "" {
			list = append(list, where(p, s)+" "+why)
		}
	}

	addsColumn, addsTriggers := !t.Existing, !t.NoTrigger
	for _, q := range queries {
		if addsColumn {
			add(q, q.Breaks(t.Def, t.Column))
		}
		if addsTriggers {
			add(q, effectOnQuery(q, t))
		}
	}
	if addsColumn {
		for _, breakage := range t.Def.Breakages(t.Column) {
			add(breakage.Statement, breakage.Why)
		}
	}
	if !addsTriggers {
		return list, nil
	}
	for _, trigger := range usersUpdateTriggers(t.Def) {
		// Told to delete values that it never indexed, SQLite's full-text search corrupts its index.
		if t.Def.Engine == dburl.SQLite && trigger.Has("'delete'") {
			return nil, fmt.Errorf("%s keeps a full-text index, which running twice would corrupt: first make it AFTER UPDATE OF the indexed columns", where(p, trigger.Statement))
		}
		add(trigger.Statement, effectOnTrigger(trigger, t))
	}
	return list, nil
}

// usersUpdateTriggers returns the triggers, other than occ's, that run on every update of a table.
func usersUpdateTriggers(def *sqlscan.Table) []sqlscan.Trigger {
	var triggers []sqlscan.Trigger
	for _, trigger := range def.Triggers {
		_, occRole := catalog.ParseName(trigger.Name)
		if trigger.AnyUpdate && occRole == "" {
			triggers = append(triggers, trigger)
		}
	}
	return triggers
}

// wholeRowComparisons are the ways in which a PostgreSQL trigger asks whether an update changes anything.
var wholeRowComparisons = []string{
	"suppress_redundant_updates_trigger",
	"DISTINCT FROM NEW . *",
	"DISTINCT FROM OLD . *",
	"OLD IS DISTINCT",
}

// effectOnTrigger says what occ's triggers change for an update trigger of the user's, or returns "".
func effectOnTrigger(trigger sqlscan.Trigger, t project.Located) string {
	isPostgres := t.Def.Engine == dburl.Postgres
	switch {
	case t.Def.Engine == dburl.SQLite:
		return "will run again when occ's trigger sets the version; to prevent that, make it UPDATE OF its columns"
	case isPostgres && slices.ContainsFunc(wholeRowComparisons, trigger.Has):
		return "compares whole rows, which will now differ on every update"
	case isPostgres && t.Existing && trigger.Has("AFTER"):
		return "will also run when a deleted row is created again"
	}
	return ""
}

// refuseDoubleIncrement refuses a SQLite trigger under which each write would raise the user's own
// version twice. Code that counts on the version which it wrote would then match no row.
func refuseDoubleIncrement(p *project.Project, t project.Located) error {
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

// effectOnQuery says what occ's triggers change for a query of the user's, or returns "".
func effectOnQuery(q sqlscan.Statement, t project.Located) string {
	verb := q.Writes(t.Def)
	updates := verb == "UPDATE" || verb == "UPSERT"
	mysql := t.Def.Engine == dburl.MySQL
	alwaysChanges := t.Existing && q.Increments(t.Column)
	switch {
	case mysql && updates && q.Returns != ":exec" && !alwaysChanges:
		return "will report an affected row even when it changes nothing"
	case !t.Existing:
		return ""
	case updates && !q.Assigns(t.Column):
		return "does not raise " + t.Column + " today, and will"
	case mysql && verb == "REPLACE" && migration.RecreationGap(t) == migration.Gap32Bits:
		return "will raise " + t.Column + " by " + strconv.Itoa(migration.Gap32Bits) + " each time, which can fill its 32 bits; make it a BIGINT first"
	case mysql && verb == "REPLACE":
		return "can fail with SQLSTATE 40001 when it races with another write to its row"
	}
	return ""
}

// schemaFileConcerns lists the statements of a schema that would go wrong if the version were
// added to the text of the table's CREATE TABLE. sqlc reads them anew, but a database does not.
func schemaFileConcerns(p *project.Project, t project.Located) (list []string, _ error) {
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

// where returns the place and the name of a statement, to begin a message with.
func where(p *project.Project, s sqlscan.Statement) string {
	if s.File == "" {
		return "in the database: " + s.Name
	}
	return fmt.Sprintf("%s:%d: %s", p.Rel(s.File), s.Line, s.Name)
}
