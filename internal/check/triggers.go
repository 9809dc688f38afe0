package check

import (
	"cmp"
	"context"
	"slices"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/live"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
)

// Triggers is a table's guards in a database, beside those that occ would write today.
type Triggers struct {
	catalog.Guards
	Stem      string   // in the names of the triggers that it has
	Different []string // the triggers that are missing, or do something else
	NoClock   bool     // the version should default to the clock, and does not
}

// Current reports whether an upgrade would change nothing.
func (t Triggers) Current() bool {
	return t.Gap == "" && !t.NoClock && !t.Hidden && t.Truncated == "" && len(t.Different) == 0
}

// CompareTriggers reads a table's guards.
func CompareTriggers(ctx context.Context, t project.Located, db *live.DB) (found Triggers, err error) {
	var key []string
	for _, name := range t.Key {
		c, _ := t.Def.Column(name)
		key = append(key, c.Name)
	}
	version, _ := t.Def.Column(t.Column)
	if found.Guards, err = db.Guards(ctx, t.Schema, t.Def.Name.Name, key, version.Name); err != nil {
		return found, err
	}
	found.NoClock = !t.Existing && db.Engine != dburl.SQLite && !found.ClockDefault
	for _, g := range found.Triggers {
		found.Stem = cmp.Or(found.Stem, g.Stem())
	}
	if found.Hidden {
		return found, nil
	}
	wanted, err := migration.Wanted(t, found.Stem)
	for _, role := range migration.Roles(t) {
		want := wanted[role]
		if !slices.ContainsFunc(found.Triggers, func(g catalog.Trigger) bool {
			return g.Name == want.Name && g.Event == want.Event && g.Body == want.Body
		}) {
			found.Different = append(found.Different, want.Name)
		}
	}
	return found, err
}
