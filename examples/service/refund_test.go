package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
)

// An agent calls the service's handler, over HTTP or by MCP.
type agent struct {
	t       *testing.T
	handler http.Handler
	overMCP bool
}

func (a agent) send(method, path, body, key string) string {
	r := httptest.NewRequestWithContext(a.t.Context(), method, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer alice")
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	if key != "" {
		r.Header.Set("Idempotency-Key", key)
	}
	w := httptest.NewRecorder()
	a.handler.ServeHTTP(w, r)
	return w.Body.String()
}

func (a agent) callTool(name, arguments string) string {
	a.t.Helper()
	request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
	body := a.send(http.MethodPost, "/mcp", request, "")
	var reply struct {
		Result struct{ Content []struct{ Text string } }
	}
	if err := json.Unmarshal([]byte(body), &reply); err != nil || len(reply.Result.Content) == 0 {
		a.t.Fatalf("%s gives %s", name, body)
	}
	return reply.Result.Content[0].Text
}

// refund has one idempotency key for each ticket and amount.
func (a agent) refund(ticket, cents int) string {
	input := fmt.Sprintf(`{"ticket":%d,"cents":%d}`, ticket, cents)
	key := fmt.Sprint(ticket, "-", cents)
	if a.overMCP {
		return a.callTool("refund", fmt.Sprintf(`{"input":%s,"idempotency_key":%q}`, input, key))
	}
	return a.send(http.MethodPost, "/refund", input, key)
}

func (a agent) preview(ticket, cents int) string {
	input := fmt.Sprintf(`{"ticket":%d,"cents":%d}`, ticket, cents)
	if a.overMCP {
		return a.callTool("refund_preview", `{"input":`+input+`}`)
	}
	return a.send(http.MethodPost, "/refund/preview", input, "")
}

func (a agent) review(id string) string {
	if a.overMCP {
		return a.callTool("refund_review", `{"review_id":"`+id+`"}`)
	}
	return a.send(http.MethodGet, "/refund/reviews/"+id, "", "")
}

func has(t *testing.T, answer string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(answer, part) || strings.Contains(answer, "example.com") {
			t.Fatalf("got %s; want %s, and no email", answer, part)
		}
	}
}

func heldIn(t *testing.T, answer string) (reviewID string) {
	t.Helper()
	has(t, answer, "needs_review", `"rules":["large refund"]`)
	var held struct {
		ReviewID string `json:"review_id"`
	}
	must(t, json.Unmarshal([]byte(answer), &held))
	return held.ReviewID
}

func TestARefundAbove500WaitsForAPerson(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		t.Run("HTTP", func(t *testing.T) { playRefunds(t, s, false) })
		t.Run("MCP", func(t *testing.T) { playRefunds(t, s, true) })
	})
}

func playRefunds(t *testing.T, s dbtest.Server, overMCP bool) {
	shop, err := openShop(t.Context(), s.NewURL(t))
	must(t, err)
	defer shop.Close()
	handler, err := routes(shop, newOffers(shop, time.Minute))
	must(t, err)
	alice := agent{t: t, handler: handler, overMCP: overMCP}
	ctx := occ.WithTenant(t.Context(), "acme")

	has(t, alice.preview(7, 800), `"new":{"id":1,"credit_cents":200}`, `"needs_review":true`)
	has(t, alice.preview(7, 1001), "credit does not cover this")
	large := heldIn(t, alice.refund(7, 800))
	sentBack := heldIn(t, alice.refund(8, 700))
	rejected := heldIn(t, alice.refund(9, 900))

	must(t, shop.DB.Reject(ctx, rejected, "ann", "not our fault"))
	has(t, alice.refund(9, 900), `"rejected"`, `"reason":"not our fault"`)

	// The agent gets the note, and its smaller refund needs nobody.
	must(t, shop.DB.SendBack(ctx, sentBack, "ann", "only the postage"))
	has(t, alice.review(sentBack), `"state":"sent_back"`, `"reason":"only the postage"`)
	has(t, alice.refund(8, 300), `"ticket_id":8,"cents":300}`, `"credit_cents":700}`, `"status":"closed"}`)

	// The credit has moved under the first refund and no longer covers it, so ann approves less.
	review, err := shop.DB.ReviewWith(ctx, large, refundInput{Ticket: 7, Cents: 600})
	must(t, err)
	must(t, shop.DB.Approve(ctx, large, review.Approval("ann")))
	const edited = `"edited":{"reviewer":"ann","edits":[{"field":"cents","from":800,"to":600}]}`
	has(t, alice.review(large), `"state":"approved"`, edited)
	has(t, alice.refund(7, 800), `"ticket_id":7,"cents":600}`, `"credit_cents":100}`, `"replayed":true`, edited)

	for id, want := range map[string]string{large: "7 approved", sentBack: "8 sent_back", rejected: "9 rejected"} {
		var ticket, outcome string
		notice := shop.Pool.QueryRowContext(ctx, "SELECT ticket_id, outcome FROM example_notices WHERE review_id = '"+id+"'")
		must(t, notice.Scan(&ticket, &outcome))
		if got := ticket + " " + outcome; got != want {
			t.Errorf("the notice says %q; want %q", got, want)
		}
	}
}
