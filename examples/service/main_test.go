package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
)

// TestMain lets a test start this binary as the service.
func TestMain(m *testing.M) {
	if os.Getenv("OCC_EXAMPLE_MAIN") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns the URL of a service that runs until the test ends.
func start(t *testing.T, db string) string {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	banner, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := serveHTTP(ctx, db, time.Minute, "127.0.0.1:0", false, out)
		_ = out.CloseWithError(err)
		done <- err
	}()
	t.Cleanup(func() {
		stop()
		must(t, <-done)
	})
	line, err := bufio.NewReader(banner).ReadString('\n')
	must(t, err)
	return strings.TrimSuffix(strings.Fields(line)[1], "/orders/101")
}

func TestTheServiceAnswersAsTheDocsSay(t *testing.T) {
	const (
		alice = "Authorization: Bearer alice"
		stale = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"orders_update",
			"arguments":{"key":{"id":101},"version":1,"changes":{"status":"cancelled"}}}}`
	)
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		url := start(t, s.NewURL(t))
		for _, step := range []struct {
			request, body string
			headers       []string
			status        int
			part          string
		}{
			{"GET /openapi.json", "", nil, 200, `"operationId": "refund_preview"`},
			{"GET /orders/101", "", nil, 401, "unauthorized"},
			{"GET /orders/101", "", []string{alice}, 200, `{"id":101,"status":"pending","total_cents":12000,"version":1}`},
			{"PATCH /orders/101", `{"status":"shipped"}`, []string{alice, `If-Match: "1"`}, 422, "approved or cancelled"},
			{"PATCH /orders/101", `{"status":"approved"}`, []string{alice, `If-Match: "1"`}, 200, `"version":2`},
			{"PATCH /orders/101", `{"status":"cancelled"}`, []string{alice, `If-Match: "1"`}, 412, "precondition_failed"},
			{"POST /orders/101/discount", `{"cents":500}`, []string{alice, "Idempotency-Key: k"}, 200, "11500"},
			{"POST /orders/101/discount", `{"cents":500}`, []string{alice, "Idempotency-Key: k"}, 200, "11500"},
			{"POST /mcp", stale, []string{alice}, 200, `but the row is at version 3`},
			{"POST /mcp", stale, nil, 200, "unauthorized"},
			{"GET /", "", nil, 401, "Sign in"},
			{"GET /reviews/", "", []string{"Authorization: Basic YW5uOg=="}, 200, "agent-b"},
			{"GET /reviews/", "", []string{"Authorization: Basic YW5uOg=="}, 200, "large discount"},
			{"PATCH /orders/101", `{"total_cents":1}`, []string{alice, `If-Match: "3"`}, 409, `"rules":["large discount"]`},
		} {
			method, path, _ := strings.Cut(step.request, " ")
			r, err := http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(step.body))
			must(t, err)
			for _, header := range append(step.headers, "Content-Type: application/json", "Accept: application/json, text/event-stream") {
				name, value, _ := strings.Cut(header, ": ")
				r.Header.Set(name, value)
			}
			res, err := http.DefaultClient.Do(r)
			must(t, err)
			body, _ := io.ReadAll(res.Body)
			must(t, res.Body.Close())
			if res.StatusCode != step.status || !strings.Contains(string(body), step.part) {
				t.Fatalf("%s %s gives %d %s; want %d with %s", step.request, step.body, res.StatusCode, body, step.status, step.part)
			}
		}
	})
}

func TestASecondRunOnADatabaseStartsAfresh(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		url, ctx := s.NewURL(t), occ.WithTenant(t.Context(), "acme")
		for range 2 {
			shop, err := openShop(t.Context(), url)
			must(t, err)
			h, err := shop.Orders.History(ctx, 102, occ.Page{})
			must(t, err)
			open, err := shop.DB.Reviews(ctx, occ.ReviewQuery{})
			must(t, err)
			_, _, err = shop.Orders.Acquire(ctx, func(context.Context, store.DBTX, int) ([]int64, error) { return []int64{101}, nil })
			if shop.Close(); err != nil || len(h.Entries) != 3 || len(open.Reviews) != 2 {
				t.Fatalf("there are %d entries and %d reviews, and a claim gives %v", len(h.Entries), len(open.Reviews), err)
			}
		}
	})
}

func TestAnAgentThatStartsTheProcessWritesUnderItsName(t *testing.T) {
	t.Run("no URL", func(t *testing.T) { writeOverStdio(t, "") })
	dbtest.EachEngine(t, func(t *testing.T, s dbtest.Server) { writeOverStdio(t, s.NewURL(t)) })
}

func writeOverStdio(t *testing.T, url string) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "--stdio", "agent-c", "--db", url)
	cmd.Env = append(os.Environ(), "OCC_EXAMPLE_MAIN=1")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	must(t, err)
	defer func() { must(t, session.Close()) }()

	key := map[string]any{"id": 101}
	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{
		Name: "orders_update", Arguments: map[string]any{"key": key, "version": 1, "changes": map[string]any{"status": "approved"}},
	})
	must(t, err)
	res, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "orders_history", Arguments: map[string]any{"key": key}})
	must(t, err)
	if text := res.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, `"actor":{"id":"agent-c"}`) {
		t.Errorf("the history is %s", text)
	}
}
