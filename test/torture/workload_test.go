//go:build unix

package torture

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/occkit/occkit/test/torture/history"
)

// A few banks are busy at a time, for a shift of so many calls. Few rows make for
// conflicts, and moving on keeps each bank's history short enough for Porcupine.
const (
	busyBanks = 3
	shift     = 1500
)

func banksFor(ops int) int { return busyBanks * (ops/shift + 2) }

// A workload makes up requests. Like a real caller, it acts on what earlier ones returned.
type workload struct {
	*rand.Rand
	drawn    int
	known    []history.Bank    // the rows as last heard of, for IfVersion
	followUp []history.Request // repeats, approvals and rejections
	spare    history.Request   // the last with a key that no other tenant has used yet
	galera   bool
}

func (w *workload) chance(percent int) bool { return w.IntN(100) < percent }

func pick[T any](w *workload, from ...T) T { return from[w.IntN(len(from))] }

// next returns requests for one client to make at once: mostly one.
func (w *workload) next() (requests []history.Request) {
	switch {
	case len(w.followUp) > 0:
		requests, w.followUp = append(requests, w.followUp[0]), w.followUp[1:]
		w.drawn++
	case w.chance(4):
		return w.crowd()
	case w.chance(22):
		requests = append(requests, w.inventForJob(w.bank()))
	default:
		requests = append(requests, w.invent())
	}
	r := &requests[0]
	r.Think, r.Timeout = 0, 0
	if w.chance(25) || r.Attempts == 1 && r.Review == "" { // to lose, and go to review
		r.Think = time.Duration(w.Int64N(int64(pick[time.Duration](w, 1, 1, 2, 10) * time.Millisecond)))
	}
	if w.chance(3) {
		r.Timeout = time.Duration(1 + w.Int64N(int64(pick[time.Duration](w, 1, 5, 25)*time.Millisecond)))
	} else if (r.Kind == history.Await || r.Kind.Leased()) && r.Review == "" {
		r.Timeout = 4 * leaseLife
	}
	return requests
}

func (w *workload) bank() int { return (w.drawn/shift*busyBanks + w.IntN(busyBanks)) % len(w.known) }

func (w *workload) draw(bank, slot int) history.Request {
	w.drawn++
	r := history.Request{Number: w.drawn, Bank: bank, Slot: slot, Amount: 1 + w.Int64N(60)}
	if r.Tenant = r.Home(); slot == history.Job {
		r.Actor = actorPrefix + pick(w, "one", "one", "two")
	}
	return r
}

// crowd returns updates of one row, which share their commits where the table does.
func (w *workload) crowd() (requests []history.Request) {
	bank, slot := w.bank(), pick(w, w.IntN(history.Spare), history.Job)
	for range 5 {
		r := w.draw(bank, slot)
		r.Kind, r.Amount, r.Attempts = history.Add, r.Amount*pick[int64](w, 1, -1), 3
		if slot == history.Job {
			r.Kind, r.To = pick(w, history.Add, history.Add, history.Add, history.Beat, history.Edit), w.IntN(2)
		}
		r.Action = slot != history.Job && w.chance(30)
		if w.chance(5) {
			r.Timeout = time.Duration(1 + w.Int64N(int64(25*time.Millisecond)))
		}
		if w.chance(40) {
			if r.Key = fmt.Sprint("key-", r.Number); w.chance(20) {
				requests = append(requests, r)
			}
		}
		requests = append(requests, r)
	}
	return requests
}

func (w *workload) inventForJob(bank int) history.Request {
	r := w.draw(bank, history.Job)
	r.Kind = pick(w, history.Get, history.Add, history.Add, history.Own, history.Beat, history.Beat,
		history.Edit, history.Edit, history.Edit, history.Claim, history.Acquire, history.Await)
	r.To, r.Amount = w.IntN(2), r.Amount*pick[int64](w, 1, 1, -1)
	switch {
	case w.chance(8):
		r.Tenant = stranger(r)
		return r
	case r.Kind == history.Get:
		return r
	case r.Kind == history.Await:
		beat := w.draw(bank, history.Job)
		beat.Kind, r.Amount = history.Beat, w.known[bank][history.Job].Beat
		w.followUp = append(w.followUp, beat)
		return r
	case r.Kind.Leased() && w.chance(25): // and another wants the row meanwhile
		rival := w.draw(bank, history.Job)
		rival.Kind, r.Stall = pick(w, history.Claim, history.Acquire), 3*leaseLife
		w.followUp = append(w.followUp, rival)
	}
	if w.addOptions(&r); r.Kind == history.Edit && r.Mode == "" {
		r.Mode = history.DependsOn
	}
	return r
}

// stranger returns another tenant than a request's own.
func stranger(r history.Request) string {
	return history.Request{Bank: r.Bank + 1, Slot: history.Job}.Home()
}

func (w *workload) invent() history.Request {
	r := w.draw(w.bank(), w.IntN(history.Spare))
	account := w.IntN(history.FirstHold)
	hold := history.FirstHold + w.IntN(history.Job-history.FirstHold)
	mortal := pick(w, history.Spare, hold, hold)
	switch n := w.IntN(100); {
	case n < 8:
		r.Kind, r.Slot = history.Get, w.IntN(history.Job)
	case n < 12:
		r.Kind = history.Survey
	case n < 38:
		r.Kind, r.Slot, r.Amount = history.Add, pick(w, r.Slot, r.Slot, hold), r.Amount*pick[int64](w, 1, -1)
	case n < 47:
		r.Kind, r.Slot = history.Label, pick(w, account, history.Spare)
	case n < 54:
		r.Kind, r.Slot, r.Status = history.Move, account, pick(w, history.New, history.Open, history.Open, history.Frozen)
	case n < 55:
		r.Kind, r.Slot = history.Clash, account
	case n < 73:
		order := w.Perm(history.Spare)
		r.Kind, r.Slot, r.To, r.Watch = history.Transfer, order[0], order[1], pick(w, order[2], order[2], history.Spare)
	case n < 83:
		r.Kind, r.Slot = history.Create, mortal
	case n < 90:
		r.Kind, r.Slot = history.Delete, mortal
	case n < 95:
		r.Kind, r.Amount = history.PlainAdd, 1+r.Amount%8
	default:
		r.Kind, r.Slot, r.Amount = pick(w, history.PlainDelete, history.PlainRecreate, history.PlainReplace), mortal, 0
	}
	if r.Slot == history.Spare {
		r.Amount = 0
	}
	if w.chance(50) {
		w.makeAction(&r)
	}
	if !r.Kind.Looks() && !r.Kind.Plain() {
		w.addOptions(&r)
	}
	return r
}

// makeAction turns a request that moves money between accounts into an action. Many are large
// enough to be held.
func (w *workload) makeAction(r *history.Request) {
	isTransfer := r.Kind == history.Transfer
	isAdd := r.Kind == history.Add && r.Slot < history.Spare
	if !isTransfer && !isAdd {
		return
	}
	r.Action = true
	if !isTransfer {
		return
	}
	switch w.IntN(4) {
	case 0:
		r.Half = true
	case 1, 2:
		r.Receipt = history.FirstHold + w.IntN(history.Job-history.FirstHold)
	}
	if w.chance(40) {
		r.Amount = history.GateLimit + 1 + w.Int64N(10)
	}
}

func (w *workload) addOptions(r *history.Request) {
	r.Attempts = pick(w, 1, 2, 3, 3)
	modes := []history.Mode{"", "", "", history.TakeTurn, history.NoTurn, history.NoTurn, history.WithTx, history.Once}
	switch r.Kind {
	case history.Transfer, history.Create:
	case history.Delete:
		modes = append(modes, history.Lock)
	default:
		modes = append(modes, history.Lock, history.DependsOn)
	}
	if r.Mode = pick(w, modes...); r.Kind == history.Label && w.chance(50) {
		r.Mode, r.Attempts = history.NoTurn, 1
	}
	if r.Action && r.Kind == history.Add && r.Mode == history.WithTx { // which a RowAction lacks
		r.Mode = ""
	}
	if w.galera && (r.Mode == history.Lock || r.Mode == history.WithTx) { // which are refused there
		r.Mode = ""
	}
	if r.Kind != history.Transfer && r.Kind != history.Create && r.Slot != history.Job && r.Mode != history.WithTx && w.chance(12) {
		r.IfVersion = w.known[r.Bank][r.Slot].Version
	}
	if r.Mode == history.Once || w.chance(40) {
		if w.spare.Key != "" && w.spare.Tenant != r.Tenant && w.chance(20) {
			r.Key, w.spare.Key = w.spare.Key, ""
		} else {
			r.Key = fmt.Sprint("key-", r.Number)
			w.spare = *r
		}
		if w.chance(20) { // a duplicate that races it
			w.followUp = append(w.followUp, *r)
		}
	}
}

// callReviewers has a request's review settled, or left open.
func (w *workload) callReviewers(r history.Request, review string) {
	verdict := r
	verdict.Review, verdict.IfVersion = review, 0
	if !r.Action || r.Mode != history.DependsOn { // an action may run again with its DependsOn
		verdict.Mode = ""
	}
	if w.chance(5) {
		foreign := verdict
		foreign.Tenant = stranger(r)
		w.followUp = append(w.followUp, foreign)
	}
	for range pick(w, 0, 1, 1, 2) { // two reviewers may race
		if w.chance(15) || r.Kind.Leased() { // an approval is under no lease
			verdict.Kind = history.Reject
		}
		if r.Action && !verdict.Edited && w.chance(25) {
			verdict.Edited = true
			verdict.Amount += r.Amount / max(r.Amount, -r.Amount) // one further from 0
		}
		w.followUp = append(w.followUp, verdict)
	}
	if r.Half { // and the balance moves while they look
		rival := w.draw(r.Bank, r.Slot)
		rival.Kind, rival.Amount = history.PlainAdd, 2+rival.Amount%8
		w.followUp = append(w.followUp, rival)
	}
}

// learn takes in a reply. Follow-ups beget fewer than themselves, so they die out.
func (w *workload) learn(call history.Call) {
	for _, rows := range []map[int]history.Row{call.Seen, call.Stored} {
		for slot, row := range rows {
			w.known[call.Bank][slot] = row
		}
	}
	r := call.Request
	if call.Opened != "" {
		w.callReviewers(r, call.Opened)
	}
	if r.Review != "" && call.Outcome != history.OK && w.chance(40) {
		w.followUp = append(w.followUp, r)
	}
	if r.Key == "" || r.Review != "" {
		return
	}
	switch call.Outcome {
	case history.Unknown, history.Killed, history.Failed:
		if w.chance(75) {
			w.followUp = append(w.followUp, r)
		}
	default:
		if r.Kind == history.Add && r.Mode != history.Once && w.chance(20) { // another request, the same key
			r.Number, r.Amount = -call.ID-1, 2*r.Amount
		}
		if w.chance(20) {
			w.followUp = append(w.followUp, r)
		}
	}
}
