package page

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dbtest/adopted"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

// The ways to keep tenants apart.

func byColumn(s *shop) { s.tenantColumn = "customer" }

func byRowSecurity(s *shop) {
	const role = "pg_monitor" // which every server has, and which is no superuser
	s.sql("ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "CREATE POLICY own ON orders USING (customer = current_setting('app.tenant'))",
		"GRANT ALL ON ALL TABLES IN SCHEMA public TO "+role, "GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO "+role)
	s.settings = func(ctx context.Context) map[string]string {
		if occ.TenantFrom(ctx) == "" {
			return nil
		}
		return map[string]string{"role": role, "app.tenant": occ.TenantFrom(ctx)}
	}
}

func bySchema(s *shop) {
	for _, tenant := range []string{"acme", "zenith"} {
		s.sql("CREATE SCHEMA "+tenant, "CREATE TABLE "+tenant+".orders (LIKE orders INCLUDING ALL)",
			"INSERT INTO "+tenant+".orders SELECT * FROM orders WHERE customer = '"+tenant+"'")
		s.sql(adopted.Triggers(s, s.engine, s.schema("orders"), tenant+".orders", "id")...)
	}
	s.sql("DELETE FROM orders")
	s.settings = func(ctx context.Context) map[string]string {
		return map[string]string{"search_path": `"` + cmp.Or(occ.TenantFrom(ctx), "public") + `", public`}
	}
}

// tenants gives order 101 to acme and 201 to zenith, and returns their contexts.
func (s *shop) tenants(separate func(*shop)) (acme, zenith context.Context) {
	s.ensure(101)
	s.ensure(201)
	s.sql("UPDATE orders SET customer = 'acme', card = 'card-acme' WHERE id = 101", "UPDATE orders SET customer = 'zenith' WHERE id = 201")
	s.first[101]++ // the tests count from after those updates
	s.first[201]++
	separate(s)
	s.db = s.open()
	s.orders = s.define(s.orderSpec())
	return occ.WithTenant(s.Context(), "acme"), occ.WithTenant(s.Context(), "zenith")
}

// within mounts the page behind a middleware that changes the request's context.
func (s *shop) within(change func(*http.Request) context.Context, config occreview.Config) {
	s.mount(config)
	page := s.page
	s.page = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { page.ServeHTTP(w, r.WithContext(change(r))) })
}

func tenantHeader(r *http.Request) (string, error) { return r.Header.Get("Tenant"), nil }

func operator(r *http.Request) context.Context { return occ.AcrossTenants(r.Context(), "support") }

var randomFlashID = regexp.MustCompile(`flash=\w+`)

func TestNoRouteTakesATenantToAnothersReviews(t *testing.T) {
	each(t, func(s *shop) { s.takeEveryRoute(byColumn) })
	for name, separate := range map[string]func(*shop){"row security": byRowSecurity, "schemas": bySchema} {
		t.Run(name, func(t *testing.T) { newShop(t, dbtest.Postgres).takeEveryRoute(separate) })
	}
}

func (s *shop) takeEveryRoute(separate func(*shop)) {
	acme, zenith := s.tenants(separate)
	open, closed := s.refund(acme, 101), s.refund(acme, 101)
	s.must(s.db.Reject(acme, closed, "ann", "Not for acme"))
	s.refund(zenith, 201)
	routes := []struct {
		query, form string
		status      int    // for another tenant
		shows       string // to the owner
	}{
		{"", "", 200, "orders 101"},
		{"?table=orders&actor=agent-b", "", 200, "orders 101"},
		{"?state=rejected", "", 200, "Not for acme"},
		{"?review=" + open, "", 404, "card-acme"},
		{"?review=" + open + "&row=0&older=9999", "", 404, "card-acme"},
		{"?review=" + open + "&refused=moved", "", 404, "card-acme"},
		{"?review=" + open + "&column=card&side=seen", "", 404, "card-acme"},
		{"?review=" + closed, "", 404, "Not for acme"},
		{closed, "action=reject", 404, "already closed"},
		{closed, s.approval(1), 404, "already closed"},
		{open, "action=reject&reason=No", 404, ""},
		{open, s.approval(1), 404, "Approved by dana"},
	}
	take := func(query, form, tenant string) response {
		if form != "" {
			return s.submit(query, form, "Tenant", tenant)
		}
		return s.send(http.MethodGet, query, nil, "Tenant", tenant)
	}
	for _, mount := range []func(){
		func() {
			s.within(func(r *http.Request) context.Context { return occ.WithTenant(r.Context(), r.Header.Get("Tenant")) }, occreview.Config{})
		},
		func() { s.within(operator, occreview.Config{Tenant: tenantHeader}) },
		func() { s.mount(occreview.Config{Tenant: tenantHeader}) },
	} {
		mount()
		for _, route := range routes {
			for _, tenant := range []string{"zenith", "ACME", "acme "} {
				got := take(route.query, route.form, tenant).want(route.status).lacks("<bdi>101<", "acme")
				if route.form == "" {
					continue
				}
				// Not even the redirect tells another's review from one that does not exist.
				none := strings.Repeat("0", 32)
				to := func(id string) string {
					location := s.post(id, route.form, "Tenant", tenant).Header().Get("Location")
					return randomFlashID.ReplaceAllString(strings.Replace(location, id, "", 1), "flash")
				}
				if to(route.query) != to(none) {
					got.Errorf("%s is answered with %s, but a missing review with %s", route.form, to(route.query), to(none))
				}
			}
		}
	}
	s.send(http.MethodGet, "", nil, "Tenant", "zenith").want(200, "orders 201")
	for _, route := range routes {
		if route.shows != "" {
			take(route.query, route.form, "acme").want(200, route.shows)
		}
	}
}

func TestAReviewerWithNoTenantGetsNothing(t *testing.T) {
	each(t, func(s *shop) {
		acme, _ := s.tenants(byColumn)
		id := s.refund(acme, 101)
		for _, tenant := range []func(*http.Request) (string, error){
			tenantHeader, func(*http.Request) (string, error) { return "acme", errors.New("suspended") },
		} {
			s.mount(occreview.Config{Tenant: tenant})
			s.get("").want(403)
			s.post(id, s.approval(1)).want(403)
		}
		s.mount(occreview.Config{})
		s.get("").lacks("<bdi>101<")
		s.get("?review=" + id).lacks("acme")
	})
}

func TestAnOperatorSeesWhoseReviewItIsAndApprovesAsThatTenant(t *testing.T) {
	each(t, func(s *shop) {
		acme, zenith := s.tenants(byColumn)
		id := s.refund(acme, 101)
		s.refund(zenith, 201)
		s.within(operator, occreview.Config{})
		s.get("").want(200, "agent-b of acme", "agent-b of zenith")
		s.accepts(id, s.approval(1))
		s.get("?review="+id).want(200, "agent-b of acme", "updated it, approved by dana")

		// An operator's own proposal belongs to no tenant.
		own := s.refund(occ.AcrossTenants(s.Context(), "a recall"), 201)
		s.accepts(own, s.approvalOf(201, 1))
		s.get("?review="+own).want(200, "updated it, approved by dana")
		h, err := s.orders.History(acme, 101, occ.Page{})
		if s.must(err); h.Entries[0].Reviewer != "dana" || h.Entries[0].Tenant != "acme" {
			s.Errorf("the entry is %+v", h.Entries[0])
		}
	})
}
