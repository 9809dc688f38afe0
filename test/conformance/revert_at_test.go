package conformance

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// A past is a history whose entries lie an hour apart.
type past struct {
	*world
	v     *service
	began time.Time
	hours int
}

func (w *world) past(s setup) *past {
	return &past{world: w, v: w.open(s), began: time.Now().Add(-100 * time.Hour).Truncate(time.Hour)}
}

// next moves the entries of a write to the next hour. The first is hour 1.
func (p *past) next(err error) {
	p.Helper()
	p.ok(err)
	p.hours++
	p.sql(fmt.Sprintf("UPDATE occ_audit SET created_at = %d WHERE created_at > %d", p.hour(p.hours).UnixMicro(), p.hour(p.hours).UnixMicro()))
}

func (p *past) hour(n int) time.Time { return p.began.Add(time.Duration(n) * time.Hour) }

// balances spells what At says of an account, a little after each hour from 0 on.
func (p *past) balances(id int64) (all []string) {
	p.Helper()
	for n := range p.hours + 1 {
		a, err := p.v.accounts.At(p.ctx, id, p.hour(n).Add(time.Minute))
		switch {
		case errors.Is(err, occ.ErrUnknownHistory):
			all = append(all, "unknown")
		case errors.Is(err, occ.ErrNotFound):
			all = append(all, "none")
		default:
			p.ok(err)
			all = append(all, fmt.Sprint(a.Balance))
		}
	}
	return all
}

func TestAtGivesARowAsItWasOrSaysThatThisIsUnknown(t *testing.T) {
	each(t, func(w *world) {
		p := w.past(revertible())
		accounts := p.v.accounts
		p.next(failed(accounts.Insert(w.ctx, ownAccount(7))))
		second, err := accounts.Update(w.ctx, 7, add(1))
		p.next(err)
		p.next(failed(accounts.Update(w.ctx, 7, set(func(a *account) { a.Balance, a.Status = 2, "open" }))))
		p.next(failed(accounts.Delete(w.ctx, 7, nil)))
		p.next(failed(accounts.Insert(w.ctx, ownAccount(7))))
		p.next(failed(accounts.Update(w.ctx, 7, add(5))))
		w.equal("the balances", p.balances(7), []string{"none", "0", "1", "2", "none", "0", "5"})
		then, err := accounts.At(w.ctx, 7, p.hour(2))
		w.equal("the whole row", []any{then, err}, []any{second.Row, nil})

		// The delete has all of the first row, so that stays known.
		w.interfere(7)
		p.next(failed(accounts.Update(w.ctx, 7, add(1))))
		w.equal("after plain SQL", p.balances(7), []string{"none", "0", "1", "2", "none", "unknown", "unknown", "7"})

		w.ok(failed(p.v.PruneHistory(w.ctx, time.Since(p.hour(2))-time.Minute)))
		w.equal("after pruning", p.balances(7)[:4], []string{"unknown", "unknown", "unknown", "2"})
		w.equal("a row with no history", p.balances(1)[7], "unknown")
		w.is(failed(w.open(setup{}).accounts.At(w.ctx, 7, p.hour(3))), occ.ErrInvalid)
	})
}

func TestAtDoesNotGuessAcrossAWriteThatKeptNoValues(t *testing.T) {
	each(t, func(w *world) {
		p := w.past(revertible())
		p.next(failed(p.v.accounts.Update(w.ctx, 1, add(1))))
		p.next(failed(w.open(setup{}).accounts.Update(w.ctx, 1, add(1))))
		p.next(failed(p.v.accounts.Update(w.ctx, 1, add(1))))
		w.equal("the balances", p.balances(1), []string{"unknown", "unknown", "102", "103"})
	})
}
