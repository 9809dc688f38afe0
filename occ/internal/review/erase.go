package review

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// ErasedNote is the note of a review that was rejected because the records of one of its rows were erased.
const ErasedNote = "The records of one of its rows were erased."

// EachOfRow calls visit for every review that has a row, in any state and whoever's it is.
func EachOfRow(ctx context.Context, s session.Session, ref row.Ref, visit func(*Review) error) error {
	s.Operator = true // whose part of the index also has the reviews of several tenants
	q := Query{Table: ref.Table.Name, Key: ref.Text}
	l := &Lister{session: s, query: q, high: aboveAllIDs()}
	for _, state := range []string{Open, Approved, Rejected, SentBack, Expired, Superseded} {
		l.addStoredAs(ctx, state)
	}
	// A row that was absent, or is yet to be inserted, is not this one.
	isTheRow := func(of Row) bool {
		wasAbsent := of.Op == row.Insert || (of.Op == row.Read && of.Version == 0)
		return of.Table == q.Table && of.Text == q.Key && !wasAbsent
	}
	for {
		ids, err := l.nextIDs(ctx, driver.MaxList)
		if len(ids) == 0 || err != nil {
			return err
		}
		l.skipPast(ids[len(ids)-1])
		reviews, err := Get(ctx, s, ids...)
		if err != nil {
			return err
		}
		for i := range reviews {
			if !slices.ContainsFunc(reviews[i].Rows, isTheRow) {
				continue
			}
			if err := visit(&reviews[i]); err != nil {
				return err
			}
		}
	}
}

// EraseFreeText erases the note and the edits of a review that is stored as closed, and reports whether it had any.
func (r *Review) EraseFreeText(ctx context.Context, s session.Session) (hadAny bool, _ error) {
	hasNote := r.Note != "" && r.Note != ErasedNote
	if !hasNote && len(r.Edits) == 0 {
		return false, nil
	}
	var heading []byte
	if r.Review.Heading != nil {
		kept := r.Heading
		kept.Edits = nil
		heading, _ = json.Marshal(kept) // it has been marshalled before
	}
	err := s.Exec(ctx, driver.Write, func(store driver.Store) error { return store.RedactReview(ctx, heading, r.ID) })
	return err == nil, err
}
