package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/validity"
)

// A Consent is what a reviewer agrees to.
type Consent struct {
	// Versions has the version of each row that the reviewer was shown.
	Versions []int64
	// Overwrite has the Confirm of each column that they have confirmed.
	Overwrite []string
}

// A Verdict is what follows from a consent: the changes to commit, or else a row that is no longer
// as it was shown.
type Verdict struct {
	Changes []row.Change

	Moved        *Item
	ShownVersion int64 // of Moved
}

// Decide returns the verdict on a consent. Its error matches failure.ErrConflict if the review has
// an obstacle, or a column that is not confirmed.
func (p *Proposal) Decide(ctx context.Context, s session.Session, consent Consent) (Verdict, error) {
	if p.Obstacle != "" {
		return Verdict{}, p.obstacleError()
	}
	var verdict Verdict
	for n := range p.Items {
		it, shown := &p.Items[n], consent.Versions[n]
		asShown, err := p.isAsShown(ctx, s, it, shown)
		if err != nil {
			return Verdict{}, err
		}
		if !asShown {
			return Verdict{Moved: it, ShownVersion: shown}, nil
		}
		if err := it.checkConfirmed(consent.Overwrite); err != nil {
			return Verdict{}, err
		}
		ch, err := it.change()
		if err != nil {
			return Verdict{}, err
		}
		verdict.Changes = append(verdict.Changes, ch)
	}
	return verdict, nil
}

// isAsShown reports whether the reviewer's consent, which was given on one version of a row, still
// holds on the row as it is now.
func (p *Proposal) isAsShown(ctx context.Context, s session.Session, it *Item, shown int64) (bool, error) {
	seenByAgent := it.Table.Version(it.decided.Seen)
	now := it.Table.Version(it.Current)
	if shown == now {
		return true, nil
	}
	// If nothing that matters has changed since the agent read the row, nothing has since it was shown.
	shownSinceRead := seenByAgent <= shown && shown < now
	if shownSinceRead && it.isValid() && !p.meetsNewGate(it) {
		return true, nil
	}
	// Otherwise the reviewer may have consented in spite of a change. Since then, only ignored columns
	// may have been written, and none that approval writes too.
	asShown := row.Change{Ref: it.Ref, Basis: row.VersionOnly, SeenVersion: shown}
	answer, err := validity.Check(ctx, &s, &asShown, it.Current)
	return answer.AllowsWriting(it.decided.Columns), err
}

// meetsNewGate reports whether approval would pass a gate of which its reviewer may not have been told.
func (p *Proposal) meetsNewGate(it *Item) bool {
	author := p.review.Author()
	known := slices.Concat(p.review.Rules, gatesOf(&it.decided, author))
	return slices.ContainsFunc(it.gates(author), func(name string) bool { return !slices.Contains(known, name) })
}

func (it *Item) checkConfirmed(overwrite []string) error {
	var unconfirmed []string
	for _, c := range it.Columns {
		if c.Confirm != "" && !slices.Contains(overwrite, c.Confirm) {
			unconfirmed = append(unconfirmed, c.Confirm)
		}
	}
	if unconfirmed != nil {
		return failure.New(failure.ErrConflict, "others have changed %q of %s since the agent decided: "+
			"send the review back, or name them in Approval.Overwrite", unconfirmed, it.Ref)
	}
	return nil
}

func (p *Proposal) obstacleError() error {
	it := p.obstructed
	kind := failure.ErrConflict
	if p.Obstacle == RowReplaced && !it.Current.IsValid() {
		kind = errors.Join(failure.ErrConflict, failure.ErrNotFound)
	}
	return failure.New(kind, "review %x can no longer be approved: %s: send it back, so that the agent decides again, or reject it",
		p.review.ID, it.describe(p.Obstacle))
}

// describe says what has happened to the row that an obstacle is about.
func (it *Item) describe(obstacle Obstacle) string {
	switch {
	case obstacle == RowReplaced && !it.Current.IsValid():
		return fmt.Sprintf("%s has been deleted since the agent read it", it.Ref)
	case obstacle == RowReplaced && !it.decided.Seen.IsValid():
		return fmt.Sprintf("%s has been made since the agent found it absent", it.Ref)
	case obstacle == RowReplaced:
		return fmt.Sprintf("%s may have been deleted and made again since the agent read it", it.Ref)
	case obstacle == RowsChanged:
		return fmt.Sprintf("%s has changed since the agent read it, and the review is of several rows", it.Ref)
	case obstacle == GuardTouched:
		return fmt.Sprintf("%s may guard rows that have changed since the agent read it, and the review writes a number", it.Ref)
	}
	var columns []string
	for _, c := range it.Columns {
		if c.Conflict {
			columns = append(columns, it.Table.Columns[c.Index].Name)
		}
	}
	return fmt.Sprintf("it writes a number, and others have changed %q of %s since the agent read it", columns, it.Ref)
}
