package history

import (
	"maps"
	"slices"
)

// previews checks that each approved action had the effect that its reviewer was shown. It goes by
// the rows that the approval decided on, which the linearization holds to be the real ones.
func (c *checker) previews() {
	for _, call := range c.Calls {
		if call.Shown == nil || !c.landed(call) {
			continue
		}
		if !maps.EqualFunc(call.Shown, call.changes(), Change.hasEffectOf) {
			c.report(Previews, "%s, which is %v", c.describe(call), call.changes())
		}
	}
}

// changes returns what a call's decision does to balances, by slot.
func (c Call) changes() map[int]Change {
	var before Bank
	for slot, row := range c.Seen {
		before[slot] = row
	}
	after := before
	c.Decide(&after)

	changes := map[int]Change{}
	for slot := range Slots {
		if before[slot].Balance != after[slot].Balance {
			changes[slot] = Change{From: before[slot].Balance, To: after[slot].Balance}
		}
	}
	return changes
}

// hasEffectOf reports whether two changes set a number to the same value, or move it by the same amount.
func (c Change) hasEffectOf(other Change) bool {
	return c.To == other.To || c.To-c.From == other.To-other.From
}

// closings checks that the close effect has been committed once for each closed review, and for no other.
func (c *checker) closings() {
	for id, state := range c.Reviews {
		want := []string{state}
		if state == "open" {
			want = nil
		}
		if !slices.Equal(c.Closings[id], want) {
			c.report(Closings, "review %s is %s, and its effect ran for %q", id, state, c.Closings[id])
		}
	}
}

// tellsOf reports whether a replay has the rows that another call wrote, and that call's edit.
func (c *checker) tellsOf(replay, first Call) bool {
	if replay.Mode == Once { // which replays only the service's own answer
		return true
	}
	var editedTo int64
	if first.Edited {
		editedTo = first.Amount
	}
	return replay.EditedTo == editedTo && c.lists(replay, first)
}

// lists reports whether a reply's list of written rows, if it has one, is what a call wrote.
func (c *checker) lists(reply, writer Call) bool {
	versions := map[int]int64{}
	for _, w := range c.wrote[writer.ID] {
		if w.Op != "touch" { // a guard is raised by a rule, and not by the decision
			versions[w.Slot] = w.After
		}
	}
	return reply.Listed == nil || maps.Equal(reply.Listed, versions)
}
