package occ

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/action"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A heldAction is the action of an open review, ready to run again.
type heldAction struct {
	db      *DB
	review  *review.Review
	request *review.ActionRequest
	// def is nil if there is an obstacle, and unfit says why for ObstacleInputUnfit.
	def      *actionDefinition
	obstacle ReviewObstacle
	unfit    error

	// ref is the row of a RowAction.
	ref row.Ref
	// input is the agent's, with the edits of the reviewer.
	input []byte
	edits []row.Edit
}

// loadAction reads the request of an action's review, and finds the action.
func (db *DB) loadAction(ctx context.Context, s session.Session, stored *review.Review) (*heldAction, error) {
	request, err := stored.LoadAction(ctx, s)
	if err != nil {
		return nil, err
	}
	a := &heldAction{db: db, review: stored, request: request, input: request.Input}
	defined, _ := db.actions.Load(stored.Action)
	def, _ := defined.(*actionDefinition)
	if def == nil || !def.isKindOf(stored) {
		a.obstacle = ObstacleActionUnknown
		return a, nil
	}

	_, unfit := def.inputType.Decode(a.input)
	if unfit == nil && def.table != nil {
		a.ref, unfit = def.table.DecodeKey(stored.Rows[0].Key)
	}
	if unfit != nil {
		a.obstacle, a.unfit = ObstacleInputUnfit, def.invalid(unfit)
		return a, nil
	}
	a.def = def
	return a, nil
}

// isKindOf reports whether an action is of the kind that has stored a review: an Action, or a
// RowAction of the same table.
func (def *actionDefinition) isKindOf(stored *review.Review) bool {
	if def.table == nil {
		return Op(stored.Operation) == OpWork
	}
	return Op(stored.Operation) != OpWork && stored.TableName == def.table.Name
}

// edit applies a reviewer's input.
func (a *heldAction) edit(edited any) error {
	input, edits, err := a.def.inputType.Edit(a.request.Input, edited)
	if err != nil {
		return a.def.invalid(err)
	}
	if len(edits) > 0 {
		a.input, a.edits = input, edits
	}
	return nil
}

// newCall returns a call of the action in its agent's name, and the context for that.
func (a *heldAction) newCall(ctx context.Context, reviewer string) (context.Context, *call) {
	a.review.Edits = a.edits
	c := a.def.newCall(a.db, a.ref, a.input)
	c.approval = &approval{review: a.review, author: a.request.Author(reviewer)}
	ctx = a.db.withoutRequestAndClaims(ctx)
	ctx = action.WithVisible(ctx, nil) // which would be the reviewer's
	ctx = WithActor(ctx, Actor{a.review.Actor, a.review.Model})
	return WithRoles(ctx, a.review.Roles...), c
}

// previewTurnWait bounds the wait of a review's preview for the turns of a busy row. The preview goes
// on without them after half of it.
const previewTurnWait = 10 * time.Second

// preview runs the action and rolls it back. It first ignores the queues of its rows, since a reviewer
// should not wait for a slow agent. But quick writers can keep it from ever finding a row unchanged,
// and then it queues among them.
func (a *heldAction) preview(ctx context.Context, options ...Option) (*preview.Run, error) {
	asAgent, c := a.newCall(ctx, "")
	err := c.dryRun(asAgent, append(options, NoTurn(), MaxAttempts(2)))
	if !errors.Is(err, ErrConflict) || c.refusal != nil || c.hasVersion {
		return c.action.held, err
	}

	ctx, cancel := context.WithTimeout(ctx, previewTurnWait)
	defer cancel()
	asAgent, c = a.newCall(ctx, "")
	err = c.dryRun(asAgent, []Option{MaxAttempts(previewAttempts)})
	return c.action.held, err
}

// isRefusal reports whether the error of a preview is an answer to its input, as opposed to a failure
// to find one.
func isRefusal(err error) bool {
	for _, kind := range []error{context.Canceled, context.DeadlineExceeded, ErrConflict, ErrClosed} {
		if errors.Is(err, kind) {
			return false
		}
	}
	answers := []driver.Fault{driver.Unrelated, driver.Rejected, driver.Duplicate, driver.Forbidden}
	return slices.Contains(answers, failure.FaultOf(err))
}

// showAction adds to the open review of an action its input, and a preview.
func (db *DB) showAction(ctx context.Context, s session.Session, stored *review.Review, r *Review, options reviewOptions) error {
	a, err := db.loadAction(ctx, s, stored)
	if err != nil {
		return err
	}
	var badEdit error
	if a.obstacle == "" && options.edited != nil {
		badEdit = a.edit(options.edited)
	}
	r.Input, r.Fields, r.Edits = a.input, a.fields(), editsOf(a.edits)
	r.Obstacle, r.Refusal = a.obstacle, a.unfit
	if badEdit != nil {
		return badEdit
	}

	var run *preview.Run
	previewedAt := stored.FirstReadAt()
	switch {
	case options.storedBy != nil:
		run = options.storedBy.held
	case a.obstacle == "":
		if previewedAt, err = s.Now(ctx); err != nil {
			return err
		}
		run, err = a.preview(ctx)
		if err != nil && !isRefusal(err) {
			return err
		}
		if err != nil {
			r.Obstacle, r.Refusal = ObstacleRefused, err
		}
	}
	if run == nil {
		return db.showCurrentRows(ctx, s, stored, r)
	}
	r.previewToken = preview.Token(a.request.Secret, a.input, *run, previewedAt)
	return db.showPreview(ctx, s, run, r)
}

// fields returns the input field by field. Without its Go type, none is editable.
func (a *heldAction) fields() (fields []InputField) {
	if a.def == nil {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(a.input, &members) // it was stored from a struct
		for _, name := range slices.Sorted(maps.Keys(members)) {
			fields = append(fields, InputField{Name: name, Value: members[name]})
		}
		return fields
	}
	decoded, _ := a.def.inputType.Decode(a.input) // loadAction has tried that
	for _, f := range a.def.inputType.Values(decoded) {
		fields = append(fields, InputField{Name: f.Name, Value: f.Value, Editable: f.Editable})
	}
	return fields
}

// showPreview puts the rows and the gates of a run in the place of those that a review was stored with.
func (db *DB) showPreview(ctx context.Context, s session.Session, run *preview.Run, r *Review) (err error) {
	type rowName struct{ table, key string }
	seenVersions := map[rowName]int64{}
	for _, of := range r.Rows {
		seenVersions[rowName{of.Table, of.Key}] = of.SeenVersion
	}
	for _, gate := range run.Gates {
		if !slices.Contains(r.Rules, gate) {
			r.Rules = append(slices.Clip(r.Rules), gate)
		}
	}
	r.Execs = countExecs(run)

	r.Rows = nil
	for _, of := range shownRows(run) {
		shown := reviewRowOf(of)
		if seen, agentReadIt := seenVersions[rowName{shown.Table, shown.Key}]; agentReadIt {
			shown.SeenVersion = seen
		}
		if shown.Since, err = db.since(ctx, s, of.Ref, &shown); err != nil {
			return err
		}
		r.Stale = r.Stale || shown.SeenVersion != shown.Version
		r.Rows = append(r.Rows, shown)
	}
	return nil
}

// showCurrentRows stands in for a preview that there is none of. It adds to a review's rows what they hold now.
func (db *DB) showCurrentRows(ctx context.Context, s session.Session, stored *review.Review, r *Review) error {
	var (
		refs  []row.Ref
		shown []*ReviewRow
	)
	for n, of := range stored.Rows {
		t := db.table(of.Table)
		if t == nil || of.Op == row.Insert {
			continue
		}
		if ref, err := t.DecodeKey(of.Key); err == nil {
			refs = append(refs, ref)
			shown = append(shown, &r.Rows[n])
		}
	}
	rows, err := s.GetAll(ctx, refs)
	if err != nil {
		return err
	}
	for n, current := range rows {
		ref := refs[n].WithStoredKey(current)
		now := reviewRowOf(preview.Row{Ref: ref, Op: row.Read, Before: current})
		shown[n].Version, shown[n].Columns = now.Version, now.Columns
		if shown[n].Since, err = db.since(ctx, s, ref, shown[n]); err != nil {
			return err
		}
		r.Stale = r.Stale || shown[n].SeenVersion != now.Version
	}
	return nil
}

// reviewRowOf returns a row of a preview, as if the agent had seen it as it is now.
func reviewRowOf(r preview.Row) ReviewRow {
	t, outline := r.Table, previewRowOf(r)
	version := t.Version(r.Before)
	after := r.After
	if r.Op == row.Read {
		after = r.Before
	}
	field := func(state reflect.Value, column int) reflect.Value {
		if !state.IsValid() {
			return state
		}
		return state.Field(column)
	}

	var columns []review.Column
	writesAll := r.Op == row.Insert || r.Op == row.Delete
	for i, column := range t.Columns {
		if !column.Version {
			before := field(r.Before, i)
			writes := writesAll || slices.Contains(outline.Columns, column.Name)
			columns = append(columns, review.Column{Index: i, Seen: before, Current: before, Proposed: field(after, i), Writes: writes})
		}
	}
	return ReviewRow{
		Table:       outline.Table,
		Key:         outline.Key,
		Op:          outline.Op,
		SeenVersion: version,
		Version:     version,
		Proposed:    outline.Columns,
		Columns:     columnsOf(t, columns),
	}
}
