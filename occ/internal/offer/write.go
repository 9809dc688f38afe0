package offer

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A WriteFunc writes one row by a decision. It is the signature of [occ.Table.Update] and
// [occ.Table.Delete], and of their counterparts here.
type WriteFunc[Row, Key any] func(ctx context.Context, key Key, decide func(context.Context, *Row) error, options ...occ.Option) (occ.Result[Row], error)

// Update is [occ.Table.Update] on the rows that the caller may see.
func (t *Table[Row, Key, DBTX]) Update(
	ctx context.Context, key Key, decide func(context.Context, *Row) error, options ...occ.Option,
) (occ.Result[Row], error) {
	return t.writeVisible(ctx, t.source.Update, key, decide, options)
}

// Delete is [occ.Table.Delete] on the rows that the caller may see.
func (t *Table[Row, Key, DBTX]) Delete(
	ctx context.Context, key Key, decide func(context.Context, *Row) error, options ...occ.Option,
) (occ.Result[Row], error) {
	return t.writeVisible(ctx, t.source.Delete, key, decide, options)
}

// Create inserts a row by the service's query. The reason goes to the audit log.
func (t *Table[Row, Key, DBTX]) Create(
	ctx context.Context, op *Operation[Row, Key, DBTX], sent projection.Members, reason string, options ...occ.Option,
) (occ.Result[Row], error) {
	params, err := op.decode(ctx, sent)
	if err != nil {
		return occ.Result[Row]{}, err
	}
	res, err := t.source.Insert(ctx, func(ctx context.Context, tx DBTX) (Key, error) {
		occ.Explain(ctx, reason)
		return op.create(ctx, tx, params.Interface())
	}, options...)
	return res, t.nameColumns(err)
}

// writeVisible makes a write whose decision runs only on a row that the caller may see. To a
// violation or a conflict it adds the row, so that the caller can decide again.
func (t *Table[Row, Key, DBTX]) writeVisible(
	ctx context.Context, write WriteFunc[Row, Key], key Key, decide func(context.Context, *Row) error, options []occ.Option,
) (occ.Result[Row], error) {
	// What the last attempt was given, and what came of it.
	var (
		decidedOn   ShownRow
		decisionErr error
	)
	res, err := write(ctx, key, func(ctx context.Context, row *Row) error {
		decidedOn, decisionErr = t.Show(ctx, row)
		if decisionErr == nil {
			decisionErr = decide(ctx, row)
		}
		return decisionErr
	}, options...)

	switch {
	case err == nil:
		return res, nil
	case errors.Is(err, occ.ErrViolation):
		return res, &rowError{error: err, row: decidedOn}
	case decisionErr != nil:
		// It may come from a call that the decision made, and be about another row.
		return res, err
	default:
		return res, t.addConflictingRow(ctx, t.nameColumns(err))
	}
}

// addConflictingRow adds to a conflict the row as it is now. If that is hidden from the caller, it
// returns [occ.ErrNotFound] in the place of the conflict. Any other error is returned as it is.
func (t *Table[Row, Key, DBTX]) addConflictingRow(ctx context.Context, err error) error {
	_, _, current := occ.ConflictRows[Row](err)
	if current == nil || errors.Is(err, occ.ErrNeedsReview) {
		return err
	}
	shown, showErr := t.Show(ctx, current)
	if showErr != nil {
		return showErr
	}
	return &rowError{error: err, row: shown, nextStates: t.nextStates(current)}
}

// A rowError is a violation or a conflict, with the row that it is about.
type rowError struct {
	error
	row        ShownRow
	nextStates []string
}

func (e *rowError) Unwrap() error { return e.error }

// nextStates returns the states that the table's lifecycle lets a row go to. If they depend on an
// unlisted column they would give its value away, and it returns none. It finds that out by asking
// again about the row with those columns zeroed.
func (t *Table[Row, Key, DBTX]) nextStates(row *Row) []string {
	defer func() { _ = recover() }() // the service's State function need not expect a zeroed column
	states := t.source.Next(*row)
	statesOfMasked := t.source.Next(t.View.Masked(row))
	if !slices.Equal(states, statesOfMasked) {
		return nil
	}
	return states
}

// ShowResult returns the row of a write that succeeded. There is none if the row is hidden from
// the caller by now, or if the result is a replay and the row has been deleted since.
func (t *Table[Row, Key, DBTX]) ShowResult(ctx context.Context, res occ.Result[Row]) (ShownRow, error) {
	isDeleted := res.Replayed && reflect.ValueOf(res.Row).IsZero()
	if isDeleted {
		return ShownRow{}, nil
	}
	shown, err := t.Show(ctx, &res.Row)
	if errors.Is(err, occ.ErrNotFound) {
		return ShownRow{}, nil
	}
	return shown, err
}
