package commit

import (
	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/row"
)

// This file turns the outcome of a unit that was Held into what a person is to see.

// HeldChanges returns the changes of a unit that was Held, as a review stores them.
func (o *Outcome) HeldChanges(u *Unit) []row.Change {
	changes := make([]row.Change, len(u.Changes))
	for n := range changes {
		r := &o.Results[n]
		ch := r.Change
		if r.indirect { // approval will do that again
			ch.SetColumns(nil)
		}
		if len(r.documents) > 0 {
			ch.Proposed = ch.Table.Clone(ch.Proposed)
		}
		for column := range r.documents {
			ch.Proposed.Field(column).Set(r.Stored.Field(column))
		}
		changes[n] = ch
	}
	return changes
}

// Preview returns all that a unit which was Held would have written.
func (o *Outcome) Preview(u *Unit) preview.Run { return previewOf(u, o.Results, o.Rules) }

func previewOf(u *Unit, results []Result, gates []string) preview.Run {
	run := preview.Run{Gates: gates, Rows: make([]preview.Row, len(results))}
	for n := range results {
		r := &results[n]
		run.Rows[n] = preview.Row{
			Ref:         r.Ref,
			Op:          r.Op,
			Before:      r.Seen,
			After:       r.Stored,
			ByAction:    n < len(u.Changes), // the rest are the touches of guards
			KeyIsSerial: r.keyIsSerial,
		}
	}
	return run
}
