package history

import (
	"slices"
	"testing"
	"time"
)

// A story builds the history of one bank, whose three accounts start with 100 each.
type story struct{ *History }

func account(version, balance int64) Row { return Row{Version: version, Balance: balance, Status: New} }

func newStory() story {
	start := Bank{0: account(1, 100), 1: account(1, 100), 2: account(1, 100), Job: {Version: 1}}
	return story{&History{Initial: []Bank{start}, Final: []Bank{start}, Reviews: map[string]string{}, Closings: map[string][]string{}}}
}

// call adds a call that runs from start to end, and returns it for more to be said.
func (s story) call(start, end time.Duration, r Request, outcome Outcome) *Call {
	s.Calls = append(s.Calls, Call{len(s.Calls), Span{start, end}, r, Reply{Outcome: outcome}})
	return &s.Calls[len(s.Calls)-1]
}

// wrote has the last call update an account, and leave it with a balance.
func (s story) wrote(slot int, balance int64) {
	row := &s.Final[0][slot]
	s.Writes = append(s.Writes, Write{Call: len(s.Calls) - 1, Slot: slot, Op: "update", Tenant: s.Calls[len(s.Calls)-1].Tenant, Before: row.Version, After: row.Version + 1})
	row.Version, row.Balance = row.Version+1, balance
}

// closed ends the review "r", with its effect.
func (s story) closed(state string) {
	s.Reviews["r"] = state
	s.Closings["r"] = append(s.Closings["r"], state)
}

// approvedDeposit has an action's deposit of 10 approved on the strength of a preview.
func (s story) approvedDeposit(shown Change) *Call {
	call := s.call(1, 2, Request{Kind: Add, Amount: 10, Key: "k", Action: true, Review: "r"}, OK)
	call.Seen = map[int]Row{0: s.Initial[0][0]}
	call.Shown = map[int]Change{0: shown}
	s.wrote(0, 110)
	s.closed("approved")
	return call
}

func (s story) read(start, end time.Duration, version, balance int64) {
	s.call(start, end, Request{Kind: Get}, OK).Seen = map[int]Row{0: account(version, balance)}
}

var (
	deposit = Request{Kind: Add, Amount: 10}
	keyed   = Request{Kind: Add, Amount: 10, Key: "k"}
)

func TestCheckReportsExactlyWhatIsWrong(t *testing.T) {
	for _, test := range []struct {
		name string
		tell func(s story)
		want []Property
	}{
		{"reads beside a write may see either side of it", func(s story) {
			s.call(1, 9, deposit, OK)
			s.wrote(0, 110)
			s.read(2, 3, 1, 100)
			s.read(4, 5, 2, 110)
		}, nil},
		{"a read goes back in time", func(s story) {
			s.call(1, 9, deposit, OK)
			s.wrote(0, 110)
			s.read(2, 3, 2, 110)
			s.read(4, 5, 1, 100)
		}, []Property{Linearizable}},
		{"an update is lost", func(s story) {
			s.call(1, 3, deposit, OK)
			s.wrote(0, 110)
			s.call(2, 4, deposit, OK)
			s.wrote(0, 110)
		}, []Property{Linearizable, Money}},
		{"an unknown outcome may land late, or never", func(s story) {
			s.call(1, 2, deposit, Killed)
			s.call(1, 2, deposit, Unknown)
			s.wrote(0, 110)
			s.read(3, 4, 1, 100)
		}, nil},
		{"a write hides behind an error", func(s story) {
			s.call(1, 2, deposit, Failed)
			s.wrote(0, 110)
		}, []Property{Promises}},
		{"a write hides behind an error, and from the audit trail too", func(s story) {
			s.call(1, 2, Request{Kind: Label}, Conflict)
			s.Final[0][0].Version++
		}, []Property{Linearizable}},
		{"an acknowledged write is gone", func(s story) { s.call(1, 2, deposit, OK) }, []Property{Money, Audit}},
		{"a write has two entries", func(s story) {
			s.call(1, 2, deposit, OK)
			s.wrote(0, 110)
			s.Writes = append(s.Writes, s.Writes[0])
		}, []Property{Audit, Versions}},
		{"an entry has no call", func(s story) { s.Writes = []Write{{Call: -1}} }, []Property{Audit}},
		{"a key is replayed", func(s story) {
			s.call(1, 2, keyed, Unknown)
			s.wrote(0, 110)
			s.call(3, 4, keyed, Replayed).Version = 2
		}, nil},
		{"a key is replayed with another version", func(s story) {
			s.call(1, 2, keyed, OK)
			s.wrote(0, 110)
			s.call(3, 4, keyed, Replayed).Version = 3
		}, []Property{Keys}},
		{"a key applies twice", func(s story) {
			s.call(1, 2, keyed, OK)
			s.wrote(0, 110)
			s.call(3, 4, keyed, OK)
			s.wrote(0, 120)
		}, []Property{Keys}},
		{"a key that never applied is replayed", func(s story) { s.call(1, 2, keyed, Replayed) }, []Property{Keys}},
		{"a new key is called reused", func(s story) { s.call(1, 2, keyed, KeyReused) }, []Property{Keys}},
		{"the repeat of an acknowledged key conflicts", func(s story) {
			s.call(1, 2, keyed, OK)
			s.wrote(0, 110)
			s.call(3, 4, keyed, Conflict)
		}, []Property{Keys}},
		{"a rejected review is applied", func(s story) {
			s.call(1, 2, Request{Kind: Add, Amount: 10, Review: "r"}, OK)
			s.wrote(0, 110)
			s.closed("rejected")
		}, []Property{Reviews}},
		{"an account is overdrawn", func(s story) {
			s.call(1, 2, Request{Kind: Add, Amount: -101}, OK)
			s.wrote(0, -1)
		}, []Property{Linearizable, Rules, Gates}},
		{"a rule is broken for a moment that nobody saw", func(s story) {
			s.call(1, 2, Request{Kind: Add, Amount: -101}, OK)
			s.wrote(0, -1)
			s.call(3, 4, deposit, OK)
			s.wrote(0, 9)
		}, []Property{Linearizable, Gates}},
		{"a gated write waits, and lands by its approval", func(s story) {
			s.call(1, 2, Request{Kind: Add, Amount: 60}, Held)
			s.call(3, 4, Request{Kind: Add, Amount: 60, Review: "r"}, OK)
			s.wrote(0, 160)
			s.closed("approved")
		}, nil},
		{"an approval moves a number as far as was shown", func(s story) { s.approvedDeposit(Change{50, 60}) }, nil},
		{"an approval sets a number to what was shown", func(s story) { s.approvedDeposit(Change{50, 110}) }, nil},
		{"an approval does something else", func(s story) { s.approvedDeposit(Change{100, 105}) }, []Property{Previews}},
		{"a replay keeps quiet about an edit", func(s story) {
			s.approvedDeposit(Change{100, 110}).Edited = true
			s.call(3, 4, keyed, Replayed).Version = 2
		}, []Property{Keys}},
		{"a result lists another version", func(s story) {
			s.call(1, 2, deposit, OK).Listed = map[int]int64{0: 3}
			s.wrote(0, 110)
		}, []Property{Audit}},
		{"a close effect is skipped", func(s story) { s.Reviews["r"] = "rejected" }, []Property{Closings}},
		{"a close effect runs twice", func(s story) {
			s.closed("rejected")
			s.closed("rejected")
		}, []Property{Closings}},
		{"a holder writes after its successor", func(s story) {
			for runs, start := range []time.Duration{2, 1} {
				call := s.call(start, 9-start, Request{Kind: Claim, Slot: Job, Tenant: "green"}, OK)
				call.Stored = map[int]Row{Job: {Version: int64(runs + 2), Runs: int64(runs + 1)}}
				s.wrote(Job, 0)
				s.Final[0][Job].Runs++
			}
		}, []Property{Leases}},
		{"another tenant finds nothing", func(s story) { s.call(1, 2, Request{Kind: Get, Slot: Job, Tenant: "red"}, NotFound) }, nil},
		{"another tenant reads a row", func(s story) { s.call(1, 2, Request{Kind: Get, Slot: Job, Tenant: "red"}, OK) }, []Property{Tenants}},
		{"a write is in another tenant's history", func(s story) {
			s.call(1, 2, deposit, OK)
			s.wrote(0, 110)
			s.Writes[0].Tenant = "red"
		}, []Property{Tenants}},
		{"a good write is called a violation", func(s story) { s.call(1, 2, deposit, Violation) }, []Property{Linearizable}},
		{"a row that exists is not found", func(s story) { s.call(1, 2, deposit, NotFound) }, []Property{Linearizable}},
		{"a stale IfVersion commits", func(s story) {
			s.call(1, 2, Request{Kind: Add, Amount: 10, IfVersion: 7}, OK)
			s.wrote(0, 110)
		}, []Property{Linearizable}},
		{"a transfer commits on a read that has gone stale", func(s story) {
			s.call(1, 9, Request{Kind: Transfer, Slot: 0, To: 1, Watch: 2, Amount: 10}, OK).Seen = map[int]Row{2: s.Initial[0][2]}
			s.wrote(0, 90)
			s.wrote(1, 110)
			s.call(2, 3, Request{Kind: Add, Slot: 2, Amount: 10}, OK)
			s.wrote(2, 110)
			s.read(4, 5, 1, 100)
		}, []Property{Linearizable}},
		{"a read may see a commit that a crash undid", func(s story) {
			s.call(1, 9, deposit, Unknown)
			s.read(2, 3, 2, 110)
			s.Crashes = []Span{{4, 5}}
		}, nil},
		{"but not after the crash", func(s story) {
			s.call(1, 9, deposit, Unknown)
			s.read(6, 7, 2, 110)
			s.Crashes = []Span{{4, 5}}
		}, []Property{Linearizable}},
		{"an error shows a value", func(s story) { s.call(1, 2, deposit, Failed).Error = "bad: " + Secret }, []Property{Leaks}},
		{"an error has no cause", func(s story) { s.call(1, 2, deposit, Unexpected) }, []Property{Errors}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newStory()
			test.tell(s)
			findings := s.Check()
			var got []Property
			for _, f := range findings {
				got = append(got, f.Property)
			}
			if slices.Sort(got); !slices.Equal(slices.Compact(got), slices.Sorted(slices.Values(test.want))) {
				t.Errorf("want findings against %q, got %v", test.want, findings)
			}
		})
	}
}
