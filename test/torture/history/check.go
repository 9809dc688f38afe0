package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Property is something that must hold of every history.
type Property string

// The properties.
const (
	Linearizable Property = "linearizable"
	Money        Property = "money is conserved"
	Keys         Property = "a key applies once"
	Reviews      Property = "a review applies once"
	Previews     Property = "an approval does what was shown"
	Closings     Property = "a close effect runs once"
	Promises     Property = "no write behind an error"
	Rules        Property = "no rule is broken"
	Audit        Property = "one audit entry for each write"
	Gates        Property = "no gated write lands unapproved"
	Leases       Property = "no lease has two writers"
	Tenants      Property = "nothing crosses a tenant"
	Versions     Property = "no version comes back"
	Errors       Property = "no unexpected error"
	Leaks        Property = "nothing leaks"
)

// A Finding is evidence that a property does not hold.
type Finding struct {
	Property Property
	Evidence string
}

func (f Finding) String() string { return fmt.Sprintf("BROKEN: %s: %s", f.Property, f.Evidence) }

type checker struct {
	*History
	// wrote holds each call's writes, which settles the calls whose outcome is unknown.
	// It cannot hide a fault: a write that it lacks, or invents, is not linearizable.
	wrote       map[int][]Write
	interrupted map[int][]Span
	asked       map[int]time.Duration // when each request was first sent, by its Number
	removals    map[int][]*Call       // those that landed, by bank
	findings    []Finding
}

// Check returns all that is wrong with the history.
func (h *History) Check() []Finding {
	c := &checker{History: h, wrote: map[int][]Write{}, interrupted: h.interruptions(), asked: map[int]time.Duration{}, removals: map[int][]*Call{}}
	for _, w := range h.Writes {
		if w.Call < 0 || w.Call >= len(h.Calls) || h.Calls[w.Call].Bank != w.Bank {
			c.report(Audit, "no call made %+v", w)
			continue
		}
		c.wrote[w.Call] = append(c.wrote[w.Call], w)
	}
	for i := range h.Calls {
		call := &h.Calls[i]
		if first, ok := c.asked[call.Number]; !ok || call.Start < first {
			c.asked[call.Number] = call.Start
		}
		if c.landed(*call) && (call.Kind == Delete || call.Kind.Plain() && call.Kind != PlainAdd) {
			c.removals[call.Bank] = append(c.removals[call.Bank], call)
		}
	}
	for _, check := range []func(){
		c.replies, c.audit, c.versions, c.money, c.rules, c.keys, c.reviews,
		c.previews, c.closings, c.gates, c.leases, c.tenants, c.linearizable,
	} {
		check()
	}
	return c.findings
}

func (c *checker) report(p Property, format string, args ...any) {
	c.findings = append(c.findings, Finding{p, fmt.Sprintf(format, args...)})
}

func (c *checker) landed(call Call) bool { return len(c.wrote[call.ID]) > 0 }

func (c *checker) describe(call Call) string {
	return fmt.Sprintf("call %d, %v to %v: %+v got %+v and wrote %+v",
		call.ID, call.Start, call.End, call.Request, call.Reply, c.wrote[call.ID])
}

func (c *checker) replies() {
	for _, call := range c.Calls {
		if c.landed(call) && call.Outcome != OK && call.Outcome != Unknown && call.Outcome != Killed {
			c.report(Promises, "%s", c.describe(call))
		}
		if call.Outcome == Unexpected {
			c.report(Errors, "%s", c.describe(call))
		}
		if !call.Kind.Plain() && strings.Contains(call.Error, Secret) {
			c.report(Leaks, "an error shows a value: %s", c.describe(call))
		}
	}
}

func (c *checker) audit() {
	for _, call := range c.Calls {
		if call.Outcome != OK && !c.landed(call) {
			continue
		}
		got := map[int]string{}
		for _, w := range c.wrote[call.ID] {
			got[w.Slot] += w.Op // a second entry spoils the first
		}
		if !maps.Equal(got, call.writes()) {
			c.report(Audit, "%s, where it should have written %v", c.describe(call), call.writes())
		}
		if !c.lists(call, call) {
			c.report(Audit, "its result lists other rows: %s", c.describe(call))
		}
	}
}

// versions checks what makes the version check sound, across deletes too.
func (c *checker) versions() {
	type version struct {
		bank, slot int
		number     int64
	}
	used := map[version]bool{}
	for bank, rows := range c.Initial {
		for slot, row := range rows {
			used[version{bank, slot, row.Version}] = true
		}
	}
	for _, w := range c.Writes {
		v := version{w.Bank, w.Slot, w.After}
		if w.After != 0 && used[v] {
			c.report(Versions, "%+v", w)
		}
		used[v] = true
	}
}

func (c *checker) money() {
	paidIn := make([]int64, len(c.Initial))
	for _, call := range c.Calls {
		if (call.Kind == Add || call.Kind == PlainAdd) && call.Slot < FirstHold && (call.Outcome == OK || c.landed(call)) {
			paidIn[call.Bank] += call.Amount
		}
	}
	for bank, final := range c.Final {
		if want := c.Initial[bank].money() + paidIn[bank]; final.money() != want {
			c.report(Money, "bank %d has %d, and should have %d", bank, final.money(), want)
		}
	}
}

// rules looks at the rows that anyone saw. The states between those are covered by
// the linearization, in which no step may break a rule.
func (c *checker) rules() {
	for bank, final := range c.Final {
		if rule := final.broken(); rule != "" {
			c.report(Rules, "%s in bank %d: %+v", rule, bank, final)
		}
	}
	for _, call := range c.Calls {
		if call.foresees() && call.Outcome != OK && call.Outcome != Refused {
			continue // no answer rests on what it saw
		}
		for _, rows := range []map[int]Row{call.Seen, call.Stored} {
			for slot, row := range rows {
				var alone Bank
				if alone[slot] = row; alone.broken() != "" {
					c.report(Rules, "%s: %s", alone.broken(), c.describe(call))
				}
			}
		}
	}
}

func (c *checker) reviews() {
	applied := map[string]int{}
	for _, call := range c.Calls {
		if call.Review != "" && c.landed(call) {
			applied[call.Review]++
		}
		if call.Kind == Reject && call.Outcome == OK && c.Reviews[call.Review] != "rejected" {
			c.report(Reviews, "the review is %q after %s", c.Reviews[call.Review], c.describe(call))
		}
		if call.Opened != "" && c.Reviews[call.Opened] == "" && !c.shaky(call) {
			c.report(Reviews, "the review is lost after %s", c.describe(call))
		}
	}
	for id, state := range c.Reviews {
		if n := applied[id]; n > 1 || (n == 1) != (state == "approved") {
			c.report(Reviews, "review %s is %s, and was applied %d times", id, state, n)
		}
	}
}

func (c *checker) gates() {
	for _, call := range c.Calls {
		if call.Gated() && call.Review == "" && c.landed(call) {
			c.report(Gates, "%s", c.describe(call))
		}
	}
}

// leases relies on runs being counted only under a lease: none may be between a grant and its write.
func (c *checker) leases() {
	for _, call := range c.Calls {
		if stored, ok := call.Stored[Job]; ok && call.Kind.Leased() && c.landed(call) && stored.Runs != call.Granted.Runs+1 {
			c.report(Leases, "%s", c.describe(call))
		}
	}
}

// tenants leaves the keys that two tenants share to keys.
func (c *checker) tenants() {
	for _, call := range c.Calls {
		blind := slices.Contains([]Outcome{NotFound, Taken, Failed, Killed}, call.Outcome) && call.Seen[Job] == Row{} && call.Granted == Row{}
		misfiled := slices.ContainsFunc(c.wrote[call.ID], func(w Write) bool { return w.Op != "plain" && w.Tenant != call.Home() })
		if misfiled || call.Tenant != call.Home() && (!blind || c.landed(call)) {
			c.report(Tenants, "%s", c.describe(call))
		}
	}
}
