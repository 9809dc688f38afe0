package adopt

// sqlc gives a query the table's model only if it returns every column. A query that spells
// them all out would get a type of its own once the table has a version, and its callers would
// stop compiling. So this file adds the version to such queries:
//
//	SELECT id, total FROM orders    becomes    SELECT id, total, version FROM orders

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// inEachEntry locates t in every entry of its config that reads the same definition of it.
func inEachEntry(p *project.Project, t project.Located) []project.Located {
	var all []project.Located
	for _, e := range t.Entry.Config.Entries {
		table := t.Table
		table.Out = p.Rel(e.Out)
		other, err := p.Locate(table, e.Engine)
		if err != nil {
			continue // this entry does not have it
		}
		if other.Entry == e && other.SharesSchema(t) {
			all = append(all, other)
		}
	}
	return all
}

// queriesListingAllColumns returns the queries of t's entry that spell out each of its columns.
func queriesListingAllColumns(t project.Located) ([]sqlscan.Statement, error) {
	queries, err := t.Entry.OwnQueries()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(queries, func(q sqlscan.Statement) bool { return q.Listings(t.Def) == nil }), nil
}

// keepQueryTypes adds the version to the queries that need it. readers is t as
// each entry had it before the migration. With noSqlc it does not run sqlc.
func (plan *Plan) keepQueryTypes(ctx context.Context, p *project.Project, t *Table, readers []project.Located, noSqlc bool) error {
	p.Rescan()
	for _, reader := range readers {
		queries, err := queriesListingAllColumns(reader)
		if err != nil {
			return err
		}
		someTypeUnknown := slices.ContainsFunc(queries, func(q sqlscan.Statement) bool {
			return plan.before.Result(reader.Entry, q.Name) == ""
		})
		if someTypeUnknown && !noSqlc {
			plan.refreshTypes(ctx, p, reader.Entry.Config)
		}
		edited, err := plan.addVersion(p, reader, queries, migration.Version(t.Located))
		if err != nil {
			return err
		}
		t.EditedQueries = append(t.EditedQueries, edited...)
	}
	return nil
}

// refreshTypes asks sqlc, once, what the queries return without the adoption.
func (plan *Plan) refreshTypes(ctx context.Context, p *project.Project, c *project.Config) {
	if plan.refreshed {
		return
	}
	plan.refreshed = true
	// If sqlc fails here it will fail again in the generator, which reports the error.
	if types, err := generate.FreshTypes(ctx, p, c); err == nil {
		plan.before = types
	}
}

// addVersion adds the version to those of the queries that return a table's model, and
// returns their names. old is that table before the migration.
func (plan *Plan) addVersion(p *project.Project, old project.Located, queries []sqlscan.Statement, version string) (edited []string, _ error) {
	migrated, err := p.Locate(old.Table, old.Entry.Engine)
	if err != nil {
		return nil, err
	}
	// The version need not be last: a schema file may add columns after the CREATE TABLE that gained it.
	position := slices.IndexFunc(migrated.Def.Columns, func(c sqlscan.Column) bool { return c.Name == old.Column })
	previousColumn := position - 1
	if previousColumn < 0 || previousColumn >= len(old.Def.Columns) {
		return nil, nil
	}

	for _, q := range slices.Backward(queries) { // so that the offsets hold
		// With no Go to read, as before the first run of sqlc, the text decides.
		typeKnown := plan.before.Result(old.Entry, q.Name) != ""
		if typeKnown && !plan.before.IsModel(old.Entry, q.Name) {
			continue
		}
		src, err := p.Files.Read(q.File)
		if err != nil {
			return nil, err
		}
		for _, listing := range slices.Backward(q.Listings(old.Def)) {
			src = addItem(src, listing.Spans[previousColumn], listing.Prefix+version)
		}
		p.Files.Write(q.File, src)
		edited = append(edited, q.Name)
	}
	slices.Reverse(edited)
	return edited, nil
}

// addItem puts an item into a list after the one at span, on a line of its own if that has one.
func addItem(src []byte, span [2]int, item string) []byte {
	start, end := span[0], span[1]
	lineStart := bytes.LastIndexByte(src[:start], '\n') + 1
	lead := string(src[lineStart:start])
	switch strings.TrimSpace(lead) {
	case "":
		return project.Splice(src, end, ",\n"+lead+item)
	case ",": // the list has its commas at the start of each line
		return project.Splice(src, end, "\n"+lead+item)
	}
	return project.Splice(src, end, ", "+item)
}

// compareTypes adds a concern for each query that returns another type after the
// adoption, and notes the queries whose own row type gains a field.
func (plan *Plan) compareTypes(ctx context.Context, p *project.Project, c *project.Config, after generate.Types) error {
	for _, e := range c.Entries {
		queries, err := e.OwnQueries()
		if err != nil {
			return err
		}
		for _, q := range queries {
			newType := after.Result(e, q.Name)
			if plan.hadOtherType(e, q.Name, newType) {
				// The Go on disk may be stale, or from another release, so make sure.
				plan.refreshTypes(ctx, p, c)
			}
			if plan.hadOtherType(e, q.Name, newType) {
				plan.addConcerns(fmt.Sprintf("%s will return %s; to keep its old type, add %s to its columns",
					where(p, q), newType, plan.versionOf(plan.before.Result(e, q.Name))))
			}
			oldWidth := plan.before.Width(e, q.Name)
			if oldWidth > 0 && oldWidth < after.Width(e, q.Name) {
				plan.Widened = append(plan.Widened, q.Name+"Row")
			}
		}
	}
	return nil
}

// versionOf returns the version column of the table whose model a query returned. If its type does not
// tell which table that is, it lists the columns that the adoption adds.
func (plan *Plan) versionOf(resultType string) string {
	model := strings.TrimLeft(resultType, "[]*")
	var added []string
	for _, t := range plan.Tables {
		if t.Code.Tables[t.String()].Model == model {
			return t.Column
		}
		addsColumn := !t.AlreadyAdopted && !t.Existing
		if addsColumn && !slices.Contains(added, t.Column) {
			added = append(added, t.Column)
		}
	}
	return cmp.Or(strings.Join(added, " or "), "the version")
}

// hadOtherType reports whether a query is known to have returned another type before the adoption.
func (plan *Plan) hadOtherType(e *project.Entry, query, newType string) bool {
	oldType := plan.before.Result(e, query)
	return oldType != "" && oldType != newType
}
