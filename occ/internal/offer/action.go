package offer

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/action"
	"github.com/occkit/occkit/occ/internal/projection"
)

// An Action is an [occ.Action] as remote callers use it. It has the offers of some of the tables
// that it works on. It finds no row that those hide, and its answers have only what they show.
type Action struct {
	Name string
	Parameters

	db        *occ.DB
	inputType *action.InputType
	run       func(ctx context.Context, input any, options ...occ.Option) (occ.WorkResult, error)
	preview   func(ctx context.Context, input any) (occ.Preview, error)

	tables []AnyTable
	waits  *WaitLimiter
}

// NewAction checks that an action can be offered with some *occoffer.Offers.
func NewAction[Input, Offer any](source *occ.Action[Input], offers []Offer) (*Action, error) {
	if source == nil {
		return nil, errors.New("there is no action to offer")
	}
	a := &Action{
		Name: source.Name(),
		db:   source.DB(),
		run: func(ctx context.Context, input any, options ...occ.Option) (occ.WorkResult, error) {
			return source.Run(ctx, input.(Input), options...)
		},
		preview: func(ctx context.Context, input any) (occ.Preview, error) {
			return source.Preview(ctx, input.(Input))
		},
	}
	if err := a.setInputType(reflect.TypeFor[Input]()); err != nil {
		return nil, fmt.Errorf("action %q: %w", a.Name, err)
	}
	for _, o := range offers {
		if err := a.addOffer(o); err != nil {
			return nil, fmt.Errorf("action %q: %w", a.Name, err)
		}
	}
	if len(a.tables) == 0 {
		return nil, fmt.Errorf("action %q: give it the offers of its tables, which say what callers may see", a.Name)
	}
	a.waits = a.tables[0].waitLimiter()
	return a, nil
}

func (a *Action) setInputType(inputType reflect.Type) (err error) {
	a.Params, err = projection.PlainParams(inputType)
	if err != nil {
		return err
	}
	a.inputType, err = action.NewInputType(inputType)
	return err
}

func (a *Action) addOffer(o any) error {
	table, err := OpenAny(o)
	if err != nil {
		return err
	}
	if table.database() != a.db {
		return fmt.Errorf("the offer of %s is of a table on another DB", table.tableName())
	}
	if a.table(table.tableName()) != nil {
		return fmt.Errorf("it has two offers of %s: give it the one that is for these callers", table.tableName())
	}
	a.tables = append(a.tables, table)
	a.reserveTenant(table.tenantColumnName())
	return nil
}

// table returns the offer of a table, or nil if the action was given none.
func (a *Action) table(name string) AnyTable {
	for _, table := range a.tables {
		if table.tableName() == name {
			return table
		}
	}
	return nil
}

// Tables returns those whose rows can be in an answer.
func (a *Action) Tables() []ShownTable {
	var tables []ShownTable
	for _, table := range a.tables {
		tables = append(tables, table.shown())
	}
	return tables
}

// CheckTenant is [Table.CheckTenant] for each of the action's offers.
func (a *Action) CheckTenant(ctx context.Context) error {
	for _, table := range a.tables {
		if err := table.CheckTenant(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Reviews returns the reviews of the action's database, under the first offer's limits on waiting.
func (a *Action) Reviews() Reviews {
	return Reviews{db: a.db, Waits: a.waits, inputs: map[string]*Parameters{a.Name: &a.Parameters}}
}

// An ActionResult is the answer to an action that has committed.
type ActionResult struct {
	// Rows has those that it wrote and that the caller may see, in the order of writing.
	Rows     []WrittenRow `json:"rows"`
	Replayed bool         `json:"replayed,omitempty"`
	Edited   *Edited      `json:"edited,omitempty"`
}

// Run runs the action. The reason goes to the audit log, and to any reviewer.
func (a *Action) Run(ctx context.Context, sent projection.Members, reason string, options ...occ.Option) (ActionResult, error) {
	input, err := a.decodeInput(ctx, sent)
	if err != nil {
		return ActionResult{}, err
	}
	runCtx := action.WithRemoteCall(a.hidingRows(ctx), action.RemoteCall{Reason: reason, RequestHasInput: true})
	committed, err := a.run(runCtx, input, options...)
	if err != nil {
		return ActionResult{}, a.explain(err)
	}

	result := ActionResult{Rows: []WrittenRow{}, Replayed: committed.Replayed, Edited: a.ShowEdited(committed.Edited)}
	for _, written := range committed.Rows {
		table := a.table(written.Table)
		if table == nil {
			continue
		}
		shown, err := table.showWritten(ctx, written, committed.Replayed)
		if errors.Is(err, occ.ErrNotFound) {
			continue
		}
		if err != nil {
			// Any other error would tell the caller that nothing was written.
			return ActionResult{}, fmt.Errorf("%w: action %q has committed, but its rows could not be read: %w", occ.ErrUnknownOutcome, a.Name, err)
		}
		result.Rows = append(result.Rows, shown)
	}
	return result, nil
}

// An ActionPreview is what a caller may see of an [occ.Preview].
type ActionPreview struct {
	Rows        []PreviewRow `json:"rows"`
	NeedsReview bool         `json:"needs_review"`
	Rules       []string     `json:"rules,omitempty"` // that would hold it
}

// Preview returns what Run would write. It fails as Run would.
func (a *Action) Preview(ctx context.Context, sent projection.Members) (ActionPreview, error) {
	input, err := a.decodeInput(ctx, sent)
	if err != nil {
		return ActionPreview{}, err
	}
	whole, err := a.preview(a.hidingRows(ctx), input)
	if err != nil {
		return ActionPreview{}, a.explain(err)
	}

	preview := ActionPreview{Rows: []PreviewRow{}, NeedsReview: whole.Held, Rules: whole.Rules}
	for _, row := range whole.Rows {
		table := a.table(row.Table)
		if table == nil {
			continue
		}
		shown, err := table.showPreview(ctx, row)
		if errors.Is(err, occ.ErrNotFound) {
			continue
		}
		if err != nil {
			return ActionPreview{}, err
		}
		preview.Rows = append(preview.Rows, shown)
	}
	return preview, nil
}

func (a *Action) decodeInput(ctx context.Context, sent projection.Members) (any, error) {
	input, err := a.decode(ctx, sent)
	if err != nil {
		return nil, err
	}
	// The action would refuse it too, but in an error whose text the caller does not get.
	if _, err := a.inputType.Encode(input.Interface()); err != nil {
		return nil, projection.Refuse("the action cannot run: %v", err)
	}
	return input.Interface(), nil
}

// hidingRows returns a context under which the action finds no row that one of its offers hides.
func (a *Action) hidingRows(ctx context.Context) context.Context {
	return action.WithVisible(ctx, func(tableName string, row any) bool {
		table := a.table(tableName)
		return table == nil || table.isVisibleAny(ctx, row)
	})
}

// explain adds to an error of the action what the caller may know about it.
func (a *Action) explain(err error) error {
	if broken, ok := errors.AsType[*occ.ViolationError](err); ok {
		return &violationsError{error: err, shown: a.showViolations(broken.Violations)}
	}
	for _, table := range a.tables {
		err = table.nameColumns(err)
	}
	return err
}

// showViolations leaves out the message of a rule on a table that has no offer. That was not written
// for remote callers, and may quote the row.
func (a *Action) showViolations(violations []occ.Violation) []Violation {
	var shown []Violation
	for _, violation := range violations {
		detail := "it is about a row that you cannot see"
		if a.table(violation.Row.Table()) != nil {
			detail = violation.Err.Error()
		}
		shown = append(shown, Violation{Rule: violation.Rule, Detail: detail})
	}
	return shown
}

// A violationsError is an [occ.ViolationError], with the violations as the caller is to see them.
type violationsError struct {
	error
	shown []Violation
}

func (e *violationsError) Unwrap() error { return e.error }
