package frontend

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dbConfig() occ.Config {
	return occ.Config{OnReview: func(context.Context, occ.Review) {}, Logger: slog.New(slog.DiscardHandler)}
}

func tableConfig(tenantColumn string) occ.TableConfig[store.Order] {
	return occ.TableConfig[store.Order]{
		TenantColumn: tenantColumn, AuditValues: []string{"total_cents"},
		Rules: []occ.Rule[store.Order]{occ.RequireApproval("free", func(c occ.Change[store.Order]) bool {
			return c.Old != nil && c.New != nil && c.New.TotalCents == 0
		})},
	}
}

// A service is an offer over HTTP and MCP. Every caller is named alice.
type service struct {
	t      *testing.T
	mux    *http.ServeMux
	routes []string
	tools  *mcp.ClientSession
}

// Handle notes the routes that Mount makes.
func (s *service) Handle(pattern string, h http.Handler) {
	s.routes = append(s.routes, pattern)
	s.mux.Handle(pattern, h)
}

type listing struct {
	After int64
	Limit int32
}

// serveOrders has queries that leave the tenant to occ: they ask for acme's rows, whoever calls.
func serveOrders(t *testing.T, shop *store.Store, orders *store.OrderTable) *service {
	t.Helper()
	offer := &occoffer.Offer[store.Order, int64, store.DBTX]{
		Table: orders, Read: []string{"id", "total_cents"}, Write: []string{"total_cents"}, Delete: true, LeaseFor: time.Hour,
	}
	list := func(ctx context.Context, tx store.DBTX, p listing) ([]store.Order, error) {
		return shop.ListOrders(ctx, tx, store.ListOrdersParams{TenantID: "acme", Status: "pending", After: p.After, Limit: p.Limit})
	}
	occoffer.AddFind(offer, "list", "", list)
	occoffer.AddClaim(offer, "", list)
	occoffer.AddCreate(offer, "", func(ctx context.Context, tx store.DBTX, p struct{ TotalCents int64 }) (int64, error) {
		return shop.CreateOrder(ctx, tx, store.CreateOrderParams{TenantID: occ.TenantFrom(ctx), TotalCents: p.TotalCents})
	})
	occoffer.AddAction(offer, "double", "", func(_ context.Context, o *store.Order, _ struct{}) error {
		o.TotalCents *= 2
		return nil
	})
	return serve(t, "orders", offer)
}

func serve[Row, Key, DBTX any](t *testing.T, name string, offer *occoffer.Offer[Row, Key, DBTX]) *service {
	t.Helper()
	s, alice, log := &service{t: t, mux: http.NewServeMux()}, occ.Actor{ID: "alice"}, slog.New(slog.NewTextHandler(t.Output(), nil))
	api, err := occhttp.New(offer.Table.DB(), occhttp.Config{
		Caller: func(*http.Request) (occ.Actor, error) { return alice, nil },
		Tenant: func(r *http.Request) (string, error) { return r.Header.Get("Tenant"), nil },
		Logger: log,
	})
	must(t, err)
	must(t, occhttp.Mount(api, s, "/"+name, offer))

	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	must(t, occmcp.AddOffer(server, offer, occmcp.Config{
		Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return alice, nil },
		Tenant: func(_ context.Context, req *mcp.CallToolRequest) (string, error) {
			return req.Params.Meta["tenant"].(string), nil
		},
		Name: name, Logger: log,
	}))
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), serverEnd, nil)
	must(t, err)
	s.tools, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientEnd, nil)
	must(t, err)
	t.Cleanup(func() { _ = s.tools.Close() })
	return s
}

// send makes a request such as "GET /orders", or calls a tool such as "orders_get". An
// answer over HTTP starts with its status, and its Allow or Location.
func (s *service) send(tenant, request, body string, headers ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	method, target, overHTTP := strings.Cut(request, " ")
	if !overHTTP {
		res, err := s.tools.CallTool(ctx, &mcp.CallToolParams{Meta: mcp.Meta{"tenant": tenant}, Name: request, Arguments: json.RawMessage(body)})
		must(s.t, err)
		return res.Content[0].(*mcp.TextContent).Text
	}
	r, w := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body)), httptest.NewRecorder()
	for _, header := range append(headers, "Content-Type: application/json", "Tenant: "+tenant) {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	s.mux.ServeHTTP(w, r)
	return fmt.Sprintf("%d %s%s%s", w.Code, w.Header().Get("Allow"), w.Header().Get("Location"), w.Body)
}

func (s *service) want(part, tenant, request, body string, headers ...string) string {
	s.t.Helper()
	got := s.send(tenant, request, body, headers...)
	if !strings.Contains(got, part) {
		s.t.Errorf("as %s, %s %s %q gives %s; want %s", tenant, request, body, headers, got, part)
	}
	return got
}

func member(t *testing.T, answer, name string) string {
	t.Helper()
	var members map[string]any
	must(t, json.Unmarshal([]byte(strings.TrimLeft(answer, "0123456789")), &members))
	text, ok := members[name].(string)
	if !ok {
		t.Fatalf("%s has no %s", answer, name)
	}
	return text
}
