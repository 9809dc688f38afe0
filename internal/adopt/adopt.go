// Package adopt plans the adoption of a table, which is all that it takes to put an
// existing table of a sqlc project under optimistic locking. For each table, [Prepare]
//
//  1. chooses the key and the version column (choose.go),
//  2. lists the queries and triggers that will behave differently (concerns.go),
//  3. writes the migration (package migration),
//  4. adds the version to queries whose Go types would otherwise change (queries.go), and
//  5. records the table in occ.yaml.
//
// It then generates the code for all of them (package generate), and notes what else changes: go.mod
// and the models' JSON (surroundings.go). The edits stay in the project's
// Files and nothing reaches the disk, so the command can show a diff, or ask first.
package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// Options are the user's choices, which hold for each of the tables.
type Options struct {
	project.Table // the settings for occ.yaml; Prepare fills in each table's name

	Migrations string     // the directory for the migration; empty to find it
	DB         *livedb.DB // a database to read keys and generated columns from, or nil
	NoGenerate bool       // do not run sqlc, or write any Go
}

// A Plan is an adoption that is ready in the project's Files.
type Plan struct {
	Tables []*Table
	// Concerns are the ways in which existing code will behave differently.
	Concerns []string
	// Widened are the row types of queries that gain the version through a star.
	Widened []string
	// ReleaseWarning says that another release of sqlc will rewrite all of its code, or is empty.
	ReleaseWarning string

	before    generate.Types // what the queries returned before the adoption
	refreshed bool           // sqlc has been asked for that, since the Go on disk may be stale
}

// A Table is one table of a [Plan].
type Table struct {
	project.Located
	AlreadyAdopted bool
	Migration      migration.Placed
	EditedQueries  []string // the names of the queries that the version was added to
	Code           generate.Result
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
	if !o.NoGenerate {
		if err := plan.generateCode(ctx, p); err != nil {
			return nil, err
		}
	}
	plan.addOutsideConcerns(p)
	return plan, nil
}

// generateCode runs the generator, and notes what that changes in the code which the project had.
func (plan *Plan) generateCode(ctx context.Context, p *project.Project) error {
	entry := plan.Tables[0].Entry
	oldRelease := generate.CurrentTypes(p, entry.Config).Release(entry)
	results, err := generate.Run(ctx, p)
	if err != nil {
		return plan.explain(err, oldRelease)
	}
	for _, t := range plan.Tables {
		t.Code = results[t.Entry]
	}

	after := results[entry].Types
	newRelease := after.Release(entry)
	bothKnown := oldRelease != "" && newRelease != ""
	// A project with a command of its own writes its code with its own sqlc.
	if bothKnown && newRelease != oldRelease && p.Run == "" {
		plan.ReleaseWarning = fmt.Sprintf("Your code is from sqlc %s, and this is %s, which rewrites all of it. To keep the diff to the adoption, %s",
			oldRelease, newRelease, releaseAdvice(oldRelease))
	}
	return plan.compareTypes(ctx, p, entry.Config, after)
}

// oldestSqlcMinor is the oldest release of sqlc, v1.20, that occ offers to run.
// Earlier ones had another module path, and occ is not tested with them.
const oldestSqlcMinor = 20

// releaseAdvice says how to keep a change from an old release of sqlc out of the adoption's diff.
func releaseAdvice(oldRelease string) string {
	const regenerate = "run sqlc generate and commit that first"
	var minor int
	if _, err := fmt.Sscanf(oldRelease, "v1.%d", &minor); err != nil || minor < oldestSqlcMinor {
		return regenerate
	}
	return regenerate + ", or pass: --sqlc 'go run github.com/sqlc-dev/sqlc/cmd/sqlc@" + oldRelease + "'"
}

// add plans the adoption of the table that o names.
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
	// Each table edits its own copy of the lists.
	o.Key = slices.Clone(o.Key)
	o.Generated = slices.Clone(o.Generated)
	found, err := p.Locate(o.Table, engine)
	if err != nil {
		return err
	}
	if plan.before == nil {
		plan.before = generate.CurrentTypes(p, found.Entry.Config)
	}

	t := &Table{Located: found}
	plan.Tables = append(plan.Tables, t)
	inSameEntry := slices.IndexFunc(adopted, func(other project.Located) bool { return other.Def == t.Def })
	inOtherEntry := slices.IndexFunc(adopted, t.SharesSchema)
	switch {
	case inSameEntry >= 0:
		t.Located = adopted[inSameEntry]
		t.AlreadyAdopted = true
		if !agrees(o.Table, t.Table) {
			return fmt.Errorf("table %s is adopted already, with other settings: edit them in occ.yaml, and run: occ generate", found.Table)
		}
	case inOtherEntry >= 0:
		// That entry reads the same files, so the migration is there.
		t.Table = adopted[inOtherEntry].Table
		t.Config = o.Config
		t.Out = p.Rel(t.Entry.Out)
		err = p.Record(t.Table)
	default:
		err = plan.adoptNew(ctx, p, t, o)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", found.Table, err)
	}
	return nil
}

// agrees reports whether each setting that the user gave is the recorded one.
func agrees(given, recorded project.Table) bool {
	differs := func(given, recorded []string) bool {
		return len(given) > 0 && !slices.EqualFunc(given, recorded, strings.EqualFold)
	}
	switch {
	case differs(given.Key, recorded.Key), differs(given.Generated, recorded.Generated):
		return false
	case given.Column != "" && !strings.EqualFold(given.Column, recorded.Column):
		return false
	case given.Existing && !recorded.Existing, given.NoTrigger && !recorded.NoTrigger:
		return false
	}
	return true
}

// adoptNew plans the adoption of a table that no entry has adopted yet.
func (plan *Plan) adoptNew(ctx context.Context, p *project.Project, t *Table, o Options) error {
	t.Name = t.Def.Name.Name
	t.Out = p.Rel(t.Entry.Out)
	if err := t.chooseSettings(ctx, o.DB); err != nil {
		return err
	}

	// These look at the schema as it is before the migration.
	readers := inEachEntry(p, t.Located)
	for _, reader := range readers {
		list, err := concerns(p, reader)
		if err != nil {
			return err
		}
		plan.addConcerns(list...)
	}
	ifSchemaEdited, err := schemaFileConcerns(p, t.Located)
	if err != nil {
		return err
	}

	t.Migration, err = migration.Write(p, t.Located, o.Migrations, time.Now())
	if err != nil {
		return err
	}
	if addsColumn := !t.Existing; addsColumn {
		if t.Migration.Schema != "" {
			plan.addConcerns(ifSchemaEdited...)
		}
		if err := plan.keepQueryTypes(ctx, p, t, readers, o.NoGenerate); err != nil {
			return err
		}
	}
	return p.Record(t.Table)
}

// addConcerns adds the concerns that are new: entries may share their files.
func (plan *Plan) addConcerns(concerns ...string) {
	for _, c := range concerns {
		if !slices.Contains(plan.Concerns, c) {
			plan.Concerns = append(plan.Concerns, c)
		}
	}
}

// explain adds the likely causes to a failure of sqlc.
func (plan *Plan) explain(err error, release string) error {
	hasNewTable := slices.ContainsFunc(plan.Tables, func(t *Table) bool { return !t.AlreadyAdopted })
	if !errors.Is(err, project.ErrSqlc) || !hasNewTable {
		return err
	}
	hint := "If sqlc needs the migration applied first, pass --no-generate. If a script or a plugin is part of generating, pass --run COMMAND."
	if release != "" {
		hint += "\nYour code is from sqlc " + release + ". If this is another release, " + releaseAdvice(release)
	}
	if len(plan.Concerns) > 0 {
		hint = "These may be the cause:\n  " + strings.Join(plan.Concerns, "\n  ") + "\n" + hint
	}
	return fmt.Errorf("%w\n\nNothing was written. %s", err, hint)
}
