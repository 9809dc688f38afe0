package occhttp

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

const leaseHeader = "Occ-Lease"

var errLeaseHeader = newProblem(codeBadHeader, "Send one "+leaseHeader+" header, with the token that a claim returned, unchanged.")

// withLease returns a context whose writes are fenced by the lease in a request's header, if it
// has one. An empty header is refused, since its sender believes that the write is fenced.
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

// doNotStore keeps an answer out of the idempotency store and out of caches. It is for an answer
// that holds only for a time, such as one about a lease.
func doNotStore(w http.ResponseWriter, r *http.Request) {
	*stateOf(r).skipStore = true
	w.Header().Set("Cache-Control", "no-store")
}

func (res *resource[Row, Key, DBTX]) claim(op *offer.Operation[Row, Key, DBTX]) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		doNotStore(w, r)
		q := parseQuery(r)
		timeout := q.takeTimeout(res.table.Waits, 0)
		if err := q.finish(); err != nil {
			return err
		}
		params, err := res.middleware.readObject(w, r, jsonType)
		if err != nil {
			return err
		}
		claimed, err := res.table.Claim(r.Context(), op, params, claimKey(r), timeout)
		if err != nil {
			return err
		}
		return writeJSON(w, claimed)
	}
}

// claimKey returns the idempotency key under which a request's claim is stored, or "". The
// header's value is hashed, so that it fits beside the caller's name. The result is a stored format.
func claimKey(r *http.Request) string {
	key := stateOf(r).idempotencyKey
	if key == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(key))
	return offer.ScopedKey(r.Context(), "http", hex.EncodeToString(digest[:]))
}

func (res *resource[Row, Key, DBTX]) renew(w http.ResponseWriter, r *http.Request) error {
	doNotStore(w, r)
	token := r.Header.Get(leaseHeader)
	if token == "" {
		return errLeaseHeader
	}
	if err := parseQuery(r).finish(); err != nil {
		return err
	}
	lease, err := res.table.Renew(r.Context(), token)
	if err != nil {
		return err
	}
	return writeJSON(w, lease)
}

func (res *resource[Row, Key, DBTX]) release(w http.ResponseWriter, r *http.Request) error {
	doNotStore(w, r)
	token := r.Header.Get(leaseHeader)
	if token == "" {
		return errLeaseHeader
	}
	q := parseQuery(r)
	finished := q.takeText("finished")
	if err := q.finish(); err != nil {
		return err
	}
	if finished != "true" && finished != "false" {
		return projection.Refuse("say whether the work is done, with ?finished=true or ?finished=false")
	}
	if err := res.table.Release(r.Context(), token, finished == "true"); err != nil {
		return err
	}
	return noContent(w, r)
}
