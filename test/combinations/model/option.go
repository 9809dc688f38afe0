package model

import "slices"

// An option is a feature that one call can have.
type option struct {
	is Features
	// percent is how often it is drawn, among the calls that can have it.
	percent int
	// forms holds the calls that it applies to.
	forms []Form
	// excludes holds earlier options that it cannot go with.
	excludes Features
}

var (
	oneRowForms   = []Form{Update, Delete, Insert}
	decidingForms = []Form{Update, Delete, Work}
	writingForms  = []Form{Update, Delete, Insert, Work}
)

// asWork holds the options that send a call of one row as a unit of work.
const asWork = Works | Actions

var options = []option{
	{PlainSQL, 15, oneRowForms, 0},
	{Actions, 35, writingForms, PlainSQL},
	{Works, 25, oneRowForms, PlainSQL | Actions},
	{RowActions, 45, []Form{Update}, PlainSQL | asWork},
	{Turns, 25, []Form{Update}, PlainSQL | asWork},
	{Previews, 20, writingForms, PlainSQL | Turns},
	{WithTx, 20, writingForms, PlainSQL | Turns | RowActions},
	{Lock, 20, decidingForms, PlainSQL | Turns},
	{IfVersion, 20, []Form{Update, Delete}, PlainSQL | asWork | Turns | Lock},
	{OneAttempt, 25, decidingForms, PlainSQL | Turns | WithTx | Lock | IfVersion},
	{DependsOn, 50, []Form{Update, Work}, PlainSQL | Turns | Lock | IfVersion},
	// The next two are left off where a repeat would not be the same request, or could supersede a review.
	{Keys, 40, writingForms, PlainSQL | IfVersion | OneAttempt},
	{Once, 25, writingForms, PlainSQL | IfVersion | OneAttempt | Turns | WithTx | Keys | Previews},
	{AskForApproval, 35, writingForms, PlainSQL},
	{TickEveryBox, 80, []Form{Approve}, 0},
	// This one is drawn only where an action is likely to be waiting.
	{Edits, 0, []Form{Approve}, 0},
}

// without returns the step less some options, and less all that makes no sense without them.
func (s Step) without(options Features) Step {
	s.With &^= options
	return s.consistent()
}

// consistent returns the step less what does not go with its other options.
func (s Step) consistent() Step {
	if !s.IsAction() {
		s.With &^= Previews
	}
	if !s.IsAction() && s.Operation.Form == Insert {
		s.With &^= AskForApproval
	}
	if !s.With.Has(Turns) {
		s.Queue = nil
	}
	if !slices.Contains(s.pauses(), s.Pause) {
		s.Pause = AfterDeciding
	}
	return s
}

// options draws the options of a call.
func (d *drawer) options(operation *Operation, depth int) Features {
	possible := d.features
	if operation.Table == Items {
		possible &^= PlainSQL | Turns // plain SQL would not touch the guard
	}
	if operation.uses == nil {
		possible &^= DependsOn
	}
	if depth > 0 || operation == heartbeat {
		possible &^= Turns // neither waits in the row's queue
	}

	var with Features
	for _, o := range options {
		fits := possible.Has(o.is) && slices.Contains(o.forms, operation.Form) && !with.HasAny(o.excludes)
		if fits && d.chance(o.percent) {
			with |= o.is
		}
	}
	return with
}

// pauses returns the places where a call can be interrupted.
func (s Step) pauses() []Pause {
	form := s.Operation.Form
	switch {
	case form == Approve:
		return []Pause{AfterDeciding, InApproval}
	case form == Revert:
		return []Pause{AfterDeciding, AfterFirstRevert}
	case form == Evict, form == Erase:
		return nil
	case s.With.Has(WithTx | Lock): // between the snapshot and the lock
		return []Pause{BeforeCall}
	case s.With.HasAny(PlainSQL | Lock), s.Operation.Table == "":
		return nil
	case s.With.Has(WithTx) && form == Insert:
		return []Pause{BeforeCall}
	case form == Insert:
		return nil
	case s.With.HasAny(WithTx | IfVersion):
		return []Pause{BeforeCall, AfterDeciding}
	case form == Work || s.Operation == sumItems:
		return []Pause{AfterFirstRead, AfterDeciding}
	default:
		return []Pause{AfterDeciding}
	}
}
