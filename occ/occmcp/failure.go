package occmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A failure is a tool error, with what a model needs for its next step.
type failure struct {
	Code    string `json:"error"`
	Message string `json:"message"`
	offer.Facts

	Changed []string           `json:"changed,omitempty"`
	Writes  []projection.Entry `json:"writes,omitempty"`
	More    bool               `json:"more_writes,omitempty"`
	offer.State
}

func (f *failure) Error() string { return "occmcp: " + f.Code }

// messages has the words for each code of [offer.Failure].
var messages = map[string]string{
	"unauthorized":     "The service does not accept this connection's credentials. No argument can change that.",
	"not_found":        "There is no such row or review.",
	"conflict":         "Nothing was written: the row changed meanwhile. Read it and decide again.",
	"duplicate":        "Nothing was written: a row with this key, or with one of these unique values, exists already.",
	"violation":        "Nothing was written: the change breaks a rule. Choose one that the rule allows, or leave the row as it is.",
	"invalid":          "Nothing was written: a value does not fit its column, or breaks a constraint.",
	"key_reused":       "Nothing was written: you used this idempotency_key before, for another call. Choose a new one.",
	"needs_review":     "Nothing has been written yet: a person must approve this change. Do not look for a way round that.",
	"rejected":         "Nothing was written: a person has rejected this change.",
	"review_closed":    "Nothing was written: the review of this change has closed. Read the row and decide again, with a new idempotency_key.",
	"lease_lost":       "Nothing was written: the lease has ended, or is not yours. Stop this work, and claim again with a new idempotency_key.",
	"nothing_to_claim": "There is nothing to claim. Call again, with wait_seconds to be answered as soon as there is.",
	"too_many_waiters": "Too many calls are waiting, of yours or in all. Send the same call again in a moment.",
	"in_flight":        "Nothing was written: another run of this request has not ended. Send the same call again in a moment.",
	"locked":           "Nothing was written: the row is locked. Send the same call again in a moment.",
	"timeout":          "Nothing was written: the call ran out of time. Send it again.",
	"cancelled":        "Nothing was written: the call was cancelled.",
	"unknown_outcome":  "The write may or may not have been made. Send the same call again: its version or its key keeps it from being applied twice.",
	offer.Internal:     "The service failed. Its log says why.",
}

func (t *tools[Row, Key, DBTX]) failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	e := offer.Explain(err)
	f := &failure{Code: e.Code, Message: cmp.Or(e.Message, messages[e.Code]), Facts: e.Facts, State: e.State}
	switch {
	case f.Code != "needs_review":
	case t.whole:
		f.Message += " Call " + t.name("review") + " with review_id to wait for the answer."
	default:
		f.Message += " If the call had an idempotency_key, send it again later for the answer. Otherwise read the row later."
	}
	return f
}

// conflict tells an agent what has become of a row since the version that it read.
func (t *tools[Row, Key, DBTX]) conflict(ctx context.Context, key Key, read int64, err error) error {
	f := t.failureOf(err)
	if f.Version == nil {
		return err
	}
	f.Message = fmt.Sprintf("Nothing was written: you decided on version %d, but the row is at version %d. "+
		"Look at the row as it is now and decide again. If a change is still right, send it with version %[2]d.", read, *f.Version)
	// Without the history, the conflict is still the right answer.
	h, _ := t.desk.History(ctx, key, offer.Page{Limit: offer.DefaultPage})
	for _, e := range h.Entries {
		if e.After <= read && e.Op != occ.OpDelete {
			return f
		}
		if e.After > *f.Version { // since the row was read
			continue
		}
		f.Writes = append(f.Writes, e)
		for _, name := range e.Columns {
			if !slices.Contains(f.Changed, name) {
				f.Changed = append(f.Changed, name)
			}
		}
		if e.Before <= read && e.Op != occ.OpInsert {
			return f
		}
	}
	f.More = h.Next != ""
	return f
}
