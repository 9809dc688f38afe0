package occreview

import (
	"errors"
	"slices"

	"github.com/occkit/occkit/occ"
)

const (
	// maxBrokenRules limits the rules that a page names, and maxMessageBytes the message of each.
	maxBrokenRules  = 5
	maxMessageBytes = 400

	wayOut = "Send it back, so that the agent can decide again, or reject it."
)

// An obstacle says why an open review cannot be approved.
type obstacle struct {
	notice
	// Broken or Message is what refuses an action, as far as the page may show that.
	Broken  brokenRules
	Message string
}

// obstacle returns nil if a review has none.
func (all masks) obstacle(r occ.Review, rows []row) *obstacle {
	switch r.Obstacle {
	case "":
		return nil
	case occ.ObstacleActionUnknown:
		return &obstacle{notice: notice{"This service does not have this action", "A deploy may have removed it, or it is another service's. " + wayOut}}
	case occ.ObstacleInputUnfit:
		return &obstacle{notice: notice{"The input no longer fits the action", "A deploy has changed the action's fields since the agent asked. " + wayOut}}
	case occ.ObstacleRefused:
		return all.refusedAction(r)
	}
	return &obstacle{notice: staleValues(r, rows)}
}

// refusedAction says what keeps an action from running on today's rows.
func (all masks) refusedAction(r occ.Review) *obstacle {
	o := &obstacle{notice: notice{"This is refused on today's rows", wayOut}}
	if len(all.editableFields(r)) > 0 {
		o.Advice = "Another input may get through. If not, send it back or reject it."
	}
	hideText := all.hideReasonsOf(r, withSomeRows)
	if violation, ok := errors.AsType[*occ.ViolationError](r.Refusal); ok {
		o.Broken = brokenRulesOf(violation, hideText)
		return o
	}
	if !hideText && !all.hideAnyKey() {
		o.Message = r.Refusal.Error()
		return o
	}

	switch {
	case errors.Is(r.Refusal, occ.ErrNotFound):
		o.Message = "A row that the action needs is not there."
	case errors.Is(r.Refusal, occ.ErrInvalid):
		o.Message = "A value does not fit its column, or breaks a constraint."
	default:
		o.Message = "The action's own message is withheld, since it may quote a hidden column."
	}
	return o
}

// staleValues says why the values that an agent proposed no longer hold.
func staleValues(r occ.Review, rows []row) notice {
	if slices.ContainsFunc(rows, row.CreatedOrDeleted) {
		if r.Op == occ.OpWork {
			return notice{"A row has been deleted or created since", "The proposal rests on all of its rows, so it can no longer be approved. " + wayOut}
		}
		return notice{"The row has been deleted", "There is nothing left to approve."}
	}

	effect := "writes a number"
	if slices.ContainsFunc(rows, func(r row) bool { return r.Op == occ.OpDelete }) {
		effect = "deletes the row"
	}
	var why string
	switch r.Obstacle {
	case occ.ObstacleRowReplaced:
		why = "A row may have been deleted and made again since the agent read it."
	case occ.ObstacleRowsChanged:
		why = "The agent decided on these rows together, and one of them has changed since."
	case occ.ObstacleNumberChanged:
		why = "A number has changed since the agent read it, and the proposal " + effect + " on the strength of the old one."
	default:
		why = "The rows that belong to this one may have changed since the agent read it, and the proposal " + effect + "."
	}
	return notice{"This can no longer be approved", why + " " + wayOut}
}

// brokenRules names the first few rules that refuse a write.
type brokenRules struct {
	Rules []brokenRule
	More  int // how many are left out
}

type brokenRule struct{ Name, Message string }

func brokenRulesOf(err *occ.ViolationError, hideMessages bool) brokenRules {
	named := err.Violations[:min(len(err.Violations), maxBrokenRules)]
	broken := brokenRules{More: len(err.Violations) - len(named)}
	for _, violation := range named {
		rule := brokenRule{Name: violation.Rule}
		if !hideMessages {
			rule.Message = shorten(violation.Err.Error(), maxMessageBytes)
		}
		broken.Rules = append(broken.Rules, rule)
	}
	return broken
}

// shorten cuts text after limit bytes, and shows that it did.
func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return s[:runeStart(s, limit)] + "…"
}
