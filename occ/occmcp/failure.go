package occmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A failure is a tool error, with what a model needs for its next step.
type failure struct {
	Code    string `json:"error"`
	Message string `json:"message"`
	offer.Details

	// For a conflict: the columns that others have changed, their writes, whether there were more
	// than those, and the row as it is now.
	Changed []string           `json:"changed,omitempty"`
	Writes  []projection.Entry `json:"writes,omitempty"`
	More    bool               `json:"more_writes,omitempty"`
	offer.ShownRow
}

func (f *failure) Error() string { return "occmcp: " + f.Code }

// standardMessages has the message for each code of [offer.Failure].
var standardMessages = map[string]string{
	offer.CodeUnauthorized:   "The service does not accept this connection's credentials. No argument can change that.",
	offer.CodeForbidden:      "Nothing was written: you are not permitted to do this. Do not look for a way round that.",
	offer.CodeNotFound:       "There is no such row or review.",
	offer.CodeConflict:       "Nothing was written: the row changed meanwhile. Read it and decide again.",
	offer.CodeDuplicate:      "Nothing was written: a row with this key, or with one of these unique values, exists already.",
	offer.CodeViolation:      "Nothing was written: the change breaks a rule. Choose one that the rule allows, or leave the row as it is.",
	offer.CodeInvalid:        "Nothing was written: a value does not fit its column, or breaks a constraint.",
	offer.CodeKeyReused:      "Nothing was written: you used this idempotency_key before, for another call. Choose a new one.",
	offer.CodeNeedsReview:    "Nothing has been written yet: a person must approve this change. Do not look for a way round that.",
	offer.CodeRejected:       "Nothing was written: a person has rejected this change.",
	offer.CodeReviewClosed:   "Nothing was written: the review of this change has closed. Read the row and decide again, with a new idempotency_key.",
	offer.CodeLeaseLost:      "Nothing was written: the lease has ended, or is not yours. Stop this work, and claim again with a new idempotency_key.",
	offer.CodeNothingToClaim: "There is nothing to claim. Call again, with wait_seconds to be answered as soon as there is.",
	offer.CodeTooManyWaiters: "Too many calls are waiting, of yours or in all. Send the same call again in a moment.",
	offer.CodeInFlight:       "Nothing was written: another run of this request has not ended. Send the same call again in a moment.",
	offer.CodeLocked:         "Nothing was written: the row is locked. Send the same call again in a moment.",
	offer.CodeTimeout:        "Nothing was written: the call ran out of time. Send it again.",
	offer.CodeCancelled:      "Nothing was written: the call was cancelled.",
	offer.CodeUnknownOutcome: "The write may or may not have been made. Send the same call again: its version or its key keeps it from being applied twice.",
	offer.CodeInternal:       "The service failed. Its log says why.",
}

// failureOf returns what to tell a model about an error.
func (s toolSet) failureOf(err error) *failure {
	if ready, ok := errors.AsType[*failure](err); ok {
		return ready
	}
	known := offer.FailureOf(err)
	f := &failure{
		Code:     known.Code,
		Message:  cmp.Or(known.Message, standardMessages[known.Code]),
		Details:  known.Details,
		ShownRow: known.Row,
	}
	if f.SentBack != nil {
		f.Message += " A person sent this request back before, and sent_back says why."
	}
	if f.Code == offer.CodeNeedsReview {
		f.Message += " " + s.howToWait()
	}
	return f
}

// howToWait tells the author of a held write how to learn the reviewer's answer.
func (s toolSet) howToWait() string {
	if s.reviewTool == "" {
		return "If the call had an idempotency_key, send it again later for the answer. Otherwise read the row later."
	}
	return "Call " + s.reviewTool + " with review_id to wait for the answer."
}

// explainConflict tells an agent what has become of a row since the version that it read.
func (t *tableTools[Row, Key, DBTX]) explainConflict(ctx context.Context, key Key, readVersion int64, err error) error {
	f := t.failureOf(err)
	if f.Version == nil { // the conflict is about another row
		return err
	}
	f.Message = fmt.Sprintf("Nothing was written: you decided on version %d, but the row is at version %d. "+
		"Look at the row as it is now and decide again. If a change is still right, send it with version %[2]d.", readVersion, *f.Version)

	// If the history cannot be read, the conflict is still the right answer.
	history, _ := t.table.History(ctx, key, offer.Page{Limit: offer.DefaultPageSize})
	writes, isComplete := writesBetween(history.Entries, apijson.Int64(readVersion), *f.Version)
	f.Writes = writes
	f.Changed = columnsOf(writes)
	f.More = !isComplete && history.Next != ""
	return f
}

// writesBetween picks from a row's history, which is newest first, the writes that took it from
// the version that was read to the current one. It reports whether the history reached that far.
//
// A row that was deleted and inserted again may have started over at a low version. So a delete
// is listed whatever its version, and an insert does not end the list.
func writesBetween(history []projection.Entry, readVersion, currentVersion apijson.Int64) (writes []projection.Entry, isComplete bool) {
	for _, entry := range history {
		wasSeenByAgent := entry.After <= readVersion && entry.Op != occ.OpDelete
		if wasSeenByAgent {
			return writes, true
		}
		if entry.After > currentVersion { // it came after the conflict
			continue
		}
		writes = append(writes, entry)
		isFirstAfterRead := entry.Before <= readVersion && entry.Op != occ.OpInsert
		if isFirstAfterRead {
			return writes, true
		}
	}
	return writes, false
}

// columnsOf returns the columns that some writes changed, each once.
func columnsOf(writes []projection.Entry) []string {
	var columns []string
	for _, entry := range writes {
		for _, column := range entry.Columns {
			if !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}
