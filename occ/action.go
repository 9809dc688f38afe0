package occ

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/row"
)

// An Action is a named unit of work with a typed input, which can wait for a person. A review stores
// the name and the input instead of values, and its approval runs the action again on fresh rows.
// So an action may insert, may be edited by its reviewer, and does not go stale. It is safe for
// concurrent use.
type Action[Input any] struct {
	db  *DB
	def *actionDefinition
}

// NewAction defines an action on a DB. Decide is as for [DB.Work]. It also runs for each preview and
// at approval, perhaps in another process, so it should be quick, call no model, and take all that
// it needs from its input and its rows. A call of its own that writes, such as [Table.Update], is refused. Its context then has the agent's tenant, actor and roles, and
// otherwise the values of the reviewer's.
//
// The name is stored, so keep it across deploys. It is 1 to 255 bytes, and a DB takes it once. Define
// the action in each process that approves reviews, too.
//
// Input is a struct that comes back whole from encoding/json: it has no unexported field, none
// tagged json:"-", and no interface. One value of it is at most 64 KiB of JSON. A reviewer may change
// the fields that are tagged occ:"editable", and no other.
func NewAction[Input any](db *DB, name string, decide func(ctx context.Context, w *Work, input Input) error) (*Action[Input], error) {
	def := &actionDefinition{name: name}
	def.body = func(ctx context.Context, c *call) error {
		return c.work(ctx, func(ctx context.Context, w *Work) error {
			input, err := inputOf[Input](c.action)
			if err != nil {
				return err
			}
			return decide(ctx, w, input)
		})
	}
	if err := db.defineAction(def, reflect.TypeFor[Input](), decide != nil); err != nil {
		return nil, err
	}
	return &Action[Input]{db, def}, nil
}

// Run runs the action as [DB.Work] runs a decision, and takes the same options. With [Idempotent], the
// action's name and input are part of the request.
//
// If a gate holds it, the error is a [*HeldError], and [Config.OnReview] is told. The same happens, with
// a [*ConflictError], if its attempts run out.
func (a *Action[Input]) Run(ctx context.Context, input Input, options ...Option) (WorkResult, error) {
	c, err := a.def.callWith(a.db, row.Ref{}, input)
	if err != nil {
		return WorkResult{}, err
	}
	return c.workResult(c.runAction(ctx, options))
}

// Preview is a dry run: it returns what Run would write on the rows as they are now, and which gates
// would hold that. The writes are made, judged by every rule and constraint, and rolled back, so it fails
// wherever those would fail Run. It ignores [Idempotent] and [Step], and waits for no turn
// unless it is given [TakeTurn].
func (a *Action[Input]) Preview(ctx context.Context, input Input, options ...Option) (Preview, error) {
	c, err := a.def.callWith(a.db, row.Ref{}, input)
	if err != nil {
		return Preview{}, err
	}
	return c.preview(ctx, options)
}

// WithTx returns a view of the action that works inside the caller's transaction, as by [DB.WithTx].
// There it cannot wait for a person.
func (a *Action[Input]) WithTx(tx any) *Action[Input] { return &Action[Input]{a.db.WithTx(tx), a.def} }

// Name returns the action's name.
func (a *Action[Input]) Name() string { return a.def.name }

// DB returns the DB that the action is defined on.
func (a *Action[Input]) DB() *DB { return a.db }

// A RowAction is an [Action] of one row, which its caller names by key. It runs as [Table.Update] does.
type RowAction[Input, Row, Key any] struct {
	db  *DB
	def *actionDefinition
}

// NewRowAction is [NewAction] for a decision on one row of a table.
func NewRowAction[Input, Row, Key, DBTX any](
	t *Table[Row, Key, DBTX], name string, decide func(ctx context.Context, row *Row, input Input) error,
) (*RowAction[Input, Row, Key], error) {
	def := &actionDefinition{name: name, table: t.def, function: reflect.ValueOf(decide).Pointer()}
	def.body = func(ctx context.Context, c *call) error {
		return c.update(ctx, func(ctx context.Context, r reflect.Value) error {
			if ofRequest, ok := c.action.remote.Decide.(func(context.Context, *Row) error); ok {
				return ofRequest(ctx, pointer[Row](r))
			}
			input, err := inputOf[Input](c.action)
			if err != nil {
				return err
			}
			return decide(ctx, pointer[Row](r), input)
		})
	}
	if err := t.db.defineAction(def, reflect.TypeFor[Input](), decide != nil); err != nil {
		return nil, err
	}
	return &RowAction[Input, Row, Key]{t.db, def}, nil
}

// Run is [Action.Run], with the options and the result of [Table.Update].
func (a *RowAction[Input, Row, Key]) Run(ctx context.Context, key Key, input Input, options ...Option) (Result[Row], error) {
	c, err := a.def.callWith(a.db, a.def.table.Ref(key), input)
	if err != nil {
		return Result[Row]{}, err
	}
	return resultOf[Row](c, c.runAction(ctx, options))
}

// Preview is as [Action.Preview].
func (a *RowAction[Input, Row, Key]) Preview(ctx context.Context, key Key, input Input, options ...Option) (Preview, error) {
	c, err := a.def.callWith(a.db, a.def.table.Ref(key), input)
	if err != nil {
		return Preview{}, err
	}
	return c.preview(ctx, options)
}

// An Edit is a reviewer's change to one field of an action's input. Unlike the rest of the input, it
// outlasts the review.
type Edit struct {
	// Field is the field's name in JSON.
	Field string          `json:"field"`
	From  json.RawMessage `json:"from"`
	To    json.RawMessage `json:"to"`
}

// Edited tells an agent that its action was approved with another input than it gave.
type Edited struct {
	Reviewer string `json:"reviewer"`
	Edits    []Edit `json:"edits"`
}

func editsOf(stored []row.Edit) (edits []Edit) {
	for _, e := range stored {
		edits = append(edits, Edit(e))
	}
	return edits
}

func editedOf(receipt commit.Receipt) *Edited {
	if len(receipt.Edits) == 0 {
		return nil
	}
	return &Edited{Reviewer: receipt.Reviewer, Edits: editsOf(receipt.Edits)}
}
