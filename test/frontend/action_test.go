package frontend

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
)

// A settlement refunds a ticket, debits its customer and closes it. It may delete another ticket.
type settlement struct {
	TenantID  string
	Ticket    int64
	Cents     int64  `occ:"editable"`
	Duplicate int64  `json:"duplicate,omitempty" occ:"editable"`
	Status    string `json:"status,omitempty"`
}

// A support desk offers that action. Callers see no customer, no ticket 9 and none that is
// "escalated", no ticket's customer, and no refund of 13 cents.
type supportDesk struct {
	*service
	shop    *store.Store
	tables  *store.Support
	settle  *occ.Action[settlement]
	tickets *occoffer.Offer[store.Ticket, int64, store.DBTX]
	refunds *occoffer.Offer[store.Refund, int64, store.DBTX]

	beforeCommit func() // runs at the end of each decision
}

func openSupportDesk(t *testing.T, server dbtest.Server) *supportDesk {
	t.Helper()
	d := &supportDesk{shop: openOrders(t, server, dbConfig()), beforeCommit: func() {}}
	var err error
	d.tables, err = d.shop.OpenSupport(t.Context(), store.SupportRules{
		Customers: []occ.Rule[store.Customer]{occ.Check("credit", func(c occ.Change[store.Customer]) error {
			if c.New.CreditCents < 0 {
				return errors.New(c.New.Email + " has too little credit")
			}
			return nil
		})},
		Refunds: []occ.Rule[store.Refund]{
			occ.RequireApproval("large", func(c occ.Change[store.Refund]) bool { return c.New.Cents > 500 }),
			occ.Check("positive", func(c occ.Change[store.Refund]) error {
				if c.New.Cents <= 0 {
					return errors.New("a refund must be above 0")
				}
				return nil
			}),
		},
	})
	must(t, err)
	d.settle, err = occ.NewAction(d.shop.DB, "settle", d.decide)
	must(t, err)
	d.tickets = &occoffer.Offer[store.Ticket, int64, store.DBTX]{
		Table: d.tables.Tickets, Read: []string{"id", "status"},
		Visible: func(_ context.Context, t store.Ticket) bool { return t.ID != 9 && t.Status != "escalated" },
	}
	d.refunds = &occoffer.Offer[store.Refund, int64, store.DBTX]{
		Table: d.tables.Refunds, Read: []string{"cents"},
		Visible: func(_ context.Context, r store.Refund) bool { return r.Cents != 13 },
	}
	d.service = serveWith(t, d.shop.DB, func(api *occhttp.Middleware, s *service, server *mcp.Server, config occmcp.Config) {
		must(t, occhttp.MountAction(api, s, "/settle", d.settle, d.tickets, d.refunds))
		must(t, occmcp.AddAction(server, d.settle, config, d.tickets, d.refunds))
	})
	return d
}

func (d *supportDesk) decide(ctx context.Context, w *occ.Work, in settlement) error {
	ticket, err := d.tables.Tickets.In(w).Get(ctx, in.Ticket)
	if err != nil {
		return err
	}
	customer, err := d.tables.Customers.In(w).Get(ctx, ticket.CustomerID)
	if err != nil {
		return err
	}
	d.tables.Refunds.In(w).Insert(func(ctx context.Context, tx store.DBTX) (int64, error) {
		return d.shop.CreateRefund(ctx, tx, store.CreateRefundParams{TenantID: in.TenantID, TicketID: in.Ticket, Cents: in.Cents})
	})
	customer.CreditCents -= in.Cents
	ticket.CustomerID = 0 // a column that callers do not see
	ticket.Status = "closed"
	if in.Status != "" {
		ticket.Status = in.Status
	}
	d.beforeCommit()
	if in.Duplicate != 0 {
		return d.tables.Tickets.In(w).Delete(ctx, in.Duplicate)
	}
	return nil
}

// A frontEnd makes the calls of an action, and returns the JSON of each answer.
type frontEnd struct {
	run     func(input, key string) string
	preview func(input string) string
}

func (d *supportDesk) frontEnd(name, tenant string) frontEnd {
	call := func(request, body string, headers ...string) string {
		d.t.Helper()
		answer := d.send(tenant, request, body, headers...)
		for _, secret := range []string{"customer", "carol", "tenant_id", "ticket_id"} {
			if strings.Contains(answer, secret) {
				d.t.Errorf("%s %s tells of %q: %s", request, body, secret, answer)
			}
		}
		return strings.TrimSpace(strings.TrimLeft(answer, "0123456789"))
	}
	if name == "HTTP" {
		return frontEnd{
			run:     func(input, key string) string { return call("POST /settle", input, "Idempotency-Key: "+key) },
			preview: func(input string) string { return call("POST /settle/preview", input) },
		}
	}
	return frontEnd{
		run: func(input, key string) string {
			return call("settle", `{"input":`+input+`,"idempotency_key":"`+key+`"}`)
		},
		preview: func(input string) string { return call("settle_preview", `{"input":`+input+`}`) },
	}
}

func eachFrontEnd(t *testing.T, server dbtest.Server, test func(*testing.T, *supportDesk, frontEnd)) {
	for _, name := range []string{"HTTP", "MCP"} {
		t.Run(name, func(t *testing.T) {
			d := openSupportDesk(t, server)
			test(t, d, d.frontEnd(name, "acme"))
		})
	}
}

func wantParts(t *testing.T, answer string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			t.Errorf("got %s; want %s", answer, part)
		}
	}
}

func wantAnswer(t *testing.T, answer, want string) {
	t.Helper()
	if answer != want {
		t.Errorf("got  %s\nwant %s", answer, want)
	}
}

func (d *supportDesk) wantCredit(cents int64) {
	d.t.Helper()
	customer, err := d.tables.Customers.Get(inAcme(d.t), 1)
	must(d.t, err)
	if customer.CreditCents != cents {
		d.t.Errorf("the credit is %d; want %d", customer.CreditCents, cents)
	}
}

func TestAnActionAnswersOnlyWithWhatItsOffersShow(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) {
		eachFrontEnd(t, server, func(t *testing.T, d *supportDesk, alice frontEnd) {
			const input = `{"ticket":7,"cents":100,"duplicate":8}`
			wantAnswer(t, alice.preview(input), `{"rows":[`+
				`{"table":"example_tickets","op":"update","changed":["status"],"old":{"id":7,"status":"open"},"new":{"id":7,"status":"closed"}},`+
				`{"table":"example_refunds","op":"insert","new":{"cents":100}},`+
				`{"table":"example_tickets","op":"delete","old":{"id":8,"status":"open"}}],"needs_review":false}`)

			// These writes take their own rows out of the caller's sight.
			const hiding = `{"ticket":8,"cents":13,"status":"escalated"}`
			wantAnswer(t, alice.preview(hiding), `{"rows":[{"table":"example_tickets","op":"update","old":{"id":8,"status":"open"}}],"needs_review":false}`)
			d.wantCredit(1000)

			wantAnswer(t, alice.run(input, "k"), `{"rows":[`+
				`{"table":"example_tickets","op":"update","version":2,"row":{"id":7,"status":"closed"}},`+
				`{"table":"example_refunds","op":"insert","version":1,"row":{"cents":100}},`+
				`{"table":"example_tickets","op":"delete","key":{"id":8}}]}`)
			wantParts(t, alice.run(input, "k"), `{"cents":100}`)
			wantParts(t, alice.run(`{"ticket":7,"cents":101}`, "k"), "key_reused")
			d.wantCredit(900)

			dbtest.Exec(t, d.shop.Pool, "INSERT INTO example_tickets (id, tenant_id, customer_id) VALUES (10, 'acme', 1)")
			wantAnswer(t, alice.run(`{"ticket":10,"cents":13,"status":"escalated"}`, "hiding"), `{"rows":[]}`)
			d.wantCredit(887)
		})
	})
}

func TestAnActionDoesNotFindAHiddenRow(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) {
		d := openSupportDesk(t, server)
		for _, name := range []string{"HTTP", "MCP"} {
			alice := d.frontEnd(name, "acme")
			missing := alice.run(`{"ticket":404,"cents":1}`, "missing")
			wantParts(t, missing, "not_found")
			wantAnswer(t, alice.run(`{"ticket":9,"cents":1}`, "hidden"), missing)
			wantAnswer(t, alice.preview(`{"ticket":9,"cents":1}`), missing)
			wantAnswer(t, alice.run(`{"ticket":7,"cents":1,"duplicate":9}`, "delete"), missing)

			stranger := d.frontEnd(name, "globex")
			wantAnswer(t, stranger.run(`{"ticket":7,"cents":1}`, "k"), missing)
			wantAnswer(t, stranger.preview(`{"ticket":7,"cents":1}`), missing)
		}
		d.want(`no parameter \"tenant_id\"`, "globex", "POST /settle", `{"ticket":7,"cents":1,"tenant_id":"acme"}`)
		d.wantCredit(1000)
	})
}

func TestTheErrorsOfAnActionTellOfNoHiddenRow(t *testing.T) {
	eachFrontEnd(t, dbtest.SQLite, func(t *testing.T, d *supportDesk, alice frontEnd) {
		const hiddenRule = `"violations":[{"rule":"credit","detail":"it is about a row that you cannot see"}]`
		wantParts(t, alice.run(`{"ticket":7,"cents":1001}`, "credit"), hiddenRule)
		wantParts(t, alice.preview(`{"ticket":7,"cents":1001}`), hiddenRule)
		wantParts(t, alice.run(`{"ticket":7,"cents":0}`, "zero"), `"detail":"a refund must be above 0"`)
		wantParts(t, alice.run(`{"ticket":7,"cents":1,"status":"`+strings.Repeat("s", 70_000)+`"}`, "long"), "invalid", "the limit is 65536")

		// Each attempt conflicts on the customer, whose version is no business of the caller's.
		d.beforeCommit = func() {
			dbtest.Exec(t, d.shop.Pool, "UPDATE example_customers SET version = version + 1, credit_cents = credit_cents + 1")
		}
		for want, answer := range map[string]string{
			`"needs_review"`: alice.run(`{"ticket":7,"cents":1}`, "busy"),
			`"conflict"`:     alice.preview(`{"ticket":7,"cents":1}`),
		} {
			if !strings.Contains(answer, want) || strings.Contains(answer, `"version"`) || strings.Contains(answer, `"row"`) {
				t.Errorf("got %s; want %s, and no row", answer, want)
			}
		}
	})
}

func TestTheReplayOfAnApprovalTellsOfNoHiddenRow(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) {
		eachFrontEnd(t, server, func(t *testing.T, d *supportDesk, alice frontEnd) {
			const input = `{"ticket":7,"cents":800,"duplicate":8}`
			wantParts(t, alice.preview(input), `"needs_review":true,"rules":["large"]`)
			id := member(t, alice.run(input, "k"), "review_id")
			wantParts(t, alice.run(input, "k"), "needs_review", id)

			// The reviewer deletes the hidden ticket instead, and the refund becomes a hidden one.
			must(t, approveEdited(inAcme(t), d.shop.DB, id, `{"Cents":13,"duplicate":9}`))
			wantAnswer(t, alice.run(input, "k"),
				`{"rows":[{"table":"example_tickets","op":"update","version":2,"row":{"id":7,"status":"closed"}}],"replayed":true,`+
					`"edited":{"reviewer":"änn","edits":[{"field":"cents","from":800,"to":13},{"field":"duplicate","from":8,"to":9}]}}`)
			d.wantCredit(987)
		})
	})
}

func TestAnActionHasTheCallersReasonAndIsFencedByItsLease(t *testing.T) {
	d := openSupportDesk(t, dbtest.SQLite)
	held := d.want("settle_review", "acme", "settle", `{"input":{"ticket":7,"cents":800},"idempotency_key":"k","reason":"it came broken"}`)
	if review := reviewOf(t, d.shop.DB, held); review.Reason != "it came broken" {
		t.Errorf("the review's reason is %q", review.Reason)
	}
	d.want("not_found", "globex", "settle_review", `{"review_id":"`+member(t, held, "review_id")+`"}`)

	ticket8 := func(context.Context, store.DBTX, int) ([]int64, error) { return []int64{8}, nil }
	asAlice := occ.WithActor(inAcme(t), occ.Actor{ID: "alice"})
	_, lease, err := d.tables.Tickets.Acquire(asAlice, ticket8)
	must(t, err)
	must(t, d.shop.DB.Release(asAlice, lease.Token, false))
	d.want("lease_lost", "acme", "settle", `{"input":{"ticket":8,"cents":1},"idempotency_key":"l","lease":"`+lease.Token+`"}`)
	d.want("lease_lost", "acme", "POST /settle", `{"ticket":8,"cents":1}`, "Occ-Lease: "+lease.Token)
	d.wantCredit(1000)
}

func TestAPreviewNeedsNoKeyAndUsesNoneUp(t *testing.T) {
	d := openSupportDesk(t, dbtest.SQLite)
	api, err := occhttp.New(d.shop.DB, occhttp.Config{
		Caller:     func(*http.Request) (occ.Actor, error) { return occ.Actor{ID: "alice"}, nil },
		Tenant:     func(*http.Request) (string, error) { return "acme", nil },
		RequireKey: true,
	})
	must(t, err)
	must(t, occhttp.MountAction(api, d, "/strict", d.settle, d.tickets))
	const input = `{"ticket":7,"cents":1}`
	d.want("200", "acme", "POST /strict/preview", input)
	d.want("200", "acme", "POST /strict/preview", input, "Idempotency-Key: k")
	d.want("key_required", "acme", "POST /strict", input)
	d.want(`"closed"`, "acme", "POST /strict", input, "Idempotency-Key: k")
	d.wantCredit(999)

	for tool, err := range d.tools.Tools(t.Context(), nil) {
		must(t, err)
		if writes := tool.Name == "settle"; tool.Annotations.ReadOnlyHint == writes {
			t.Errorf("%s has the hints %+v", tool.Name, tool.Annotations)
		}
	}
}

func TestAnActionRefusesWhatItWouldOtherwiseIgnore(t *testing.T) {
	d := openSupportDesk(t, dbtest.SQLite)
	const input = `{"ticket":7,"cents":1}`
	d.want("do not apply", "acme", "POST /settle", input, `If-Match: "1"`)
	d.want(`no parameter \"preview\"`, "acme", "POST /settle?preview=true", input)
	d.want("405 OPTIONS, POST", "acme", "GET /settle", "")
	d.wantCredit(1000)
}

func TestAnActionThatCannotBeOfferedIsRefusedAtStartUp(t *testing.T) {
	d := openSupportDesk(t, dbtest.SQLite)
	elsewhere := openOrders(t, dbtest.SQLite, dbConfig())
	api, err := occhttp.New(d.shop.DB, occhttp.Config{Caller: func(*http.Request) (occ.Actor, error) { return occ.Actor{ID: "alice"}, nil }})
	must(t, err)
	for want, offers := range map[string][]occoffer.AnyOffer{
		"give it the offers": nil,
		"no table to offer":  {nil},
		"two offers":         {d.tickets, d.tickets},
		"another DB":         {offerWith(elsewhere, cutPrice)},
	} {
		err := occhttp.MountAction(api, http.NewServeMux(), "/settle", d.settle, offers...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}

	// This middleware names no tenant, which the offers need.
	mux := http.NewServeMux()
	must(t, occhttp.MountAction(api, openapitest.Checking(t, mux), "/settle", d.settle, d.tickets))
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/settle", nil))
	if w.Code != http.StatusInternalServerError {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}
