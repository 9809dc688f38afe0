package occhttp

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

const leaseHeader = "Occ-Lease"

var errLeaseHeader = newProblem(http.StatusBadRequest, "bad_header", "Send one "+leaseHeader+" header, with the token that a claim returned, unchanged.")

// withLease refuses an empty header, whose sender believes that its write is fenced.
func withLease(ctx context.Context, r *http.Request) (context.Context, error) {
	tokens := r.Header.Values(leaseHeader)
	if len(tokens) == 0 {
		return ctx, nil
	}
	ctx, err := offer.WithLease(ctx, tokens[0])
	if err != nil || len(tokens) > 1 {
		return ctx, errLeaseHeader
	}
	return ctx, nil
}

// fleeting keeps an answer about a lease out of the idempotency store and of caches,
// where it would outlive the lease.
func fleeting(w http.ResponseWriter, r *http.Request) {
	*passageOf(r).unstored = true
	w.Header().Set("Cache-Control", "no-store")
}

func (s *resource[Row, Key, DBTX]) claim(op *offer.Operation[Row, Key, DBTX]) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		fleeting(w, r)
		q := queryOf(r)
		patience := q.patience(s.desk.Patience, 0)
		if err := q.end(); err != nil {
			return err
		}
		given, err := s.middleware.readObject(w, r, jsonType)
		if err != nil {
			return err
		}
		key := passageOf(r).key
		if key != "" {
			key = offer.CallersKey(r.Context(), "http", fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
		}
		claimed, err := s.desk.Claim(r.Context(), op, given, key, patience)
		if err != nil {
			return err
		}
		return writeJSON(w, claimed)
	}
}

func (s *resource[Row, Key, DBTX]) renew(w http.ResponseWriter, r *http.Request) error {
	token, err := leaseOf(w, r, queryOf(r))
	if err != nil {
		return err
	}
	lease, err := s.desk.Renew(r.Context(), token)
	if err != nil {
		return err
	}
	return writeJSON(w, lease)
}

func (s *resource[Row, Key, DBTX]) release(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	finished := q.text("finished")
	token, err := leaseOf(w, r, q)
	if err != nil {
		return err
	}
	if finished != "true" && finished != "false" {
		return projection.Refuse("say whether the work is done, with ?finished=true or ?finished=false")
	}
	if err := s.desk.Release(r.Context(), token, finished == "true"); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// leaseOf returns the token of a request that is about a lease, and has read its query.
func leaseOf(w http.ResponseWriter, r *http.Request, q *query) (string, error) {
	fleeting(w, r)
	token := r.Header.Get(leaseHeader)
	if token == "" {
		return "", errLeaseHeader
	}
	return token, q.end()
}
