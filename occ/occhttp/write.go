package occhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// Update is [occ.Table.Update] under a request's If-Match: the write commits only on
// a version that the client named, or on any if it sent "*". Pass its error to
// [WriteError], which answers 412 if the version has moved, and 428 if the request
// names none.
func Update[Row, Key, DBTX any](
	r *http.Request, table *occ.Table[Row, Key, DBTX], key Key,
	decide func(ctx context.Context, row *Row) error, options ...occ.Option,
) (occ.Result[Row], error) {
	return conditionally(r, table.Columns(), table.Update, key, decide, options)
}

// Delete is like [Update], for [occ.Table.Delete].
func Delete[Row, Key, DBTX any](
	r *http.Request, table *occ.Table[Row, Key, DBTX], key Key,
	decide func(ctx context.Context, row *Row) error, options ...occ.Option,
) (occ.Result[Row], error) {
	if decide == nil {
		decide = func(context.Context, *Row) error { return nil }
	}
	return conditionally(r, table.Columns(), table.Delete, key, decide, options)
}

// noVersion is one that no row has.
const noVersion = -1 << 63

// conditionally never refuses a version by itself. It leaves that to the table,
// which first looks whether an earlier run of the request has made the write.
func conditionally[Row, Key any](
	r *http.Request, columns []occ.Column, write offer.Writer[Row, Key],
	key Key, decide func(context.Context, *Row) error, options []occ.Option,
) (res occ.Result[Row], err error) {
	match, noneMatch, err := preconditions(r)
	if err != nil {
		return res, err
	}
	if !match.given {
		return res, errNoPrecondition
	}
	var refused error // by the decision, perhaps with a conflict on some other row
	checked := func(ctx context.Context, row *Row) error {
		refused = errPrecondition
		if !noneMatch.matchesWeakly(projection.Version(columns, row)) {
			refused = decide(ctx, row)
		}
		return refused
	}
	if match.star {
		return write(r.Context(), key, checked, options...)
	}

	// Try the newest version in the list, and then any other that the row turns out to have.
	version := slices.Max(append([]int64{noVersion}, match.strong...))
	for tries := 0; ; tries++ {
		res, err = write(r.Context(), key, checked, append(slices.Clip(options), occ.IfVersion(version))...)
		conflict, ok := errors.AsType[*occ.ConflictError](err)
		if !ok || refused != nil {
			return res, err
		}
		if !match.matches(conflict.Found) || conflict.Found == version || tries == len(match.strong) {
			return res, fmt.Errorf("%w: %w", errPrecondition, err)
		}
		version = conflict.Found
	}
}
