package occmcp_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occmcp"
)

func ExampleAddTools() {
	ctx := context.Background()
	shop := openOrders(ctx)
	defer shop.Close()

	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	err := occmcp.AddTools(server, shop.Orders, occmcp.Config{
		Name:  "orders",
		Read:  []string{"id", "status"},
		Write: []string{"status"},
		Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) {
			return occ.Actor{ID: "agent-a"}, nil // over HTTP, from the request's Extra
		},
	})
	if err != nil {
		panic(err)
	}

	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	go func() { _ = server.Run(ctx, serverEnd) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		panic(err)
	}
	defer func() { _ = session.Close() }()

	for _, call := range []*mcp.CallToolParams{
		{Name: "orders_get", Arguments: json.RawMessage(`{"key":{"id":101}}`)},
		{Name: "orders_update", Arguments: json.RawMessage(`{"key":{"id":101},"version":1,"changes":{"status":"approved"}}`)},
	} {
		res, err := session.CallTool(ctx, call)
		if err != nil {
			panic(err)
		}
		fmt.Println(res.Content[0].(*mcp.TextContent).Text)
	}
	// Output:
	// {"version":1,"row":{"id":101,"status":"pending"}}
	// {"version":2,"row":{"id":101,"status":"approved"}}
}

// openOrders stands for a service's set-up: the table would come from `occ adopt`.
func openOrders(ctx context.Context) *store.Store {
	shop, err := store.Open(ctx, "", occ.Config{}, occ.TableConfig[store.Order]{})
	if err != nil {
		panic(err)
	}
	return shop
}
