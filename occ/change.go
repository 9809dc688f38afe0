package occ

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/value"
)

// An Op is what was done to a row. The names are stored in the audit trail.
type Op string

// The operations.
const (
	OpInsert Op = "insert"
	OpUpdate Op = "update"
	OpDelete Op = "delete"
	// OpTouch raised only the version, because the row guards others that changed.
	OpTouch Op = "touch"
	// OpOutside stands in a history for one or more writes that did not go through occ.
	OpOutside Op = "outside"
	// OpWork is a whole [DB.Work], in a [Span] or a [Review].
	OpWork Op = "work"

	opRead Op = "read" // the row must stay as it was seen
	opExec Op = "exec" // the user's own statements, on no row of ours
)

// A change is what a commit does to one row.
type change struct {
	Ref
	op       Op
	seen     reflect.Value // as it was read; none if it was absent, or is being inserted
	proposed reflect.Value // as the decision left it
	columns  []int         // in which the two differ
	// run is the user's code of an insert, which returns the new key, or of an exec.
	run func(ctx context.Context, tx any) (key any, err error)

	stored reflect.Value // as the write left it
	result reflect.Value // the row that a Work has given to the user, or none
}

// compare finds out what a decision changed. An update of nothing becomes a read.
func (ch *change) compare() error {
	if ch.op == OpDelete || !ch.seen.IsValid() {
		ch.proposed = reflect.Value{}
		return nil
	}
	ch.columns = ch.table.diff(ch.seen, ch.proposed)
	for _, i := range ch.columns {
		switch c := ch.table.columns[i]; {
		case c.Key > 0 || c.Version:
			return invalid("the decision changed %q of %s: a key and a version must be left alone", c.Name, ch.Ref)
		case !c.Writable:
			return invalid("the decision changed %q of %s, which the table's update does not write", c.Name, ch.Ref)
		}
	}
	if len(ch.columns) > 0 {
		ch.op = OpUpdate
	} else if ch.op != OpTouch {
		ch.op = opRead
	}
	return nil
}

func (ch *change) writes() bool { return ch.op != opRead && ch.op != opExec }

// maxMerged is the most versions that a decision is carried across. A row that is
// deleted and created again starts far above the old one, so a greater leap is taken
// for another row.
const maxMerged = 100_000

// survives reports whether the decision still holds on a fresh row: the columns
// that it depends on, and those that it wrote, are as it saw them.
func (ch *change) survives(fresh reflect.Value, depends []int) bool {
	leap := ch.table.versionOf(fresh) - ch.table.versionOf(ch.seen)
	if !fresh.IsValid() || leap < 0 || leap > maxMerged {
		return false
	}
	moved := func(i int) bool { return !value.Same(ch.seen.Field(i), fresh.Field(i)) }
	return !slices.ContainsFunc(depends, moved) && !slices.ContainsFunc(ch.columns, moved)
}

// rebase moves the change onto a fresh read of its row.
func (ch *change) rebase(fresh reflect.Value) {
	proposed := value.Addressable(fresh)
	for _, i := range ch.columns {
		proposed.Field(i).Set(ch.proposed.Field(i))
	}
	ch.seen = fresh
	if ch.op != OpDelete {
		ch.proposed = proposed
	}
}

// assignments says which of the generated update's assignments to keep.
func (ch *change) assignments() []bool {
	if !ch.table.generated {
		return nil
	}
	assign := make([]bool, len(ch.table.writes))
	for n, i := range ch.table.writes {
		assign[n] = slices.Contains(ch.columns, i)
	}
	return assign
}

// versionAfter returns the version that the commit leaves the row at.
func (ch *change) versionAfter() int64 {
	switch ch.op {
	case opExec:
		return 0
	case opRead:
		return ch.table.versionOf(ch.seen)
	}
	return ch.table.versionOf(ch.stored)
}
