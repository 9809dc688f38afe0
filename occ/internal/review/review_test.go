package review

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

type rig struct {
	testing.TB
	db    *fake.DB
	s     session.Session
	table *row.Table
}

func newRig(t testing.TB) rig {
	db, s := fake.New()
	return rig{t, db, s, fake.Table()}
}

// unit closes account 1 and, as a work, reads account 2. The key may be empty.
func (r rig) unit(key string, work bool) *commit.Unit {
	u := &commit.Unit{Author: row.Author{Actor: "agent", Reason: "why"}, IsWork: work}
	u.Changes = []row.Change{r.db.Decide(r.table, 1, func(a *fake.Account) { a.Status = "closed" })}
	if work {
		u.Changes = append(u.Changes, r.db.Decide(r.table, 2, func(*fake.Account) {}))
	}
	if key != "" {
		u.Key = &commit.Key{Stored: []byte(key), Given: key, Fingerprint: []byte("request")}
	}
	return u
}

func (r rig) writer() Writer {
	return Writer{
		Session: r.s,
		TTL:     time.Hour,
		Ties:    func([]byte, time.Duration) []commit.Fence { return nil },
		CloseDue: func(ctx context.Context, due *Review) error {
			_, err := due.Close(ctx, r.s, Ending{State: due.State}, nil)
			return err
		},
	}
}

func (r rig) store(u *commit.Unit, h Heading) (*Review, bool) {
	r.Helper()
	id, isNew, err := r.writer().Store(r.Context(), u, h)
	fake.Is(r, err, nil)
	return r.get(id), isNew
}

func (r rig) get(id []byte) *Review {
	r.Helper()
	reviews, err := Get(r.Context(), r.s, id)
	fake.Is(r, err, nil)
	return &reviews[0]
}

func (r rig) load(stored *Review) (*Proposal, error) {
	return stored.Load(r.Context(), r.s, Tables{"accounts": r.table})
}

func conflicts(it *Item) (columns []int) {
	for _, c := range it.Columns {
		if c.Conflict {
			columns = append(columns, c.Index)
		}
	}
	return columns
}

func TestAProposalIsAppliedToTheRowAsItIsNowAndSaysWhatIsStale(t *testing.T) {
	r := newRig(t)
	stored, _ := r.store(r.unit("key", false), Heading{})
	work, _ := r.store(r.unit("", true), Heading{})
	r.db.Write(1, func(a *fake.Account) { a.Balance = 7 })
	p, err := r.load(stored)
	fake.Is(t, err, nil)
	ch, err := p.Items[0].change()
	fake.Equal(t, "the change", []any{ch.Proposed.Interface(), ch.Columns, p.key.Given, err},
		[]any{fake.Account{ID: 1, Owner: "a", Status: "closed", Balance: 7, Version: 2}, []int{fake.Status}, "key", nil})
	fake.Equal(t, "conflicts", []any{conflicts(&p.Items[0]), p.Obstacle}, []any{[]int(nil), Obstacle("")})

	r.db.Write(1, func(a *fake.Account) { a.Status = "frozen" })
	r.db.Write(2, func(a *fake.Account) { a.Balance = 7 })
	p, err = r.load(stored)
	fake.Is(t, err, nil)
	fake.Equal(t, "conflicts", conflicts(&p.Items[0]), []int{fake.Status})
	p, err = r.load(work)
	fake.Is(t, err, nil)
	fake.Equal(t, "those of a work", []any{conflicts(&p.Items[0]), conflicts(&p.Items[1]), p.Obstacle},
		[]any{[]int{fake.Status, fake.Balance}, []int{fake.Balance}, RowsChanged})
}

func TestAReviewClosesOnceAndKeepsNoValueOrReason(t *testing.T) {
	r := newRig(t)
	stored, _ := r.store(r.unit("", false), Heading{})
	fake.Equal(t, "the reason", stored.Reason, "why")
	for _, want := range []bool{true, false} {
		closed, err := stored.Close(t.Context(), r.s, Ending{Rejected, "reviewer", "no"}, nil)
		fake.Equal(t, "it was open", []any{closed, err}, []any{want, nil})
	}
	_, err := r.load(stored)
	fake.Is(t, err, failure.ErrReviewClosed)
	fake.Equal(t, "the stored reason", parse(driver.Review{State: Open, Heading: r.get(stored.ID).Review.Heading}, 0).Reason, "")
}

func TestARequestHasOneOpenReviewUntilThatExpiresOrItsKeyIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.db.Fail(fake.Unanswered)
		first, isNew := r.store(r.unit("key", false), Heading{})
		again, isNewAgain := r.store(r.unit("key", false), Heading{})
		fake.Equal(t, "the two", []any{isNew, isNewAgain, again.ID}, []any{true, false, first.ID})

		time.Sleep(time.Hour + time.Microsecond)
		fake.Equal(t, "the first", r.get(first.ID).State, Expired)
		second, isNew := r.store(r.unit("key", false), Heading{})
		fake.Equal(t, "the second", []any{isNew, second.State}, []any{true, Open})

		for fingerprint, want := range map[string]string{"another request": Open, "request": Superseded} {
			r.db.With(func(d *fake.Data) { d.Keys["key"] = driver.Key{Fingerprint: []byte(fingerprint)} })
			fake.Equal(t, "after "+fingerprint, r.get(second.ID).State, want)
		}
	})
}

func TestAHeldRequestKeepsItsKey(t *testing.T) {
	r := newRig(t)
	held, _ := r.store(r.unit("key", false), Heading{Held: true})
	fake.Equal(t, "its state and its key", []any{held.State, r.db.Data().Keys["key"].OpID}, []any{Open, held.ID})
	_, _, err := r.writer().Store(t.Context(), r.unit("key", false), Heading{Held: true})
	fake.Is(t, err, failure.ErrDuplicate)
	fake.Equal(t, "reviews", len(r.db.Data().Reviews), 1)
}

func TestAReviewIsItsTenantsAndAnOperators(t *testing.T) {
	r := newRig(t)
	nobodys, _ := r.store(r.unit("", false), Heading{})
	r.s.Scope = tenancy.OfTenant("a")
	tenants, _ := r.store(r.unit("", false), Heading{})
	b := tenancy.OfTenant("b")
	for want, callers := range map[[2]bool][]tenancy.Caller{
		{true, false}:  {{}, {Scope: b, Inherited: []tenancy.Scope{""}}},
		{false, true}:  {r.s.Caller},
		{false, false}: {{Scope: b}, {Scope: tenancy.OfSchema("a")}},
		{true, true}:   {{Operator: true}},
	} {
		for _, c := range callers {
			has := [2]bool{c.HasReview(nobodys.Owner(), false), c.HasReview(tenants.Owner(), false)}
			fake.Equal(t, "what "+string(c.Scope)+" has", has, want)
		}
	}
}

func FuzzADamagedProposalIsRefusedOrWritesOnlyWhatItShows(f *testing.F) {
	for _, work := range []bool{false, true} {
		r := newRig(f)
		stored, _ := r.store(r.unit("key", work), Heading{})
		proposal := r.db.Data().Reviews[string(stored.ID)].Proposal
		f.Add(stored.Review.Heading, proposal)
		f.Add([]byte(nil), proposal) // as in format 1
	}
	for _, proposal := range []string{`{"rows":[]}`, `null`, `{"key":{"b":"OQ=="},"proposed":{"status":{"b":"eA=="}}}`} {
		f.Add([]byte(nil), []byte(proposal))
	}
	f.Fuzz(func(t *testing.T, heading, proposal []byte) {
		r := newRig(t)
		stored := driver.Review{ID: []byte("id"), TableName: "accounts", RowKey: "1", Operation: "update", SeenVersion: 1, State: Open, ExpiresAt: 1 << 62}
		if len(heading) > 0 {
			stored.Heading = heading
		}
		r.db.With(func(d *fake.Data) { d.Reviews["id"] = fake.Review{Review: stored, Proposal: proposal} })
		p, err := r.load(r.get(stored.ID))
		if err != nil {
			return
		}
		for n := range p.Items {
			it := &p.Items[n]
			if p.Obstacle != "" {
				continue
			}
			ch, err := it.change()
			for _, i := range ch.Columns {
				if err == nil && (!slices.Contains(it.decided.Columns, i) || !r.table.Columns[i].Writable) {
					t.Errorf("it writes column %d", i)
				}
			}
		}
	})
}
