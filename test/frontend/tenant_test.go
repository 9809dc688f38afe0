package frontend

import (
	"context"
	"crypto/rand"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dbtest/adopted"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// openShop returns the example service's shop, with the triggers that `occ adopt` installs by
// default. Orders 101 to 103 are at version 1.
func openShop(t *testing.T, url string, config occ.Config, tenantColumn string) (*store.Store, *service) {
	t.Helper()
	shop, err := store.Open(t.Context(), url, config, tableConfig(tenantColumn))
	must(t, err)
	t.Cleanup(shop.Close)
	must(t, shop.DB.Close()) // it has read the catalog from before the triggers
	adopt(t, shop, "example_orders")
	shop.DB, shop.Orders = openReplica(t, shop, url, config, tenantColumn)
	return shop, serveOrders(t, shop, shop.Orders)
}

// adopt installs the triggers on example_orders, or on its copy in another schema.
func adopt(t *testing.T, shop *store.Store, table string) {
	t.Helper()
	file := strings.Replace(string(shop.Engine), "postgresql", "postgres", 1) + ".sql"
	schema, err := os.ReadFile("../../examples/service/store/schema/" + file)
	must(t, err)
	dbtest.Exec(t, shop.Pool, adopted.Triggers(t, shop.Engine, string(schema), table, "id")...)
}

// openReplica opens the shop's database and its table once more.
func openReplica(t *testing.T, shop *store.Store, url string, config occ.Config, tenantColumn string) (*occ.DB, *store.OrderTable) {
	t.Helper()
	source, err := dburl.Parse(url)
	must(t, err)
	db, err := source.Connect(t.Context(), dbtest.Open(t, url), config)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	spec := shop.Spec()
	spec.Triggers = true
	orders, err := occ.NewTable(t.Context(), db, spec, tableConfig(tenantColumn))
	must(t, err)
	return db, orders
}

// setting gives a PostgreSQL service the settings of a tenant. Its start-up has none.
func setting(of func(tenant string) map[string]string) occ.Config {
	config := dbConfig()
	config.Settings = func(ctx context.Context) map[string]string {
		if tenant := occ.TenantFrom(ctx); tenant != "" {
			return of(tenant)
		}
		return nil
	}
	return config
}

func TestNoRouteOrToolTakesOneTenantToAnother(t *testing.T) {
	t.Run("a column", func(t *testing.T) {
		dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
			_, s := openShop(t, server.NewURL(t), dbConfig(), "tenant_id")
			trespass(t, s)
		})
	})
	t.Run("row security", func(t *testing.T) {
		role := "occ_test_" + strings.ToLower(rand.Text()[:12])
		shop, s := openShop(t, dbtest.Postgres.NewURL(t), setting(func(tenant string) map[string]string {
			return map[string]string{"role": role, "app.tenant": tenant}
		}), "")
		dbtest.Exec(t, shop.Pool, "CREATE ROLE "+role)
		t.Cleanup(func() { dbtest.Exec(t, shop.Pool, "DROP OWNED BY "+role, "DROP ROLE "+role) })
		dbtest.Exec(t, shop.Pool,
			"GRANT ALL ON ALL TABLES IN SCHEMA public TO "+role, "GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO "+role,
			"ALTER TABLE example_orders ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY own ON example_orders USING (tenant_id = current_setting('app.tenant'))")
		trespass(t, s)
	})
	t.Run("a schema each", func(t *testing.T) {
		shop, s := openShop(t, dbtest.Postgres.NewURL(t), setting(func(tenant string) map[string]string {
			return map[string]string{"search_path": tenant + ", public"}
		}), "")
		for _, tenant := range []string{"acme", "globex"} {
			dbtest.Exec(t, shop.Pool, "CREATE SCHEMA "+tenant, "CREATE TABLE "+tenant+".example_orders (LIKE example_orders INCLUDING ALL)")
		}
		dbtest.Exec(t, shop.Pool, "INSERT INTO acme.example_orders SELECT * FROM example_orders")
		adopt(t, shop, "acme.example_orders")
		adopt(t, shop, "globex.example_orders")
		trespass(t, s)
	})
}

// trespass has acme use each of its things, and then sends globex after them, under the
// same actor's name and the same idempotency keys.
func trespass(t *testing.T, s *service) {
	const (
		row, missing, lost = `"key":{"id":101}`, "not_found", "lease_lost"
		update             = `{` + row + `,"version":2,"changes":{"total_cents":2},"idempotency_key":"update"}`
		create             = `{"values":{"total_cents":5},"idempotency_key":"create"}`
	)
	s.want("200", "acme", "PATCH /orders/101", `{"total_cents":1}`, `If-Match: "1"`, "Idempotency-Key: patch")
	s.want(`"version":3`, "acme", "orders_update", update)
	s.want("200", "acme", "POST /orders/101/double", "", "Idempotency-Key: double")
	s.want(`"version":5`, "acme", "orders_double", `{`+row+`,"idempotency_key":"double"}`)
	s.want("204", "acme", "DELETE /orders/103", "", `If-Match: "1"`, "Idempotency-Key: delete")
	s.want("201", "acme", "POST /orders", `{"total_cents":5}`, "Idempotency-Key: create")
	s.want(`"id":105`, "acme", "orders_create", create)
	lease := member(t, s.send("acme", "POST /orders/claim", "", "Idempotency-Key: claim"), "lease")
	s.want(`"id":102`, "acme", "orders_claim", `{"idempotency_key":"claim"}`)
	review := member(t, s.send("acme", "PATCH /orders/101", `{"total_cents":0}`, "If-Match: *", "Idempotency-Key: held"), "review_id")
	look := func() string {
		return s.want(`"id":105`, "acme", "GET /orders", "") + s.want(`"version_after":5`, "acme", "GET /orders/101/history", "") +
			s.want(`"open"`, "acme", "GET /orders/101/reviews/"+review+"?wait=0", "")
	}
	before := look()

	tried := map[string]bool{}
	for _, c := range []struct {
		request, body, want string
		headers             []string
	}{
		{"GET /orders", "", `200 {"rows":[]}`, nil},
		{"GET /orders/101", "", missing, []string{"If-None-Match: *"}},
		{"GET /orders/101?after=1", "", missing, nil},
		{"GET /orders/101?after=99", "", missing, nil},
		{"GET /orders/101/history", "", missing, nil},
		{"GET /orders/103/history", "", missing, nil},
		{"GET /orders/101/reviews/" + review, "", missing, nil},
		{"PATCH /orders/101", `{"total_cents":1}`, missing, []string{`If-Match: "1"`, "Idempotency-Key: patch"}},
		{"PATCH /orders/101", `{"total_cents":0}`, missing, []string{"If-Match: *", "Idempotency-Key: held"}},
		{"POST /orders/101/double", "", missing, []string{"Idempotency-Key: double"}},
		{"DELETE /orders/101", "", missing, []string{`If-Match: "5"`}},
		{"DELETE /orders/103", "", missing, []string{`If-Match: "1"`, "Idempotency-Key: delete"}},
		{"POST /orders/claim?wait=0.05", "", "nothing_to_claim", nil},
		{"POST /orders/claim", "", "nothing_to_claim", []string{"Idempotency-Key: claim"}},
		{"POST /orders/renew", "", lost, []string{"Occ-Lease: " + lease}},
		{"POST /orders/release?finished=true", "", "204", []string{"Occ-Lease: " + lease}},
		{"POST /orders", `{"total_cents":5}`, lost, []string{"Occ-Lease: " + lease}},
		{"POST /orders", `{"total_cents":6}`, `"total_cents":6`, []string{"Idempotency-Key: create"}},

		{"orders_list", `{}`, `{"rows":[]}`, nil},
		{"orders_get", `{` + row + `}`, missing, nil},
		{"orders_wait", `{` + row + `,"version":99}`, missing, nil},
		{"orders_history", `{` + row + `}`, missing, nil},
		{"orders_history", `{"key":{"id":103}}`, missing, nil},
		{"orders_review", `{"review_id":"` + review + `"}`, missing, nil},
		{"orders_update", update, missing, nil},
		{"orders_update", `{` + row + `,"version":1,"changes":{}}`, missing, nil},
		{"orders_double", `{` + row + `,"idempotency_key":"double"}`, missing, nil},
		{"orders_delete", `{` + row + `,"version":5}`, missing, nil},
		{"orders_claim", `{"idempotency_key":"claim"}`, "nothing_to_claim", nil},
		{"orders_renew", `{"lease":"` + lease + `"}`, lost, nil},
		{"orders_release", `{"lease":"` + lease + `","finished":true}`, "released", nil},
		{"orders_create", create, `"total_cents":5}}`, nil}, // with no "replayed" after the row
	} {
		s.want(c.want, "globex", c.request, c.body, c.headers...)
		if method, target, overHTTP := strings.Cut(c.request, " "); overHTTP {
			_, pattern := s.mux.Handler(httptest.NewRequestWithContext(t.Context(), method, target, nil))
			c.request = method + " " + strings.TrimPrefix(pattern, method+" ")
		}
		tried[c.request] = true
	}
	if after := look(); after != before {
		t.Errorf("acme had %s\nand now has %s", before, after)
	}
	s.want("200", "acme", "POST /orders/renew", "", "Occ-Lease: "+lease)

	for _, endpoint := range s.endpoints() {
		if !tried[endpoint] {
			t.Errorf("%s is missing from this test", endpoint)
		}
	}
}

// endpoints asks the service for its tools, and for the methods of each of its routes.
func (s *service) endpoints() (all []string) {
	for tool, err := range s.tools.Tools(s.t.Context(), nil) {
		must(s.t, err)
		all = append(all, tool.Name)
	}
	for _, pattern := range s.routes {
		if strings.HasPrefix(pattern, "OPTIONS ") {
			continue
		}
		if strings.Contains(pattern, " ") {
			all = append(all, pattern)
			continue
		}
		allow := s.want("OPTIONS", "acme", "OPTIONS "+regexp.MustCompile(`{\w+}`).ReplaceAllString(pattern, "1"), "")
		for _, method := range regexp.MustCompile(`[A-Z]+`).FindAllString(allow, -1) {
			if method != "OPTIONS" && method != "HEAD" {
				all = append(all, method+" "+pattern)
			}
		}
	}
	return all
}
