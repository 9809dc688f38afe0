package revert

import (
	"cmp"
	"slices"

	"github.com/occkit/occkit/occ/internal/row"
)

// An undo is what reverts one operation.
type undo struct {
	changes []row.Change
	// after has the rows as the changes would leave them.
	after map[*trail]rowState
	// places says where in changes those of each row are.
	places map[*trail][]int
}

func newUndo() *undo { return &undo{after: map[*trail]rowState{}, places: map[*trail][]int{}} }

// add adds the change that undoes one entry. The calls of one transaction can have written a row several
// times, but a commit writes it once, unless it deletes the row and inserts another. So a change is merged
// into the one before it on the same row.
func (u *undo) add(tr *trail, ch row.Change) {
	places := u.places[tr]
	if len(places) == 0 || ch.Op == row.Insert {
		u.append(tr, ch)
		return
	}
	last := len(places) - 1
	earlier := &u.changes[places[last]]
	if ch.Op != row.Delete {
		mergeUpdate(earlier, ch)
		return
	}

	// Nothing that was to be written to the row matters any more.
	isStored := earlier.Op != row.Insert
	ch.Seen = earlier.Seen
	earlier.Op = row.Read
	u.places[tr] = places[:last]
	if isStored {
		u.append(tr, ch)
	}
}

func (u *undo) append(tr *trail, ch row.Change) {
	u.places[tr] = append(u.places[tr], len(u.changes))
	u.changes = append(u.changes, ch)
}

// finish removes the changes that a delete has done away with.
func (u *undo) finish() {
	u.changes = slices.DeleteFunc(u.changes, func(ch row.Change) bool { return !ch.Writes() })
}

// mergeUpdate has an insert, an update or a touch also do what a later update or touch does.
func mergeUpdate(into *row.Change, update row.Change) {
	into.Proposed = update.Proposed
	if update.Restore != nil {
		into.Restore = cmp.Or(into.Restore, new(row.Restore))
		for n, column := range update.Restore.Columns {
			into.Restore.Set(column, update.Restore.Values[n])
		}
	}
	if into.Op == row.Insert {
		return
	}
	into.Touches = into.Touches || update.Touches
	if into.Restore != nil {
		into.SetColumns(slices.Sorted(slices.Values(into.Restore.Columns)))
	}
}
