package page

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

// bind spells a query's parameters for the shop's engine.
func (s *shop) bind(query string) string {
	for n := 1; s.engine == dburl.Postgres && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", "$"+strconv.Itoa(n), 1)
	}
	return query
}

// A shop is a service with one table, whose page is mounted for the reviewer "dana".
type shop struct {
	*testing.T
	engine dburl.Engine
	url    string
	pool   *sql.DB
	db     *occ.DB
	orders *occ.Table[Order, int64, DBTX]
	page   http.Handler
	log    bytes.Buffer
	first  map[int64]int64 // the version at which each order started

	// What open and define go by.
	settings     func(context.Context) map[string]string
	tenantColumn string
	ignore       []string
}

// each runs a test on every engine, with the given columns hidden.
func each(t *testing.T, test func(s *shop), hide ...string) {
	t.Parallel()
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) { test(newShop(t, server, hide...)) })
}

func newShop(t *testing.T, server dbtest.Server, hide ...string) *shop {
	t.Helper()
	return newShopWith(t, server, nil, hide...)
}

// newShopWith is newShop for a table that had rows before it was adopted.
func newShopWith(t *testing.T, server dbtest.Server, inserts []string, hide ...string) *shop {
	t.Helper()
	s := &shop{T: t, engine: server.Engine, url: server.NewURL(t), first: map[int64]int64{}}
	s.pool = dbtest.Open(t, s.url)
	s.create("orders", inserts...)
	s.db = s.open()
	s.orders = s.define(s.orderSpec())
	s.mount(occreview.Config{Hide: map[occreview.Table][]string{s.orders: hide}})
	return s
}

func (s *shop) define(spec orderSpec) *occ.Table[Order, int64, DBTX] {
	table, err := occ.NewTable(s.Context(), s.db, spec, occ.TableConfig[Order]{
		TenantColumn: s.tenantColumn, Ignore: s.ignore, Revertible: true,
		AuditValues: []string{"id", "status", "total", "card"},
		Rules: []occ.Rule[Order]{occ.Check("cancelled is final", func(c occ.Change[Order]) error {
			if c.Old != nil && c.New != nil && c.Old.Status == "cancelled" {
				return errors.New("the order on " + c.Old.Card + " has been cancelled")
			}
			return nil
		}), occ.RequireApproval("refund", func(c occ.Change[Order]) bool {
			return c.Old != nil && c.New != nil && c.New.Status == "refunded" && c.Old.Status != "refunded"
		}), occ.RequireApproval("large refund", func(c occ.Change[Order]) bool {
			return c.Old == nil && c.New.Status == "credit note" && c.New.Total > 500
		})},
	})
	s.must(err)
	return table
}

func (s *shop) open() *occ.DB {
	source, err := dburl.Parse(s.url)
	s.must(err)
	db, err := source.Connect(s.Context(), s.pool, occ.Config{
		OnReview: func(context.Context, occ.Review) {}, Settings: s.settings, Logger: slog.New(slog.DiscardHandler),
	})
	s.must(err)
	s.Cleanup(func() { s.must(db.Close()) })
	s.must(db.Migrate(s.Context()))
	return db
}

func (s *shop) mount(config occreview.Config) {
	if config.Authorize == nil {
		config.Authorize = func(*http.Request) (string, error) { return "dana", nil }
	}
	config.Logger = slog.New(slog.NewTextHandler(&s.log, nil))
	var err error
	s.page, err = occreview.New(s.db, config)
	s.must(err)
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) sql(statements ...string) {
	s.Helper()
	dbtest.Exec(s, s.pool, statements...)
}

// ensure creates an order, unless it is there.
func (s *shop) ensure(id int64) {
	if _, err := s.orders.Get(s.Context(), id); err == nil {
		return
	}
	made, err := s.orders.Insert(s.Context(), func(ctx context.Context, tx DBTX) (int64, error) {
		_, err := tx.ExecContext(ctx, s.bind(`INSERT INTO orders
			VALUES (?, 'Harbour Books', 'pending', 100, NULL, 'card-0', '{"carrier":"post","days":5}', 1)`), id)
		return id, err
	}, occ.As(occ.Actor{ID: "checkout"}))
	s.must(err)
	s.first[id] = made.Version
}

// version returns an order's nth version. On PostgreSQL and MySQL the first is the time of its insert.
func (s *shop) version(id, n int64) int64 { return s.first[id] + n - 1 }

// shown returns the nth version of order 101 as the page shows it.
func (s *shop) shown(n int64) string {
	if s.engine == dburl.SQLite {
		return fmt.Sprint("version ", n)
	}
	return fmt.Sprintf("version …%06d", s.version(101, n)%1_000_000)
}

// approvalOf returns the form that approves a review of an order at its nth version.
func (s *shop) approvalOf(id, n int64) string {
	return fmt.Sprint("action=approve&version=", s.version(id, n))
}

// approval is approvalOf order 101.
func (s *shop) approval(n int64) string { return s.approvalOf(101, n) }

// write commits a change as the actor "billing".
func (s *shop) write(id int64, change func(*Order)) {
	s.Helper()
	s.ensure(id)
	_, err := s.orders.Update(s.Context(), id, func(_ context.Context, o *Order) error {
		change(o)
		return nil
	}, occ.As(occ.Actor{ID: "billing"}))
	s.must(err)
}

// A race is an agent's proposal that loses to a rival's write.
type race struct {
	id           int64 // the default is 101
	agent, rival func(*Order)
	deletes      bool
	reason       string
	options      []occ.Option
}

// lose runs a race, and returns its review.
func (s *shop) lose(r race) string {
	s.Helper()
	if r.id == 0 {
		r.id = 101
	}
	s.ensure(r.id)
	call := s.orders.Update
	if r.deletes {
		call = s.orders.Delete
	}
	_, err := call(s.Context(), r.id, func(ctx context.Context, o *Order) error {
		s.write(r.id, r.rival)
		occ.Explain(ctx, r.reason)
		if r.agent != nil {
			r.agent(o)
		}
		return nil
	}, append([]occ.Option{occ.MaxAttempts(1), occ.As(occ.Actor{ID: "agent-b", Model: "m-2026-11"})}, r.options...)...)
	conflict, ok := errors.AsType[*occ.ConflictError](err)
	if !ok || conflict.ReviewID == "" {
		s.Fatalf("the race opened no review: %v", err)
	}
	return conflict.ReviewID
}

// held returns the review of a call that is waiting for a person.
func (s *shop) held(_ any, err error) string {
	s.Helper()
	held, ok := errors.AsType[*occ.HeldError](err)
	if !ok {
		s.Fatalf("the call was not held: %v", err)
	}
	return held.ReviewID
}

var agent = occ.As(occ.Actor{ID: "agent-b"})

// refund proposes to refund an order, which a rule holds.
func (s *shop) refund(ctx context.Context, id int64) string {
	s.Helper()
	return s.held(s.orders.Update(ctx, id, func(ctx context.Context, o *Order) error {
		occ.Explain(ctx, "The parcel never came.")
		o.Status, o.Total = "refunded", 0
		return nil
	}, agent))
}

// merge proposes a work that refunds order 101 into 102 and deletes 103. It reads 104,
// and finds no 105.
func (s *shop) merge(also ...func(*Order)) string {
	s.Helper()
	for id := range int64(4) {
		s.ensure(101 + id)
	}
	return s.held(s.db.Work(s.Context(), func(ctx context.Context, w *occ.Work) error {
		orders := s.orders.In(w)
		rows, err := orders.GetMany(ctx, []int64{101, 102, 103, 104, 105})
		if err != nil {
			return err
		}
		occ.Explain(ctx, "The customer wants one order.")
		rows[0].Status, rows[0].Total, rows[1].Total = "refunded", 0, 200
		for _, change := range also {
			change(rows[1])
		}
		return orders.Delete(ctx, 103)
	}, agent))
}

func total(n int64) func(*Order)   { return func(o *Order) { o.Total = n } }
func status(s string) func(*Order) { return func(o *Order) { o.Status = s } }
func card(s string) func(*Order)   { return func(o *Order) { o.Card = s } }
func note(s string) func(*Order) {
	return func(o *Order) { o.Note = sql.NullString{String: s, Valid: true} }
}

func (s *shop) order() Order {
	s.Helper()
	o, err := s.orders.Get(s.Context(), 101)
	s.must(err)
	return o
}

func (s *shop) wantState(id string, want occ.ReviewState) occ.Review {
	s.Helper()
	r, err := s.db.Review(s.Context(), id)
	if s.must(err); r.State != want {
		s.Fatalf("the review is %s, want %s", r.State, want)
	}
	return r
}
