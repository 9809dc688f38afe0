package history

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchFor bounds the search in one bank, which takes milliseconds.
const searchFor = 2 * time.Minute

// linearizable looks for an order of each bank's calls that agrees with the clock,
// in which each does what it would have done alone, and that ends in the final rows.
func (c *checker) linearizable() {
	banks := make([][]porcupine.Operation, len(c.Initial))
	for i := range c.Calls {
		call := &c.Calls[i]
		end := int64(call.End)
		switch {
		case !c.landed(*call) && !c.informative(*call):
			continue
		case c.landed(*call) && call.Outcome != OK:
			end = math.MaxInt64 - 2 // it may have landed long after the call
		}
		banks[call.Bank] = append(banks[call.Bank], porcupine.Operation{Input: call, Call: int64(call.Start), Return: end})
	}
	for bank, calls := range banks {
		model := porcupine.Model{
			Init: func() any { return c.Initial[bank] },
			Step: func(state, input, _ any) (bool, any) {
				if call, ok := input.(*Call); ok {
					return c.step(state.(Bank), call)
				}
				return state == c.Final[bank], state
			},
		}
		calls = append(calls, porcupine.Operation{Call: math.MaxInt64 - 1, Return: math.MaxInt64})
		switch result, info := porcupine.CheckOperationsVerbose(model, calls, searchFor); result {
		case porcupine.Unknown:
			c.report(Linearizable, "bank %d: no order was found in %v", bank, searchFor)
		case porcupine.Illegal:
			c.report(Linearizable, "bank %d: %s", bank, c.deadEnd(bank, calls, info))
		}
	}
}

// informative reports whether a call that wrote nothing says something about the rows.
func (c *checker) informative(call Call) bool {
	if call.Kind == Reject || call.Tenant != call.Home() || c.shaky(call) {
		return false
	}
	switch call.Outcome {
	case OK:
		return call.Kind.Looks()
	case NotFound:
		return !c.outlived(call)
	case Replayed, Refused, Violation, Invalid:
		return true
	case Held: // with a key, it may only have found its review
		return call.Key == ""
	case Conflict: // any other may give up whenever it likes
		return call.IfVersion != 0
	}
	return false
}

// outlived reports whether a row of an approval's proposal may have been deleted since it was
// first asked for. A new row under the same key is not the one that the proposal is for.
func (c *checker) outlived(approval Call) bool {
	if approval.Review == "" {
		return false
	}
	asked := c.asked[approval.Number]
	return slices.ContainsFunc(c.removals[approval.Bank], func(call *Call) bool {
		return slices.Contains(approval.Reads(), call.Slot) && call.Start < approval.End && (call.End > asked || call.Outcome != OK)
	})
}

// shaky reports whether a call may have read a commit that a crash then undid: it ran
// before the crash, and beside a call that the crash interrupted. InnoDB without a
// binary log allows that, and so does PostgreSQL once a wait for its standby is cancelled.
// The writer of such a commit is never told that it landed.
func (c *checker) shaky(call Call) bool {
	return slices.ContainsFunc(c.interrupted[call.Bank], func(s Span) bool { return call.Start <= s.End && s.Start < call.End })
}

// interruptions returns, by bank, the time from the start of each call that a crash
// interrupted until that crash.
func (h *History) interruptions() map[int][]Span {
	spans := map[int][]Span{}
	for _, crash := range h.Crashes {
		for i := range h.Calls {
			if call := &h.Calls[i]; call.Start < crash.End && call.End > crash.Start {
				spans[call.Bank] = append(spans[call.Bank], Span{call.Start, crash.End})
			}
		}
	}
	return spans
}

// step reports whether a call can have taken effect on these rows, and what it left.
func (c *checker) step(before Bank, call *Call) (bool, Bank) {
	if call.Outcome == Replayed && !c.landed(*call) {
		return before.has(call.Seen), before
	}
	after, outcome := call.Run(before)
	if !c.landed(*call) {
		shown := outcome != OK && outcome != Refused || before.has(call.Seen)
		return outcome == call.Outcome && shown, before
	}
	if outcome != OK || !before.suits(call) {
		return false, before
	}
	for _, w := range c.wrote[call.ID] {
		version := before[w.Slot].Version
		switch {
		case w.Op == "plain" && w.Balance != after[w.Slot].Balance,
			w.Op != "plain" && w.Before != version,
			after[w.Slot].Version != 0 && w.After <= version, // a row that lives on
			call.Outcome == OK && call.Version != 0 && w.Slot == call.Slot && w.After != call.Version:
			return false, before
		}
		after[w.Slot].Version = w.After
	}
	return after.has(call.Stored), after
}

// suits reports whether a decision may be committed on these rows.
func (b Bank) suits(call *Call) bool {
	if seen, ok := call.Seen[Job]; ok { // whose table ignores beats
		if b[Job].Version = seen.Version; call.Kind != Beat {
			b[Job].Beat = seen.Beat
		}
	}
	return call.Mode == DependsOn || b.has(call.Seen)
}

func (b Bank) has(rows map[int]Row) bool {
	for slot, row := range rows {
		if b[slot] != row {
			return false
		}
	}
	return true
}

// deadEnd shows where the longest order stops, and the calls that could not follow.
func (c *checker) deadEnd(bank int, calls []porcupine.Operation, info porcupine.LinearizationInfo) string {
	var longest []porcupine.Operation
	for _, order := range info.PartialLinearizationsOperations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var lines []string
	state, placed := c.Initial[bank], map[any]bool{}
	for i, op := range longest {
		call := op.Input.(*Call)
		_, state = c.step(state, call)
		if placed[call] = true; i >= len(longest)-4 {
			lines = append(lines, "after "+c.describe(*call))
		}
	}
	lines = append(lines, "the rows are "+state.String()+", and none of these can come next:")
	calls = slices.DeleteFunc(slices.Clone(calls), func(op porcupine.Operation) bool { return placed[op.Input] })
	due := int64(math.MaxInt64)
	for _, op := range calls {
		due = min(due, op.Return)
	}
	for _, op := range calls {
		if call, ok := op.Input.(*Call); ok && op.Call <= due {
			lines = append(lines, c.describe(*call))
		} else if op.Call <= due {
			lines = append(lines, "the final rows, "+c.Final[bank].String())
		}
	}
	return "\n\t" + strings.Join(lines, "\n\t")
}
