package lease

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

const life = 30 * time.Second

type rig struct {
	*testing.T
	*Renewer
	db     *fake.DB
	s      session.Session
	poller *poll.Poller
}

func test(t *testing.T, fn func(r rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{T: t, poller: poll.New()}
		defer r.poller.Close()
		r.db, r.s = fake.New()
		r.Renewer = NewRenewer(r.poller, func(context.Context, string, error) {})
		fn(r)
	})
}

// take tries for a row's claim, whether or not that is held.
func (r rig) take(row, actor string) (Lease, driver.Lease, bool) {
	r.Helper()
	l := NewToken(r.s.Scope.Name(row)).Lease(r.s.Scope, actor)
	l.TTL = life
	before, _, err := Claims(r.Context(), r.s, l.Name)
	fake.Is(r, err, nil)
	stored := driver.Lease{Name: l.Name, Holder: l.Holder, Actor: actor, Life: life.Microseconds()}
	taken, err := Take(r.Context(), r.s, &stored, before[0], nil)
	fake.Is(r, err, nil)
	return l, stored, taken
}

// keep takes a claim and keeps it. Lost gets the time that it lasted.
func (r rig) keep(row string, bound time.Duration) (l Lease, lost chan time.Duration, stop func()) {
	l, _, _ = r.take(row, "")
	lost, began := make(chan time.Duration, 1), time.Now()
	return l, lost, r.KeepAlive(r.Context(), r.s, l, bound, func() { lost <- time.Since(began) })
}

func (r rig) free(row string) bool {
	return r.db.Data().Leases[string(r.s.Scope.Name(row))].HeldUntil < time.Now().UnixMicro()
}

func TestAClaimIsTakenOnlyOnceItHasRunOutAndRemembersWhoLetIt(t *testing.T) {
	test(t, func(r rig) {
		first, _, _ := r.take("row", "a")
		_, _, taken := r.take("row", "b")
		fake.Equal(r, "it is taken while it is held", taken, false)
		var stored driver.Lease
		for _, actor := range []string{"b", "a", "c"} {
			time.Sleep(life + time.Microsecond)
			_, stored, taken = r.take("row", actor)
		}
		fake.Equal(r, "the last", []any{taken, stored.Claims, PreviousHolders(stored)}, []any{true, int64(4), []string{"b", "a"}})
		_, err := first.Stored(r.Context(), r.s)
		fake.Is(r, err, failure.ErrLeaseLost)

		for n := range 2 * maxPreviousHolders {
			time.Sleep(life + time.Microsecond)
			_, stored, _ = r.take("row", fmt.Sprint(n))
		}
		fake.Equal(r, "actors that are remembered", len(PreviousHolders(stored)), maxPreviousHolders)
	})
}

func TestAClaimIsTakenAndReleasedInSpiteOfLostReplies(t *testing.T) {
	test(t, func(r rig) {
		for n, fault := range []fake.Fault{fake.Unanswered, fake.Dropped, fake.Unanswered, fake.Deadlock} {
			r.db.Fail(fault)
			l, stored, taken := r.take("row", "")
			fake.Equal(r, "the claim", []any{taken, stored.Claims}, []any{true, int64(n + 1)})
			r.db.Fail(fault)
			fake.Is(r, l.Fail(r.Context(), r.s), nil)
		}
	})
}

func TestAClaimThatIsWithdrawnIsNotCounted(t *testing.T) {
	test(t, func(r rig) {
		for want := range int64(3) {
			l, stored, _ := r.take("row", "")
			fake.Is(r, l.Withdraw(r.Context(), r.s, stored.Claims == 1), nil)
			l, stored, _ = r.take("row", "")
			fake.Equal(r, "claims", stored.Claims, want+1)
			fake.Is(r, l.Fail(r.Context(), r.s), nil)
		}
	})
}

func TestALeaseIsKeptUntilItIsStoppedAndABriefOneCostsNothing(t *testing.T) {
	test(t, func(r rig) {
		_, lost, stop := r.keep("long", time.Hour)
		for range 600 {
			time.Sleep(time.Second)
			fake.Equal(r, "it is free", r.free("long"), false)
		}
		stop()
		_, _, stop = r.keep("brief", time.Hour)
		before := r.db.Begun.Load()
		time.Sleep(time.Second)
		stop()
		time.Sleep(time.Hour)
		fake.Equal(r, "queries and losses", []int{int(r.db.Begun.Load() - before), len(lost)}, []int{0, 0})
	})
}

func TestALeaseIsLostWhenItRunsOutAfterItsBound(t *testing.T) {
	for bound, want := range map[time.Duration]time.Duration{time.Second: life, 10*life - time.Second: 11 * life} {
		test(t, func(r rig) {
			_, lost, _ := r.keep("row", bound)
			fake.Equal(r, "how long it lasted", <-lost, want)
			time.Sleep(time.Microsecond)
			fake.Equal(r, "it is free", r.free("row"), true)
		})
	}
}

func TestALeaseOutlastsAShortOutageButNotOneAsLongAsItself(t *testing.T) {
	test(t, func(r rig) {
		_, lost, _ := r.keep("row", time.Hour)
		r.db.Down.Store(true)
		time.Sleep(life * 3 / 4)
		r.db.Down.Store(false)
		time.Sleep(life * 13 / 4)
		fake.Equal(r, "it is lost or free", len(lost) > 0 || r.free("row"), false)
		r.db.Down.Store(true)
		if outage := <-lost - 4*life; outage < life*4/5 || outage > life+time.Second {
			r.Fatalf("it was given up after an outage of %v", outage)
		}
	})
}

func TestALeaseOutlastsAPollerThatIsHeldUpButNotOneThatIsClosed(t *testing.T) {
	test(t, func(r rig) {
		_, lost, _ := r.keep("row", time.Hour)
		_ = r.poller.RunExclusively(r.Context(), 10*life, func(ctx context.Context) error {
			<-ctx.Done()
			fake.Equal(r, "it is lost or free", len(lost) > 0 || r.free("row"), false)
			return nil
		})
		r.poller.Close()
		fake.Equal(r, "how long it lasted", <-lost, 10*life)
	})
}

func TestOneLeaseThatIsLostAmongManyCostsFewQueries(t *testing.T) {
	test(t, func(r rig) {
		var losses []chan time.Duration
		for n := range 600 {
			_, lost, _ := r.keep(fmt.Sprint(n), time.Hour)
			losses = append(losses, lost)
		}
		time.Sleep(life + time.Second)
		r.db.With(func(d *fake.Data) { delete(d.Leases, string(r.s.Scope.Name("77"))) })
		before := r.db.Begun.Load()
		<-losses[77]
		synctest.Wait()
		if queries := r.db.Begun.Load() - before; queries > 25 {
			r.Errorf("it took %d queries", queries)
		}
		time.Sleep(2 * life)
		for n, lost := range losses {
			fake.Equal(r, fmt.Sprint(n, " is lost too"), len(lost) > 0 || r.free(fmt.Sprint(n)) && n != 77, false)
		}
	})
}

func TestASlowDatabaseDoesNotMakeEveryLeaseRenewAlone(t *testing.T) {
	test(t, func(r rig) {
		var losses []chan time.Duration
		for n := range 200 {
			_, lost, _ := r.keep(fmt.Sprint(n), time.Hour)
			losses = append(losses, lost)
		}
		time.Sleep(life + time.Second)
		before := r.db.Begun.Load()
		r.db.With(func(*fake.Data) { // no statement gets an answer meanwhile
			time.Sleep(life / 3)
			if queries := r.db.Begun.Load() - before; queries > 20 {
				r.Errorf("%d queries were sent to it", queries)
			}
		})
		time.Sleep(life)
		for n, lost := range losses {
			fake.Equal(r, fmt.Sprint(n, " is lost"), len(lost) > 0 || r.free(fmt.Sprint(n)), false)
		}
	})
}

func FuzzATokenHasOneSpellingAndOneHolder(f *testing.F) {
	text := Token{1, 2, 255}.String()
	for _, seed := range []string{text, "", text[1:], text + "A", "\n" + text[1:], text[:62] + "==", strings.Repeat("\r\n", 32), strings.Repeat("_", 64)} {
		f.Add(seed, "agent")
	}
	f.Fuzz(func(t *testing.T, text, actor string) {
		token, err := ParseToken(text)
		if err != nil {
			fake.Is(t, err, failure.ErrInvalid)
			return
		}
		fake.Equal(t, "its spelling", token.String(), text)
		holders := map[string]bool{}
		for _, l := range []Lease{
			token.Lease("", actor), token.Lease("", actor+" "), token.Lease(tenancy.OfTenant("t"+actor), ""), NewToken(token[:32]).Lease("", actor),
		} {
			fake.Equal(t, "its name", l.Name, token[:32])
			holders[string(l.Holder)] = true
		}
		fake.Equal(t, "holders", len(holders), 4)
	})
}
