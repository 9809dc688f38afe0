package occauth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
	"github.com/occkit/occkit/occ/occreview"
)

// authenticate stands for your own check of a token.
func authenticate(_ context.Context, header http.Header) (occauth.Caller, error) {
	switch header.Get("Authorization") {
	case "Bearer agent-token":
		return occauth.Caller{Actor: occ.Actor{ID: "agent-a"}}, nil
	case "Bearer ann-token":
		return occauth.Caller{Actor: occ.Actor{ID: "ann"}, Roles: []string{"supervisor"}}, nil
	}
	return occauth.Caller{}, errors.New("unknown token")
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx := context.Background()
	shop, err := store.Open(ctx, "", occ.Config{}, store.OrderConfig{})
	check(err)
	defer shop.Close()
	orders := occoffer.New(shop.Orders, store.OrderColumns.ID, store.OrderColumns.Status)
	mux := http.NewServeMux()

	api, err := occhttp.New(shop.DB, occhttp.Config{Authenticate: authenticate})
	check(err)
	check(occhttp.Mount(api, mux, "/orders", orders))

	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	check(occmcp.AddOffer(server, orders, occmcp.Config{Authenticate: authenticate}))
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))

	page, err := occreview.New(shop.DB, occreview.Config{Authenticate: authenticate, ReviewerRole: "supervisor"})
	check(err)
	mux.Handle("/reviews/", page)

	status := func(token, path string) int {
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil)
		r.Header.Set("Authorization", "Bearer "+token)
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, r)
		return w.Code
	}
	for _, token := range []string{"guess", "agent-token", "ann-token"} {
		fmt.Println(token, status(token, "/orders/101"), status(token, "/reviews/"))
	}
	// Output:
	// guess 401 403
	// agent-token 200 403
	// ann-token 200 200
}
