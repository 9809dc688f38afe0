package occmcp_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occmcp"
)

func TestATableOrAnActionCannotTakeTheNameOfAnothersTool(t *testing.T) {
	shop, otherShop := fixture.Open(t, dbtest.SQLite), fixture.Open(t, dbtest.SQLite)
	otherShop.Change(t, func(o *fixture.Order) { o.Cents = 7 })
	namesake, err := occ.NewAction(shop.DB, "orders", func(context.Context, *occ.Work, struct{}) error { return nil })
	fixture.Must(t, err)
	server := offered(t, shop.Offer())

	for name, err := range map[string]error{
		"orders_get":    occmcp.AddTools(server, otherShop.Orders, config()),
		"orders_review": occmcp.AddAction(server, namesake, occmcp.Config{Caller: config().Caller}, shop.Offer()),
	} {
		want := `already has a tool "` + name + `", for table orders`
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("taking %s gives %v", name, err)
		}
	}

	alice := dial(t, server, "alice")
	alice.ok("get", `{"key":{"id":101}}`, `"cents":100`)
	if alice.tools["orders_preview"] != nil {
		t.Error("the action that was refused has left a tool")
	}
}

func TestANameIsFreeForItsOwnTableAndOnAnotherServer(t *testing.T) {
	shop, otherShop := fixture.Open(t, dbtest.SQLite), fixture.Open(t, dbtest.SQLite)
	newServer(t, otherShop, config())
	server := newServer(t, shop, config())

	narrower := config()
	narrower.Read, narrower.Write = []string{"id", "cents"}, []string{"cents"}
	fixture.Must(t, occmcp.AddTools(server, shop.Orders, narrower))

	answer := dial(t, server, "alice").ok("get", `{"key":{"id":101}}`, `"cents":100`)
	if strings.Contains(answer, "status") {
		t.Errorf("the first tool still answers: %s", answer)
	}
}

func TestAServerIsCollectedThoughItsActionRefersToIt(t *testing.T) {
	var forgotten weak.Pointer[mcp.Server]
	t.Run("its life", func(t *testing.T) { // whose cleanups hold the DB, and so the action
		shop := fixture.Open(t, dbtest.SQLite)
		server := offered(t, shop.Offer())
		action, err := occ.NewAction(shop.DB, "notify", func(context.Context, *occ.Work, struct{}) error {
			runtime.KeepAlive(server)
			return nil
		})
		fixture.Must(t, err)
		fixture.Must(t, occmcp.AddAction(server, action, occmcp.Config{Caller: config().Caller}, shop.Offer()))
		forgotten = weak.Make(server)
	})

	for range 100 { // since a goroutine that is ending may still have it
		runtime.GC()
		if forgotten.Value() == nil {
			return
		}
	}
	t.Error("the server is still reachable")
}
