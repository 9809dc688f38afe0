package occmcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occmcp"
)

const (
	currentRevision = "2026-07-28"
	earlierRevision = "2025-06-18"
)

// callRequest returns the request with which a client of some revision calls a tool.
func callRequest(ctx context.Context, t *testing.T, url, revision, tool, arguments string) *http.Request {
	t.Helper()
	meta := `{}`
	if revision == currentRevision {
		meta = `{"io.modelcontextprotocol/protocolVersion":"` + revision + `","io.modelcontextprotocol/clientCapabilities":{}}`
	}
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `,"_meta":` + meta + `}}`
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	fixture.Must(t, err)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("Mcp-Protocol-Version", revision)
	r.Header.Set("Mcp-Method", "tools/call")
	r.Header.Set("Mcp-Name", tool)
	r.Header.Set("X-Agent", "alice")
	return r
}

func serve(t *testing.T, server *mcp.Server, trustedOrigins ...string) (url string) {
	t.Helper()
	handler, err := occmcp.NewHandler(server, trustedOrigins...)
	fixture.Must(t, err)
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func TestTheHandlerServesEachRevisionAndNoForeignPage(t *testing.T) {
	url := serve(t, offered(t, fixture.Open(t, dbtest.SQLite).Offer()), "https://App.example.com")
	for _, c := range []struct {
		why, host, origin string
		want              int
	}{
		{"no page", "127.0.0.1:8080", "", 200},
		{"a reverse proxy on this machine", "api.example.com", "", 200},
		{"a trusted page", "api.example.com", "https://app.example.com", 200},
		{"its own page", "api.example.com", "https://api.example.com", 200},
		{"its own page", "localhost:8080", "http://localhost:8080", 200},
		{"its own page", "[::1]:8080", "http://[::1]:8080", 200},
		{"a foreign page", "127.0.0.1:8080", "https://evil.example", 403},
		{"a page on another port", "localhost:8080", "http://localhost:3000", 403},
		{"a trusted name without TLS", "api.example.com", "http://app.example.com", 403},
		{"a longer name", "api.example.com", "https://app.example.com.evil.example", 403},
		{"a sandboxed page", "127.0.0.1:8080", "null", 403},
		{"DNS rebinding", "evil.example:8080", "http://evil.example:8080", 403},
	} {
		for _, revision := range []string{currentRevision, earlierRevision} {
			r := callRequest(t.Context(), t, url, revision, "orders_get", on())
			r.Host = c.host
			if c.origin != "" {
				r.Header.Set("Origin", c.origin)
			}
			res, err := http.DefaultClient.Do(r)
			fixture.Must(t, err)
			fixture.Must(t, res.Body.Close())
			if res.StatusCode != c.want || res.Header.Get("Mcp-Session-Id") != "" {
				t.Errorf("%s (%s, %s) gets %s, %v", c.why, c.origin, revision, res.Status, res.Header)
			}
		}
	}
}

func TestATrustedOriginMustBeAnOrigin(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, origin := range []string{"", "*", "null", "app.example.com", "https://app.example.com/", "https://*.example.com"} {
		if _, err := occmcp.NewHandler(server, origin); err == nil {
			t.Errorf("%q was taken", origin)
		}
	}
}

func TestAWaitEndsWhenItsClientHangsUp(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	for _, revision := range []string{currentRevision, earlierRevision} {
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		waiting := make(chan struct{})
		signalWaiting := sync.OnceFunc(func() { close(waiting) })

		o := shop.Offer()
		o.MaxWait = time.Hour
		o.Visible = func(context.Context, fixture.Order) bool {
			signalWaiting()
			return true
		}
		server := offered(t, o)
		ended := make(chan struct{})
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				defer close(ended)
				return next(ctx, method, req)
			}
		})

		go func() {
			<-waiting
			hangUp()
		}()
		res, err := http.DefaultClient.Do(callRequest(ctx, t, serve(t, server), revision, "orders_wait", on(`"version":1`)))
		if err == nil {
			fixture.Must(t, res.Body.Close())
			t.Fatalf("%s: the wait gives %s", revision, res.Status)
		}
		select {
		case <-ended:
		case <-time.After(time.Minute):
			shop.Change(t, func(o *fixture.Order) { o.Cents++ }) // lets the server close
			t.Fatalf("%s: the wait goes on", revision)
		}
	}
}
