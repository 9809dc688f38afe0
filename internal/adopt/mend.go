package adopt

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// readers returns each entry of t's config that has t, with its view of it.
func readers(p *project.Project, t project.Located) (all []project.Located) {
	for _, e := range t.Entry.Config.Entries {
		table := t.Table
		table.Out = p.Rel(e.Out)
		if other, err := p.Locate(table, e.Engine); err == nil && other.Entry == e && other.SharesSchema(t) {
			all = append(all, other)
		}
	}
	return all
}

// listers returns the queries of t's entry that list each of its columns.
func listers(t project.Located) ([]sqlscan.Statement, error) {
	queries, err := t.Entry.OwnQueries()
	return slices.DeleteFunc(queries, func(q sqlscan.Statement) bool { return q.Listings(t.Def) == nil }), err
}

// mendAll keeps the types of the queries in each view of t.
func (plan *Plan) mendAll(ctx context.Context, p *project.Project, t *Table, views []project.Located, noSqlc bool) error {
	p.Rescan()
	for _, view := range views {
		queries, err := listers(view)
		if err != nil {
			return err
		}
		if !noSqlc && slices.ContainsFunc(queries, func(q sqlscan.Statement) bool { return plan.before.Result(view.Entry, q.Name) == "" }) {
			plan.refresh(ctx, p, view.Entry.Config)
		}
		mended, err := mend(p, view, migration.Version(t.Located), plan.before)
		if err != nil {
			return err
		}
		t.Mended = append(t.Mended, mended...)
	}
	return nil
}

// refresh asks sqlc, once, what the queries return without the adoption.
func (plan *Plan) refresh(ctx context.Context, p *project.Project, c *project.Config) {
	if plan.fresh {
		return
	}
	plan.fresh = true
	// If it fails, so does the run that follows, with more to say.
	if types, err := generate.FreshTypes(ctx, p, c); err == nil {
		plan.before = types
	}
}

// addRetyped raises the queries whose type the version changes all the same, and
// notes those whose own type gains it.
func (plan *Plan) addRetyped(ctx context.Context, p *project.Project, c *project.Config, after generate.Types) error {
	for _, e := range c.Entries {
		queries, err := e.OwnQueries()
		if err != nil {
			return err
		}
		for _, q := range queries {
			changed := func() bool {
				return !slices.Contains([]string{"", after.Result(e, q.Name)}, plan.before.Result(e, q.Name))
			}
			if changed() {
				plan.refresh(ctx, p, c) // the Go on disk may be stale, or from another release
			}
			if changed() {
				plan.raise(fmt.Sprintf("%s will return %s; to keep its old type, add %s to its columns",
					where(p, q), after.Result(e, q.Name), plan.Tables[0].Column))
			}
			if width := plan.before.Width(e, q.Name); width > 0 && width < after.Width(e, q.Name) {
				plan.Widened = append(plan.Widened, q.Name+"Row")
			}
		}
	}
	return nil
}

// mend adds the version to the queries that return t's model because they list
// every column. old is t before it had the version. It returns their names.
func mend(p *project.Project, old project.Located, version string, before generate.Types) (mended []string, _ error) {
	now, err := p.Locate(old.Table, old.Entry.Engine)
	if err != nil {
		return nil, err
	}
	// A schema file may add columns after the CREATE TABLE that gained the version.
	follows := slices.IndexFunc(now.Def.Columns, func(c sqlscan.Column) bool { return c.Name == old.Column }) - 1
	queries, err := listers(old)
	if err != nil || follows < 0 || follows >= len(old.Def.Columns) {
		return nil, err
	}
	for _, q := range slices.Backward(queries) { // so that the offsets hold
		// With no Go to read, as before the first run of sqlc, the text decides.
		if before.Result(old.Entry, q.Name) != "" && !before.IsModel(old.Entry, q.Name) {
			continue
		}
		src, err := p.Files.Read(q.File)
		if err != nil {
			return nil, err
		}
		for _, l := range slices.Backward(q.Listings(old.Def)) {
			src = addItem(src, l.Spans[follows], l.Prefix+version)
		}
		p.Files.Write(q.File, src)
		mended = slices.Insert(mended, 0, q.Name)
	}
	return mended, nil
}

// addItem puts an item after another of a list, on a line of its own if that has one.
func addItem(src []byte, span [2]int, item string) []byte {
	switch lead := string(src[bytes.LastIndexByte(src[:span[0]], '\n')+1 : span[0]]); strings.TrimSpace(lead) {
	case "":
		return project.Splice(src, span[1], ",\n"+lead+item)
	case ",":
		return project.Splice(src, span[1], "\n"+lead+item)
	}
	return project.Splice(src, span[1], ", "+item)
}
