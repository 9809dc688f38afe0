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
	return writeIfMatch(r, versionIn(table), table.Update, key, decide, options)
}

// Delete is like [Update], for [occ.Table.Delete].
func Delete[Row, Key, DBTX any](
	r *http.Request, table *occ.Table[Row, Key, DBTX], key Key,
	decide func(ctx context.Context, row *Row) error, options ...occ.Option,
) (occ.Result[Row], error) {
	return writeIfMatch(r, versionIn(table), table.Delete, key, decide, options)
}

func versionIn[Row, Key, DBTX any](table *occ.Table[Row, Key, DBTX]) func(*Row) int64 {
	return func(row *Row) int64 { return projection.Version(table.Columns(), row) }
}

// writeIfMatch makes a write under a request's If-Match and If-None-Match. Decide may be nil.
//
// The versions are compared by [occ.IfVersion], and not here. That matters for a request that is sent
// twice with one idempotency key. Its first run has moved the row past the version in If-Match, so a
// comparison here would answer the second with 412. The table finds the key, and replays.
func writeIfMatch[Row, Key any](
	r *http.Request, versionOf func(*Row) int64, write offer.WriteFunc[Row, Key],
	key Key, decide func(context.Context, *Row) error, options []occ.Option,
) (occ.Result[Row], error) {
	ifMatch, ifNoneMatch, err := parsePreconditions(r)
	if err != nil {
		return occ.Result[Row]{}, err
	}
	if !ifMatch.given {
		return occ.Result[Row]{}, errNoPrecondition
	}

	var decisionErr error // of the last attempt
	decideUnlessNoneMatch := func(ctx context.Context, row *Row) error {
		decisionErr = nil
		switch {
		case ifNoneMatch.matches(versionOf(row)):
			decisionErr = errPreconditionFailed
		case decide != nil:
			decisionErr = decide(ctx, row)
		}
		return decisionErr
	}
	if ifMatch.star {
		return write(r.Context(), key, decideUnlessNoneMatch, options...)
	}

	// IfVersion takes one version, and If-Match may list several. Try the newest, and then any
	// other of them that the row turns out to have. If it lists none of our tags, the version is one
	// that no row has, and the write can only replay or fail.
	version := ifMatch.newest()
	maxRetries := len(ifMatch.versions) // one for each listed version, however often the row moves
	for retries := 0; ; retries++ {
		onVersion := append(slices.Clip(options), occ.IfVersion(version))
		result, err := write(r.Context(), key, decideUnlessNoneMatch, onVersion...)
		conflict, isConflict := errors.AsType[*occ.ConflictError](err)
		if !isConflict {
			return result, err
		}
		// The decision may have written another row, and passed on that call's conflict. That says
		// nothing about this row's version.
		passedOn, _ := errors.AsType[*occ.ConflictError](decisionErr)
		if conflict == passedOn {
			return result, err
		}
		foundAnotherListed := conflict.Found != version && ifMatch.matches(conflict.Found)
		if !foundAnotherListed || retries == maxRetries {
			return result, fmt.Errorf("%w: %w", errPreconditionFailed, err)
		}
		version = conflict.Found
	}
}
