package frontend

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
)

// openSecuredShop returns a shop whose calls run as a role that is subject to row security. The role
// may read every order. It may not delete one, update order 102, or leave a total of 13 cents.
func openSecuredShop(t *testing.T) (shop *store.Store, s *service, role string) {
	t.Helper()
	role = "occ_test_" + strings.ToLower(rand.Text()[:12])
	shop, s = openShop(t, dbtest.Postgres.NewURL(t), setting(func(string) map[string]string {
		return map[string]string{"role": role}
	}), "tenant_id")
	dbtest.Exec(t, shop.Pool, "CREATE ROLE "+role)
	t.Cleanup(func() { dbtest.Exec(t, shop.Pool, "DROP OWNED BY "+role, "DROP ROLE "+role) })
	dbtest.Exec(t, shop.Pool,
		"GRANT ALL ON ALL TABLES IN SCHEMA public TO "+role,
		"GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO "+role,
		"ALTER TABLE example_orders ENABLE ROW LEVEL SECURITY",
		"CREATE POLICY reads ON example_orders FOR SELECT USING (true)",
		"CREATE POLICY inserts ON example_orders FOR INSERT WITH CHECK (total_cents <> 13)",
		"CREATE POLICY updates ON example_orders FOR UPDATE USING (id <> 102) WITH CHECK (total_cents <> 13)")
	return shop, s, role
}

func TestAWriteThatTheDatabaseForbidsIsNoFailureOfTheService(t *testing.T) {
	const (
		overHTTP = `"status":403,"code":"forbidden"`
		overMCP  = `"error":"forbidden","message":"Nothing was written`
	)
	shop, s, role := openSecuredShop(t)
	before := s.send("acme", "GET /orders", "")

	t.Run("by row security", func(t *testing.T) {
		s.want(overHTTP, "acme", "POST /orders", `{"total_cents":13}`)
		s.want(overHTTP, "acme", "PATCH /orders/101", `{"total_cents":13}`, "If-Match: *", "Idempotency-Key: unlucky")
		s.want(overHTTP, "acme", "PATCH /orders/102", `{"total_cents":1}`, `If-Match: "1"`)
		s.want(overHTTP, "acme", "POST /orders/102/double", "")
		s.want(overHTTP, "acme", "DELETE /orders/101", "", `If-Match: "1"`)
		s.want(overMCP, "acme", "orders_create", `{"values":{"total_cents":13},"idempotency_key":"create"}`)
		s.want(overMCP, "acme", "orders_update", `{"key":{"id":101},"version":1,"changes":{"total_cents":13}}`)
		s.want(overMCP, "acme", "orders_delete", `{"key":{"id":101},"version":1}`)

		_, err := shop.Orders.Update(occ.WithTenant(t.Context(), "acme"), 101, func(_ context.Context, o *store.Order) error {
			o.TotalCents = 13
			return nil
		})
		if !errors.Is(err, occ.ErrForbidden) || errors.Is(err, occ.ErrInvalid) {
			t.Errorf("in Go the error is %v", err)
		}
	})
	t.Run("by a trigger", func(t *testing.T) {
		dbtest.Exec(t, shop.Pool,
			`CREATE FUNCTION forbid() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE insufficient_privilege; END'`,
			`CREATE TRIGGER forbid BEFORE UPDATE ON example_orders FOR EACH ROW WHEN (NEW.total_cents = 14) EXECUTE FUNCTION forbid()`)
		s.want(overHTTP, "acme", "PATCH /orders/101", `{"total_cents":14}`, "If-Match: *")
	})
	t.Run("by a grant", func(t *testing.T) {
		dbtest.Exec(t, shop.Pool, "REVOKE INSERT ON example_orders FROM "+role)
		s.want(overHTTP, "acme", "POST /orders", `{"total_cents":1}`)
	})
	s.want(before, "acme", "GET /orders", "")

	t.Run("the answer is not stored under its key", func(t *testing.T) {
		dbtest.Exec(t, shop.Pool, "ALTER POLICY updates ON example_orders WITH CHECK (true)")
		s.want("200", "acme", "PATCH /orders/101", `{"total_cents":13}`, "If-Match: *", "Idempotency-Key: unlucky")
	})
	t.Run("a missing grant on an occ_ table is the service's fault", func(t *testing.T) {
		dbtest.Exec(t, shop.Pool, "REVOKE INSERT ON occ_audit FROM "+role)
		s.want(`"code":"internal"`, "acme", "PATCH /orders/101", `{"total_cents":1}`, "If-Match: *")
	})
}
