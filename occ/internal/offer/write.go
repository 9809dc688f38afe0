package offer

import (
	"context"
	"errors"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// Update is [occ.Table.Update] on the rows that the caller sees.
func (d *Desk[Row, Key, DBTX]) Update(
	ctx context.Context, key Key, decide func(context.Context, *Row) error, options ...occ.Option,
) (occ.Result[Row], error) {
	return d.write(ctx, d.Table.Update, key, decide, options)
}

// Delete is [occ.Table.Delete] on the rows that the caller sees.
func (d *Desk[Row, Key, DBTX]) Delete(
	ctx context.Context, key Key, decide func(context.Context, *Row) error, options ...occ.Option,
) (occ.Result[Row], error) {
	return d.write(ctx, d.Table.Delete, key, decide, options)
}

// A Writer is Update or Delete, of a desk or of a table.
type Writer[Row, Key any] func(context.Context, Key, func(context.Context, *Row) error, ...occ.Option) (occ.Result[Row], error)

func (d *Desk[Row, Key, DBTX]) write(
	ctx context.Context, write Writer[Row, Key], key Key, decide func(context.Context, *Row) error, options []occ.Option,
) (occ.Result[Row], error) {
	var (
		seen    State
		refused error // by the decision, perhaps with a conflict on some other row
	)
	res, err := write(ctx, key, func(ctx context.Context, row *Row) error {
		if seen, refused = d.Show(ctx, row); refused == nil {
			refused = decide(ctx, row)
		}
		return refused
	}, options...)
	if refused == nil {
		err = d.nameColumns(err)
	}
	if errors.Is(err, occ.ErrViolation) {
		return res, &rowError{error: err, state: seen}
	}
	_, _, current := occ.ConflictRows[Row](err)
	if current == nil || refused != nil || errors.Is(err, occ.ErrNeedsReview) {
		return res, err
	}
	now, hidden := d.Show(ctx, current)
	if hidden != nil {
		return res, hidden
	}
	return res, &rowError{error: err, state: now, next: d.next(current)}
}

// A rowError is a refusal, with the row that it is about.
type rowError struct {
	error
	state State
	next  []string
}

func (e *rowError) Unwrap() error { return e.error }

// next returns the states that a row may go to, unless they tell of an unlisted column.
func (d *Desk[Row, Key, DBTX]) next(row *Row) (states []string) {
	defer func() { _ = recover() }() // a State function need not expect a zeroed column
	if all := d.Table.Next(*row); slices.Equal(all, d.Table.Next(d.Masked(row))) {
		return all
	}
	return nil
}

// Written returns the row of a write that succeeded. There is none if it has been
// deleted since, or if the write has taken it out of the caller's sight.
func (d *Desk[Row, Key, DBTX]) Written(ctx context.Context, res occ.Result[Row]) (State, error) {
	if projection.Gone(res) {
		return State{}, nil
	}
	state, err := d.Show(ctx, &res.Row)
	if errors.Is(err, occ.ErrNotFound) {
		return State{}, nil
	}
	return state, err
}
