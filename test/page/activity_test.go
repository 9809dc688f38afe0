package page

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
	"github.com/occkit/occkit/occ/occreview"
)

func onCall(*http.Request) (string, error) { return "olga", nil }

// mountOnCall turns the tabs on, for "olga".
func (s *shop) mountOnCall(hide ...string) {
	s.mount(occreview.Config{AuthorizeOnCall: onCall, Hide: map[occreview.Table][]string{s.orders: hide}})
}

// misbehave has the agent "bot-7" change an order.
func (s *shop) misbehave(ctx context.Context, id int64, change func(*Order)) {
	s.Helper()
	_, err := s.orders.Update(ctx, id, func(ctx context.Context, o *Order) error {
		occ.Explain(ctx, "It was on "+o.Card)
		change(o)
		return nil
	}, occ.As(occ.Actor{ID: "bot-7"}))
	s.must(err)
}

// fields returns the hidden fields of the page's last form, and then some more.
func (r response) fields(more ...string) string {
	body := r.Body.String()
	form := url.Values{}
	for _, m := range inputTag.FindAllStringSubmatch(body[strings.LastIndex(body, "<form"):], -1) {
		form.Set(m[1], m[2])
	}
	return strings.Join(append(more, form.Encode()), "&")
}

// submitTo posts a form to one of the tabs, and follows the redirect.
func (s *shop) submitTo(query, form string, header ...string) response {
	s.Helper()
	return s.follow(s.send(http.MethodPost, query, strings.NewReader(form), header...), header...)
}

func (s *shop) wantTotal(ctx context.Context, id, want int64) {
	s.Helper()
	o, err := s.orders.Get(ctx, id)
	if s.must(err); o.Total != want {
		s.Errorf("order %d has the total %d, want %d", id, o.Total, want)
	}
}

const (
	rogueSearch = "?tab=activity&actor=bot-7"
	roguePlan   = rogueSearch + "&plan=1"
	contention  = "?tab=contention"
)

func TestTheTabsHaveAnAuthorizationOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.SQLite)
	s.ensure(101)
	s.misbehave(t.Context(), 101, total(1))
	s.mountOnCall()
	form := s.get(roguePlan).fields()
	refusesAll := func(status int, header ...string) {
		t.Helper()
		for _, query := range []string{rogueSearch, roguePlan, contention} {
			s.send(http.MethodGet, query, nil, header...).want(status).lacks("bot-7", "orders")
			s.send(http.MethodPost, query, strings.NewReader(form), header...).want(status)
		}
		s.send(http.MethodGet, "", nil, header...).want(200).lacks("tab=")
	}

	s.mount(occreview.Config{})
	refusesAll(404)
	s.mount(occreview.Config{AuthorizeOnCall: func(*http.Request) (string, error) { return "olga", errors.New("not on call") }})
	refusesAll(403)

	byRole := func(_ context.Context, header http.Header) (occauth.Caller, error) {
		return occauth.Caller{Actor: occ.Actor{ID: "olga"}, Roles: []string{header.Get("Role")}}, nil
	}
	var err error
	s.page, err = occreview.New(s.db, occreview.Config{Authenticate: byRole, ReviewerRole: "reviewer"})
	s.must(err)
	refusesAll(404, "Role", "reviewer")
	s.page, err = occreview.New(s.db, occreview.Config{Authenticate: byRole, ReviewerRole: "reviewer", OnCallRole: "on call"})
	s.must(err)
	refusesAll(403, "Role", "reviewer")
	s.send(http.MethodGet, "", nil, "Role", "on call").want(403, "Activity")
	s.send(http.MethodPost, roguePlan, strings.NewReader(form), "Role", "on call", "Sec-Fetch-Site", "cross-site").want(403)
	s.wantTotal(t.Context(), 101, 1)
	s.submitTo(roguePlan, form, "Role", "on call").want(200, "1 operation reverted")

	for _, config := range []occreview.Config{
		{Authorize: onCall, OnCallRole: "on call"},
		{Authenticate: byRole, ReviewerRole: "reviewer", AuthorizeOnCall: onCall},
	} {
		if _, err := occreview.New(s.db, config); err == nil {
			t.Errorf("New takes %+v", config)
		}
	}
}

func TestOnlyThePlanThatWasShownIsReverted(t *testing.T) {
	each(t, func(s *shop) {
		s.mountOnCall()
		for id := range int64(3) {
			s.ensure(101 + id)
			s.misbehave(s.Context(), 101+id, total(1))
		}
		s.get("?tab=activity").want(200, "6 writes", "Update orders 103", "total 100 → 1", "It was on card-0")
		shown := s.get(roguePlan).want(200, "3 operations can be reverted", "Restore orders 101: total 1 → 100")

		s.write(102, total(2))
		shown = s.submitTo(roguePlan, shown.fields()).want(200, "The plan changed while you were looking", "2 operations can be reverted")
		s.wantTotal(s.Context(), 101, 1)

		s.ensure(104)
		s.sql("UPDATE orders SET total = 3 WHERE id = 104")
		s.awaitNextMillisecond()
		s.misbehave(s.Context(), 104, total(1)) // which the plan has not shown
		s.submitTo(roguePlan, shown.fields()).want(200, "2 operations reverted", "1 operation could not be", "1 operation can be reverted")
		for id, want := range map[int64]int64{101: 100, 102: 2, 103: 100, 104: 1} {
			s.wantTotal(s.Context(), id, want)
		}
		s.get(roguePlan+"&show=blocked").want(200, "Changed since: billing wrote orders 102", "(total)")
		s.get("?tab=activity&actor=olga").want(200, "2 writes", "a revert")
	})
}

// awaitNextMillisecond lets SQLite's clock move on.
func (s *shop) awaitNextMillisecond() {
	for now := time.Now().UnixMilli(); time.Now().UnixMilli() <= now+1; {
		runtime.Gosched()
	}
}

func TestASearchThatCannotBeMadeSaysWhy(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.SQLite)
	s.mountOnCall()
	for query, why := range map[string]string{
		"since=yesterday": "Write a time as",
		"key=101":         "A key needs its table",
		"op=drop":         "Choose an operation",
		"commit=zz":       "Commit",
		"since=2027-01-02T10:00&until=2027-01-01T10:00": "before its Since",
	} {
		s.get("?tab=activity&"+query).want(400, why)
		s.get("?tab=activity&plan=1&"+query).want(400, why)
	}
	s.get("?tab=activity&actor=%3Cimg%00").want(200, "No write matches").lacks("<img")
	s.get("?tab=other").want(404)
	s.send(http.MethodPost, "?tab=activity", nil).want(405)
}

// claim has "bot-7" take a lease on an order.
func (s *shop) claim(ctx context.Context, id int64) occ.Lease {
	s.Helper()
	only := func(context.Context, DBTX, int) ([]int64, error) { return []int64{id}, nil }
	_, lease, err := s.orders.Acquire(ctx, only, occ.As(occ.Actor{ID: "bot-7"}))
	s.must(err)
	return lease
}

func TestAClickOnAnOldPageDoesNotEvictTheNextHolder(t *testing.T) {
	each(t, func(s *shop) {
		s.mountOnCall()
		s.lose(race{agent: status("shipped"), rival: total(5)})
		s.claim(s.Context(), 101)
		old := s.get(contention).want(200, "orders 101 1 open review", "bot-7 took it just now", "1 conflict", "agent-b", "total", "Ignore").fields()
		s.submitTo(contention, old).want(200, "Evicted", "No row is claimed")
		s.get("?tab=activity&op=touch").want(200, "olga", `evicted the lease of "bot-7"`)

		s.awaitNextMillisecond()
		s.claim(s.Context(), 101)
		s.submitTo(contention, old).want(200, "That holder has gone", "bot-7 took it")
	})
}

func TestTheTabsShowNoHiddenValueAndNoHiddenKey(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.SQLite)
	s.mountOnCall("card", "id")
	const id, blocked = 424242, 424243
	s.lose(race{id: id, agent: status("shipped"), rival: total(5)})
	s.misbehave(t.Context(), id, card("card-secret"))
	s.ensure(blocked)
	s.misbehave(t.Context(), blocked, status("cancelled")) // after which a rule refuses, and quotes the card
	s.claim(t.Context(), id)

	for _, query := range []string{"?tab=activity", roguePlan, roguePlan + "&show=blocked", "?tab=activity&op=insert&plan=1", contention} {
		s.get(query).want(200).lacks("card-", "42424")
	}
	s.get(roguePlan+"&show=blocked").want(200, "key hidden", "cancelled is final")
	s.get("?tab=activity&table=orders&key=7").want(400, "hidden")
	s.submitTo(contention, s.get(contention).fields()).want(200, "Evicted", "No row is claimed")
}

func TestOneClickNeverEvictsTwoRowsWhoseKeysAreHidden(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.SQLite)
	s.mountOnCall("id")
	s.ensure(101)
	s.ensure(102)
	s.claim(t.Context(), 101)
	s.claim(t.Context(), 102)
	s.sql("UPDATE occ_leases SET expires_at = (SELECT min(expires_at) FROM occ_leases)") // as if taken at one moment
	s.submitTo(contention, s.get(contention).fields()).want(200, "cannot tell that row from another", "bot-7 took it")
}

func TestEachFormOfTheTabsRefusesAnotherSite(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.SQLite)
	s.mountOnCall()
	s.ensure(101)
	s.misbehave(t.Context(), 101, total(1))
	s.claim(t.Context(), 101)
	for _, query := range []string{roguePlan, contention} {
		form := s.get(query).want(200).lacks("<script").fields()
		s.send(http.MethodPost, query, strings.NewReader(form), "Sec-Fetch-Site", "cross-site").want(403, "another site")
		s.send(http.MethodPost, query, strings.NewReader(form), "Origin", "https://other.example").want(403, "another site")
	}
	s.wantTotal(t.Context(), 101, 1)
	s.get(contention).want(200, "bot-7 took it")
}

func TestTheTabsKeepToTheirTenant(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		server   dbtest.Server
		separate func(*shop)
	}{"a column": {dbtest.SQLite, byColumn}, "row security": {dbtest.Postgres, byRowSecurity}, "a schema": {dbtest.Postgres, bySchema}} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, test.server)
			acme, _ := s.tenants(test.separate)
			s.mount(occreview.Config{AuthorizeOnCall: onCall, Tenant: tenantHeader})
			s.misbehave(acme, 101, total(1))
			s.claim(acme, 101)
			revert := s.send(http.MethodGet, roguePlan, nil, "Tenant", "acme").want(200, "1 operation can be").fields()
			evict := s.send(http.MethodGet, contention, nil, "Tenant", "acme").want(200, "bot-7 took it").fields()

			for _, query := range []string{rogueSearch, roguePlan, contention} {
				s.send(http.MethodGet, query+"&tenant=acme", nil, "Tenant", "zenith").want(200).lacks("orders</bdi> <bdi>101")
				s.get(query).want(403)
			}
			s.submitTo(roguePlan+"&tenant=acme", revert, "Tenant", "zenith").want(200, "The plan changed")
			s.submitTo(contention, evict, "Tenant", "zenith").want(200, "That holder has gone")
			s.wantTotal(acme, 101, 1)
			s.send(http.MethodGet, contention, nil, "Tenant", "acme").want(200, "bot-7 took it")
		})
	}
}

func TestAnOperatorNamesTheTenantToRevertFor(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.SQLite)
	acme, _ := s.tenants(byColumn)
	s.within(operator, occreview.Config{AuthorizeOnCall: onCall})
	s.misbehave(acme, 101, total(1))
	s.claim(acme, 101)

	s.get(rogueSearch).want(200, "Name a tenant")
	plan := s.get(rogueSearch+"&tenant=acme").want(200, "Update orders 101").link("Plan to revert")
	s.submitTo(plan, s.get(plan).fields()).want(200, "1 operation reverted")
	s.wantTotal(acme, 101, 100)
	s.submitTo(contention, s.get(contention).fields()).want(200, "Evicted", "No row is claimed")
}
