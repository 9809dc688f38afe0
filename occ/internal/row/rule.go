package row

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
)

// An Author is who makes a write, and how it came about.
type Author struct {
	Actor, Model string
	Roles        []string
	Reviewer     string
	Reason       string
	Override     bool
	Attempts     int
	// IsOperator reports that the decision was made across tenants, whoever commits it.
	IsOperator bool
	// OperatorReason is the part of Reason that an operator gave for working across tenants.
	OperatorReason string
	// Action names the action that makes the write, if one does, and Edits lists what the reviewer
	// changed in its input.
	Action string
	Edits  []Edit
	// Reverts is the id, in hex, of the commit that the write undoes. Lifts then names the rules that give way to Override.
	Reverts string
	Lifts   []string
	Links   Links
}

// Links name the other records that may hold the values of a write, so that they can be erased with its
// audit entry. It is a stored format.
type Links struct {
	// Requests are the stored names of the requests of Once that the write is part of.
	Requests [][]byte `json:"requests,omitempty"`
	// Review is the id of the approved action's review. Only this leads to it from a row that the action inserted.
	Review []byte `json:"review,omitempty"`
	// Keys are the stored names of the idempotency keys that hold a reviewer's edits.
	Keys [][]byte `json:"keys,omitempty"`
}

// An Edit is a reviewer's change to one field of an action's input. It is a stored format.
type Edit struct {
	Field string          `json:"field"`
	From  json.RawMessage `json:"from"`
	To    json.RawMessage `json:"to"`
}

// A Write is a change as rules and effects see it.
type Write struct {
	*Author
	Table           *Table
	Old, New        reflect.Value
	PreviousHolders []string // as in Change
	// TookOverFrom is set by a rule that lets the write take the row from a lapsed owner.
	TookOverFrom string
}

// A Rule judges writes. It has a Guard exactly if it queries.
type Rule struct {
	Name  string
	Guard func(row reflect.Value) Ref
	Check func(ctx context.Context, tx any, w *Write) error
	// Gate, instead of Check, reports whether a write needs a person.
	Gate func(*Write) bool
	// ChecksActor marks a rule about who may write, which a trigger's doing does not concern.
	ChecksActor bool
	// Next, if set, lists the states that the rule lets a row go to.
	Next func(row reflect.Value) []string
	// Warnings are for the log at start-up: ways in which the rule may not be what its author meant.
	Warnings []string
}

// An Effect is the user's code that runs in the commit of each write.
type Effect func(ctx context.Context, tx any, w *Write) error

// Guarded reports whether one of the table's rules has a guard.
func (t *Table) Guarded() bool {
	return slices.ContainsFunc(t.Rules, func(r Rule) bool { return r.Guard != nil })
}

// Guards returns the guards of some states of a row.
func (t *Table) Guards(rows ...reflect.Value) (refs []Ref) {
	for _, r := range t.Rules {
		for _, row := range rows {
			if r.Guard == nil || !row.IsValid() {
				continue
			}
			if ref := r.Guard(row); ref.Table != nil {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}
