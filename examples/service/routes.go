package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occreview"
)

// Callers never learn of updated_by.
var (
	readable = []string{"id", "status", "total_cents", "version"}
	writable = []string{"status", "total_cents"}
)

// bearer takes the token for the caller's name. A service would verify it.
func bearer(header http.Header) (occ.Actor, error) {
	scheme, name, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return occ.Actor{}, errors.New("no bearer token")
	}
	return occ.Actor{ID: strings.TrimSpace(name)}, nil
}

func routes(shop *store.Store) (http.Handler, error) {
	api, err := occhttp.New(shop.DB, occhttp.Config{
		Caller: func(r *http.Request) (occ.Actor, error) { return bearer(r.Header) },
	})
	if err != nil {
		return nil, err
	}
	orders, err := occhttp.NewResource(api, shop.Orders, occhttp.ResourceConfig{Read: readable, Write: writable})
	if err != nil {
		return nil, err
	}
	server, err := tools(shop, func(_ context.Context, req *mcp.CallToolRequest) (occ.Actor, error) {
		return bearer(req.Extra.Header)
	})
	if err != nil {
		return nil, err
	}
	reviews, err := occreview.New(shop.DB, occreview.Config{
		Authorize: func(r *http.Request) (string, error) { return reviewer(r), nil },
	})
	if err != nil {
		return nil, err
	}

	mux := http.NewServeMux()
	mux.Handle("/orders/{id}", orders)
	mux.Handle("POST /orders/{id}/discount", api.Handler(discount(shop.Orders)))
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	mux.Handle("/reviews/", signIn(reviews))
	mux.Handle("GET /{$}", http.RedirectHandler("/reviews/", http.StatusFound))
	return mux, nil
}

func tools(shop *store.Store, caller func(context.Context, *mcp.CallToolRequest) (occ.Actor, error)) (*mcp.Server, error) {
	server := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1.0.0"}, nil)
	return server, occmcp.AddTools(server, shop.Orders, occmcp.Config{
		Caller: caller, Read: readable, Write: writable, Name: "orders",
		Description: "An order goes from pending to approved to shipped, and can be cancelled until it has shipped.",
	})
}

// discount is a handler of the service's own. It knows nothing of idempotency keys,
// yet a request that has one takes the money off once.
func discount(orders *store.OrderTable) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
		if err != nil {
			occhttp.WriteError(w, r, occ.ErrNotFound)
			return
		}
		var body struct{ Cents int64 }
		if json.NewDecoder(http.MaxBytesReader(w, r.Body, 1024)).Decode(&body) != nil || body.Cents <= 0 {
			http.Error(w, `Send a positive amount, as in {"cents":500}.`, http.StatusBadRequest)
			return
		}
		res, err := orders.Update(r.Context(), id, func(_ context.Context, o *store.Order) error {
			o.TotalCents -= body.Cents
			return nil
		})
		if err != nil {
			occhttp.WriteError(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]int64{"total_cents": res.Row.TotalCents})
	}
}

// reviewer also takes the user name of basic authentication, which a browser can send.
func reviewer(r *http.Request) string {
	if name, _, ok := r.BasicAuth(); ok {
		return name
	}
	actor, _ := bearer(r.Header)
	return actor.ID
}

// signIn makes a browser ask for a name.
func signIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reviewer(r) == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="Any name, and no password", charset="UTF-8"`)
			http.Error(w, "Sign in with any name, and no password.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
