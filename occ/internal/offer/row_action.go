package offer

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/action"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/projection"
)

// An operation of KindAction is an occ.RowAction, named "TABLE.NAME". A review of it then stores its
// input, which a reviewer can edit, and approval runs the service's function again on the fresh row.
//
// A review could not do that rightly if the input would not come back from JSON as it was given, or if
// the name stood for two functions. Such a call is made as a plain update, whose review stores the
// proposed values. The caller notices no difference.

// A rowAction is an [occ.RowAction] without its input's type.
type rowAction[Row, Key any] struct {
	name      string
	inputType *action.InputType
	run       func(ctx context.Context, key Key, input any, options ...occ.Option) (occ.Result[Row], error)
	// isAmbiguous is set once another offer has an action of the same name.
	isAmbiguous *atomic.Bool
}

// defineRowAction defines an offer's action on the table's DB. It returns nil if the action's
// calls have to be plain updates.
func defineRowAction[Input, Row, Key, DBTX any](
	table *occ.Table[Row, Key, DBTX], name string, decide func(context.Context, *Row, Input) error,
) *rowAction[Row, Key] {
	name = table.Name() + "." + name
	isAmbiguous := noteActionName(table.DB(), name)
	if isAmbiguous.Load() {
		return nil
	}
	inputType, err := action.NewInputType(reflect.TypeFor[Input]())
	if err != nil {
		return nil
	}

	// This runs only for a reviewer. A remote call brings its own decision: see Table.Action.
	decideForReviewer := func(ctx context.Context, row *Row, input Input) error {
		if isAmbiguous.Load() {
			return fmt.Errorf("occ: two offers have the action %q, and the review does not say which was called: send it back", name)
		}
		return decide(ctx, row, input)
	}
	defined, err := occ.NewRowAction(table, name, decideForReviewer)
	if err != nil { // the service has defined an action of that name itself
		return nil
	}
	return &rowAction[Row, Key]{
		name:        name,
		inputType:   inputType,
		isAmbiguous: isAmbiguous,
		run: func(ctx context.Context, key Key, input any, options ...occ.Option) (occ.Result[Row], error) {
			return defined.Run(ctx, key, input.(Input), options...)
		},
	}
}

// offeredActions maps each [actionName] that an offer has to an *atomic.Bool, which says whether a
// second offer has it too. An entry is removed when its DB has been garbage collected.
var offeredActions sync.Map

type actionName struct {
	db   weak.Pointer[occ.DB]
	name string
}

// noteActionName records that one more offer on a DB has an action of some name.
func noteActionName(db *occ.DB, name string) (isAmbiguous *atomic.Bool) {
	key := actionName{db: weak.Make(db), name: name}
	entry, wasKnown := offeredActions.LoadOrStore(key, new(atomic.Bool))
	isAmbiguous = entry.(*atomic.Bool)
	if wasKnown {
		isAmbiguous.Store(true)
	} else {
		runtime.AddCleanup(db, func(key actionName) { offeredActions.Delete(key) }, key)
	}
	return isAmbiguous
}

// canStore reports whether an approval would run the right function on this very input. The action
// may be nil.
func (a *rowAction[Row, Key]) canStore(input reflect.Value) bool {
	if a == nil || a.isAmbiguous.Load() {
		return false
	}
	stored, err := a.inputType.Encode(input.Interface())
	if err != nil {
		return false
	}
	restored, err := a.inputType.Decode(stored)
	return err == nil && govalue.Same(input, restored)
}

// Action prepares a call of an action with a caller's input. It returns the service's decision, and
// the function to write with, which is like [Table.Update]. A front end may wrap the decision in checks
// of its own. Those and Visible apply to this request only, and not to a later preview or approval.
//
// If the write is given an idempotency key, its request must name the action and the input.
func (t *Table[Row, Key, DBTX]) Action(
	ctx context.Context, op *Operation[Row, Key, DBTX], sent projection.Members,
) (write WriteFunc[Row, Key], decide func(context.Context, *Row) error, err error) {
	input, err := op.decode(ctx, sent)
	if err != nil {
		return nil, nil, err
	}
	decide = func(ctx context.Context, row *Row) error {
		// Each attempt gets its own input, since the one before may have kept or changed a part.
		ownInput, err := op.decode(ctx, sent)
		if err != nil {
			return err
		}
		return op.decide(ctx, row, ownInput.Interface())
	}
	if !op.action.canStore(input) {
		return t.Update, decide, nil
	}

	runAction := func(ctx context.Context, key Key, decide func(context.Context, *Row) error, options ...occ.Option) (occ.Result[Row], error) {
		ctx = action.WithRemoteCall(ctx, action.RemoteCall{Decide: decide, RequestHasInput: true})
		return op.action.run(ctx, key, input.Interface(), options...)
	}
	write = func(ctx context.Context, key Key, decide func(context.Context, *Row) error, options ...occ.Option) (occ.Result[Row], error) {
		return t.writeVisible(ctx, runAction, key, decide, options)
	}
	return write, decide, nil
}
