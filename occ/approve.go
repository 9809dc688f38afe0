package occ

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// An Approval is a person's consent to a [Review]. [Review.Approval] makes one.
type Approval struct {
	// Reviewer is the person's ID, which the audit trail records beside the agent's. It must
	// not be the agent's own.
	Reviewer string
	// Note is kept with the closed review. It may be empty.
	Note string

	// Version is the [Review.Version] that the person was shown. For a work, Versions has
	// each [ReviewRow.Version] instead, in order.
	Version  int64
	Versions []int64
	// Overwrite holds each [ReviewColumn.Confirm]: the columns that others have changed since
	// the agent saw them, and in spite of which the person wants the proposal applied. It never
	// gets past a [Review.Obstacle].
	Overwrite []string

	// Preview is a token for the preview that the person was shown, if the review is of an action. It takes
	// the place of the versions. It holds no value of a column, so it can go through a browser.
	Preview string
	// Input is a JSON object of the fields that the person has edited in that action's input, or empty.
	Input json.RawMessage
}

// Approval returns the consent to just what this value shows, from [DB.Review] or [DB.ReviewWith].
// It confirms no overwrite: see [Approval.Overwrite].
func (r Review) Approval(reviewer string) Approval {
	a := Approval{Reviewer: reviewer, Version: r.Version, Preview: r.previewToken}
	if r.Action != "" && a.Preview == "" {
		a.Preview = preview.None
	}
	if r.Op == OpWork && r.Action == "" {
		for _, of := range r.Rows {
			a.Versions = append(a.Versions, of.Version)
		}
	}
	if len(r.Edits) > 0 {
		edited := map[string]json.RawMessage{}
		for _, e := range r.Edits {
			edited[e.Field] = e.To
		}
		a.Input, _ = apijson.Encode(edited) // they are JSON already
	}
	return a
}

// Approve applies a review, at most once. It goes through the commit path as the agent's write, so the
// rules judge it and the effects run, and the request's idempotency key replays from then on. After
// an error other than [ErrUnknownOutcome], nothing is written and the review stays open.
//
// An action runs again on fresh rows, and must meet no gate that the preview did not. It is committed if
// none of the rows that it gets from its [Work] has changed since the preview, or if it does what that showed:
// it writes the same rows, and sets each number to the same value or moves it by the same amount. Otherwise the error is a [*PreviewChangedError].
//
// Any other review holds values. A change to a document is merged, by member, with those that others
// have made. The error is [ErrConflict] if the review has a [Review.Obstacle], if a row is no longer as
// it was shown, or if a column needs to be named in [Approval.Overwrite].
func (db *DB) Approve(ctx context.Context, id string, a Approval) error {
	fences, err := db.fencesOf(ctx)
	if err != nil {
		return err
	}
	// The proposal has its own key, whatever request the reviewer's is.
	asOwner, s, r, err := db.openReview(db.withoutRequestAndClaims(ctx), id, a.Reviewer)
	if err != nil {
		return err
	}
	if a.Reviewer == r.Actor {
		return failure.Invalid("review %s holds the reviewer's own write: another person must approve it", id)
	}

	consent := consent{Approval: a, fences: fences, identity: tenancy.From(ctx)}
	if r.Action != "" {
		err = db.approveAction(asOwner, s, r, consent)
	} else {
		err = db.approveValues(asOwner, s, r, consent)
	}
	switch {
	case err == nil:
		db.notifyReviewClosed(r.ID)
		return nil
	case errors.Is(err, ErrUnknownOutcome):
		return err
	}

	// It may have lost to another reviewer, or to the request sent again.
	if _, _, _, closed := db.openReview(ctx, id, a.Reviewer); errors.Is(closed, ErrReviewClosed) {
		return closed
	}
	if errors.Is(err, errPreviewChanged) {
		return db.previewChanged(ctx, id, a, err)
	}
	return err
}

// A consent is an Approval, with what its reviewer's context adds.
type consent struct {
	Approval
	// fences are those of the reviewer's own leases.
	fences   []commit.Fence
	identity tenancy.Identity
}

func (c consent) ending() review.Ending {
	return review.Ending{State: review.Approved, Reviewer: c.Reviewer, Note: c.Note}
}

// noteOperator has a review's write count as an operator's, if its reviewer is one.
func (c consent) noteOperator(r *review.Review) {
	if c.identity.Operator {
		r.ApproveAcrossTenants(operatorReason(c.identity))
	}
}

// An approval is what a call has that runs in the name of a review's agent. Its methods take nil,
// which is any other call.
type approval struct {
	review *review.Review
	author row.Author

	// The rest is not set for the preview of an action.

	request *review.Request
	consent consent
	// shown is the preview that the reviewer saw, if the review is an action's.
	shown *preview.Shown
	// onClose is the service's own code for the closing of the review, or nil.
	onClose row.Code
}

// authorOf returns the author of the write. If an action explains itself otherwise than it did to the
// reviewer, the audit trail gets both reasons.
func (a *approval) authorOf(d *decision) row.Author {
	author := a.author
	if reason := d.explained(); !strings.Contains(author.Reason, reason) {
		author.Reason = joinReasons(author.Reason, reason)
	}
	return author
}

// attach has a unit close the review, and commit its request's key.
func (a *approval) attach(c *call, u *commit.Unit) {
	if a == nil {
		return
	}
	a.review.RestorePreviousHolders(u.Changes)
	if a.request == nil {
		return
	}
	u.Shown = a.shown
	u.BeforeCommit = a.onClose
	u.KeyTTL = c.db.config.reviewedKeyTTL()
	u.Fences = append(u.Fences, a.consent.fences...)
	a.request.Attach(c.session, u, a.consent.Note)
}

// approveValues applies a review that holds values.
func (db *DB) approveValues(ctx context.Context, s session.Session, r *review.Review, consent consent) error {
	if len(consent.Input) > 0 {
		return errNotEditable(hex.EncodeToString(r.ID))
	}
	p, err := r.Load(ctx, s, db.definitions())
	if err != nil {
		return err
	}
	consent.noteOperator(r)

	c := &call{db: db, op: Op(r.Operation)}
	c.approval = &approval{review: r, author: p.Author(consent.Reviewer), request: &p.Request, consent: consent}
	c.approval.onClose, err = db.reviewEffect(ctx, s, r, consent.ending(), nil)
	if err != nil {
		return err
	}
	versions := consent.Versions
	if c.op != OpWork {
		c.ref = p.Items[0].Ref
		versions = []int64{consent.Version}
	}
	if len(versions) != len(p.Items) {
		return failure.Invalid("review %x is of a unit of work with %d rows: pass the version of each in Approval.Versions", r.ID, len(p.Items))
	}
	return c.run(ctx, []Option{As(Actor{r.Actor, r.Model}), NoTurn()}, func(ctx context.Context) error {
		return c.commitProposal(ctx, p, review.Consent{Versions: versions, Overwrite: consent.Overwrite})
	})
}

func errNotEditable(id string) error {
	return failure.Invalid("review %s holds values, which cannot be edited: only the input of an action can", id)
}

// commitProposal is the one attempt of such an approval, in which the proposal stands for a decision.
func (c *call) commitProposal(ctx context.Context, p *review.Proposal, consent review.Consent) error {
	c.hasVersion = true // as with IfVersion, a conflict reports the version that was shown
	verdict, err := p.Decide(ctx, c.session, consent)
	if err != nil {
		return err
	}
	if it := verdict.Moved; it != nil {
		c.version = verdict.ShownVersion
		return &conflict{call: c, rows: []commit.Conflict{{Change: row.Change{Ref: it.Ref}, Current: it.Current}}}
	}

	_, err = c.commit(ctx, new(decision), verdict.Changes...)
	if lost := c.conflictIn(err); lost != nil {
		c.version = lost.rows[0].Table.Version(lost.rows[0].Seen)
	}
	return err
}
