package review

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/row"
)

// A review holds values, which its agent worked out from rows that have moved on since. Package
// validity says what has changed, and this file says what follows for the approval:
//
//	nothing that it depends on has changed        apply it
//	something has, and it is of several rows      refuse
//	a number has, or a guard was touched,
//	  and it writes a number                      refuse
//	otherwise                                     ask to confirm each column that is overwritten

// An Obstacle is a reason why a review cannot be approved, whatever its reviewer confirms.
type Obstacle string

// The obstacles. Package occ exports and documents them.
const (
	RowReplaced   Obstacle = "row_replaced"
	RowsChanged   Obstacle = "rows_changed"
	NumberChanged Obstacle = "number_changed"
	GuardTouched  Obstacle = "guard_touched"
)

// A Column sets the three sides of a column beside each other. A side that does not exist is
// the zero Value. The fields are as in occ.ReviewColumn.
type Column struct {
	Index                   int
	Seen, Proposed, Current reflect.Value
	Writes, Moved, Conflict bool
	Confirm                 string
}

// judge finds the proposal's obstacle, and compares its columns.
func (p *Proposal) judge() {
	for n := range p.Items {
		it := &p.Items[n]
		obstacle := it.obstacle(len(p.Items) > 1)
		isFirst := obstacle != "" && p.Obstacle == ""
		isGraver := obstacle == RowReplaced && p.Obstacle != RowReplaced
		if isFirst || isGraver {
			p.Obstacle, p.obstructed = obstacle, it
		}
	}
	for n := range p.Items {
		it := &p.Items[n]
		for i, column := range it.Table.Columns {
			if !column.Version {
				it.Columns = append(it.Columns, p.compare(n, i))
			}
		}
	}
}

// obstacle returns what in one row keeps its review from being approved, or "".
func (it *Item) obstacle(ofSeveralRows bool) Obstacle {
	switch {
	case it.isValid():
		return ""
	case it.answer.Identity != auditlog.SameRow:
		return RowReplaced
	case ofSeveralRows:
		return RowsChanged
	case !it.writesNumber():
		return ""
	case slices.ContainsFunc(it.answer.Conflicting, it.numberHasChanged):
		return NumberChanged
	case it.touched:
		return GuardTouched
	}
	return ""
}

// compare returns column i of the nth row.
func (p *Proposal) compare(n, i int) Column {
	it := &p.Items[n]
	ch := &it.decided
	assigns := slices.Contains(ch.Columns, i)

	c := Column{Index: i, Seen: it.seen[i], Writes: assigns || ch.Op == row.Delete}
	if assigns {
		c.Proposed = ch.Proposed.Field(i)
	} else if ch.Op != row.Delete {
		c.Proposed = c.Seen
	}
	if !it.Current.IsValid() {
		return c
	}
	c.Current = it.Current.Field(i)
	c.Moved = !ch.Seen.IsValid() || slices.Contains(it.answer.Changed, i)

	isWork := p.review.Operation == Work
	c.Conflict = it.needsConfirmation(i, isWork) || it.causes(p.Obstacle, i)
	if !c.Conflict || p.Obstacle != "" { // no confirmation gets past an obstacle
		return c
	}
	c.Confirm = it.Table.Columns[i].Name
	if isWork {
		c.Confirm = fmt.Sprint(n, ".", c.Confirm)
	}
	return c
}

// needsConfirmation reports whether approval would act on a change to a column that the decision
// did not see: by writing over it, by deleting it or, in a work, by disregarding it.
func (it *Item) needsConfirmation(i int, isWork bool) bool {
	ch := &it.decided
	if !slices.Contains(ch.Columns, i) {
		return (isWork || ch.Op == row.Delete) && slices.Contains(it.answer.Conflicting, i)
	}
	if !slices.Contains(it.overwritten, i) {
		return false
	}
	// That another writer has set the proposed value is harmless, unless the rest of a work is its price.
	return isWork || !it.isAlreadySet(i)
}

// causes reports whether the change to a column is part of the reason for an obstacle.
func (it *Item) causes(obstacle Obstacle, i int) bool {
	if !slices.Contains(it.answer.Conflicting, i) {
		return false
	}
	return obstacle == RowsChanged || obstacle == NumberChanged && it.numberHasChanged(i)
}
