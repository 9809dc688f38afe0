package occ

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/occkit/occkit/occ/internal/action"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/row"
)

// An actionDefinition is an Action or a RowAction without its types, so that a review can find it by name.
type actionDefinition struct {
	name      string
	inputType *action.InputType
	// table is that of a RowAction, or nil. Function identifies the code of its decision.
	table    *row.Table
	function uintptr
	// body makes the attempts of a call.
	body func(context.Context, *call) error
}

// defineAction checks an action, and adds it to db.
func (db *DB) defineAction(def *actionDefinition, input reflect.Type, hasFunction bool) (err error) {
	if def.name == "" || !isName(def.name) {
		return failure.Invalid("the name of an action must be 1 to 255 bytes of UTF-8, with no NUL")
	}
	if !hasFunction {
		return def.invalid(errNilFunc)
	}
	if def.inputType, err = action.NewInputType(input); err != nil {
		return def.invalid(err)
	}
	if _, taken := db.actions.LoadOrStore(def.name, def); taken {
		return def.invalid(errors.New("this DB already has an action of that name: define it once, and share it"))
	}
	return nil
}

func (def *actionDefinition) invalid(cause error) error {
	return failure.Invalid("action %q: %v", def.name, cause)
}

// callWith returns a call of the action with the caller's input. Ref is the row of a RowAction.
func (def *actionDefinition) callWith(db *DB, ref row.Ref, input any) (*call, error) {
	encoded, err := def.inputType.Encode(input)
	if err != nil {
		return nil, def.invalid(err)
	}
	return def.newCall(db, ref, encoded), nil
}

// newCall is callWith for an input as it is stored.
func (def *actionDefinition) newCall(db *DB, ref row.Ref, input []byte) *call {
	c := db.workCall()
	if def.table != nil {
		c = &call{db: db, op: OpUpdate, ref: ref, function: def.function}
	}
	c.action = &actionCall{actionDefinition: def, input: input}
	return c
}

// An actionCall is what the call of an action has beyond that of a work or an update. Its methods
// take nil, which is any other call.
type actionCall struct {
	*actionDefinition
	input []byte
	// remote is what an offer has added to the call.
	remote action.RemoteCall
	// dryRun has the commit rolled back.
	dryRun bool
	// madeNestedWrite reports that its function has made a write of its own, apart from the call's.
	madeNestedWrite atomic.Bool

	// held is what the action would have written, once its commit has been rolled back for a person
	// to see. AsksForApproval reports that the decision itself has asked for one.
	held            *preview.Run
	asksForApproval bool
}

func (c *call) runAction(ctx context.Context, options []Option) error {
	ctx, c.action.remote = action.TakeRemoteCall(ctx)
	return c.run(ctx, options, func(ctx context.Context) error { return c.action.body(ctx, c) })
}

// inputOf decodes the input of a call. Each attempt thus gets a copy of its own, and the first run
// gets just what an approval would.
func inputOf[Input any](a *actionCall) (input Input, _ error) {
	decoded, err := a.inputType.Decode(a.input)
	if err != nil {
		return input, a.invalid(err)
	}
	return *pointer[Input](decoded), nil
}

func (a *actionCall) isPreview() bool { return a != nil && a.dryRun }

// callersReason returns the reason that a remote caller has given, or "".
func (a *actionCall) callersReason() string {
	if a == nil {
		return ""
	}
	return a.remote.Reason
}

// admitNestedWrite is asked about a call that the action's function makes. That would commit by itself,
// and again with each preview, so it is refused. Only the function of an offer may make one for its
// remote caller, and its review then holds values, so that it does not run again.
func (a *actionCall) admitNestedWrite() error {
	if a == nil {
		return nil
	}
	if a.remote.Decide == nil {
		return a.invalid(errors.New("its function has made a write of its own, which would be committed even by a preview: " +
			"write through the rows that it is given, as with table.In(w)"))
	}
	a.madeNestedWrite.Store(true)
	return nil
}

// attach makes a unit that of the action.
func (a *actionCall) attach(u *commit.Unit) {
	if a != nil && !a.madeNestedWrite.Load() {
		u.Author.Action, u.Input, u.DryRun = a.name, a.input, a.dryRun
	}
}

// noteHeld keeps what a unit would have written.
func (a *actionCall) noteHeld(u *commit.Unit, o *commit.Outcome) {
	if a != nil {
		a.held, a.asksForApproval = new(o.Preview(u)), u.AsksForApproval
	}
}
