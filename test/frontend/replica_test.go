package frontend

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
)

func TestALeaseIsGoodOnAnyReplicaAndOverEitherProtocol(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		url := server.NewURL(t)
		shop, first := openShop(t, url, dbConfig(), "tenant_id")
		_, orders := openReplica(t, shop, url, dbConfig(), "tenant_id")
		second := serveOrders(t, shop, orders)

		lease := member(t, first.send("acme", "POST /orders/claim", "", "Idempotency-Key: k"), "lease")
		second.want(lease, "acme", "POST /orders/claim", "", "Idempotency-Key: k")
		second.want(`"id":102`, "acme", "orders_claim", `{"idempotency_key":"k"}`)
		second.want(lease, "acme", "orders_renew", `{"lease":"`+lease+`"}`)

		woken := make(chan string)
		go func() { woken <- first.send("acme", "GET /orders/101?after=1", "") }()
		second.want(`"version":2`, "acme", "orders_double", `{"key":{"id":101},"idempotency_key":"d","lease":"`+lease+`"}`)
		if got := <-woken; !strings.Contains(got, "24000") {
			t.Errorf("the wait gives %s", got)
		}
		second.want("204", "acme", "POST /orders/release?finished=true", "", "Occ-Lease: "+lease)
		first.want("lease_lost", "acme", "POST /orders/101/double", "", "Occ-Lease: "+lease)
	})
}
