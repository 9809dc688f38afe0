package occauth_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
	"github.com/occkit/occkit/occ/occreview"
)

// fromHeader believes the headers User, Tenant and Role.
func fromHeader(_ context.Context, header http.Header) (occauth.Caller, error) {
	return occauth.Caller{Actor: occ.Actor{ID: header.Get("User")}, Tenant: header.Get("Tenant"), Roles: header.Values("Role")}, nil
}

func headerOf(user, tenant, role string) http.Header {
	return http.Header{"User": {user}, "Tenant": {tenant}, "Role": {role}}
}

func openShop(t *testing.T, rules ...store.OrderRule) *store.Store {
	t.Helper()
	config := occ.Config{OnReview: func(context.Context, occ.Review) {}, Logger: slog.New(slog.DiscardHandler)}
	shop, err := store.Open(t.Context(), "", config, store.OrderConfig{TenantColumn: store.OrderColumns.TenantID, Rules: rules})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(shop.Close)
	return shop
}

func serve(h http.Handler, r *http.Request, header http.Header) *httptest.ResponseRecorder {
	r.Header = header
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestRulesSeeTheSameCallerOverHTTPAndMCP(t *testing.T) {
	var seen string
	shop := openShop(t, occ.Check("note", func(c store.OrderChange) error {
		seen = fmt.Sprint(c.Actor.ID, c.Roles)
		return nil
	}))
	deleteOrder := func(ctx context.Context, id int64) string {
		seen = ""
		if _, err := shop.Orders.Delete(ctx, id, nil); errors.Is(err, occ.ErrNotFound) {
			return "not found"
		}
		return seen
	}

	api, err := occhttp.New(shop.DB, occhttp.Config{Authenticate: fromHeader})
	check(err)
	handler := api.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, deleteOrder(r.Context(), 101))
	}))
	overHTTP := func(header http.Header) string {
		w := serve(handler, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), header)
		if w.Code == http.StatusUnauthorized {
			return "refused"
		}
		return w.Body.String()
	}
	overMCP := func(header http.Header) string {
		call := &mcp.CallToolRequest{Extra: &mcp.RequestExtra{Header: header}}
		ctx, err := occmcp.Config{Authenticate: fromHeader}.Identify(t.Context(), call)
		if err != nil {
			return "refused"
		}
		return deleteOrder(ctx, 102)
	}

	for _, c := range []struct {
		header http.Header
		want   string
	}{
		{headerOf("", "acme", "clerk"), "refused"},
		{headerOf("ann", "globex", "clerk"), "not found"},
		{headerOf("ann", "acme", "clerk"), "ann[clerk]"},
	} {
		if got := overHTTP(c.header); got != c.want {
			t.Errorf("over HTTP, %v gives %q; want %q", c.header, got, c.want)
		}
		if got := overMCP(c.header); got != c.want {
			t.Errorf("over MCP, %v gives %q; want %q", c.header, got, c.want)
		}
	}
}

func TestAnMCPCallIsNotTakenForWhoeverOpenedItsSession(t *testing.T) {
	type userKey struct{}
	fromContext := func(ctx context.Context, _ http.Header) (occauth.Caller, error) {
		user, _ := ctx.Value(userKey{}).(string)
		return occauth.Caller{Actor: occ.Actor{ID: user}}, nil
	}
	session := context.WithValue(t.Context(), userKey{}, "ann")
	if _, err := (occmcp.Config{Authenticate: fromContext}).Identify(session, &mcp.CallToolRequest{}); err == nil {
		t.Error("the call has the identity of its session")
	}
}

func TestThePageIsOnlyForReviewersOfTheTenant(t *testing.T) {
	shop := openShop(t, occ.RequireApproval("any", store.OrderChange.IsDelete))
	_, err := shop.Orders.Delete(occ.WithTenant(t.Context(), "acme"), 101, nil)
	held, ok := errors.AsType[*occ.HeldError](err)
	if !ok {
		t.Fatal(err)
	}
	page, err := occreview.New(shop.DB, occreview.Config{Authenticate: fromHeader, ReviewerRole: "supervisor"})
	check(err)

	for _, c := range []struct {
		header http.Header
		want   int
	}{
		{headerOf("ann", "acme", "supervisor"), http.StatusOK},
		{headerOf("agent", "acme", "clerk"), http.StatusForbidden},
		{headerOf("", "acme", "supervisor"), http.StatusForbidden},
		{headerOf("bob", "globex", "supervisor"), http.StatusNotFound},
		{headerOf("bob", "", "supervisor"), http.StatusNotFound},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?review="+held.ReviewID, nil)
		if got := serve(page, r, c.header).Code; got != c.want {
			t.Errorf("%v gets %d; want %d", c.header, got, c.want)
		}
	}
}

func TestAConfigWithTwoAnswersIsRefused(t *testing.T) {
	shop := openShop(t)
	name := func(*http.Request) (string, error) { return "ann", nil }
	refuses := func(want string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}

	_, err := occhttp.New(shop.DB, occhttp.Config{Authenticate: fromHeader, Tenant: name})
	refuses("takes the place of", err)
	_, err = occreview.New(shop.DB, occreview.Config{Authenticate: fromHeader, ReviewerRole: "supervisor", Authorize: name})
	refuses("takes the place of", err)
	_, err = occreview.New(shop.DB, occreview.Config{Authenticate: fromHeader})
	refuses("set Config.ReviewerRole", err)
	_, err = occreview.New(shop.DB, occreview.Config{Authorize: name, ReviewerRole: "supervisor"})
	refuses("needs Config.Authenticate", err)

	noRoles := func(context.Context, *mcp.CallToolRequest) []string { return nil }
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	offer := occoffer.New(shop.Orders, store.OrderColumns.ID)
	refuses("takes the place of", occmcp.AddOffer(server, offer, occmcp.Config{Authenticate: fromHeader, Roles: noRoles}))
}
