package review

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// This file keeps occ_review_index, an inverted index from what a list can ask for to the reviews
// that have it. A review has many rows and rules, so no index on occ_reviews could do that.
//
// A review is indexed when it is stored. To close one does not touch the index, and a release of
// format 2 never does. occ_reviews.indexed_state tells which reviews the index is behind on. A list
// reads those directly, and each sweep catches up on them with [IndexBatch].

// A term is one thing to find reviews by: its kind, and then its values. It is a stored format.
type term []string

func tableTerm(table string) term                { return term{"table", table} }
func actorTerm(actor string) term                { return term{"actor", actor} }
func tableAndActorTerm(table, actor string) term { return term{"table and actor", table, actor} }
func rowTerm(table, key string) term             { return term{"row", table, key} }
func ruleTerm(rule string) term                  { return term{"rule", rule} }
func actionTerm(action string) term              { return term{"action", action} }

// resendableTerm finds the open reviews that can be superseded: those whose request has an idempotency
// key, and has not reserved it.
func resendableTerm() term { return term{"resendable"} }

// allTenants is the scope of the copy of each term that an operator's lists read.
const allTenants tenancy.Scope = "*"

// in returns the term as it is stored for the reviews of a scope.
func (t term) in(scope tenancy.Scope) []byte { return scope.Name(t...) }

// terms returns what the review can be found by. Some may come twice.
func (r *Review) terms() []term {
	terms := []term{tableTerm(r.TableName), actorTerm(r.Actor), tableAndActorTerm(r.TableName, r.Actor)}
	for _, of := range r.Rows {
		if of.Op != row.Insert { // which has no key yet
			terms = append(terms, rowTerm(of.Table, of.Text))
		}
	}
	for _, rule := range r.Rules {
		terms = append(terms, ruleTerm(rule))
	}
	if r.Action != "" {
		terms = append(terms, actionTerm(r.Action))
	}
	if !bytes.Equal(r.Request, r.ID) {
		terms = append(terms, resendableTerm())
	}
	return terms
}

// storedTerms returns the review's terms as the index has them, each once.
func (r *Review) storedTerms() (stored [][]byte) {
	for _, t := range r.terms() {
		stored = append(stored, t.in(r.Owner()), t.in(allTenants))
	}
	// A review of several tenants is erased with any of them, so it needs a term in the range of each.
	for mark := range r.Tenants {
		prefix, _ := hex.DecodeString(mark) // it is that of the tenant's names
		stored = append(stored, prefix)
	}
	slices.SortFunc(stored, bytes.Compare)
	return slices.CompactFunc(stored, bytes.Equal)
}

// queueTerms queues the inserts that index a review under the state in which it is stored.
func (r *Review) queueTerms(ctx context.Context, t *session.Txn) {
	state := r.State
	if r.NeedsClosing {
		state = Open
	}
	for _, stored := range r.storedTerms() {
		insert := func(store driver.Store) error { return store.InsertReviewTerm(ctx, stored, state, r.ID, r.ExpiresAt) }
		t.Add(&driver.Step{Store: insert, Record: true}, nil)
	}
}

// IndexBatch brings the index up to date for some reviews, and reports whether there may be more.
func IndexBatch(ctx context.Context, s session.Session) (more bool, _ error) {
	ids, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([][]byte, error) { return store.ReviewsToIndex(ctx) })
	if len(ids) == 0 || err != nil {
		return false, err
	}

	began := time.Now()
	err = s.Do(ctx, driver.Isolated, func(t *session.Txn) error {
		// This locks the reviews, so that none closes or is deleted between the read below and the commit.
		t.Store(func(store driver.Store) error { return store.MarkReviewsIndexed(ctx, ids) }, nil)
		t.Store(func(store driver.Store) error { return store.DeleteReviewTerms(ctx, ids) }, nil)
		if err := t.Flush(); err != nil {
			return err
		}
		reviews, err := Get(ctx, t.Session, ids...)
		for i := range reviews {
			reviews[i].queueTerms(ctx, t)
		}
		return err
	})
	if err != nil {
		return false, err
	}

	more = len(ids) == driver.IndexBatch
	if more && s.Traits.SingleWriter {
		// SQLite does not queue its writers, so batches that came back to back could starve the service's own.
		poll.Sleep(ctx, time.Since(began), nil)
	}
	return more, nil
}

// EraseTerms deletes the index entries of all reviews of the session's tenant, once those have been erased.
func EraseTerms(ctx context.Context, s session.Session) error {
	low, high := s.Scope.Names()
	for {
		ids, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([][]byte, error) {
			return store.ReviewsWithTermsBetween(ctx, low, high)
		})
		if len(ids) == 0 || err != nil {
			return err
		}
		err = s.Exec(ctx, driver.Isolated, func(store driver.Store) error { return store.DeleteReviewTerms(ctx, ids) })
		if err != nil || len(ids) < driver.MaxList {
			return err
		}
	}
}
