package occmcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occmcp"
)

func config() occmcp.Config {
	return occmcp.Config{
		Read: fixture.Read, Write: fixture.Write, Logger: slog.New(slog.DiscardHandler),
		Caller: func(_ context.Context, req *mcp.CallToolRequest) (occ.Actor, error) {
			return occ.Actor{ID: req.Extra.Header.Get("X-Agent"), Model: "m-1"}, nil
		},
	}
}

func newServer(t *testing.T, shop *fixture.Shop, config occmcp.Config) *mcp.Server {
	t.Helper()
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	fixture.Must(t, occmcp.AddTools(server, shop.Orders, config))
	return server
}

// An agent is the SDK's client, which holds the server to its schemas.
type agent struct {
	t       *testing.T
	session *mcp.ClientSession
	tools   map[string]*mcp.Tool
}

func connect(t *testing.T, transport mcp.Transport) *agent {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	fixture.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	a := &agent{t, session, map[string]*mcp.Tool{}}
	for tool, err := range session.Tools(t.Context(), nil) {
		fixture.Must(t, err)
		a.tools[tool.Name] = tool
	}
	return a
}

type named string

func (name named) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Agent", string(name))
	return http.DefaultTransport.RoundTrip(r)
}

// dial connects over streamable HTTP.
func dial(t *testing.T, server *mcp.Server, name string) *agent {
	t.Helper()
	return connect(t, &mcp.StreamableClientTransport{Endpoint: serve(t, server), HTTPClient: &http.Client{Transport: named(name)}})
}

func eachShop(t *testing.T, test func(t *testing.T, shop *fixture.Shop, alice *agent)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		shop := fixture.Open(t, s)
		test(t, shop, dial(t, newServer(t, shop, config()), "alice"))
	})
}

func (a *agent) send(tool, args string) (*mcp.CallToolResult, error) {
	return a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: "orders_" + tool, Arguments: json.RawMessage(args)})
}

// call checks the parts of a result, and that nothing hidden is in it.
func (a *agent) call(tool, args string, fails bool, parts []string) string {
	a.t.Helper()
	res, err := a.send(tool, args)
	fixture.Must(a.t, err)
	text := res.Content[0].(*mcp.TextContent).Text
	if res.IsError != fails || strings.Contains(text, "risk") {
		a.t.Fatalf("%s %.200s gives %s", tool, args, text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			a.t.Errorf("%s %.200s gives %s, which lacks %s", tool, args, text, part)
		}
	}
	if !fails {
		a.validate(a.tools["orders_"+tool].OutputSchema, res.StructuredContent)
	}
	return text
}

func (a *agent) validate(schema, value any) {
	a.t.Helper()
	var (
		s    jsonschema.Schema
		tree any
	)
	fixture.Must(a.t, errors.Join(json.Unmarshal(a.marshal(schema), &s), json.Unmarshal(a.marshal(value), &tree)))
	resolved, err := s.Resolve(nil)
	fixture.Must(a.t, err)
	fixture.Must(a.t, resolved.Validate(tree))
}

func (a *agent) marshal(v any) []byte {
	a.t.Helper()
	data, err := json.Marshal(v)
	fixture.Must(a.t, err)
	return data
}

func (a *agent) ok(tool, args string, parts ...string) string {
	a.t.Helper()
	a.validate(a.tools["orders_"+tool].InputSchema, json.RawMessage(args))
	return a.call(tool, args, false, parts)
}

func (a *agent) fails(tool, args string, parts ...string) string {
	a.t.Helper()
	return a.call(tool, args, true, parts)
}

// on returns the arguments of a call on order 101.
func on(members ...string) string {
	return "{" + strings.Join(append(members, `"key":{"id":101}`), ",") + "}"
}

func TestAnAgentReadsAndUpdatesExactValuesAsItself(t *testing.T) {
	eachShop(t, func(t *testing.T, shop *fixture.Shop, alice *agent) {
		alice.ok("get", on(), `{"version":1,"row":{"id":101,"status":"pending","cents":100,"note":null,"price":"1.5000","meta":null}}`)
		alice.ok("history", on(), `{"entries":[]}`)
		alice.ok("update", on(`"version":1,"reason":"paid","changes":{"status":"approved","cents":9007199254740993,"meta":{"a":1}}`),
			`"version":2`, `"cents":"9007199254740993"`)
		alice.ok("update", on(`"version":2,"changes":{"cents":"9007199254740995","meta":{"b":2}}`), `"meta":{"a":1,"b":2}`)
		h, err := shop.Orders.History(t.Context(), 101, occ.Page{})
		fixture.Must(t, err)
		if e := h.Entries[1]; e.Actor != (occ.Actor{ID: "alice", Model: "m-1"}) || e.Reason != "paid" || shop.Order(t).Cents != 9007199254740995 {
			t.Errorf("the entry is %+v, and the order %+v", e, shop.Order(t))
		}
	})
}

func TestAConflictSaysWhatChangedAndIsNotRetried(t *testing.T) {
	eachShop(t, func(t *testing.T, shop *fixture.Shop, alice *agent) {
		shop.Change(t, func(o *fixture.Order) { o.Price = "2.0000" })
		shop.Change(t, func(o *fixture.Order) { o.Status, o.RiskNote = "cancelled", "risk-low" }, occ.Idempotent("risk-7", nil))
		shop.Change(t, func(o *fixture.Order) { o.Cents = 5 })
		text := alice.fails("update", on(`"version":2,"changes":{"note":"mine"}`), `"error":"conflict"`,
			`"changed":["cents","status"]`, `"actor":{"id":"rival"}`, `"old":{"status":"pending"},"new":{"status":"cancelled"}`,
			`"version":4,"row":{"id":101,"status":"cancelled","cents":5`)
		if o := shop.Order(t); o.Version != 4 || strings.Count(text, `"op"`) != 2 {
			t.Errorf("the order is %+v after %s", o, text)
		}

		dbtest.Exec(t, shop.Pool, "UPDATE orders SET version = 5")
		alice.fails("update", on(`"version":4,"changes":{}`), `"writes":[{"op":"outside","version_before":4,"version_after":5}]`)
	})
}

func TestAConflictFarBehindSaysThatThereAreMoreWrites(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	alice := dial(t, newServer(t, shop, config()), "alice")
	for range 21 {
		shop.Change(t, func(o *fixture.Order) { o.Cents++ })
	}
	alice.fails("update", on(`"version":1,"changes":{}`), `"more_writes":true`)
	if text := alice.fails("update", on(`"version":2,"changes":{}`)); strings.Contains(text, "more_writes") {
		t.Errorf("all 20 writes fit, but: %s", text)
	}
}

func TestOneOfManyAgentsOnAVersionCommits(t *testing.T) {
	eachShop(t, func(t *testing.T, shop *fixture.Shop, alice *agent) {
		var wg sync.WaitGroup
		won := make(chan string, 6)
		for _, note := range strings.Fields("a b c d e f") {
			wg.Go(func() {
				if res, err := alice.send("update", on(`"version":1,"changes":{"note":"`+note+`"}`)); err == nil && !res.IsError {
					won <- note
				}
			})
		}
		wg.Wait()
		if o := shop.Order(t); len(won) != 1 || <-won != o.Note.String || o.Version != 2 {
			t.Errorf("the order is %+v", o)
		}
	})
}

func TestAViolationGivesTheMovesThatAreAllowed(t *testing.T) {
	eachShop(t, func(_ *testing.T, _ *fixture.Shop, alice *agent) {
		alice.fails("update", on(`"version":1,"changes":{"status":"shipped"}`),
			`"error":"violation"`, "approved or cancelled", `"version":1,"row":{"id":101,"status":"pending"`)
		alice.fails("update", on(`"version":1,"changes":{"cents":-1}`), "breaks a constraint") // whose name is hidden
	})
}

func TestAKeyReplaysForItsOwnCallerOnly(t *testing.T) {
	eachShop(t, func(t *testing.T, shop *fixture.Shop, alice *agent) {
		key := `"idempotency_key":"` + strings.Repeat("k", 200) + `"`
		alice.ok("update", on(key, `"version":1,"changes":{"cents":7,"note":"n"}`), `"version":2`)
		bob := dial(t, newServer(t, shop, config()), "bob")
		bob.fails("update", on(key, `"version":1,"changes":{"cents":7,"note":"n"}`), `"error":"conflict"`)
		bob.ok("update", on(key, `"version":2,"changes":{"cents":8}`), `"version":3`)

		again := on(key, `"changes":{"note":"n", "cents":7},"version":1,"reason":"reworded"`)
		alice.ok("update", again, `{"version":3,`, `"cents":8`, `"replayed":true,"committed_version":2`)
		alice.fails("update", on(key, `"version":3,"changes":{"cents":9}`), `"error":"key_reused"`)
		dbtest.Exec(t, shop.Pool, "DELETE FROM orders")
		alice.ok("update", again, `{"replayed":true,"committed_version":2}`)
	})
}

func TestHistoryIsPagedAndShowsListedColumnsOnly(t *testing.T) {
	eachShop(t, func(t *testing.T, shop *fixture.Shop, alice *agent) {
		shop.Change(t, func(o *fixture.Order) { o.Status, o.RiskNote = "approved", "risk-low" }, occ.Idempotent("risk-7", nil))
		shop.Change(t, func(o *fixture.Order) { o.RiskNote = "risk-none" })
		var page struct {
			Next string `json:"next_cursor"`
		}
		fixture.Must(t, json.Unmarshal([]byte(alice.ok("history", on(`"limit":1`), `"version_after":3`)), &page))
		alice.ok("history", on(`"cursor":"`+page.Next+`"`), `"columns":["status"],"old":{"status":"pending"},"new":{"status":"approved"}}]}`)
		_, err := shop.Orders.Delete(t.Context(), 101, nil)
		fixture.Must(t, err)
		alice.ok("history", on(), `"op":"delete"`)
	})
}

func TestABadCallSaysWhyAndWritesNothing(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	alice := dial(t, newServer(t, shop, config()), "alice")
	for _, c := range [][3]string{
		{"update", on(`"changes":{"cents":1}`), `\"version\" is required`},
		{"update", on(`"version":null,"changes":{"cents":1}`), `\"version\" is required`},
		{"update", on(`"version":1.5,"changes":{}`), "must be an integer"},
		{"update", on(`"version":1,"changes":"{}"`), "must be an object"},
		{"update", on(`"version":1,"changes":{"id":7}`), "not a column that can be changed"},
		{"update", on(`"version":1,"changes":{"cents":1},"actor":"root"`), `no argument \"actor\"`},
		{"update", on(`"version":1,"changes":{},"idempotency_key":"` + strings.Repeat("k", 201) + `"`), "at most 200 bytes"},
		{"update", on(`"version":1,"changes":{"note":"` + strings.Repeat("n", 1<<20) + `"}`), "at most 1048576 bytes"},
		{"update", `{"key":{"id":102},"version":1,"changes":{}}`, "not_found"},
		{"get", `{"key":101}`, "must be an object"},
		{"get", `{}`, `\"key\" is required`},
		{"get", `{"key":{"id":102}}`, "not_found"},
		{"history", `{"key":{"id":102}}`, "not_found"},
		{"history", on(`"limit":101`), "from 1 to 100"},
	} {
		alice.fails(c[0], c[1], c[2])
	}
	if res, err := alice.send("update", on(`"version":1,"changes":{"risk_note":""}`)); err != nil || !res.IsError || shop.Order(t).Version != 1 {
		t.Errorf("a write to a hidden column gives %+v, %v", res, err)
	}
	if listing := string(alice.marshal(alice.tools)); strings.Contains(listing, "risk") {
		t.Errorf("the tools are %s", listing)
	}
	dbtest.Exec(t, shop.Pool, "ALTER TABLE orders RENAME COLUMN risk_note TO other")
	alice.fails("update", on(`"version":1,"changes":{"cents":1}`), `"error":"internal"`)
}

func TestThereIsNoAnonymousCaller(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	server := newServer(t, shop, config())
	nobody := dial(t, server, "")
	for _, tool := range []string{"get", "history", "update"} {
		nobody.fails(tool, on(), `"error":"unauthorized"`)
	}
	stdio(t, server).fails("get", on(), `"error":"unauthorized"`) // it has no headers
	if occmcp.AddTools(server, shop.Orders, occmcp.Config{Read: fixture.Read}) == nil {
		t.Error("a Config with no Caller was taken")
	}
}

func TestAPanicIsLoggedAndFailsOnlyItsCall(t *testing.T) {
	var log strings.Builder
	c := config()
	c.Logger = slog.New(slog.NewTextHandler(&log, nil))
	c.Caller = func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { panic("risky") }
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err := newServer(t, fixture.Open(t, dbtest.SQLite), c).Connect(t.Context(), serverEnd, nil)
	fixture.Must(t, err)
	if connect(t, clientEnd).fails("get", on(), `"error":"internal"`); !strings.Contains(log.String(), "panic: risky") {
		t.Errorf("the log is %s", &log)
	}
}

// stdio connects over a pair of pipes, as to a child process.
func stdio(t *testing.T, server *mcp.Server) *agent {
	t.Helper()
	stdin, toServer, err := os.Pipe()
	fixture.Must(t, err)
	fromServer, stdout, err := os.Pipe()
	fixture.Must(t, err)
	session, err := server.Connect(t.Context(), &mcp.IOTransport{Reader: stdin, Writer: stdout}, nil)
	fixture.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return connect(t, &mcp.IOTransport{Reader: fromServer, Writer: toServer})
}

func TestATableWithNothingToWriteHasNoUpdateTool(t *testing.T) {
	a := stdio(t, newServer(t, fixture.Open(t, dbtest.SQLite), occmcp.Config{
		Read:   []string{"status"},
		Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return occ.Actor{ID: "local"}, nil },
	}))
	if a.ok("get", on(), `{"version":1,"row":{"status":"pending"}}`); len(a.tools) != 2 || a.tools["orders_update"] != nil {
		t.Errorf("the tools are %v", a.tools)
	}
}
