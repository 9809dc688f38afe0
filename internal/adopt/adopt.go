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
)

// Options are the user's choices. Only the table's name is required.
type Options struct {
	project.Table
	Migrations string
	DB         *live.DB
	NoGenerate bool
}

// A Plan is an adoption that is ready in the project's Files.
type Plan struct {
	project.Located
	Again     bool // the table was adopted before
	Migration migration.Placed
	Code      generate.Result
	// Concerns are the ways in which existing code will behave differently.
	Concerns []string
}

// Prepare plans the adoption of a table.
func Prepare(ctx context.Context, p *project.Project, o Options) (*Plan, error) {
	if strings.ContainsFunc(o.String()+o.Column+strings.Join(o.Key, ""), unicode.IsControl) {
		return nil, errors.New("a name holds a line break or another control character, which occ does not support")
	}
	adopted, err := p.LocateAll()
	if err != nil {
		return nil, err
	}
	var engine dburl.Engine
	if o.DB != nil {
		engine = o.DB.Engine
	}
	t, err := p.Locate(o.Table, engine)
	if err != nil {
		return nil, err
	}

	plan := &Plan{Located: t}
	sharesSchema := func(a project.Located) bool {
		return a.Def.Created.File == t.Def.Created.File && a.Def.Schema == t.Def.Schema && a.Def.Name == t.Def.Name
	}
	if i := slices.IndexFunc(adopted, func(a project.Located) bool { return a.Def == t.Def }); i >= 0 {
		plan.Located, plan.Again = adopted[i], true
		if !agrees(o.Table, plan.Table) {
			return nil, fmt.Errorf("table %s is adopted already, with other settings: edit them in occ.yaml, and run: occ generate", t.Table)
		}
	} else if i := slices.IndexFunc(adopted, sharesSchema); i >= 0 {
		// Another entry reads the same files, so the migration is there.
		plan.Table = adopted[i].Table
		plan.Config, plan.Out = o.Config, p.Rel(t.Entry.Out)
		err = p.Record(plan.Table)
	} else {
		err = plan.record(ctx, p, o)
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Table, err)
	}
	if o.NoGenerate {
		return plan, nil
	}

	results, err := generate.Run(ctx, p)
	if err != nil {
		return nil, plan.explain(err)
	}
	plan.Code = results[plan.Entry]
	return plan, plan.addRetyped(p)
}

// agrees reports whether each setting that the user gave is the recorded one.
func agrees(given, recorded project.Table) bool {
	same := func(a, b []string) bool { return len(a) == 0 || slices.EqualFunc(a, b, strings.EqualFold) }
	return same(given.Key, recorded.Key) && strings.EqualFold(cmp.Or(given.Column, recorded.Column), recorded.Column) &&
		(!given.Existing || recorded.Existing) && (!given.NoTrigger || recorded.NoTrigger) && same(given.Generated, recorded.Generated)
}

func (plan *Plan) record(ctx context.Context, p *project.Project, o Options) (err error) {
	def := plan.Def
	plan.Name, plan.Out = def.Name.Name, p.Rel(plan.Entry.Out)
	if o.DB != nil {
		if err := plan.learnFrom(ctx, o.DB); err != nil {
			return err
		}
	}
	if err := cmp.Or(plan.chooseKey(), plan.chooseColumn()); err != nil {
		return err
	}
	if o.DB == nil && (def.Created.Has("ENGINE = MyISAM") || def.Created.Has("ENGINE = MEMORY")) {
		return errors.New("its storage engine cannot roll back: convert it to InnoDB, and pass --db URL to show that")
	}
	if plan.Concerns, err = concerns(p, plan.Located); err != nil {
		return err
	}
	ifEdited, err := diverging(p, plan.Located)
	if err != nil {
		return err
	}
	if plan.Migration, err = migration.Write(p, plan.Located, o.Migrations, time.Now()); err != nil {
		return err
	}
	if plan.Migration.Schema != "" && !plan.Existing {
		plan.Concerns = append(plan.Concerns, ifEdited...)
	}
	return p.Record(plan.Table)
}

// learnFrom prefers what the database says to what the files seemed to.
func (plan *Plan) learnFrom(ctx context.Context, db *live.DB) error {
	table, err := db.Describe(ctx, plan.Schema, plan.Name)
	switch {
	case err != nil:
		return err
	case len(table.Columns) == 0:
		return errors.New("it is not in the database of --db: apply your migrations there, or leave --db out")
	case !table.Rollback:
		return errors.New("its storage engine cannot roll back: convert it to InnoDB")
	}
	plan.Def.Unique, plan.Def.PrimaryKey = table.Unique, nil
	if table.HasPrimaryKey {
		plan.Def.PrimaryKey = table.Unique[0]
	}
	for _, c := range table.Columns {
		if known, _ := plan.Def.Column(c.Name); c.Generated && !known.Generated && !slices.Contains(plan.Generated, c.Name) {
			plan.Generated = append(plan.Generated, c.Name)
		}
	}
	return nil
}

func (plan *Plan) chooseKey() error {
	def := plan.Def
	if len(plan.Key) == 0 {
		plan.Key = []string{"id"}
		if !live.IsUnique(def.Unique, plan.Key) && def.PrimaryKey != nil {
			plan.Key = slices.Clone(def.PrimaryKey)
		}
	}
	for i, name := range plan.Key {
		c, known := def.Column(name)
		if !known && len(def.Columns) > 0 {
			return fmt.Errorf("it has no column %q: name the columns that identify a row with --key", name)
		}
		plan.Key[i] = c.Name
	}
	if len(def.Columns) > 0 && !live.IsUnique(def.Unique, plan.Key) {
		return fmt.Errorf("the schema does not make (%s) unique: add a unique index, choose another --key, or pass --db URL if the database has one",
			strings.Join(plan.Key, ", "))
	}
	return nil
}

func (plan *Plan) chooseColumn() error {
	c, exists := plan.Def.Column(cmp.Or(plan.Column, "version"))
	plan.Column = c.Name
	switch {
	case exists && !plan.Existing:
		return fmt.Errorf("it has a column %s already: pass --existing if that is an integer which counts changes to the row, or have occ add another, as with --column occ_version", c.Name)
	case !exists && plan.Existing && len(plan.Def.Columns) > 0:
		return fmt.Errorf("it has no column %q: name yours with --column, or leave out --existing", c.Name)
	}
	return nil
}

// explain adds the likely causes to a failure of sqlc.
func (plan *Plan) explain(err error) error {
	if plan.Again || !errors.Is(err, project.ErrSqlc) {
		return err
	}
	hint := "If sqlc needs the migration applied first, pass --no-generate. If a script or a plugin is part of generating, pass --run COMMAND."
	if len(plan.Concerns) > 0 {
		hint = "These may be the cause:\n  " + strings.Join(plan.Concerns, "\n  ") + "\n" + hint
	}
	return fmt.Errorf("%w\n\nNothing was written. %s", err, hint)
}
