package idempotency

import (
	"bytes"
	"context"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file erases the values that are stored with keys. The keys stay, and go on preventing a second write.

// erasedAnswer takes the place of an answer that has been erased. It is a stored format.
const erasedAnswer = "\x00occ: this answer has been erased"

var errErased = failure.New(failure.ErrErased, "this request has run before, and its answer has been erased: do not send it again")

// RequestNames returns the names under which a session may have stored an actor's request of Once.
func RequestNames(s session.Session, actor, key string) (names [][]byte) {
	for _, scope := range s.Scopes() {
		names = append(names, scope.Request(dbformat.Digest(actor, key)))
	}
	return names
}

// EraseAnswers erases the answers of some requests, and counts them. It reports whether any is still
// running, and so has yet to store its answer. The requests that ctx is part of do not count as that.
func (sv *Service) EraseAnswers(ctx context.Context, s session.Session, requests [][]byte) (erased int64, anyRunning bool, _ error) {
	own := sv.runOf(ctx).storedNames()
	isOwn := func(name []byte) bool {
		return slices.ContainsFunc(own, func(other []byte) bool { return bytes.Equal(name, other) })
	}
	for chunk := range slices.Chunk(slices.DeleteFunc(slices.Clone(requests), isOwn), driver.MaxList) {
		// In this order, a run that ends meanwhile is found by one of the three.
		running, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([][]byte, error) {
			return store.RunningRequests(ctx, chunk)
		})
		if err != nil {
			return erased, false, err
		}
		anyRunning = anyRunning || len(running) > 0

		err = s.Exec(ctx, driver.Write, func(store driver.Store) error { return store.ReleaseLapsedRequests(ctx, chunk) })
		if err != nil {
			return erased, false, err
		}
		n, err := session.Query(ctx, s, driver.Write, func(store driver.Store) (int64, error) {
			return store.RedactAnswers(ctx, []byte(erasedAnswer), chunk)
		})
		if err != nil {
			return erased, false, err
		}
		erased += n
	}
	return erased, anyRunning, nil
}

// HasAnswers reports whether any answer may be stored in the session's scope.
func HasAnswers(ctx context.Context, s session.Session) (bool, error) {
	low, high := s.Scope.Names()
	if s.Scope == "" { // whose requests have no prefix
		low, high = []byte{}, bytes.Repeat([]byte{0xff}, len(high))
	}
	name, err := session.Find(ctx, s, func(store driver.Store) ([]byte, error) { return store.AnyAnswer(ctx, low, high) })
	return name != nil, err
}

// EraseEdits erases a reviewer's edits from some keys, and counts the keys that had any.
func EraseEdits(ctx context.Context, s session.Session, keys [][]byte) (erased int64, _ error) {
	for _, name := range keys {
		key, err := s.FindKey(ctx, name)
		if err != nil {
			return erased, err
		}
		if key == nil {
			continue
		}
		rowKey, hadEdits := commit.WithoutEdits(key.RowKey)
		if !hadEdits {
			continue
		}
		err = s.Exec(ctx, driver.Write, func(store driver.Store) error { return store.RedactKey(ctx, rowKey, name, key.Fingerprint) })
		if err != nil {
			return erased, err
		}
		erased++
	}
	return erased, nil
}
