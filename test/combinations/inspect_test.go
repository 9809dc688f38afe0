package combinations

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

// inspect has a caller ask for everything that there is, by every way that occkit offers.
func (r *run) inspect(ctx context.Context, step model.Step) {
	// An operator has no schema to look for rows in.
	if !step.Caller.IsOperator() || !r.features.Has(model.Schemas) {
		r.inspectRows(ctx, step)
		r.inspectHistory(ctx, step)
		if r.features.Has(model.Reverts) {
			r.inspectPast(ctx, step)
		}
	}
	r.inspectReviews(ctx, step)
	if r.features.Has(model.Claims) {
		r.inspectLeases(ctx, step)
	}
}

func (r *run) inspectRows(ctx context.Context, step model.Step) {
	for _, name := range tableNames {
		rows, err := r.tables[name].Find(ctx, func(ctx context.Context, tx dbtx) ([]model.Row, error) {
			return query(ctx, tx, fmt.Sprintf("SELECT %s FROM %s ORDER BY id", columns, name), rowFields)
		})
		if r.expectNoError(step, "Find", err) {
			r.note(step, r.state.CheckRows(step.Caller, name, rows))
		}
	}
}

func (r *run) inspectHistory(ctx context.Context, step model.Step) {
	refs, users := r.state.Written()
	for _, written := range refs {
		history, err := r.tables[written.Table].History(ctx, written.ID, occ.Page{})
		if r.expectNoError(step, "Table.History", err) {
			records := r.checkEntries(step, "a row's history", history.Entries)
			ref := r.state.Ref(step.Caller, written.Table, written.ID)
			r.note(step, r.state.CheckHistoryIsWhole(step.Caller, ref, records))
		}
	}
	for _, user := range users {
		history, err := r.db.History(ctx, occ.HistoryQuery{Actor: user})
		if r.expectNoError(step, "DB.History", err) {
			r.checkEntries(step, "an actor's history", history.Entries)
		}
	}
}

func (r *run) inspectReviews(ctx context.Context, step model.Step) {
	ids := r.state.ReviewIDs()
	if len(ids) == 0 {
		return
	}
	listed := map[string]*model.ShownReview{}
	for _, state := range []occ.ReviewState{occ.ReviewOpen, occ.ReviewApproved, occ.ReviewRejected, occ.ReviewSentBack} {
		list, err := r.db.Reviews(ctx, occ.ReviewQuery{State: state})
		if !r.expectNoError(step, "Reviews", err) {
			return
		}
		r.checkText(step, "Reviews", list)
		for _, review := range list.Reviews {
			listed[review.ID] = shown(review)
			if !slices.Contains(ids, review.ID) {
				r.note(step, &model.Fault{Kind: "there is a review that no call reported", Detail: fmt.Sprintf("%+v", review)})
			}
		}
	}

	for _, id := range ids {
		r.note(step, r.state.CheckReview(step.Caller, "Reviews", id, listed[id]))
		review := r.lookAtReview(ctx, step, id)
		if review.Key == "" { // it is hidden, or its action only inserts
			continue
		}
		history, err := r.db.History(ctx, occ.HistoryQuery{Table: review.Table, Key: review.Key, Review: id})
		if r.expectNoError(step, "DB.History of a review", err) {
			r.checkEntries(step, "a review's history", history.Entries)
		}
	}
}

// lookAtReview checks and returns what a caller gets of a review. That is zero if it is hidden.
func (r *run) lookAtReview(ctx context.Context, step model.Step, id string) occ.Review {
	review, err := r.db.Review(ctx, id)
	if errors.Is(err, occ.ErrNotFound) {
		r.note(step, r.state.CheckReview(step.Caller, "Review", id, nil))
		return occ.Review{}
	}
	if !r.expectNoError(step, "Review", err) {
		return occ.Review{}
	}
	r.note(step, r.state.CheckReview(step.Caller, "Review", id, shown(review)))
	unedited := model.Step{Caller: step.Caller}
	r.note(step, r.state.CheckAction(unedited, id, shownAction(review)))
	r.checkText(step, "Review", review)
	for _, row := range review.Rows {
		r.checkEntries(step, "Review.Since", row.Since)
	}
	return review
}

func shown(review occ.Review) *model.ShownReview {
	return &model.ShownReview{
		Tenant:        review.Tenant,
		State:         string(review.State),
		AsksToConfirm: len(boxesOf(review)) > 0,
		HasInput:      review.Input != nil || review.Fields != nil,
		Edit:          editOf(review.Reviewer, review.Edits),
	}
}

func (r *run) inspectLeases(ctx context.Context, step model.Step) {
	list, err := r.db.Leases(ctx, occ.LeaseQuery{})
	if !r.expectNoError(step, "Leases", err) {
		return
	}
	var records []model.Record
	for _, lease := range list.Leases {
		records = append(records, model.Record{Tenant: lease.Tenant, Table: lease.Table, Key: lease.Key, User: lease.Actor})
	}
	r.note(step, r.state.CheckLeases(step.Caller, records))
}

// checkEntries checks the audit entries that a caller was given, and returns them for the model.
func (r *run) checkEntries(step model.Step, where string, entries []occ.Entry) []model.Record {
	var records []model.Record
	for _, e := range entries {
		if e.Op == occ.OpOutside {
			continue
		}
		record := recordOf(e)
		records = append(records, record)
		if fault := r.state.CheckEntry(step.Caller, where, record); fault != nil {
			r.note(step, fault)
		} else {
			r.checkText(step, where, e)
		}
	}
	return records
}

func recordOf(e occ.Entry) model.Record {
	record := model.Record{Tenant: e.Tenant, Table: e.Table, Key: e.Key, User: e.Actor.ID, Label: e.Actor.Model}
	record.Erased = e.Erased
	record.ByAction = e.Action != ""
	record.Edit = editOf(e.Reviewer, e.Edits)
	return record
}

// checkText searches all of a value that a caller was given for rows that it cannot read.
func (r *run) checkText(step model.Step, where string, value any) {
	text, err := json.Marshal(value)
	r.database.must(err)
	r.note(step, r.state.CheckText(step.Caller, where, string(text)))
}

// checkError checks what an error gives away.
func (r *run) checkError(step model.Step, err error) {
	if err != nil && strings.Contains(err.Error(), "#") {
		r.note(step, &model.Fault{Kind: "an error's text has a column's value", Detail: err.Error()})
	}
	conflict, isConflict := errors.AsType[*occ.ConflictError](err)
	if !isConflict {
		return
	}
	seen, proposed, current := occ.ConflictRows[model.Row](err)
	r.checkText(step, "ConflictRows", []*model.Row{seen, proposed, current})
	if conflict.Winner != nil {
		r.checkEntries(step, "ConflictError.Winner", []occ.Entry{*conflict.Winner})
	}

	// A transaction may find a row in its snapshot that has since been deleted. A reviewer may
	// be an operator, whose keys say nothing of the schema.
	if step.With.Has(model.WithTx) || step.Operation.Form == model.Approve {
		return
	}
	id, err := strconv.ParseInt(conflict.Key, 10, 64)
	r.database.must(err)
	if conflict.Found != 0 && !r.state.Finds(step.Caller, r.state.Ref(step.Caller, conflict.Table, id)) {
		r.note(step, &model.Fault{Kind: "a conflict has the version of a row that its caller cannot read", Detail: conflict.Error()})
	}
}

// expectNoError notes a fault if a call that cannot fail has, and reports whether all is well.
func (r *run) expectNoError(step model.Step, what string, err error) bool {
	if err != nil {
		r.note(step, &model.Fault{Kind: what + " failed", Detail: err.Error()})
	}
	return err == nil
}
