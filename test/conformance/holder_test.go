package conformance

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/occ"
)

// occupy takes connections from a service's pool, as its own long queries would.
func (w *world) occupy(v *service, connections int) (release func()) {
	w.Helper()
	var releases []func()
	for range connections {
		switch pool := v.pool.(type) {
		case *pgxpool.Pool:
			conn, err := pool.Acquire(w.ctx)
			w.ok(err)
			releases = append(releases, conn.Release)
		case *sql.DB:
			conn, err := pool.Conn(w.ctx)
			w.ok(err)
			releases = append(releases, func() { _ = conn.Close() })
		}
	}
	release = func() {
		for _, release := range releases {
			release()
		}
	}
	w.Cleanup(release)
	return release
}

// awaitRenewal returns once some times in the database have all moved on. It fails the test if
// that takes so long that any of the leases here would have run out.
func (w *world) awaitRenewal(queries ...string) {
	w.Helper()
	began := time.Now()
	before := map[string]int64{}
	for _, query := range queries {
		before[query] = w.number(query)
	}
	for query, then := range before {
		w.poll(query, func(now int64) bool { return now > then || time.Since(began) > 20*time.Second })
		w.equal(query+" has moved on", w.number(query) > then, true)
	}
}

func TestALivingHolderKeepsItsLeaseThoughThePoolIsFull(t *testing.T) {
	eachDriver(t, func(w *world) {
		for _, size := range []int{1, 4} {
			v := w.open(setup{poolSize: size})
			ctx := actor(w.ctx, "worker")
			remote := w.acquire(ctx, v, listing("id = 2"))
			turn := w.pause(v, 3, add(1), occ.TakeTurn())

			var release func()
			w.ok(failedOnce(v.Once(ctx, fmt.Sprint(size), nil, func(ctx context.Context) ([]byte, error) {
				return nil, v.accounts.Claim(ctx, taskOne, func(ctx context.Context, _ account) error {
					release = w.occupy(v, size)
					w.awaitRenewal(
						"SELECT held_until FROM occ_leases WHERE row_key = '1'",
						"SELECT held_until FROM occ_requests WHERE NOT answered",
						"SELECT max(expires_at) FROM occ_turns",
					)
					w.ok(failed(v.Renew(ctx, remote.Token)))
					w.ok(v.Release(ctx, remote.Token, true))
					return ctx.Err()
				}, occ.LeaseFor(5*time.Second))
			})))
			// The claim has ended and the answer is stored, with the pool still full.
			w.rows("occ_leases", 0)
			w.rows("occ_requests WHERE NOT answered", 0)
			release()
			w.ok(turn())
		}
	})
}

// takeOver runs the request "k" anew, while its first run goes on.
func (w *world) takeOver(send func() error) {
	for taken := false; !taken; { // the holder's renewal may get in between
		w.sql("UPDATE occ_requests SET held_until = 0")
		taken = send() == nil
	}
}

func TestARunThatWasTakenOverReturnsAnErrorAndNoAnswer(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		answer, _, err := v.Once(actor(w.ctx, "agent"), "k", nil, func(context.Context) ([]byte, error) {
			w.takeOver(func() error { return w.sendOnce(v, func(context.Context) error { return nil }) })
			return []byte("first"), nil
		})
		w.is(err, occ.ErrInFlight)
		w.equal("the answer", answer, []byte(nil))
	})
}

func TestARunWhoseAnswerCannotBeStoredSaysSo(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.is(w.sendOnce(v, func(context.Context) error {
			w.sql("DROP TABLE occ_requests")
			return nil
		}), occ.ErrUnknownOutcome)
	})
}

func TestAnHTTPRequestThatWasTakenOverIsToldToAskAgain(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var send func() *httptest.ResponseRecorder
		runs := 0
		handler := w.middleware(v).Handler(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
			runs++
			run := runs
			if run == 1 {
				w.takeOver(func() error {
					if send().Code != http.StatusOK {
						return errRefused
					}
					return nil
				})
			}
			w.ok(json.NewEncoder(rw).Encode(run))
		}))
		send = func() *httptest.ResponseRecorder {
			request := httptest.NewRequestWithContext(w.ctx, http.MethodPost, "/", nil)
			request.Header.Set("Idempotency-Key", "k")
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request)
			return response
		}
		w.equal("the status of the first run", send().Code, http.StatusConflict)
		w.equal("the answer", strings.TrimSpace(send().Body.String()), "2")
	}, "sqlite")
}

func TestAClaimThatWasTakenOverReturnsAnError(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, otherFinishes := range []bool{true, false} {
			w.is(v.accounts.Claim(w.ctx, taskOne, func(context.Context, account) error {
				w.lapse()
				other := w.acquire(w.ctx, v, taskOne)
				return v.Release(w.ctx, other.Token, otherFinishes)
			}, occ.LeaseFor(time.Hour)), occ.ErrLeaseLost)
		}
		// A function that releases its own lease has not lost it.
		w.ok(v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, _ account) error {
			return v.Release(ctx, occ.LeaseFrom(ctx).Token, true)
		}))
	})
}

func TestAWorkerThatIsStoppedIsNotCountedButOneThatRunsOutOfTimeIs(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var counts []int
		claim := func(v *service, end func(stop context.CancelCauseFunc) error) error {
			ctx, stop := context.WithCancelCause(w.ctx)
			defer stop(nil)
			return v.accounts.Claim(ctx, taskOne, func(ctx context.Context, _ account) error {
				counts = append(counts, occ.LeaseFrom(ctx).Unfinished)
				return end(stop)
			}, occ.WaitToClaim())
		}
		stopped := func(stop context.CancelCauseFunc) error {
			stop(errors.New("the process got a signal"))
			return errRefused // as a client library may report it
		}
		for range 3 {
			w.is(claim(v, stopped), errRefused)
		}
		w.is(claim(v, func(context.CancelCauseFunc) error { return context.Canceled }), context.Canceled)
		w.is(claim(v, stopped), errRefused)

		closing := w.open(setup{})
		w.is(claim(closing, func(context.CancelCauseFunc) error {
			w.ok(closing.Close())
			return errRefused
		}), errRefused)

		for ran := false; !ran; { // on a slow machine, the deadline may pass before the function starts
			ctx, cancel := context.WithTimeout(w.ctx, 500*time.Millisecond)
			w.is(v.accounts.Claim(ctx, taskOne, func(ctx context.Context, _ account) error {
				ran = true
				<-ctx.Done()
				return ctx.Err()
			}, occ.WaitToClaim()), context.DeadlineExceeded)
			cancel()
		}
		w.ok(claim(v, func(context.CancelCauseFunc) error { return nil }))
		w.equal("the counts", counts, []int{0, 0, 0, 0, 1, 1, 2})
	})
}

func TestTheNextWorkerTakesARowOverFromAnOwnerThatWasStopped(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(ownedBy())
		w.sql("UPDATE accounts SET owner = ''")
		ctx, stop := context.WithCancel(actor(w.ctx, "first"))
		defer stop()
		w.is(v.accounts.Claim(ctx, taskOne, func(ctx context.Context, _ account) error {
			w.ok(seize(ctx, v, 1))
			stop()
			return ctx.Err()
		}), context.Canceled)
		w.ok(v.accounts.Claim(actor(w.ctx, "second"), taskOne, func(ctx context.Context, _ account) error {
			return seize(ctx, v, 1)
		}, occ.WaitToClaim()))
	})
}
