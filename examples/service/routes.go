package main

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occreview"
)

// A user is NAME@TENANT, or a NAME of the tenant acme. With no name, nobody is let in.
type user string

func (u user) actor() occ.Actor {
	name, _, _ := strings.Cut(string(u), "@")
	return occ.Actor{ID: name}
}

func (u user) tenant() string {
	_, tenant, _ := strings.Cut(string(u), "@")
	return cmp.Or(tenant, "acme")
}

// bearer takes the token for the user. A service would verify it.
func bearer(header http.Header) user {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return user(strings.TrimSpace(token))
}

func routes(db *occ.DB, orders *orderOffer) (http.Handler, error) {
	mux := http.NewServeMux()
	api, err := occhttp.New(db, occhttp.Config{
		Caller: func(r *http.Request) (occ.Actor, error) { return bearer(r.Header).actor(), nil },
		Tenant: func(r *http.Request) (string, error) { return bearer(r.Header).tenant(), nil },
	})
	if err != nil {
		return nil, err
	}
	if err := occhttp.Mount(api, mux, "/orders", orders); err != nil {
		return nil, err
	}

	server, err := tools(orders, func(req *mcp.CallToolRequest) user { return bearer(req.Extra.Header) })
	if err != nil {
		return nil, err
	}
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, PropagateRequestCancellation: true}))

	reviews, err := occreview.New(db, occreview.Config{
		Authorize: func(r *http.Request) (string, error) { return reviewer(r).actor().ID, nil },
		Tenant:    func(r *http.Request) (string, error) { return reviewer(r).tenant(), nil },
	})
	if err != nil {
		return nil, err
	}
	mux.Handle("/reviews/", signIn(reviews))
	mux.Handle("GET /{$}", http.RedirectHandler("/reviews/", http.StatusFound))
	return mux, nil
}

func tools(orders *orderOffer, userOf func(*mcp.CallToolRequest) user) (*mcp.Server, error) {
	server := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1.0.0"}, nil)
	return server, occmcp.AddOffer(server, orders, occmcp.Config{
		Caller:      func(_ context.Context, req *mcp.CallToolRequest) (occ.Actor, error) { return userOf(req).actor(), nil },
		Tenant:      func(_ context.Context, req *mcp.CallToolRequest) (string, error) { return userOf(req).tenant(), nil },
		Name:        "orders",
		Description: "An order goes from pending to approved to shipped, and can be cancelled until it has shipped.",
	})
}

// reviewer also takes the user name of basic authentication, which a browser can send.
func reviewer(r *http.Request) user {
	if name, _, ok := r.BasicAuth(); ok {
		return user(name)
	}
	return bearer(r.Header)
}

// signIn makes a browser ask for a name.
func signIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reviewer(r).actor().ID == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="Any name, and no password", charset="UTF-8"`)
			http.Error(w, "Sign in with any name, and no password.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
