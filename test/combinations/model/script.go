package model

import (
	"fmt"
	"strings"
)

// A Script is a configuration, and the steps to run under it.
type Script struct {
	Features Features
	Steps    []Step
}

// A Caller is who makes a call. An operator has no tenant.
type Caller struct {
	User, Tenant string
}

// The callers. Alice owns the rows that most steps are about.
var (
	alice    = Caller{"alice", "acme"}
	bob      = Caller{"bob", "acme"}
	carol    = Caller{"carol", "globex"}
	operator = Caller{User: "operator"}
)

// Tenants names the tenants, and so the schemas.
var Tenants = []string{"acme", "globex"}

// IsOperator reports whether the caller works across tenants.
func (c Caller) IsOperator() bool {
	return c == operator
}

// A Step is one call, with the steps that interrupt it.
type Step struct {
	// Label numbers the request. A request that is sent again keeps its label.
	Label     int
	Caller    Caller
	Operation *Operation
	// With holds the options of the call, such as [DependsOn] or [WithTx].
	With Features

	// ID is the row that the step is about, and Other is a second one. For a reviewer with [Edits],
	// Other is the new amount.
	ID, Other int64
	// N is an amount. For a reviewer it picks the review.
	N int64
	// RollBack has the caller's transaction rolled back after the call.
	RollBack bool
	// Of is the user whose writes a revert undoes, and Override has it lift the gate.
	Of       string
	Override bool

	// Meanwhile holds the steps that run while this one is paused, and Pause says where that is.
	Meanwhile []Step
	Pause     Pause
	// Queue holds calls that start, each on its own goroutine, at the end of this one's first
	// decision, and wait for their turn behind it.
	Queue []Step
}

// A Pause is a place where a call is interrupted. A claim always pauses while it holds its lease,
// and by default a reviewer between looking and approving, and a revert after its plan.
type Pause int

// The places.
const (
	AfterDeciding Pause = iota
	AfterFirstRead
	// BeforeCall is after the caller's transaction has its snapshot, or after the read for IfVersion.
	BeforeCall
	// InApproval is after the approval of an action has run its decision again.
	InApproval
	// AfterFirstRevert is after a revert has read its rows, and has dealt with one commit.
	AfterFirstRevert
)

// String says where the place is.
func (p Pause) String() string {
	return [...]string{"meanwhile", "after its first read", "before the call", "while its action runs again", "after its first commit"}[p]
}

// IsWork reports whether the step is a unit of work: it goes through DB.Work, or Action.Run.
func (s Step) IsWork() bool {
	return s.With.HasAny(asWork) || s.Operation.Form == Work
}

// Decides reports whether the step has a decision of the service's.
func (s Step) Decides() bool {
	return s.Operation.decide != nil
}

// IsAction reports whether the step goes through an Action or a RowAction.
func (s Step) IsAction() bool {
	return s.Uses().HasAny(Actions | RowActions)
}

// Uses returns the features that the step itself puts to use.
func (s Step) Uses() Features {
	used := s.With | s.Operation.needs
	if s.Caller.IsOperator() {
		used |= Operators
	}
	return used
}

// Request says what the step asks for, without who asks or how.
func (s Step) Request() string {
	return strings.NewReplacer(
		"$id", fmt.Sprint(s.ID),
		"$other", fmt.Sprint(s.Other),
		"$of", s.Of,
		"$n", fmt.Sprint(s.N),
	).Replace(s.Operation.text)
}

// String returns the step's line in a script.
func (s Step) String() string {
	line := fmt.Sprintf("%d. %s %s", s.Label, s.Caller.User, s.Request())
	if s.With != 0 {
		line += fmt.Sprintf(" [%s]", s.With)
	}
	if s.With.Has(Edits) {
		line += fmt.Sprintf(", with the amount %d", s.Other)
	}
	if s.Override {
		line += ", with an override"
	}
	if s.RollBack && s.With.Has(WithTx) {
		line += ", and rolls back"
	}
	return line
}

// String lists the features and the steps.
func (s Script) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "features: %s\n", s.Features)
	writeSteps(&text, s.Steps, "")
	return text.String()
}

func writeSteps(text *strings.Builder, steps []Step, indent string) {
	for _, step := range steps {
		fmt.Fprintf(text, "%s%s\n", indent, step)
		if len(step.Meanwhile) > 0 {
			fmt.Fprintf(text, "%s   %s:\n", indent, step.Pause)
			writeSteps(text, step.Meanwhile, indent+"      ")
		}
		if len(step.Queue) > 0 {
			fmt.Fprintf(text, "%s   queued behind it:\n", indent)
			writeSteps(text, step.Queue, indent+"      ")
		}
	}
}

// MayCover returns the features that the script covers if all of its steps run.
func (s Script) MayCover() Features {
	return s.Features.Covered(usedBy(s.Steps))
}

func usedBy(steps []Step) Features {
	var used Features
	for _, step := range steps {
		used |= step.Uses() | usedBy(step.Meanwhile) | usedBy(step.Queue)
	}
	return used
}
