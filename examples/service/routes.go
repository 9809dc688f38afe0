package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occreview"
)

// The roles of the review page. A supervisor settles reviews, and whoever is on call reverts and evicts.
const (
	supervisor = "supervisor"
	onCall     = "on call"
)

// callerNamed returns NAME@TENANT, or a NAME of the tenant acme. With no name, nobody is let in.
// Here everyone has both roles. A service would give them to people, and never to agents.
func callerNamed(user string) occauth.Caller {
	name, tenant, _ := strings.Cut(user, "@")
	return occauth.Caller{Actor: occ.Actor{ID: name}, Tenant: cmp.Or(tenant, "acme"), Roles: []string{supervisor, onCall}}
}

// authenticate serves HTTP, MCP and the review page. It takes the bearer token for the user.
// A service would verify it.
func authenticate(_ context.Context, header http.Header) (occauth.Caller, error) {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return occauth.Caller{}, errors.New("there is no bearer token")
	}
	return callerNamed(strings.TrimSpace(token)), nil
}

func routes(s *shop, o offers) (http.Handler, error) {
	mux := http.NewServeMux()
	api, err := occhttp.New(s.DB, occhttp.Config{Authenticate: authenticate})
	if err != nil {
		return nil, err
	}
	document := occhttp.NewOpenAPI(mux, occhttp.OpenAPIConfig{Title: "Orders", Version: "1.0.0"})
	mux.Handle("GET /openapi.json", document.Handler())
	err = errors.Join(
		occhttp.Mount(api, document, "/orders", o.orders),
		occhttp.Mount(api, document, "/customers", o.customers),
		occhttp.Mount(api, document, "/tickets", o.tickets),
		occhttp.Mount(api, document, "/refunds", o.refunds),
		occhttp.MountAction(api, document, "/refund", s.refund, o.customers, o.tickets, o.refunds),
	)
	if err != nil {
		return nil, err
	}

	server, err := tools(s, o, authenticate)
	if err != nil {
		return nil, err
	}
	agents, err := occmcp.NewHandler(server)
	if err != nil {
		return nil, err
	}
	mux.Handle("/mcp", agents)

	reviews, err := occreview.New(s.DB, occreview.Config{Authenticate: authenticate, ReviewerRole: supervisor, OnCallRole: onCall})
	if err != nil {
		return nil, err
	}
	mux.Handle("/reviews/", signIn(reviews))
	mux.Handle("GET /{$}", http.RedirectHandler("/reviews/", http.StatusFound))
	return mux, nil
}

func tools(s *shop, o offers, authenticate occauth.Func) (*mcp.Server, error) {
	named := func(name, description string) occmcp.Config {
		return occmcp.Config{Authenticate: authenticate, Name: name, Description: description}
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

// signIn makes a browser ask for a name, and passes that on as the bearer token.
func signIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, _, isBrowser := r.BasicAuth(); isBrowser {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+name)
		}
		caller, err := authenticate(r.Context(), r.Header)
		if err != nil || caller.Actor.ID == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="Any name, and no password", charset="UTF-8"`)
			http.Error(w, "Sign in with any name, and no password.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
