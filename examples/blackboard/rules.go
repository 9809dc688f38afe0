package main

import (
	"context"
	"errors"

	"github.com/occkit/occkit/examples/blackboard/store"
	"github.com/occkit/occkit/examples/blackboard/task"
	"github.com/occkit/occkit/occ"
)

var lifecycle = occ.Lifecycle[store.Task, task.State]{
	State:   func(t store.Task) task.State { return t.Doc.State },
	Initial: []task.State{task.Todo},
	Next: map[task.State][]task.State{
		task.Todo:       {task.InProgress},
		task.InProgress: {task.Testing, task.Todo},
		task.Testing:    {task.Done, task.InProgress},
	},
	Terminal: []task.State{task.Done},
}

var ownership = occ.Ownership[store.Task]{Owner: func(t store.Task) string { return t.Doc.Owner }}

var progress = occ.Check("progress", func(c store.TaskChange) error {
	if c.New != nil && (c.New.Doc.Completed < 0 || c.New.Doc.Completed > len(c.New.Doc.Subtasks)) {
		return errors.New("completed must be between 0 and the number of subtasks")
	}
	return nil
})

// open makes the tables, each with its rules.
func (b *board) open(ctx context.Context, url string) error {
	return b.Open(ctx, url,
		store.TaskConfig{Rules: []store.TaskRule{lifecycle, ownership, progress}},
		store.BudgetConfig{Rules: balanced(b, func(budget store.Budget) int64 { return budget.ID })},
		store.LineConfig{Rules: balanced(b, func(line store.Line) int64 { return line.BudgetID })},
	)
}

// balanced keeps a budget equal to the sum of its lines. A write to either table
// could break that, so both have the rule, with the budget as its guard.
func balanced[Row any](b *board, budgetOf func(Row) int64) []occ.Rule[Row] {
	guard := func(row Row) occ.Ref { return b.Budgets.Ref(budgetOf(row)) }
	return []occ.Rule[Row]{occ.Guarded("balanced", guard, func(ctx context.Context, tx store.DBTX, c occ.Change[Row]) error {
		row := c.New
		if c.IsDelete() {
			row = c.Old
		}
		total, err := b.New(tx).BudgetTotal(ctx, budgetOf(*row))
		if err != nil {
			return err
		}
		sum, err := b.New(tx).SumOfLines(ctx, budgetOf(*row))
		if err == nil && sum != total {
			return errors.New("a budget must equal the sum of its lines; change both in one piece of work")
		}
		return err
	})}
}
