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

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/internal/openapitest"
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
	t       *testing.T
	mux     *http.ServeMux
	checked *occhttp.OpenAPI // passes routes on to mux
	routes  []string
	tools   *mcp.ClientSession

	outputSchemas map[string]any // by the tool's name
	lastHeader    http.Header    // of the last answer over HTTP
}

// Handle notes the routes that Mount makes.
func (s *service) Handle(pattern string, h http.Handler) {
	s.routes = append(s.routes, pattern)
	s.checked.Handle(pattern, h)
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
	return serveWith(t, offer.Table.DB(), func(api *occhttp.Middleware, s *service, server *mcp.Server, config occmcp.Config) {
		config.Name = name
		must(t, occhttp.Mount(api, s, "/"+name, offer))
		must(t, occmcp.AddOffer(server, offer, config))
	})
}

// serveWith returns a service with the routes and tools that add gives it.
func serveWith(t *testing.T, db *occ.DB, add func(*occhttp.Middleware, *service, *mcp.Server, occmcp.Config)) *service {
	t.Helper()
	s := &service{t: t, mux: http.NewServeMux()}
	s.checked = openapitest.Checking(t, s.mux)
	alice := occ.Actor{ID: "alice"}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	api, err := occhttp.New(db, occhttp.Config{
		Caller: func(*http.Request) (occ.Actor, error) { return alice, nil },
		Tenant: func(r *http.Request) (string, error) { return r.Header.Get("Tenant"), nil },
		Logger: log,
	})
	must(t, err)
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	add(api, s, server, occmcp.Config{
		Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return alice, nil },
		Tenant: func(_ context.Context, req *mcp.CallToolRequest) (string, error) {
			return req.Params.Meta["tenant"].(string), nil
		},
		Logger: log,
	})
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
		if !res.IsError {
			s.checkOutput(request, res.StructuredContent)
		}
		return res.Content[0].(*mcp.TextContent).Text
	}
	r, w := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body)), httptest.NewRecorder()
	for _, header := range append(headers, "Content-Type: application/json", "Tenant: "+tenant) {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	s.mux.ServeHTTP(w, r)
	s.lastHeader = w.Header()
	return fmt.Sprintf("%d %s%s%s", w.Code, w.Header().Get("Allow"), w.Header().Get("Location"), w.Body)
}

// checkOutput holds a tool's result to its schema, as clients do.
func (s *service) checkOutput(toolName string, output any) {
	s.t.Helper()
	if s.outputSchemas == nil {
		s.outputSchemas = map[string]any{}
		for tool, err := range s.tools.Tools(s.t.Context(), nil) {
			must(s.t, err)
			s.outputSchemas[tool.Name] = tool.OutputSchema
		}
	}
	text, err := json.Marshal(s.outputSchemas[toolName])
	must(s.t, err)
	var schema jsonschema.Schema
	must(s.t, json.Unmarshal(text, &schema))
	resolved, err := schema.Resolve(nil)
	must(s.t, err)
	must(s.t, resolved.Validate(output))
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
