package main

import (
	"cmp"
	"context"
	"errors"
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

func routes(s *shop, o offers) (http.Handler, error) {
	mux := http.NewServeMux()
	api, err := occhttp.New(s.DB, occhttp.Config{
		Caller: func(r *http.Request) (occ.Actor, error) { return bearer(r.Header).actor(), nil },
		Tenant: func(r *http.Request) (string, error) { return bearer(r.Header).tenant(), nil },
	})
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		occhttp.Mount(api, mux, "/orders", o.orders),
		occhttp.Mount(api, mux, "/customers", o.customers),
		occhttp.Mount(api, mux, "/tickets", o.tickets),
		occhttp.Mount(api, mux, "/refunds", o.refunds),
		occhttp.MountAction(api, mux, "/refund", s.refund, o.customers, o.tickets, o.refunds),
	)
	if err != nil {
		return nil, err
	}

	server, err := tools(s, o, func(req *mcp.CallToolRequest) user { return bearer(req.Extra.Header) })
	if err != nil {
		return nil, err
	}
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, PropagateRequestCancellation: true}))

	reviews, err := occreview.New(s.DB, occreview.Config{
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

func tools(s *shop, o offers, userOf func(*mcp.CallToolRequest) user) (*mcp.Server, error) {
	named := func(name, description string) occmcp.Config {
		return occmcp.Config{
			Caller:      func(_ context.Context, req *mcp.CallToolRequest) (occ.Actor, error) { return userOf(req).actor(), nil },
			Tenant:      func(_ context.Context, req *mcp.CallToolRequest) (string, error) { return userOf(req).tenant(), nil },
			Name:        name,
			Description: description,
		}
	}
	const (
		aboutOrders = "An order goes from pending to approved to shipped, and can be cancelled until it has shipped."
		aboutRefund = "Pay money back from a customer's credit, and close their ticket. More than 500 cents needs a person's approval."
	)
	server := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1.0.0"}, nil)
	return server, errors.Join(
		occmcp.AddOffer(server, o.orders, named("orders", aboutOrders)),
		occmcp.AddOffer(server, o.customers, named("customers", "A customer has a credit, from which refunds are paid.")),
		occmcp.AddOffer(server, o.tickets, named("tickets", "A ticket is open until it has been refunded.")),
		occmcp.AddAction(server, s.refund, named("refund", aboutRefund), o.customers, o.tickets, o.refunds),
	)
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
