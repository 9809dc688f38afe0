package offer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occreview"
)

// BenchmarkInterfaces times each feature through each way of calling it, on SQLite. Rows have
// a document of so many members, and pages so many items.
func BenchmarkInterfaces(b *testing.B) {
	for _, size := range []struct{ members, items int }{{1, 10}, {1, 100}, {200, 10}, {2000, 10}} {
		b.Run(fmt.Sprintf("members=%d,items=%d", size.members, size.items), func(b *testing.B) {
			for _, c := range features {
				b.Run(c.name, func(b *testing.B) {
					s := newStand(b, size.members, size.items)
					for b.ReportAllocs(); b.Loop(); s.n++ {
						c.run(s)
					}
				})
			}
		})
	}
}

var features = []struct {
	name string
	run  func(*stand)
}{
	{"get/Go", func(s *stand) { s.ok(s.Orders.Get(s.ctx, 1)) }},
	{"get/HTTP", func(s *stand) { s.send("GET /orders/1", "") }},
	{"get/MCP", func(s *stand) { s.call("get", `{"key":{"id":1}}`) }},

	{"update/Go", func(s *stand) { s.ok(s.update(1, func(o *fixture.Order) { o.Cents++ })) }},
	{"update/HTTP", func(s *stand) {
		s.send("PATCH /orders/1", fmt.Sprintf(`{"meta":{"m0":%d}}`, s.n), "If-Match", "*", "Idempotency-Key", fmt.Sprint(s.n))
	}},
	{"update/MCP", func(s *stand) {
		s.call("update", fmt.Sprintf(`{"key":{"id":1},"version":%d,"changes":{"meta":{"m0":%[1]d}},"idempotency_key":"%[1]d"}`, s.n+1))
	}},

	{"find/Go", func(s *stand) { s.ok(s.Orders.Find(s.ctx, s.list)) }},
	{"find/HTTP", func(s *stand) { s.send(fmt.Sprint("GET /orders?status=pending&limit=", s.items), "") }},
	{"find/MCP", func(s *stand) { s.call("list", fmt.Sprintf(`{"status":"pending","limit":%d}`, s.items)) }},

	{"history/Go", func(s *stand) { s.ok(s.Orders.History(s.ctx, 101, occ.Page{Limit: s.items})) }},
	{"history/HTTP", func(s *stand) { s.send(fmt.Sprint("GET /orders/101/history?limit=", s.items), "") }},
	{"history/MCP", func(s *stand) { s.call("history", fmt.Sprintf(`{"key":{"id":101},"limit":%d}`, s.items)) }},

	{"claim/Go", func(s *stand) {
		s.ok(nil, s.Orders.Claim(s.ctx, func(ctx context.Context, tx fixture.DBTX, limit int) (ids []int64, _ error) {
			orders, err := s.List(ctx, tx, fixture.ListParams{Status: "pending", Limit: int32(limit)})
			for _, o := range orders {
				ids = append(ids, o.ID)
			}
			return ids, err
		}, func(context.Context, fixture.Order) error { return nil }))
	}},
	{"claim/HTTP", func(s *stand) {
		s.send("POST /orders/release?finished=true", "", "Occ-Lease", s.lease(s.send("POST /orders/claim", `{"status":"pending"}`)))
	}},
	{"claim/MCP", func(s *stand) {
		lease := s.lease(s.call("claim", fmt.Sprintf(`{"status":"pending","idempotency_key":"%d"}`, s.n)))
		s.call("release", fmt.Sprintf(`{"lease":%q,"finished":true}`, lease))
	}},

	{"reviews/Go", func(s *stand) { s.ok(s.DB.Reviews(s.ctx, occ.ReviewQuery{Page: occ.Page{Limit: s.items}})) }},
	{"reviews/page", func(s *stand) { s.send("GET /reviews/", "") }},
	{"review/Go", func(s *stand) { s.ok(s.DB.Review(s.ctx, s.review)) }},
	{"review/page", func(s *stand) { s.send("GET /reviews/?review="+s.review, "") }},
	{"hold and reject/Go", func(s *stand) { s.ok(nil, s.DB.Reject(s.ctx, s.hold(1), "ann", "no")) }},
	{"hold and reject/page", func(s *stand) {
		s.send("POST /reviews/?review="+s.hold(1), "action=reject&reason=no", "Content-Type", "application/x-www-form-urlencoded")
	}},
}

// A stand is a shop behind every front end, with a page's worth of orders, history and reviews.
type stand struct {
	*fixture.Shop
	b        *testing.B
	ctx      context.Context
	mux      *http.ServeMux
	agent    *mcp.ClientSession
	review   string
	items, n int
}

func newStand(b *testing.B, members, items int) *stand {
	actor := occ.Actor{ID: "agent"}
	s := &stand{Shop: fixture.Open(b, dbtest.SQLite), b: b, ctx: occ.WithActor(b.Context(), actor), mux: http.NewServeMux(), items: items}
	s.Add(b, 1, 100, "")
	document := map[string]string{}
	for i := range members {
		document[fmt.Sprint("m", i)] = "a value of some length"
	}
	text, err := json.Marshal(document)
	s.ok(nil, err)
	dbtest.Exec(b, s.Pool, "PRAGMA journal_mode = wal", "CREATE INDEX by_status ON orders (status, id)", "UPDATE orders SET meta = '"+string(text)+"'")
	for i := range int64(items) {
		s.ok(s.update(101, func(o *fixture.Order) { o.Cents++ }))
		s.review = s.hold(2 + i)
	}

	offer := s.Offer()
	api, err := occhttp.New(s.DB, occhttp.Config{Caller: func(*http.Request) (occ.Actor, error) { return actor, nil }})
	s.ok(nil, err)
	s.ok(nil, occhttp.Mount(api, s.mux, "/orders", offer))
	page, err := occreview.New(s.DB, occreview.Config{Authorize: func(*http.Request) (string, error) { return "ann", nil }})
	s.ok(nil, err)
	s.mux.Handle("/reviews/", page)

	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	s.ok(nil, occmcp.AddOffer(server, offer, occmcp.Config{Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return actor, nil }}))
	near, far := mcp.NewInMemoryTransports()
	s.ok(server.Connect(s.ctx, far, nil))
	s.agent, err = mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(s.ctx, near, nil)
	s.ok(nil, err)
	b.Cleanup(func() { _ = s.agent.Close() })
	return s
}

func (s *stand) ok(_ any, err error) {
	if err != nil {
		s.b.Helper()
		s.b.Fatal(err)
	}
}

func (s *stand) update(id int64, change func(*fixture.Order)) (occ.Result[fixture.Order], error) {
	return s.Orders.Update(s.ctx, id, func(_ context.Context, o *fixture.Order) error { change(o); return nil })
}

// hold opens a review of an order, and returns its id.
func (s *stand) hold(id int64) string {
	_, err := s.update(id, func(o *fixture.Order) { o.Note.String, o.Note.Valid = "gift", true })
	held, ok := errors.AsType[*occ.HeldError](err)
	if !ok {
		s.b.Fatal("the write was not held: ", err)
	}
	return held.ReviewID
}

func (s *stand) list(ctx context.Context, tx fixture.DBTX) ([]fixture.Order, error) {
	return s.List(ctx, tx, fixture.ListParams{Status: "pending", Limit: int32(s.items)})
}

// send takes headers as names and values in turn.
func (s *stand) send(request, body string, headers ...string) []byte {
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequestWithContext(s.ctx, method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/json")
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	if s.mux.ServeHTTP(w, r); w.Code >= 400 || strings.Contains(w.Header().Get("Location"), "refused") {
		s.b.Fatal(request, ": ", w.Code, w.Header(), w.Body)
	}
	return w.Body.Bytes()
}

func (s *stand) call(tool, arguments string) []byte {
	result, err := s.agent.CallTool(s.ctx, &mcp.CallToolParams{Name: "orders_" + tool, Arguments: json.RawMessage(arguments)})
	s.ok(nil, err)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		s.b.Fatal(tool, ": ", text)
	}
	return []byte(text)
}

func (s *stand) lease(answer []byte) string {
	var claim struct{ Lease string }
	s.ok(nil, json.Unmarshal(answer, &claim))
	return claim.Lease
}
