package commit

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

type rig struct {
	*testing.T
	db    *fake.DB
	s     session.Session
	table *row.Table
}

func test(t *testing.T, fn func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		db, s := fake.New()
		fn(&rig{t, db, s, fake.Table()})
	})
}

// pay returns a unit that adds to an account as it is now. The key may be empty.
func (r *rig) pay(id, amount int64, key string) *Unit {
	u := &Unit{Changes: []row.Change{r.db.Decide(r.table, id, func(a *fake.Account) { a.Balance += amount })}}
	if key != "" {
		u.Key = &Key{Stored: []byte(key), Given: key}
	}
	return u
}

func (r *rig) commit(u *Unit, want Verdict) Outcome {
	r.Helper()
	o := Commit(r.Context(), r.s, u)
	fake.Equal(r, "the verdict", o.Verdict, want)
	return o
}

// holds checks the two balances, and the number of audit entries.
func (r *rig) holds(first, second, entries int64) {
	r.Helper()
	d := r.db.Data()
	fake.Equal(r, "balances and entries", []int64{d.Accounts[1].Balance, d.Accounts[2].Balance, int64(len(d.Entries))}, []int64{first, second, entries})
}

var errOverdrawn = errors.New("overdrawn")

func balance(r reflect.Value) int64 { return r.Field(fake.Balance).Int() }

func (r *rig) forbidOverdrafts() {
	r.table.Rules = append(r.table.Rules, row.Rule{Name: "funds", Check: func(_ context.Context, _ any, w *row.Write) error {
		switch balance(w.New) {
		case -1:
			return errOverdrawn
		case -2:
			panic("a bug")
		}
		return nil
	}})
}

func TestAUnitLandsWithItsKeyAndEntryAndIsLeftAsItWas(t *testing.T) {
	test(t, func(r *rig) {
		u := r.pay(1, 5, "key")
		result := r.commit(u, Committed).Results[0]
		d := r.db.Data()
		fake.Equal(r, "versions", []int64{result.Version(), d.Keys["key"].Version, d.Entries[0].VersionAfter}, []int64{2, 2, 2})
		fake.Equal(r, "the unit's version", r.table.Version(u.Changes[0].Proposed), 1)
		r.commit(u, Stale)
		r.commit(r.pay(1, 5, "key"), KeyTaken)
		r.holds(105, 100, 1)
	})
}

func TestAUnitThatChangesNothingSendsNothing(t *testing.T) {
	test(t, func(r *rig) {
		r.commit(r.pay(1, 0, ""), Committed)
		fake.Equal(r, "pieces of work", r.db.Begun.Load(), 0)
	})
}

func TestAWorkIsStaleIfARowThatItOnlyReadHasMoved(t *testing.T) {
	test(t, func(r *rig) {
		u := r.pay(1, 5, "")
		u.IsWork, u.Changes = true, append(u.Changes, r.pay(2, 0, "").Changes...)
		r.db.Write(2, func(a *fake.Account) { a.Balance = 7 })
		losses := r.commit(u, Stale).Conflicts
		fake.Equal(r, "the loss", []any{len(losses), losses[0].Text, balance(losses[0].Current)}, []any{1, "2", int64(7)})
		r.holds(100, 7, 0)
	})
}

func TestAChangeMovesOntoARowWhoseOtherColumnsHaveChanged(t *testing.T) {
	test(t, func(r *rig) {
		for want, depends := range map[Verdict]int{Committed: fake.Balance, Stale: fake.Status} {
			u := r.pay(1, 5, "")
			u.Changes[0].Depends = []row.Dependency{{Column: depends}}
			r.db.Write(1, func(a *fake.Account) { a.Status += "!" })
			r.commit(u, want)
		}
		fake.Equal(r, "the row", r.db.Data().Accounts[1], fake.Account{ID: 1, Owner: "a", Status: "new!!", Balance: 105, Version: 4})
	})
}

func TestFencesComeBeforeRulesAndRulesBeforeGates(t *testing.T) {
	test(t, func(r *rig) {
		r.table.Rules = []row.Rule{{Name: "large", Gate: func(*row.Write) bool { return true }}}
		r.forbidOverdrafts()
		u, lost := r.pay(1, -101, "key"), errors.New("lost")
		u.Fences = []Fence{{Query: func(context.Context, driver.Store) error { return sql.ErrNoRows }, Lost: lost}}
		fake.Is(r, r.commit(u, Refused).Err, lost)
		u.Fences = nil
		fake.Is(r, r.commit(u, Refused).Violations[0].Err, errOverdrawn)
		u = r.pay(1, -50, "key")
		fake.Equal(r, "the gates", r.commit(u, Held).Rules, []string{"large"})
		r.holds(100, 100, 0)
		u.Approved = true
		r.commit(u, Committed)
		r.holds(50, 100, 1)
	})
}

func TestAGuardIsTouchedAndOneThatIsMissingIsAViolation(t *testing.T) {
	test(t, func(r *rig) {
		guard := int64(2)
		r.table.Rules = []row.Rule{{
			Guard: func(reflect.Value) row.Ref { return r.table.Ref(guard) },
			Check: func(context.Context, any, *row.Write) error { return nil },
		}}
		touch := r.commit(r.pay(1, 5, ""), Committed).Results[1]
		fake.Equal(r, "the guard", []any{touch.Op, r.db.Data().Accounts[2].Version}, []any{row.Touch, int64(2)})
		guard = 3
		fake.Equal(r, "the rule", r.commit(r.pay(1, 5, ""), Refused).Violations[0].Rule, "guard")
		r.holds(105, 100, 2)
	})
}

func TestACommitLandsOnceWhateverBecomesOfItsMessages(t *testing.T) {
	for _, faults := range [][]fake.Fault{{fake.Deadlock}, {fake.Dropped}, {fake.Unanswered}, {fake.Dropped, fake.Deadlock, fake.Unanswered}} {
		for _, key := range []string{"", "key"} {
			test(t, func(r *rig) {
				r.db.Fail(faults...)
				fake.Equal(r, "the version", r.commit(r.pay(1, 5, key), Committed).Results[0].Version(), 2)
				r.holds(105, 100, 1)
			})
		}
	}
}

func TestALostReplyIsUnknownIfNothingCanTell(t *testing.T) {
	test(t, func(r *rig) {
		r.table.Audit = false
		r.db.Fail(fake.Unanswered)
		r.commit(r.pay(1, 5, ""), Unknown)

		u, began := r.pay(1, 5, "key"), time.Now()
		u.Fences = []Fence{{Query: func(context.Context, driver.Store) error { r.db.Down.Store(true); return nil }}}
		r.db.Fail(fake.Unanswered)
		r.commit(u, Unknown)
		fake.Equal(r, "how long it tried to find out", time.Since(began), session.RetryFor)
		r.holds(110, 100, 0)
	})
}

func TestUnitsShareOneTransactionAndEachFaresAsItWouldAlone(t *testing.T) {
	test(t, func(r *rig) {
		r.forbidOverdrafts()
		verdicts := func(units ...*Unit) (verdicts []Verdict) {
			var members []Member
			for _, u := range units {
				members = append(members, Member{r.Context(), u})
			}
			for _, o := range Group(r.Context(), r.s, members) {
				verdicts = append(verdicts, o.Verdict)
			}
			return verdicts
		}
		fake.Equal(r, "two that land", verdicts(r.pay(1, 1, "a"), r.pay(2, 1, "b")), []Verdict{Committed, Committed})
		fake.Equal(r, "pieces of work", r.db.Begun.Load(), 1)
		r.db.Fail(fake.Unanswered)
		fake.Equal(r, "two with a lost reply", verdicts(r.pay(1, -1, ""), r.pay(2, -1, "c")), []Verdict{Committed, Committed})
		fake.Equal(r, "a mixed group", verdicts(r.pay(1, -101, ""), r.pay(1, -102, ""), r.pay(1, 5, "d"), r.pay(2, 5, "d"), r.pay(1, 9, "")),
			[]Verdict{Refused, Panicked, Committed, KeyTaken, Stale})
		r.holds(105, 100, 5)
	})
}
