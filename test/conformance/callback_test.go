package conformance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occoffer"
)

// middleware takes every request for the actor "agent"'s.
func (w *world) middleware(v *service) *occhttp.Middleware {
	m, err := occhttp.New(v.DB, occhttp.Config{
		Caller: func(*http.Request) (occ.Actor, error) { return occ.Actor{ID: "agent"}, nil },
		Logger: slog.New(slog.DiscardHandler),
	})
	w.ok(err)
	return m
}

// usePool is a callback's query on its service's own pool.
func (w *world) usePool(v *service, callback string) {
	ctx, cancel := context.WithTimeout(w.ctx, 20*time.Second)
	defer cancel()
	if w.Failed() {
		return
	}
	if err := scan(ctx, v.pool, "SELECT 1", new(int64)); err != nil {
		w.Errorf("%s could not use the pool: %v", callback, err)
	}
}

func TestVisibleMayUseThePoolOnEveryRoute(t *testing.T) {
	each(t, func(w *world) {
		w.addTasks(20)
		config := occ.Config{}
		if w.on(dburl.Postgres) { // with which even database/sql holds a connection for a read
			config.Settings = func(context.Context) map[string]string { return map[string]string{"app.user": "agent"} }
		}
		v := w.open(setup{poolSize: 1, config: config})
		offer := &occoffer.Offer[account, int64, any]{
			Table: v.accounts, Read: []string{"id", "balance"}, Write: []string{"balance"}, Delete: true, LeaseFor: time.Hour,
			Visible: func(_ context.Context, a account) bool {
				w.usePool(v, "Visible")
				return a.ID != 1
			},
		}
		list := func(ctx context.Context, tx any, p struct{ After, Limit int64 }) (rows []account, _ error) {
			ids, err := listing(fmt.Sprint("id > ", p.After))(ctx, tx, int(p.Limit))
			for _, id := range ids {
				rows = append(rows, account{ID: id})
			}
			return rows, err
		}
		occoffer.AddClaim(offer, "", list)
		occoffer.AddFind(offer, "list", "", list)
		mux := http.NewServeMux()
		w.ok(occhttp.Mount(w.middleware(v), openapitest.Checking(w.T, mux), "/accounts", offer))
		send := func(method, path, body string) error {
			request := httptest.NewRequestWithContext(w.ctx, method, path, strings.NewReader(body))
			request.Header.Set("Content-Type", "application/json")
			if method == http.MethodPatch {
				request.Header.Set("If-Match", `"1"`)
			}
			response := httptest.NewRecorder()
			mux.ServeHTTP(response, request)
			if response.Code != http.StatusOK {
				return fmt.Errorf("%s %s: %d %s", method, path, response.Code, response.Body)
			}
			return nil
		}
		w.ok(errors.Join(together(16, func(int) error { return send(http.MethodPost, "/accounts/claim", "") })...))
		w.rows("occ_leases", 16)
		w.rows("occ_leases WHERE row_key = '1'", 0)
		w.ok(send(http.MethodGet, "/accounts", ""))
		w.ok(send(http.MethodGet, "/accounts/2", ""))
		w.ok(send(http.MethodPatch, "/accounts/2", `{"balance":1}`))
		w.ok(send(http.MethodGet, "/accounts/2/history", ""))
	})
}

// A poolLog uses the pool for each record, as a handler that logs to a table would.
type poolLog struct {
	slog.Handler
	use func(callback string)
}

func (poolLog) Enabled(context.Context, slog.Level) bool { return true }

func (l poolLog) Handle(context.Context, slog.Record) error {
	l.use("Logger")
	return nil
}

func TestTheCallbacksOfConfigMayUseThePool(t *testing.T) {
	each(t, func(w *world) {
		var opened atomic.Pointer[service]
		use := func(callback string) {
			if v := opened.Load(); v != nil {
				w.usePool(v, callback)
			}
		}
		config := occ.Config{
			OnReview: func(context.Context, occ.Review) { use("OnReview") },
			Logger:   slog.New(poolLog{slog.DiscardHandler, use}),
			Trace: func(ctx context.Context, _ occ.Span) (context.Context, func(occ.Outcome)) {
				use("Trace")
				return ctx, func(occ.Outcome) { use("the end of a span") }
			},
		}
		if w.on(dburl.Postgres) {
			config.Settings = func(context.Context) map[string]string {
				use("Settings")
				return map[string]string{"app.user": "agent"}
			}
		}
		v := w.open(setup{poolSize: 1, config: config, accounts: occ.TableConfig[account]{Rules: []occ.Rule[account]{largeDebit}}})
		opened.Store(v)
		defer opened.Store(nil)

		g := &gate{service: v, w: w}
		w.ok(g.approve(g.held(g.update(1, add(-60), occ.TakeTurn(), occ.Idempotent("k", nil)))))
		w.is(g.update(2, w.losing(3, add(1))), occ.ErrNeedsReview)
		w.ok(g.transfer(w.ctx, 1, func(context.Context, *occ.Work) { use("a work") }))
		w.ok(w.sendOnce(v, func(ctx context.Context) error {
			use("the function of Once")
			return v.accounts.Claim(ctx, taskOne, func(ctx context.Context, _ account) error {
				use("the function of Claim")
				return failed(v.accounts.Insert(ctx, newAccount("four")))
			})
		}))
		w.ok(failed(v.accounts.Wait(w.ctx, 1, func(account) bool {
			use("the condition of Wait")
			return true
		})))
	})
}
