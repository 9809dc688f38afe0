package review

import (
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/session"
)

// storedAction is the stored format of occ_reviews.proposal for an action, which has no values. It
// stands in a JSON array of one element. A release that knows no actions expects an object, and so
// takes the review for damaged and never applies it.
type storedAction struct {
	storedRequest
	Input json.RawMessage `json:"input"`
	// Secret keys the hashes in the tokens of its previews.
	Secret string `json:"secret"`
}

func encodeAction(u *commit.Unit, request storedRequest) ([]byte, error) {
	return apijson.Encode([1]storedAction{{storedRequest: request, Input: u.Input, Secret: rand.Text()}})
}

// An ActionRequest is the call of an action that an open review has interrupted.
type ActionRequest struct {
	Request
	// Input is as the agent gave it.
	Input json.RawMessage
	// Secret is as for package preview.
	Secret []byte
}

// LoadAction reads the request of a review whose heading names an action. The review must still be
// stored as open.
func (r *Review) LoadAction(ctx context.Context, s session.Session) (*ActionRequest, error) {
	data, err := r.readProposal(ctx, s)
	if err != nil {
		return nil, err
	}
	var stored []storedAction
	if json.Unmarshal(data, &stored) != nil || len(stored) != 1 || stored[0].Secret == "" {
		return nil, r.errDamaged()
	}
	action := stored[0]
	r.operatorReason = action.OperatorReason
	return &ActionRequest{Request: Request{review: r, key: action.keyOf(r)}, Input: action.Input, Secret: []byte(action.Secret)}, nil
}

// Input returns the input of an action's review that is still stored as open, or nil for a review of values.
func (r *Review) Input(ctx context.Context, s session.Session) (json.RawMessage, error) {
	if r.Action == "" {
		return nil, nil
	}
	request, err := r.LoadAction(ctx, s)
	if err != nil {
		return nil, err
	}
	return request.Input, nil
}

// FirstReadAt returns when the review's agent read the first of its rows, by the database's clock.
func (r *Review) FirstReadAt() int64 {
	var age int64
	for _, of := range r.Rows {
		age = max(age, of.Age)
	}
	return r.CreatedAt - age
}
