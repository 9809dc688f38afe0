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

var options = []option{
	{PlainSQL, 15, oneRowForms, 0},
	{Works, 25, oneRowForms, PlainSQL},
	{Turns, 25, []Form{Update}, PlainSQL | Works},
	{WithTx, 20, writingForms, PlainSQL | Turns},
	{Lock, 20, []Form{Update, Delete}, PlainSQL | Works | Turns},
	{IfVersion, 20, []Form{Update, Delete}, PlainSQL | Works | Turns | Lock},
	{OneAttempt, 25, decidingForms, PlainSQL | Turns | WithTx | Lock | IfVersion},
	{DependsOn, 50, []Form{Update, Work}, PlainSQL | Turns | Lock | IfVersion},
	// The next two are left off where a repeat would not be the same request, or could supersede a review.
	{Keys, 30, writingForms, PlainSQL | IfVersion | OneAttempt},
	{Once, 25, writingForms, PlainSQL | IfVersion | OneAttempt | Turns | WithTx | Keys},
	{AskForApproval, 35, decidingForms, PlainSQL},
	{TickEveryBox, 80, []Form{Approve}, 0},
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

// pauses returns the places where a call on a table can be interrupted.
func (s Step) pauses() []Pause {
	form := s.Operation.Form
	switch {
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
