package occmcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/orders/store"
	service "github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
)

func ExampleAddTools() {
	ctx := context.Background()
	shop := openOrders(ctx)
	defer shop.Close()

	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	err := occmcp.AddTools(server, shop.Orders, occmcp.Config{
		Name:  "orders",
		Read:  []string{store.OrderColumns.ID, store.OrderColumns.Status},
		Write: []string{store.OrderColumns.Status},
		Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) {
			return occ.Actor{ID: "agent-a"}, nil // over HTTP, from the request's Extra
		},
	})
	if err != nil {
		panic(err)
	}

	play(ctx, server,
		&mcp.CallToolParams{Name: "orders_get", Arguments: json.RawMessage(`{"key":{"id":101}}`)},
		&mcp.CallToolParams{Name: "orders_update", Arguments: json.RawMessage(`{"key":{"id":101},"version":1,"changes":{"status":"approved"}}`)})
	// Output:
	// {"version":1,"row":{"id":101,"status":"pending"}}
	// {"version":2,"row":{"id":101,"status":"approved"}}
}

// openOrders stands for a service's set-up: the table would come from `occ adopt`.
func openOrders(ctx context.Context) *store.Store {
	shop, err := store.Open(ctx, "", occ.Config{}, store.OrderConfig{})
	if err != nil {
		panic(err)
	}
	return shop
}

func ExampleAddOffer() {
	ctx := context.Background()
	shop, err := service.Open(ctx, "", occ.Config{}, service.OrderConfig{TenantColumn: service.OrderColumns.TenantID})
	if err != nil {
		panic(err)
	}
	defer shop.Close()

	orders := occoffer.New(shop.Orders, service.OrderColumns.ID, service.OrderColumns.Status)
	occoffer.AddFind(orders, "list", "List the orders that have a status.", shop.ListOrders)
	occoffer.AddClaim(orders, "Claim an order that has a status.", shop.ListOrders)
	occoffer.AddCreate(orders, "Place an order.", shop.CreateOrder)
	occoffer.AddAction(orders, "ship", "Ship an order.", func(_ context.Context, o *service.Order, _ struct{}) error {
		if o.TotalCents == 0 {
			return occoffer.Refuse("the order is empty")
		}
		o.Status = "shipped"
		return nil
	})
	config := occmcp.Config{
		Name:   "orders",
		Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return occ.Actor{ID: "agent-a"}, nil },
		Tenant: func(context.Context, *mcp.CallToolRequest) (string, error) { return "acme", nil },
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	if err := occmcp.AddOffer(server, orders, config); err != nil {
		panic(err)
	}

	// A tool of the service's own shows no more than the others do.
	mcp.AddTool(server, &mcp.Tool{Name: "oldest"}, func(ctx context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		ctx, err := config.Identify(ctx, req)
		if err != nil {
			return nil, nil, config.ToolError(ctx, req, err)
		}
		order, err := shop.Orders.Get(ctx, 101)
		if err != nil {
			return nil, nil, config.ToolError(ctx, req, err)
		}
		row, err := orders.Encode(ctx, order)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(row)}}}, nil, config.ToolError(ctx, req, err)
	})

	play(ctx, server,
		&mcp.CallToolParams{Name: "orders_ship", Arguments: json.RawMessage(`{"key":{"id":101},"idempotency_key":"ship-101"}`)},
		&mcp.CallToolParams{Name: "orders_list", Arguments: json.RawMessage(`{"status":"pending","limit":1}`)},
		&mcp.CallToolParams{Name: "oldest"})
	// Output:
	// {"version":2,"row":{"id":101,"status":"shipped"}}
	// {"rows":[{"version":1,"row":{"id":102,"status":"pending"}}],"next_cursor":"WzEwMl0"}
	// {"id":101,"status":"shipped"}
}

// play is an agent that makes some calls, and prints their results.
func play(ctx context.Context, server *mcp.Server, calls ...*mcp.CallToolParams) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	go func() { _ = server.Run(ctx, serverEnd) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		panic(err)
	}
	defer func() { _ = session.Close() }()
	for _, call := range calls {
		res, err := session.CallTool(ctx, call)
		if err != nil {
			panic(err)
		}
		fmt.Println(res.Content[0].(*mcp.TextContent).Text)
	}
}

func ExampleAddAction() {
	ctx := context.Background()
	shop, err := service.Open(ctx, "", occ.Config{}, service.OrderConfig{TenantColumn: service.OrderColumns.TenantID})
	if err != nil {
		panic(err)
	}
	defer shop.Close()

	type transfer struct{ From, To, Cents int64 }
	move, err := occ.NewAction(shop.DB, "move", func(ctx context.Context, w *occ.Work, in transfer) error {
		from, err := shop.Orders.In(w).Get(ctx, in.From)
		if err != nil {
			return err
		}
		to, err := shop.Orders.In(w).Get(ctx, in.To)
		if err != nil {
			return err
		}
		from.TotalCents -= in.Cents
		to.TotalCents += in.Cents
		return nil
	})
	if err != nil {
		panic(err)
	}
	orders := occoffer.New(shop.Orders, service.OrderColumns.TotalCents)

	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	config := occmcp.Config{
		Description: "Move a charge from one order to another.",
		Caller:      func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return occ.Actor{ID: "agent-a"}, nil },
		Tenant:      func(context.Context, *mcp.CallToolRequest) (string, error) { return "acme", nil },
	}
	if err := occmcp.AddAction(server, move, config, orders); err != nil {
		panic(err)
	}

	const input = `"input":{"from":101,"to":102,"cents":500}`
	play(ctx, server,
		&mcp.CallToolParams{Name: "move_preview", Arguments: json.RawMessage(`{` + input + `}`)},
		&mcp.CallToolParams{Name: "move", Arguments: json.RawMessage(`{` + input + `,"idempotency_key":"move-1"}`)})
	// Output:
	// {"rows":[{"table":"example_orders","op":"update","changed":["total_cents"],"old":{"total_cents":12000},"new":{"total_cents":11500}},{"table":"example_orders","op":"update","changed":["total_cents"],"old":{"total_cents":48000},"new":{"total_cents":48500}}],"needs_review":false}
	// {"rows":[{"table":"example_orders","op":"update","version":2,"row":{"total_cents":11500}},{"table":"example_orders","op":"update","version":2,"row":{"total_cents":48500}}]}
}

func ExampleNewHandler() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil) // with AddOffer, and so on
	handler, err := occmcp.NewHandler(server, "https://app.example.com")
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", handler)

	for _, origin := range []string{"https://app.example.com", "https://other.example.com"} {
		body := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/mcp", body)
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Accept", "application/json, text/event-stream")
		r.Header.Set("Origin", origin)
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, r)
		fmt.Println(origin, w.Code)
	}
	// Output:
	// https://app.example.com 200
	// https://other.example.com 403
}

func ExampleConfig_ToolError() {
	ctx := context.Background()
	shop := openOrders(ctx)
	defer shop.Close()

	var config occmcp.Config // the one that the other tools have
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "status"}, func(ctx context.Context, req *mcp.CallToolRequest, in struct{ ID int64 }) (*mcp.CallToolResult, any, error) {
		order, err := shop.Orders.Get(ctx, in.ID)
		if err != nil {
			return nil, nil, config.ToolError(ctx, req, err)
		}
		return nil, map[string]string{"status": order.Status}, nil
	})

	play(ctx, server,
		&mcp.CallToolParams{Name: "status", Arguments: json.RawMessage(`{"ID":101}`)},
		&mcp.CallToolParams{Name: "status", Arguments: json.RawMessage(`{"ID":7}`)})
	// Output:
	// {"status":"pending"}
	// {"error":"not_found","message":"There is no such row or review."}
}
