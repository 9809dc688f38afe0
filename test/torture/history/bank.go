package history

import (
	"fmt"
	"slices"
)

// A Bank is a few rows, by slot. No request touches two banks, so each has a short
// history of its own.
type Bank [Slots]Row

// The slots. Those below Spare are accounts with money, and always exist.
const (
	Guard     = 0 // the account that guards the holds
	Spare     = 3 // an account with no money, which is deleted and created again
	FirstHold = 4 // from here on, rows of a second table, which also come and go
	Job       = 7 // a row of a third table, which has tenants, owners and a trigger
	Slots     = 8
)

// A Row is an account, a hold or a job. The zero Row does not exist.
type Row struct {
	Version, Balance int64
	Status, Label    string // a job's label is its owner
	Beat, Runs       int64
	Doc              [2]int64
}

// Secret is in every text value but a status, and must be in no error or log.
const Secret = "s3cret"

// The limits.
const (
	HoldLimit = 100 // the most that a bank's holds may add up to
	JobLimit  = 200 // to which a trigger cuts a job's balance
	GateLimit = 50  // the most that an account may gain or lose without approval
)

// Home returns the tenant whose rows the request is about. Some accounts have none.
func (r Request) Home() string {
	tenants := []string{"", "red", "blue"}
	if r.Slot == Job {
		tenants[0] = "green"
	}
	return tenants[r.Bank%len(tenants)]
}

// Gated reports whether the request needs a person's approval.
func (r Request) Gated() bool {
	if r.Kind == Transfer && r.Half {
		return true
	}
	return (r.Kind == Add || r.Kind == Transfer) && r.Slot < FirstHold && max(r.Amount, -r.Amount) > GateLimit
}

// The statuses of an account.
const (
	New    = "new"
	Open   = "open"
	Frozen = "frozen"
)

// Moves is the lifecycle of an account.
var Moves = map[string][]string{New: {Open}, Open: {New, Frozen}, Frozen: {Open}}

// foresees reports whether the request's decision may be shown a write that has yet to land,
// as where commits are shared.
func (r Request) foresees() bool {
	alone := r.Kind.Looks() || r.Kind == Transfer || r.Kind == Delete || r.Attempts == 1 || r.IfVersion != 0
	return !alone && (r.Mode == "" || r.Mode == DependsOn || r.Mode == Once)
}

// Reads lists the slots that a request decides on. One that may be absent comes
// last, since a Work cannot hold on to an absence.
func (r Request) Reads() []int {
	switch r.Kind {
	case Survey:
		return []int{0, 1, 2, Spare}
	case Transfer:
		return []int{r.Slot, r.To, r.Watch}
	}
	return []int{r.Slot}
}

// Decide changes the values of the rows that the request reads, or refuses. The
// clients run it on what occ shows them, and the checks on what was really there.
func (r Request) Decide(b *Bank) (agreed bool) {
	row := &b[r.Slot]
	switch r.Kind {
	case Add, PlainAdd:
		agreed = r.Slot != Job || row.Balance < JobLimit || r.Amount < 0
		row.Balance += r.Amount
		return agreed
	case Beat:
		row.Beat++
	case Await:
		return row.Beat > r.Amount
	case Edit:
		row.Doc[r.To]++
	case Claim, Acquire:
		row.Runs++
	case Own:
		if row.Label == "" {
			row.Label = r.Actor
		} else {
			row.Label = ""
		}
	case Label:
		row.Label = fmt.Sprint(Secret, r.Number)
	case Move:
		agreed, row.Status = row.Status != r.Status, r.Status
		return agreed
	case Transfer:
		return r.transfer(b)
	case Create, PlainRecreate, PlainReplace:
		if *row = (Row{Balance: r.Amount}); r.Slot < FirstHold {
			row.Status = New
		}
	case Delete, PlainDelete:
		agreed, *row = row.Status != Frozen || r.Kind.Plain(), Row{}
		return agreed
	}
	return true
}

func (r Request) transfer(b *Bank) (agreed bool) {
	amount := r.Amount
	if r.Half {
		amount = b[r.Slot].Balance/2 + 1
	}
	b[r.Slot].Balance -= amount
	b[r.To].Balance += amount

	agreed = b[r.Watch].Status != Frozen
	if r.Receipt == 0 {
		return agreed
	}
	b[r.Receipt].Balance = 1 + amount/10
	// It refuses an overdraft itself, since a rule and a taken key may be reported in either order.
	return agreed && b[r.Slot].Balance >= 0
}

// Run is the specification: what a request would do if it had the bank to itself.
// It leaves the new versions open.
func (r Request) Run(before Bank) (Bank, Outcome) {
	absent := slices.ContainsFunc(r.Reads(), func(slot int) bool { return before[slot].Version == 0 })
	switch {
	case r.Kind == Create && !absent:
		return before, Invalid
	case r.Kind == Create, r.Kind == Survey, r.Kind == PlainRecreate, r.Kind == PlainReplace:
	case absent:
		return before, NotFound
	case r.IfVersion != 0 && r.IfVersion != before[r.Slot].Version:
		return before, Conflict
	case r.Kind == Clash:
		return before, Invalid
	}
	after := before
	agreed, owner := r.Decide(&after), before[Job].Label
	after[Job].Balance = min(after[Job].Balance, JobLimit)
	switch {
	case !agreed:
		return before, Refused
	case r.Receipt != 0 && before[r.Receipt].Version != 0:
		return before, Invalid
	case after.broken() != "", r.Kind == Move && !slices.Contains(Moves[before[r.Slot].Status], r.Status):
		return before, Violation
	case r.Slot == Job && (r.Kind == Add || r.Kind == Own) && owner != "" && owner != r.Actor:
		return before, Violation
	case r.Gated() && r.Mode == WithTx:
		return before, Invalid
	case r.Gated() && r.Review == "":
		return before, Held
	}
	return after, OK
}

// broken names a rule that the bank breaks, if any.
func (b Bank) broken() string {
	var held int64
	for slot, row := range b {
		if row.Balance < 0 {
			return "a balance is negative"
		}
		if slot >= FirstHold && slot < Job {
			held += row.Balance
		}
	}
	if held > HoldLimit {
		return "the holds are over their limit"
	}
	return ""
}

func (b Bank) money() (sum int64) {
	for _, row := range b[:FirstHold] {
		sum += row.Balance
	}
	return sum
}

// writes returns what a commit of the request must record, by slot.
func (r Request) writes() map[int]string {
	writes := map[int]string{}
	switch r.Kind {
	case Get, Survey, Await, Reject:
		return writes
	case PlainAdd, PlainDelete, PlainRecreate, PlainReplace:
		return map[int]string{r.Slot: "plain"}
	case Create:
		writes[r.Slot] = "insert"
	case Delete:
		writes[r.Slot] = "delete"
	case Transfer:
		writes[r.Slot], writes[r.To] = "update", "update"
	default:
		writes[r.Slot] = "update"
	}
	if r.Receipt != 0 {
		writes[r.Receipt] = "insert"
	}
	writesHold := r.Receipt != 0 || r.Slot >= FirstHold && r.Slot < Job
	if writesHold && writes[Guard] == "" {
		writes[Guard] = "touch"
	}
	return writes
}

func (b Bank) String() string { return fmt.Sprintf("%+v", [Slots]Row(b)) }
