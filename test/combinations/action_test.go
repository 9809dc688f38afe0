package combinations

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

type rowAction = occ.RowAction[model.Input, model.Row, int64]

type (
	// callKey is the context key of the call that an agent is making.
	callKey struct{}
	// interruptKey is the context key of a function that runs inside a reviewer's approval.
	interruptKey struct{}
)

func (r *run) defineActions() {
	var err error
	r.action, err = occ.NewAction(r.db, "any step", func(ctx context.Context, w *occ.Work, input model.Input) error {
		defer interrupt(ctx)
		return r.callFor(ctx, input).decideInWork(ctx, w)
	})
	r.database.must(err)

	r.rowActions = map[string]*rowAction{}
	for _, name := range tableNames {
		r.rowActions[name], err = occ.NewRowAction(r.tables[name], "update "+name, func(ctx context.Context, row *model.Row, input model.Input) error {
			defer interrupt(ctx)
			return r.callFor(ctx, input).decideOnRow(ctx, row)
		})
		r.database.must(err)
	}
}

// callFor returns the agent's call that an action is running for. If it is running for a reviewer,
// there is only the stored input to go by.
func (r *run) callFor(ctx context.Context, input model.Input) *call {
	if c, isAgents := ctx.Value(callKey{}).(*call); isAgents {
		return c
	}
	return r.newCall(input.Step())
}

// withInterruption returns the context of an approval, with the steps that run inside it, if it has any.
func (r *run) withInterruption(ctx context.Context, approval model.Step) context.Context {
	if approval.Pause != model.InApproval {
		return ctx
	}
	return context.WithValue(ctx, interruptKey{}, sync.OnceFunc(func() { r.steps(approval.Meanwhile) }))
}

func interrupt(ctx context.Context) {
	if runSteps, wanted := ctx.Value(interruptKey{}).(func()); wanted {
		runSteps()
	}
}

// sendAction runs or previews the call's step as an action.
func (c *call) sendAction(ctx context.Context, options []occ.Option) (err error) {
	ctx = context.WithValue(ctx, callKey{}, c)
	input := c.step.Input()
	onRow := c.run.rowActions[c.step.Operation.Table]

	isPreview := c.step.With.Has(model.Previews)
	switch {
	case isPreview && c.step.IsWork():
		c.preview = new(occ.Preview)
		*c.preview, err = c.action.Preview(ctx, input, options...)
	case isPreview:
		c.preview = new(occ.Preview)
		*c.preview, err = onRow.Preview(ctx, c.step.ID, input, options...)
	case c.step.IsWork():
		err = c.keep(c.action.Run(ctx, input, options...))
	default:
		c.result, err = onRow.Run(ctx, c.step.ID, input, options...)
	}
	return err
}

// The rest puts what occkit says of an action into the model's terms. A value that does not decode
// stays zero, which the model then reports as wrong.

func receiptOf(written []occ.WrittenRow, edited *occ.Edited) model.Receipt {
	var receipt model.Receipt
	for _, row := range written {
		if row.Op != occ.OpTouch {
			receipt.Rows = append(receipt.Rows, fmt.Sprintf("%s %s/%s", row.Op, row.Table, row.Key))
		}
	}
	slices.Sort(receipt.Rows)
	if edited != nil {
		receipt.Edit = editOf(edited.Reviewer, edited.Edits)
	}
	return receipt
}

func editOf(reviewer string, edits []occ.Edit) model.Edit {
	if len(edits) == 0 {
		return model.Edit{}
	}
	edit := model.Edit{Reviewer: reviewer}
	if len(edits) == 1 && edits[0].Field == "N" {
		_ = json.Unmarshal(edits[0].From, &edit.From)
		_ = json.Unmarshal(edits[0].To, &edit.To)
	}
	return edit
}

func inputOf(review occ.Review) model.Input {
	var input model.Input
	_ = json.Unmarshal(review.Input, &input)
	return input
}

func shownAction(review occ.Review) model.ShownAction {
	outcome := outcomeOf(review.Refusal)
	outcome.Preview = previewIn(review)
	return model.ShownAction{Input: inputOf(review), Outcome: outcome}
}

func previewOf(preview occ.Preview) *model.Preview {
	converted := &model.Preview{Held: preview.Held}
	for _, row := range preview.Rows {
		if row.Op == occ.OpTouch {
			continue
		}
		before, _ := row.Old.(model.Row)
		after, _ := row.New.(model.Row)
		converted.Writes = append(converted.Writes, model.Write{Table: row.Table, Old: *withoutVersion(before), New: *withoutVersion(after)})
	}
	return converted
}

func previewIn(review occ.Review) *model.Preview {
	preview := &model.Preview{}
	if review.Obstacle != "" {
		return preview
	}
	for _, row := range review.Rows {
		if row.Op == occ.OpTouch || row.Op == occ.OpRead {
			continue
		}
		preview.Writes = append(preview.Writes, model.Write{
			Table: row.Table,
			Old:   rowOf(row.Columns, func(c occ.ReviewColumn) any { return c.Current }),
			New:   rowOf(row.Columns, func(c occ.ReviewColumn) any { return c.Proposed }),
		})
	}
	return preview
}

// rowOf builds a row from one value of each of a review's columns, whose names are those of the fields.
func rowOf(columns []occ.ReviewColumn, value func(occ.ReviewColumn) any) model.Row {
	values := map[string]any{}
	for _, column := range columns {
		values[column.Name] = value(column)
	}
	var row model.Row
	text, _ := json.Marshal(values)
	_ = json.Unmarshal(text, &row)
	return row
}
