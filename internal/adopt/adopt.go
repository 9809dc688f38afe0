// Package adopt plans the adoption of a table: its line in occ.yaml, its
// migration and its generated code. It writes nothing to disk.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/live"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// Options are the user's choices, which hold for each of the tables.
type Options struct {
	project.Table // but for its name
	Migrations    string
	DB            *live.DB
	NoGenerate    bool
}

// A Plan is an adoption that is ready in the project's Files.
type Plan struct {
	Tables []*Table
	// Concerns are the ways in which existing code will behave differently.
	Concerns []string
	// Widened are the row types of queries that gain the version through a star.
	Widened []string
	// Release says why the diff will hold more than the adoption, or is empty.
	Release string

	before generate.Types // what the queries returned
	fresh  bool           // sqlc has said so, and not only the Go on disk
}

// A Table is one table of a [Plan].
type Table struct {
	project.Located
	Again     bool // it was adopted before
	Migration migration.Placed
	Mended    []string // the queries that gained the version
	Code      generate.Result
}

// Prepare plans the adoption of tables, named as the user typed them.
func Prepare(ctx context.Context, p *project.Project, o Options, names []string) (*Plan, error) {
	plan := &Plan{}
	for _, name := range names {
		o.Schema, o.Name = sqlscan.ParseName(name)
		if err := plan.add(ctx, p, o); err != nil {
			return nil, err
		}
	}
	if o.NoGenerate {
		return plan, nil
	}
	first := plan.Tables[0].Entry
	theirs := generate.CurrentTypes(p, first.Config).Release(first)
	results, err := generate.Run(ctx, p)
	if err != nil {
		return nil, plan.explain(err, theirs)
	}
	for _, t := range plan.Tables {
		t.Code = results[t.Entry]
	}
	after := results[first].Types
	if ours := after.Release(first); theirs != "" && ours != "" && ours != theirs && p.Run == "" {
		plan.Release = fmt.Sprintf("Your code is from sqlc %s, and this is %s, which rewrites all of it. To keep the diff to the adoption, %s",
			theirs, ours, useRelease(theirs))
	}
	return plan, plan.addRetyped(ctx, p, first.Config, after)
}

// useRelease says how to keep another release of sqlc out of the adoption.
func useRelease(release string) string {
	const regenerate = "run sqlc generate and commit that first"
	var minor int
	// Before 1.20, sqlc had another module path, and occ is not tried with it.
	if _, err := fmt.Sscanf(release, "v1.%d", &minor); err != nil || minor < 20 {
		return regenerate
	}
	return regenerate + ", or pass: --sqlc 'go run github.com/sqlc-dev/sqlc/cmd/sqlc@" + release + "'"
}

func (plan *Plan) add(ctx context.Context, p *project.Project, o Options) error {
	if strings.ContainsFunc(o.String()+o.Column+strings.Join(o.Key, ""), unicode.IsControl) {
		return errors.New("a name holds a line break or another control character, which occ does not support")
	}
	adopted, err := p.LocateAll()
	if err != nil {
		return err
	}
	var engine dburl.Engine
	if o.DB != nil {
		engine = o.DB.Engine
	}
	o.Key, o.Generated = slices.Clone(o.Key), slices.Clone(o.Generated)
	found, err := p.Locate(o.Table, engine)
	if err != nil {
		return err
	}
	if plan.before == nil {
		plan.before = generate.CurrentTypes(p, found.Entry.Config)
	}

	t := &Table{Located: found}
	plan.Tables = append(plan.Tables, t)
	if i := slices.IndexFunc(adopted, func(a project.Located) bool { return a.Def == t.Def }); i >= 0 {
		t.Located, t.Again = adopted[i], true
		if !agrees(o.Table, t.Table) {
			return fmt.Errorf("table %s is adopted already, with other settings: edit them in occ.yaml, and run: occ generate", found.Table)
		}
	} else if i := slices.IndexFunc(adopted, t.SharesSchema); i >= 0 {
		// Another entry reads the same files, so the migration is there.
		t.Table = adopted[i].Table
		t.Config, t.Out = o.Config, p.Rel(t.Entry.Out)
		err = p.Record(t.Table)
	} else {
		err = plan.record(ctx, p, t, o)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", found.Table, err)
	}
	return nil
}

// agrees reports whether each setting that the user gave is the recorded one.
func agrees(given, recorded project.Table) bool {
	same := func(a, b []string) bool { return len(a) == 0 || slices.EqualFunc(a, b, strings.EqualFold) }
	return same(given.Key, recorded.Key) && strings.EqualFold(cmp.Or(given.Column, recorded.Column), recorded.Column) &&
		(!given.Existing || recorded.Existing) && (!given.NoTrigger || recorded.NoTrigger) && same(given.Generated, recorded.Generated)
}

func (plan *Plan) record(ctx context.Context, p *project.Project, t *Table, o Options) error {
	def := t.Def
	t.Name, t.Out = def.Name.Name, p.Rel(t.Entry.Out)
	if o.DB != nil {
		if err := learnFrom(ctx, o.DB, &t.Located); err != nil {
			return err
		}
	}
	if err := cmp.Or(t.chooseKey(), t.chooseColumn()); err != nil {
		return err
	}
	if o.DB != nil {
		if err := learnTriggers(ctx, o.DB, t.Located); err != nil {
			return err
		}
	}
	if o.DB == nil && (def.Created.Has("ENGINE = MyISAM") || def.Created.Has("ENGINE = MEMORY")) {
		return errors.New("its storage engine cannot roll back: convert it to InnoDB, and pass --db URL to show that")
	}
	views := readers(p, t.Located)
	for _, view := range views {
		list, err := concerns(p, view)
		if err != nil {
			return err
		}
		plan.raise(list...)
	}
	ifEdited, err := diverging(p, t.Located)
	if err != nil {
		return err
	}
	if t.Migration, err = migration.Write(p, t.Located, o.Migrations, time.Now()); err != nil {
		return err
	}
	if !t.Existing {
		if t.Migration.Schema != "" {
			plan.raise(ifEdited...)
		}
		if err := plan.mendAll(ctx, p, t, views, o.NoGenerate); err != nil {
			return err
		}
	}
	return p.Record(t.Table)
}

// raise adds the concerns that are new: entries may share their files.
func (plan *Plan) raise(concerns ...string) {
	for _, c := range concerns {
		if !slices.Contains(plan.Concerns, c) {
			plan.Concerns = append(plan.Concerns, c)
		}
	}
}

// explain adds the likely causes to a failure of sqlc.
func (plan *Plan) explain(err error, release string) error {
	if !errors.Is(err, project.ErrSqlc) || !slices.ContainsFunc(plan.Tables, func(t *Table) bool { return !t.Again }) {
		return err
	}
	hint := "If sqlc needs the migration applied first, pass --no-generate. If a script or a plugin is part of generating, pass --run COMMAND."
	if release != "" {
		hint += "\nYour code is from sqlc " + release + ". If this is another release, " + useRelease(release)
	}
	if len(plan.Concerns) > 0 {
		hint = "These may be the cause:\n  " + strings.Join(plan.Concerns, "\n  ") + "\n" + hint
	}
	return fmt.Errorf("%w\n\nNothing was written. %s", err, hint)
}
