package offer

import (
	"context"
	"encoding/json"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/action"
)

// A Review is what the author of a write may know of its review.
type Review struct {
	ID       string          `json:"review_id"`
	State    occ.ReviewState `json:"state"`
	Rules    []string        `json:"rules,omitempty"`
	Reviewer string          `json:"reviewer,omitempty"`
	// Reason is what the reviewer wrote, on approving, rejecting or sending back.
	Reason string  `json:"reason,omitempty"`
	Edited *Edited `json:"edited,omitempty"`
}

// Reviews lets callers follow the reviews of their own writes.
type Reviews struct {
	db    *occ.DB
	Waits *WaitLimiter
	// inputs describes the inputs of the actions whose edits can be shown, by the action's name.
	inputs map[string]*Parameters
}

// Reviews returns the reviews of the table's database, under the table's limits on waiting.
func (t *Table[Row, Key, DBTX]) Reviews() Reviews {
	inputs := map[string]*Parameters{}
	for _, op := range t.Operations {
		if op.action != nil {
			inputs[op.action.name] = &op.Parameters
		}
	}
	return Reviews{db: t.source.DB(), Waits: t.Waits, inputs: inputs}
}

// Wait returns a review once it has closed, or as it is when the timeout has passed. Another
// caller's review is not found.
func (r Reviews) Wait(ctx context.Context, id string, timeout time.Duration) (Review, error) {
	review, err := r.db.Review(action.WithoutPreview(ctx), id)
	if err != nil {
		return Review{}, err
	}
	if review.Actor.ID != occ.ActorFrom(ctx).ID {
		return Review{}, occ.ErrNotFound
	}
	if review.State != occ.ReviewOpen {
		return r.show(review), nil
	}

	var closed occ.Review
	timedOut, err := r.Waits.run(ctx, timeout, func(ctx context.Context) (err error) {
		closed, err = r.db.WaitForReview(ctx, id)
		return err
	})
	if err != nil {
		return Review{}, err
	}
	if timedOut {
		return r.show(review), nil
	}
	return r.show(closed), nil
}

func (r Reviews) show(review occ.Review) Review {
	shown := Review{
		ID:       review.ID,
		State:    review.State,
		Rules:    review.Rules,
		Reviewer: review.Reviewer,
		Reason:   review.Note,
	}
	if review.State == occ.ReviewApproved && len(review.Edits) > 0 {
		shown.Edited = r.inputs[review.Action].ShowEdited(&occ.Edited{Reviewer: review.Reviewer, Edits: review.Edits})
	}
	return shown
}

func showSentBack(sentBack *occ.SentBack) *Review {
	if sentBack == nil {
		return nil
	}
	return &Review{ID: sentBack.ReviewID, State: occ.ReviewSentBack, Reviewer: sentBack.Reviewer, Reason: sentBack.Note}
}

func showClosedReview(closed *occ.ClosedReview) *Review {
	if closed == nil {
		return nil
	}
	return &Review{ID: closed.ID, State: closed.State, Reviewer: closed.Reviewer, Reason: closed.Note}
}

// Edited tells a caller that its action was approved with another input than it gave.
type Edited struct {
	Reviewer string `json:"reviewer"`
	Edits    []Edit `json:"edits"`
}

// An Edit is a reviewer's change to one parameter, whose name and values are as callers spell them.
type Edit struct {
	Field string          `json:"field"`
	From  json.RawMessage `json:"from"`
	To    json.RawMessage `json:"to"`
}

// ShowEdited returns the edits to those of an action's parameters that callers give, or nil if
// edited is nil. A nil p stands for an action that is not known here, and lists no edits.
func (p *Parameters) ShowEdited(edited *occ.Edited) *Edited {
	if edited == nil {
		return nil
	}
	shown := &Edited{Reviewer: edited.Reviewer, Edits: []Edit{}}
	if p == nil {
		return shown
	}
	for _, edit := range edited.Edits {
		name, from, canShowFrom := p.Params.Respell(edit.Field, edit.From)
		_, to, canShowTo := p.Params.Respell(edit.Field, edit.To)
		if canShowFrom && canShowTo {
			shown.Edits = append(shown.Edits, Edit{Field: name, From: from, To: to})
		}
	}
	return shown
}
