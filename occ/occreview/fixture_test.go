package occreview_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

type Order struct {
	ID       int64
	Customer string
	Status   string
	Total    int64
	Note     sql.NullString
	Card     string
	Shipping string
	Version  int64
}

type DBTX interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

const schema = `CREATE TABLE orders (
	id INTEGER PRIMARY KEY, customer TEXT NOT NULL DEFAULT 'Harbour Books', status TEXT NOT NULL DEFAULT 'pending',
	total INTEGER NOT NULL DEFAULT 100 CHECK (total >= 0), note TEXT, card TEXT NOT NULL DEFAULT 'card-0',
	shipping JSON NOT NULL DEFAULT '{"carrier":"post","days":5}', version INTEGER NOT NULL DEFAULT 1)`

var spec = occ.Spec[Order, int64, DBTX]{
	Name:    "orders",
	Columns: []string{"id", "customer", "status", "total", "note", "card", "shipping", "version"},
	Key:     []string{"id"}, Version: "version",
	Writes: []string{"customer", "status", "total", "note", "card", "shipping"},
	Get: func(ctx context.Context, tx DBTX, id int64) (o Order, err error) {
		err = tx.QueryRowContext(ctx, "SELECT * FROM orders WHERE id = ?", id).
			Scan(&o.ID, &o.Customer, &o.Status, &o.Total, &o.Note, &o.Card, &o.Shipping, &o.Version)
		return o, err
	},
	Update: func(ctx context.Context, tx DBTX, o Order) (Order, error) {
		_, err := tx.ExecContext(ctx, `UPDATE orders SET customer = ?, status = ?, total = ?, note = ?, card = ?, shipping = ?,
			version = version + 1 WHERE id = ? AND version = ?`, o.Customer, o.Status, o.Total, o.Note, o.Card, o.Shipping, o.ID, o.Version)
		return o, err
	},
	Delete: func(ctx context.Context, tx DBTX, o Order) error {
		_, err := tx.ExecContext(ctx, "DELETE FROM orders WHERE id = ? AND version = ?", o.ID, o.Version)
		return err
	},
}

// A shop is a service with one table, whose page is mounted for the reviewer "dana".
type shop struct {
	*testing.T
	pool   *sql.DB
	db     *occ.DB
	orders *occ.Table[Order, int64, DBTX]
	page   http.Handler
	log    bytes.Buffer
}

func newShop(t *testing.T, hide ...string) *shop {
	t.Helper()
	s := &shop{T: t, pool: dbtest.Open(t, dbtest.SQLite.NewURL(t))}
	dbtest.Exec(t, s.pool, schema)
	s.db = s.open()
	var err error
	s.orders, err = occ.NewTable(t.Context(), s.db, spec, occ.TableConfig[Order]{
		AuditValues: []string{"id", "status", "total", "card"},
		Rules: []occ.Rule[Order]{occ.Check("cancelled is final", func(c occ.Change[Order]) error {
			if c.Old != nil && c.New != nil && c.Old.Status == "cancelled" {
				return errors.New("the order on " + c.Old.Card + " has been cancelled")
			}
			return nil
		})},
	})
	s.must(err)
	s.mount(occreview.Config{Hide: map[occreview.Table][]string{s.orders: hide}})
	return s
}

func (s *shop) open() *occ.DB {
	db, err := sqlite.Open(s.Context(), s.pool, occ.Config{OnReview: func(context.Context, occ.Review) {}, Logger: slog.New(slog.DiscardHandler)})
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

// ensure creates an order, unless it is there.
func (s *shop) ensure(id int64) {
	if _, err := s.orders.Get(s.Context(), id); err == nil {
		return
	}
	_, err := s.orders.Insert(s.Context(), func(ctx context.Context, tx DBTX) (int64, error) {
		_, err := tx.ExecContext(ctx, "INSERT INTO orders (id) VALUES (?)", id)
		return id, err
	}, occ.As(occ.Actor{ID: "checkout"}))
	s.must(err)
}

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

type response struct {
	*testing.T
	*httptest.ResponseRecorder
}

func (s *shop) send(method, query string, body io.Reader, header ...string) response {
	r := httptest.NewRequestWithContext(s.Context(), method, "/reviews"+query, body)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	s.page.ServeHTTP(w, r)
	return response{s.T, w}
}

func (s *shop) get(query string) response { return s.send(http.MethodGet, query, nil) }

func (s *shop) post(id, form string, header ...string) response {
	return s.send(http.MethodPost, "?review="+url.QueryEscape(id), strings.NewReader(form), header...)
}

var markup = regexp.MustCompile(`(?s)<style>.*?</style>|<[^>]*>`)

// want checks the status, and that a reader would find each phrase.
func (r response) want(status int, phrases ...string) response {
	r.Helper()
	text := strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(r.Body.String(), ""))), " ")
	if r.Code != status {
		r.Fatalf("status %d, want %d: %.2000s", r.Code, status, text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.Errorf("the page lacks %q: %.2000s", phrase, text)
		}
	}
	return r
}

// lacks checks that none of the strings is anywhere in the response.
func (r response) lacks(secrets ...string) response {
	r.Helper()
	for _, secret := range secrets {
		if strings.Contains(r.Body.String(), secret) {
			r.Errorf("the response has %q", secret)
		}
	}
	return r
}

// link returns where the first link with a label goes.
func (r response) link(label string) string {
	r.Helper()
	m := regexp.MustCompile(`href="([^"]*)"[^>]*>` + label).FindStringSubmatch(r.Body.String())
	if m == nil {
		r.Fatalf("the page has no link %q", label)
	}
	query, _, _ := strings.Cut(html.UnescapeString(m[1]), "#")
	return query
}
