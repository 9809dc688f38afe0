package occmcp_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occmcp"
)

func TestEachToolHasATitleAndTrueHints(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	o := shop.Offer()
	server := offered(t, o)
	settle, err := occ.NewAction(shop.DB, "settle", func(context.Context, *occ.Work, struct{}) error { return nil })
	fixture.Must(t, err)
	fixture.Must(t, occmcp.AddAction(server, settle, occmcp.Config{Caller: config().Caller}, o))
	alice := dial(t, server, "alice")

	want := map[string]string{}
	for hints, names := range map[string]string{
		"read-only true, destructive false, idempotent true":   "orders_get orders_list orders_history orders_wait orders_review settle_preview settle_review",
		"read-only false, destructive false, idempotent true":  "orders_create orders_claim orders_release",
		"read-only false, destructive false, idempotent false": "orders_renew",
		"read-only false, destructive true, idempotent true":   "orders_update orders_delete orders_refund settle",
	} {
		for name := range strings.FieldsSeq(names) {
			want[name] = hints
		}
	}
	titles := map[string]bool{"": true}
	for name, tool := range alice.tools {
		a := tool.Annotations
		got := fmt.Sprintf("read-only %t, destructive %t, idempotent %t", a.ReadOnlyHint, *a.DestructiveHint, a.IdempotentHint)
		if got != want[name] || titles[tool.Title] {
			t.Errorf("%s has the title %q, and is %s", name, tool.Title, got)
		}
		titles[tool.Title] = true
	}
	if len(alice.tools) != len(want) {
		t.Errorf("there are %d tools", len(alice.tools))
	}
	// OpenAI refuses an object that lacks "properties", even if it has none.
	if schema := string(alice.marshal(alice.tools["settle_preview"].InputSchema)); !strings.Contains(schema, `"properties":{}`) {
		t.Errorf("a tool with no arguments has the schema %s", schema)
	}
}

func TestTheInstructionsFollowTheServicesOwnOnce(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	for _, revision := range []string{currentRevision, earlierRevision} {
		server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, &mcp.ServerOptions{
			Instructions:              "Be kind.",
			SupportedProtocolVersions: []string{revision},
		})
		for _, name := range []string{"orders", "again"} {
			fixture.Must(t, occmcp.AddOffer(server, shop.Offer(), occmcp.Config{Name: name, Caller: config().Caller}))
		}
		greeting := stdio(t, server).session.InitializeResult()
		text := greeting.Instructions
		if greeting.ProtocolVersion != revision || !strings.HasPrefix(text, "Be kind.\n\n") || strings.Count(text, "decide again") != 1 {
			t.Errorf("a client of %s is told %q", greeting.ProtocolVersion, text)
		}
	}
}
