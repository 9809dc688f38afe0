package occmcp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occmcp"
)

func offered(t *testing.T, o *fixture.Offer) *mcp.Server {
	t.Helper()
	server, c := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil), config()
	c.Read, c.Write = nil, nil
	fixture.Must(t, occmcp.AddOffer(server, o, c))
	return server
}

func eachOffer(t *testing.T, test func(t *testing.T, shop *fixture.Shop, alice *agent)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		shop := fixture.Open(t, s)
		test(t, shop, dial(t, offered(t, shop.Offer()), "alice"))
	})
}

func TestAnAgentMakesARowOnceListsItAndDeletesIt(t *testing.T) {
	eachOffer(t, func(t *testing.T, shop *fixture.Shop, alice *agent) {
		made := alice.ok("create", `{"values":{"id":102,"cents":5},"idempotency_key":"k","reason":"asked for"}`)
		row := fmt.Sprintf(`{"version":%d,"row":{"id":102`, shop.Version(t, 102))
		if !strings.Contains(made, row) {
			t.Errorf("create gives %s, which lacks %s", made, row)
		}
		alice.ok("create", `{"values":{"cents":5,"id":102,"meta":null},"idempotency_key":"k"}`, `"row":{"id":102`, `"replayed":true`)
		alice.fails("create", `{"values":{"id":103,"cents":5},"idempotency_key":"k"}`, "key_reused")
		alice.fails("create", `{"values":{"id":102,"cents":5},"idempotency_key":"other"}`, `"error":"duplicate"`)
		if h, err := shop.Orders.History(t.Context(), 102, occ.Page{}); err != nil || h.Entries[0].Reason != "asked for" {
			t.Errorf("the history is %+v, %v", h, err)
		}

		cursor := fixture.Member(t, alice.ok("list", `{"status":"pending","limit":1}`, `"id":101`), "next_cursor")
		alice.ok("list", `{"status":"pending","cursor":"`+cursor+`"}`, `{"rows":[`+row)

		alice.fails("delete", on(`"version":2`), `"error":"conflict"`, `"next_states":["approved","cancelled"]`)
		alice.ok("delete", on(`"version":1,"idempotency_key":"d"`), `{"deleted":true}`)
		alice.ok("delete", on(`"version":1,"idempotency_key":"d"`), `{"deleted":true,"replayed":true}`)
		alice.fails("get", on(), "not_found")
	})
}

func TestAnActionIsAppliedOnceAndCanSayNo(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	alice := dial(t, offered(t, shop.Offer()), "alice")
	alice.ok("refund", on(`"input":{"cents":30},"idempotency_key":"k"`), `"cents":70`)
	alice.ok("refund", on(`"input":{"cents":30},"idempotency_key":"k"`), `"cents":70`, `"replayed":true`)
	alice.fails("refund", on(`"input":{"cents":30},"idempotency_key":"2","version":1`), `"error":"conflict"`, `"changed":["cents"]`)
	alice.fails("refund", on(`"input":{"cents":71},"idempotency_key":"2"`), "at most 70 cents can be refunded")
	alice.fails("refund", on(`"input":{"cents":1},"idempotency_key":""`), "must not be empty")
}

func TestASlipOfAModelErasesNothing(t *testing.T) {
	eachShop(t, func(_ *testing.T, _ *fixture.Shop, alice *agent) {
		alice.ok("update", on(`"version":1,"changes":{"note":"n","meta":{"a":1,"b":2}}`))
		alice.fails("update", on(`"version":2,"changes":{"meta":"{\"a\":2}"}`), `"error":"invalid"`, "send the object or array itself")
		alice.ok("update", on(`"version":2e0,"clear":null,"changes":{"status":null,"cents":7,"note":null,"price":null,"meta":null}`),
			`"status":"pending","cents":7,"note":"n","price":"1.5000","meta":{"a":1,"b":2}`)
		alice.ok("update", on(`"version":3,"clear":["note","meta/a"],"idempotency_key":"k"`), `"note":null`, `"meta":{"b":2}`)
		alice.fails("update", on(`"version":3,"clear":["meta"],"idempotency_key":"k"`), "key_reused")
	})
}

func TestAHiddenRowIsNotFoundByAnyTool(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	alice := dial(t, offered(t, shop.Offer()), "alice")
	first := on(`"version":1,"changes":{"cents":1},"idempotency_key":"k"`)
	alice.ok("update", first)
	shop.Hide(t)
	for _, c := range [][2]string{
		{"get", on()}, {"history", on()}, {"wait", on(`"version":1`)},
		{"update", on(`"version":1,"changes":{}`)}, {"update", on(`"version":3,"changes":{"status":"shipped"}`)},
		{"delete", on(`"version":1`)}, {"delete", on(`"version":3`)}, {"refund", on(`"input":{"cents":1},"idempotency_key":"r"`)},
	} {
		alice.fails(c[0], c[1], alice.fails(c[0], strings.Replace(c[1], "101", "7", 1), "not_found"))
	}
	alice.ok("list", `{"status":"pending"}`, `{"rows":[]}`)
	alice.ok("update", first, `{"replayed":true,"committed_version":2}`)
}

func TestAnAgentWorksUnderALeaseAndWaitsForAPerson(t *testing.T) {
	eachOffer(t, func(t *testing.T, shop *fixture.Shop, alice *agent) {
		const claim = `{"status":"pending","idempotency_key":"c"}`
		lease := `"lease":"` + fixture.Member(t, alice.ok("claim", claim, `"id":101`), "lease") + `"`
		alice.ok("claim", claim, lease)
		alice.fails("claim", `{"status":"pending","idempotency_key":"d","wait_seconds":0.01}`, "nothing_to_claim")
		alice.ok("renew", "{"+lease+"}", lease)

		gift := on(lease, `"version":1,"changes":{"note":"gift"},"idempotency_key":"g"`)
		id := fixture.Member(t, alice.fails("update", gift, `"error":"needs_review"`, "Call orders_review", `"rules":["gift"]`), "review_id")
		alice.ok("review", `{"review_id":"`+id+`","wait_seconds":0}`, `"state":"open"`)
		alice.ok("wait", on(`"version":1,"wait_seconds":0.01`), `{"changed":false,"version":1`)
		alice.ok("release", "{"+lease+`,"finished":true}`)
		shop.Approve(t, id)
		alice.ok("review", `{"review_id":"`+id+`"}`, `"state":"approved"`)
		alice.ok("wait", on(`"version":1`), `{"changed":true,"version":2`)
		alice.ok("update", gift, `"replayed":true`)
		alice.fails("update", on(lease, `"version":2,"changes":{"cents":1}`), "lease_lost")
	})
}

func TestACallPastALimitIsRefusedWithTheLimit(t *testing.T) {
	alice := dial(t, offered(t, fixture.Open(t, dbtest.SQLite).Offer()), "alice")
	for _, c := range [][3]string{
		{"list", `{"status":"pending","limit":101}`, "from 1 to 100"},
		{"list", `{"status":"pending","cursor":"W251bGxd"}`, "next_cursor"},
		{"list", `{"status":"pending","after":0}`, `no argument \"after\"`},
		{"wait", on(`"version":1,"wait_seconds":26`), "from 0 to 25 seconds"},
		{"renew", `{"lease":"` + strings.Repeat("x", 1025) + `"}`, "has 64 characters"},
		{"release", `{"lease":"x","finished":true}`, "the token that a claim returned"},
		{"update", on(`"version":1,"changes":{"cents":1},"lease":"x"`), "the token that a claim returned"},
		{"update", on(`"version":1`), `\"changes\" or \"clear\" is required`},
		{"review", `{"review_id":"x"}`, "not_found"},
		{"create", `{"values":{"id":1,"cents":1,"meta":"{}"},"idempotency_key":"k"}`, "not a string"},
	} {
		alice.fails(c[0], c[1], c[2])
	}
}
