package frontend

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occoffer"
)

type orderOffer = occoffer.Offer[store.Order, int64, store.DBTX]

type cut struct {
	TenantID string
	ByCents  int64 `occ:"editable"`
}

// cutPrice is held if it makes an order free. Order 101 costs 12,000.
func cutPrice(_ context.Context, o *store.Order, in cut) error {
	o.TotalCents -= in.ByCents
	o.UpdatedBy = in.TenantID
	return nil
}

const (
	cutAll       = `{"by_cents":12000}`
	cutAllByTool = `{"key":{"id":101},"input":{"by_cents":12000},"idempotency_key":"k","reason":"goodwill"}`
)

func openOrders(t *testing.T, server dbtest.Server, config occ.Config) *store.Store {
	t.Helper()
	shop, err := store.Open(t.Context(), server.NewURL(t), config, tableConfig("tenant_id"))
	must(t, err)
	t.Cleanup(shop.Close)
	return shop
}

func offerWith[Input any](shop *store.Store, decide func(context.Context, *store.Order, Input) error) *orderOffer {
	o := &orderOffer{Table: shop.Orders, Read: []string{"id", "total_cents"}}
	occoffer.AddAction(o, "cut", "", decide)
	return o
}

func inAcme(t *testing.T) context.Context { return occ.WithTenant(t.Context(), "acme") }

func reviewOf(t *testing.T, db *occ.DB, heldAnswer string) occ.Review {
	t.Helper()
	review, err := db.Review(inAcme(t), member(t, heldAnswer, "review_id"))
	must(t, err)
	return review
}

func approveEdited(ctx context.Context, db *occ.DB, id, edit string) error {
	review, err := db.ReviewWith(ctx, id, json.RawMessage(edit))
	if err != nil {
		return err
	}
	return db.Approve(ctx, id, review.Approval("änn"))
}

func wantOrder(t *testing.T, shop *store.Store, cents int64, updatedBy string) {
	t.Helper()
	order, err := shop.Orders.Get(inAcme(t), 101)
	must(t, err)
	if order.TotalCents != cents || order.UpdatedBy != updatedBy {
		t.Errorf("the order is %+v; want %d cents, by %q", order, cents, updatedBy)
	}
}

func TestAReviewerEditsAnOffersActionAndTheCallerIsTold(t *testing.T) {
	const edited = `"edited":{"reviewer":"änn","edits":[{"field":"by_cents","from":12000,"to":2000}]}`
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		shop := openOrders(t, server, dbConfig())
		o := offerWith(shop, cutPrice)
		// Visible is about the caller of a request, and would refuse the context of a reviewer.
		o.Visible = func(ctx context.Context, _ store.Order) bool { return ctx.Value(reviewing{}) == nil }
		asReviewer := context.WithValue(inAcme(t), reviewing{}, true)
		s := serve(t, "orders", o)

		overHTTP := reviewOf(t, shop.DB, s.send("acme", "POST /orders/101/cut", cutAll, "Idempotency-Key: k", `If-Match: "1"`))
		overMCP := reviewOf(t, shop.DB, s.send("acme", "orders_cut", cutAllByTool))
		if overMCP.Action != "example_orders.cut" || overMCP.Reason != "goodwill" {
			t.Errorf("the review is of %q, because of %q", overMCP.Action, overMCP.Reason)
		}
		must(t, approveEdited(asReviewer, shop.DB, overHTTP.ID, `{"ByCents":2000}`))
		must(t, approveEdited(asReviewer, shop.DB, overMCP.ID, `{"ByCents":2000}`))
		wantOrder(t, shop, 8000, "acme")

		for range 2 { // the second answer is the stored one
			s.want(`200 {"id":101,"total_cents":8000}`, "acme", "POST /orders/101/cut", cutAll, "Idempotency-Key: k", `If-Match: "1"`)
			if got := s.lastHeader.Get("Occ-Edited") + " by " + s.lastHeader.Get("Occ-Edited-By"); got != "by_cents by %C3%A4nn" {
				t.Errorf("the headers say %s", got)
			}
		}
		s.want(edited, "acme", "GET /orders/101/reviews/"+overHTTP.ID, "")
		s.want(edited, "acme", "orders_review", `{"review_id":"`+overMCP.ID+`"}`)
		s.want(edited, "acme", "orders_cut", cutAllByTool)
	})
}

type reviewing struct{}

func TestAnApprovalInsideOnReviewRunsItsOwnInput(t *testing.T) {
	var shop *store.Store
	config := dbConfig()
	config.OnReview = func(ctx context.Context, r occ.Review) {
		if err := approveEdited(ctx, shop.DB, r.ID, `{"ByCents":1}`); err != nil {
			t.Error(err)
		}
	}
	shop = openOrders(t, dbtest.SQLite, config)
	serve(t, "orders", offerWith(shop, cutPrice)).want("needs_review", "acme", "POST /orders/101/cut", cutAll)
	wantOrder(t, shop, 11_999, "acme")
}

// The release ran an offer's action as an update, with this key and this request.
func TestAKeyThatAnUpdateStoredReplaysForTheAction(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		shop := openOrders(t, server, dbConfig())
		s := serve(t, "orders", offerWith(shop, cutPrice))
		asRelease := func(key string) (occ.Result[store.Order], error) {
			caller := sha256.Sum256([]byte("alice"))
			request := map[string]any{"action": "cut", "input": map[string]any{"by_cents": 5}}
			return shop.Orders.Update(inAcme(t), 101, func(ctx context.Context, o *store.Order) error {
				return cutPrice(ctx, o, cut{TenantID: "acme", ByCents: 5})
			}, occ.As(occ.Actor{ID: "alice"}), occ.Idempotent(fmt.Sprintf("mcp:%x:%s", caller[:16], key), request))
		}
		const call = `{"key":{"id":101},"input":{"by_cents":5},"idempotency_key":%q}`

		_, err := asRelease("old")
		must(t, err)
		s.want(`"replayed":true`, "acme", "orders_cut", fmt.Sprintf(call, "old"))

		// During a deploy, a repeat may also reach the release.
		s.want(`"total_cents":11990`, "acme", "orders_cut", fmt.Sprintf(call, "new"))
		if result, err := asRelease("new"); err != nil || !result.Replayed {
			t.Errorf("got %+v, %v", result, err)
		}
		wantOrder(t, shop, 11_990, "acme")
	})
}

func TestTwoOffersWithAnActionOfOneNameNeverRunEachOthers(t *testing.T) {
	makeFree := func(by string) func(context.Context, *store.Order, struct{}) error {
		return func(_ context.Context, o *store.Order, _ struct{}) error {
			o.TotalCents = 0
			o.UpdatedBy = by
			return nil
		}
	}
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) {
		shop := openOrders(t, server, dbConfig())
		first := serve(t, "orders", offerWith(shop, makeFree("first")))
		early := first.send("acme", "POST /orders/101/cut", "")
		second := serve(t, "orders", offerWith(shop, makeFree("second")))

		// After a restart, the offers may have been opened in the other order.
		review := reviewOf(t, shop.DB, early)
		if review.Obstacle != occ.ObstacleRefused || !strings.Contains(review.Refusal.Error(), "two offers") {
			t.Errorf("the review from before has the obstacle %q, %v", review.Obstacle, review.Refusal)
		}
		if review := reviewOf(t, shop.DB, first.send("acme", "POST /orders/101/cut", "")); review.Action != "" {
			t.Errorf("the first offer still stores the action %q", review.Action)
		}
		review = reviewOf(t, shop.DB, second.send("acme", "POST /orders/101/cut", ""))
		must(t, shop.DB.Approve(inAcme(t), review.ID, review.Approval("ann")))
		wantOrder(t, shop, 0, "second")
	})
}

func TestAnInputThatAReviewWouldChangeIsReviewedByItsValues(t *testing.T) {
	type loose struct{ Note any }
	type exact struct {
		Note string   `json:"note,omitempty"`
		Tags []string `json:"tags,omitempty"`
	}
	looseOffer := func(shop *store.Store) *orderOffer {
		return offerWith(shop, func(_ context.Context, o *store.Order, in loose) error {
			o.TotalCents = 0
			o.UpdatedBy = fmt.Sprint(in.Note)
			return nil
		})
	}
	exactOffer := func(shop *store.Store) *orderOffer {
		return offerWith(shop, func(_ context.Context, o *store.Order, in exact) error {
			o.TotalCents = 0
			o.UpdatedBy = fmt.Sprint(len(in.Note), in.Tags == nil)
			return nil
		})
	}
	for name, c := range map[string]struct {
		offer      func(*store.Store) *orderOffer
		body, want string
	}{
		"an interface":         {looseOffer, `{"note":9007199254740993}`, "9007199254740993"},
		"over 64 KiB":          {exactOffer, `{"note":"` + strings.Repeat("n", 70_000) + `"}`, "70000 true"},
		"a list that is empty": {exactOffer, `{"tags":[]}`, "0 false"},
	} {
		t.Run(name, func(t *testing.T) {
			shop := openOrders(t, dbtest.SQLite, dbConfig())
			review := reviewOf(t, shop.DB, serve(t, "orders", c.offer(shop)).send("acme", "POST /orders/101/cut", c.body))
			must(t, shop.DB.Approve(inAcme(t), review.ID, review.Approval("ann")))
			wantOrder(t, shop, 0, c.want)
		})
	}
}

func TestAnOfferThatIsRefusedDefinesNoAction(t *testing.T) {
	shop := openOrders(t, dbtest.SQLite, dbConfig())
	refused := offerWith(shop, cutPrice)
	occoffer.AddAction(refused, "history", "", cutPrice)
	if _, err := refused.Encode(t.Context(), store.Order{}); err == nil || errors.Is(err, occ.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
	s := serve(t, "orders", offerWith(shop, cutPrice))
	if review := reviewOf(t, shop.DB, s.send("acme", "orders_cut", cutAllByTool)); review.Action == "" {
		t.Error("the next offer's review is one of values")
	}
}

func TestTheNoteOfASentBackReviewReachesTheAgentAndTheNextHolder(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		shop := openOrders(t, server, dbConfig())
		o := offerWith(shop, cutPrice)
		occoffer.AddClaim(o, "", shop.ListOrders)
		s := serve(t, "orders", o)
		const pending = `{"status":"pending"}`
		sendBack := func(heldAnswer string) (shown string) {
			id := member(t, heldAnswer, "review_id")
			must(t, shop.DB.SendBack(inAcme(t), id, "ann", "half will do"))
			shown = `{"review_id":"` + id + `","state":"sent_back",`
			s.want(shown, "acme", "GET /orders/101/reviews/"+id, "")
			s.want(shown, "acme", "orders_review", `{"review_id":"`+id+`"}`)
			return shown + `"reviewer":"ann","reason":"half will do"}`
		}

		shown := sendBack(s.send("acme", "POST /orders/101/cut", cutAll, "Idempotency-Key: k"))
		s.want(`"sent_back":`+shown, "acme", "POST /orders/101/cut", cutAll, "Idempotency-Key: k")
		shown = sendBack(s.send("acme", "orders_cut", cutAllByTool))
		sendBack(s.want(`"sent_back":`+shown, "acme", "orders_cut", cutAllByTool))
		s.want(`"total_cents":12000`, "acme", "orders_cut", strings.Replace(cutAllByTool, "12000", "0", 1))

		lease := "Occ-Lease: " + member(t, s.want(`"id":101`, "acme", "POST /orders/claim", pending), "lease")
		held := s.send("acme", "POST /orders/101/cut", cutAll, lease)
		s.want("204", "acme", "POST /orders/release?finished=false", "", lease)
		shown = sendBack(held)
		lease = "Occ-Lease: " + member(t, s.want(`"last_review":`+shown, "acme", "POST /orders/claim", pending), "lease")
		s.want("204", "acme", "POST /orders/release?finished=false", "", lease)
		s.want(`"last_review":`+shown, "acme", "orders_claim", `{"status":"pending","idempotency_key":"c"}`)
	})
}
