//go:build unix

package torture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/torture/history"
)

// actions holds a service's actions.
type actions struct {
	add      *occ.RowAction[input, account, int64]
	transfer *occ.Action[input]
}

// An input is the part of a request that a review stores. A reviewer's call repeats the rest.
type input struct {
	Amount int64 `occ:"editable"`
}

// callKey is the context key of the call that an action runs for: the agent's, or a reviewer's.
type callKey struct{}

func (s *service) defineActions() (err error) {
	s.add, err = occ.NewRowAction(s.accounts, "add", func(ctx context.Context, a *account, in input) error {
		c, err := callFor(ctx, in)
		if err != nil {
			return err
		}
		b, err := c.decide(ctx, map[int]history.Row{c.Slot: accountRow(*a)})
		setAccount(a, b[c.Slot])
		return err
	})
	if err != nil {
		return err
	}
	s.transfer, err = occ.NewAction(s.db, "transfer", func(ctx context.Context, w *occ.Work, in input) error {
		c, err := callFor(ctx, in)
		if err != nil {
			return err
		}
		return c.decideInWork(ctx, w)
	})
	return err
}

// callFor returns the call that an action is running for, if occ has given it that call's input.
func callFor(ctx context.Context, in input) (*call, error) {
	c := ctx.Value(callKey{}).(*call)
	if in.Amount != c.Amount {
		return nil, callersError{fmt.Errorf("the action was given the amount %d", in.Amount), history.Unexpected}
	}
	return c, nil
}

func (c *call) runRowAction(ctx context.Context) error {
	result, err := c.add.Run(ctx, place{c.Bank, c.Slot}.id(), input{c.Amount}, c.options()...)
	rows := map[int]history.Row{c.Slot: accountRow(result.Row)}
	c.reply.Version = result.Version
	if result.Replayed {
		c.reply.Outcome = history.Replayed
		c.reply.Seen = rows
		c.reply.EditedTo = editedTo(result.Edited)
	} else {
		c.reply.Stored = rows
	}
	return err
}

func editedTo(edited *occ.Edited) (amount int64) {
	if edited != nil && len(edited.Edits) == 1 {
		_ = json.Unmarshal(edited.Edits[0].To, &amount) // a damaged one leaves 0, which the checks notice
	}
	return amount
}

// approveAction is a reviewer who looks at an action's preview, perhaps with an edit, and approves it.
func (c *call) approveAction(ctx context.Context, reviewer string) error {
	review, err := c.look(ctx)
	switch {
	case err != nil:
		return err
	case review.State != occ.ReviewOpen:
		return occ.ErrReviewClosed
	case review.Obstacle != "":
		return checkRefusal(review)
	}

	c.reply.Shown = map[int]history.Change{}
	for _, row := range review.Rows {
		slot := c.Receipt
		if row.Op != occ.OpInsert {
			slot = slotOf(c.Bank, row.Table, row.Key)
		}
		for _, column := range row.Columns {
			if column.Writes && column.Name == (place{c.Bank, slot}).balanceColumn() {
				from, _ := column.Current.(int64)
				to, _ := column.Proposed.(int64)
				c.reply.Shown[slot] = history.Change{From: from, To: to}
			}
		}
	}
	time.Sleep(c.Think)
	return c.db.Approve(ctx, c.Review, review.Approval(reviewer))
}

func (c *call) look(ctx context.Context) (occ.Review, error) {
	if c.Edited {
		return c.db.ReviewWith(ctx, c.Review, input{c.Amount})
	}
	return c.db.Review(ctx, c.Review)
}

// checkRefusal returns what becomes of a reviewer who is shown an obstacle. Only the action, a rule
// or a constraint may be behind one: a fault is no reason to send a review back.
func checkRefusal(review occ.Review) error {
	switch outcomeOf(review.Refusal) {
	case history.Refused, history.Violation, history.Invalid, history.NotFound:
		if review.Obstacle == occ.ObstacleRefused {
			return callersError{errors.New("the reviewer leaves it open"), history.Failed}
		}
	}
	return callersError{fmt.Errorf("the review has the obstacle %q: %w", review.Obstacle, review.Refusal), history.Unexpected}
}
