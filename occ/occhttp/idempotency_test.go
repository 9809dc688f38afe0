package occhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occhttp"
)

func TestARepeatGetsTheFirstResponseWithoutItsSecrets(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		a, runs := newAPI(t, s, occhttp.Config{ReplayHeaders: []string{"x-order"}}), 0
		a.handle(func(w http.ResponseWriter, r *http.Request) {
			runs++
			for _, name := range []string{"Location", "X-Order", "X-Token", "Set-Cookie"} {
				w.Header().Set(name, "v")
			}
			w.WriteHeader(http.StatusCreated)
			body, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprintf(w, "%s\n\x00\xff run %d", body, runs)
		})
		const first = "payload\n\x00\xff run 1"
		a.post().is(201, first).has(replayed, "").has("Set-Cookie", "v")
		a.post(`Idempotency-Key: "k"`).is(201, first).has(replayed, "true").
			has("Location", "v").has("X-Order", "v").has("X-Token", "").has("Set-Cookie", "")

		a.post("Authorization: Bearer bob").is(201, "run 2").has(replayed, "")
		a.post("Idempotency-Key: K").is(201, "run 3")
		a.post("Authorization: ").is(401)
		a.serve(a.request(http.MethodGet, "/do", "", "Idempotency-Key: k")).is(201, "run 4")

		for _, other := range []*http.Request{
			a.request(http.MethodPost, "/do", "another payload"),
			a.request(http.MethodPut, "/do", "payload"),
			a.request(http.MethodPost, "/do?x=1", "payload"),
			a.request(http.MethodPost, "/do", "payload", `If-Match: "1"`),
		} {
			other.Header.Set("Idempotency-Key", "k")
			a.serve(other).is(422, `"code":"key_reused"`)
		}
	})
}

func TestARepeatWhoseResponseHasBeenErasedIsGoneAndWritesNothing(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	a.patch(`{"cents":7}`, `If-Match: "1"`, "Idempotency-Key: k").is(200)
	if _, err := a.Orders.EraseRecords(occ.WithActor(t.Context(), occ.Actor{ID: "privacy"}), 101); err != nil {
		t.Fatal(err)
	}
	a.patch(`{"cents":7}`, `If-Match: "1"`, "Idempotency-Key: k").is(410, `"code":"response_not_stored"`, "erased")
	a.wantOrder(7, 2)
}

func TestAPatchIsReplayedThoughItsVersionIsNowStale(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		first := a.patch(`{"cents":7}`, `If-Match: "1"`, "Idempotency-Key: k").is(200).Body.String()
		a.Change(t, func(o *fixture.Order) { o.Cents = 8 })
		a.patch(`{"cents":7}`, `If-Match: "1"`, "Idempotency-Key: k").is(200, first).at(2).has(replayed, "true")
		a.wantOrder(8, 3)
	})
}

func TestAPatchWhoseAnswerWasLostIsReplayedBeforeAPreconditionCanRefuse(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		lose := func() { dbtest.Exec(t, a.Pool, "UPDATE occ_requests SET answered = FALSE, held_until = 0") }
		for i, tags := range []string{`"1"`, `"3", "99"`, `*`} {
			headers := []string{"If-Match: " + tags, fmt.Sprint("Idempotency-Key: ", i)}
			a.patch(`{"cents":7}`, headers...).is(200)
			lose()
			a.Change(t, func(o *fixture.Order) { o.Cents = 8 })
			// The row is as it is now, so its tag must be too.
			version := int64(3 + 2*i)
			a.patch(`{"cents":7}`, headers...).is(200, `"cents":8`).at(version).has(replayed, "true")
			a.wantOrder(8, version)
		}
		lose()
		dbtest.Exec(t, a.Pool, "DELETE FROM orders")
		a.patch(`{"cents":7}`, `If-Match: "1"`, "Idempotency-Key: 0").is(204).has(replayed, "true")
	})
}

func TestAnAnswerThatMayChangeIsNotStoredAndItsWritesAreNotRepeated(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		var status int
		a.handle(func(w http.ResponseWriter, r *http.Request) {
			fixture.Must(t, a.add(r.Context(), 1, occ.Step("fee")))
			if status == http.StatusBadRequest {
				fixture.Must(t, a.add(r.Context(), 10, occ.Step("tax")))
			}
			w.WriteHeader(status)
		})
		for _, status = range []int{401, 403, 408, 409, 425, 429, 500, 503, 400} {
			a.post().is(status).has(replayed, "")
		}
		status = http.StatusOK
		a.post().is(400).has(replayed, "true")
		a.wantOrder(111, 3)
	})
}

func TestASecondWriteWithoutANameFails(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	a.handle(func(w http.ResponseWriter, r *http.Request) {
		fixture.Must(t, a.add(r.Context(), 1))
		finish(w, r, a.add(r.Context(), 10))
	})
	a.post().is(500)
	a.wantOrder(101, 2)
}

// stall serves /do with a write of one cent. The first run stops, before or after
// its write, until resume is called, which returns its answer.
func (a *api) stall(afterWrite bool) (resume func() answer) {
	var runs atomic.Int32
	stalled, goOn, first := make(chan struct{}), make(chan struct{}), make(chan answer, 1)
	a.handle(func(w http.ResponseWriter, r *http.Request) {
		run := runs.Add(1)
		pause := func(here bool) {
			if run == 1 && here {
				close(stalled)
				<-goOn
			}
		}
		pause(!afterWrite)
		err := a.add(r.Context(), 1)
		pause(afterWrite)
		if err != nil {
			occhttp.WriteError(w, r, err)
			return
		}
		_, _ = fmt.Fprint(w, "run ", run)
	})
	go func() { first <- a.post() }()
	<-stalled
	return func() answer {
		close(goOn)
		return <-first
	}
}

// takeOver ends the lease of a stalled run and repeats its request. That run's
// process is in fact alive, and may renew the lease in between.
func (a *api) takeOver() (w answer) {
	for range 5 {
		dbtest.Exec(a.t, a.Pool, "UPDATE occ_requests SET held_until = 0")
		if w = a.post(); w.Code != http.StatusConflict {
			break
		}
	}
	return w
}

func TestARepeatOfARequestInFlightIsToldToWait(t *testing.T) {
	eachAPI(t, func(_ *testing.T, a *api) {
		resume := a.stall(false)
		a.post().is(409, `"code":"in_flight"`).has("Retry-After", "1")
		resume().is(200, "run 1")
		a.post().is(200, "run 1")
		a.wantOrder(101, 2)
	})
}

func TestOfARunAndTheOneThatTookItsKeyOnlyOneCommits(t *testing.T) {
	eachAPI(t, func(_ *testing.T, a *api) {
		resume := a.stall(false)
		a.takeOver().is(200, "run 2")
		resume()
		a.post().is(200, "run 2").has(replayed, "true")
		a.wantOrder(101, 2)
	})
}

func TestARunThatHasLostItsKeyCannotCommit(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		resume := a.stall(false)
		dbtest.Exec(t, a.Pool, "UPDATE occ_requests SET holder = 'another run'")
		resume().is(409, `"code":"in_flight"`)
		a.wantOrder(100, 1)
	})
}

// To the database, a run that never goes on is a process that has died.
func TestARetryGetsThroughAfterACrashAndAppliesOnce(t *testing.T) {
	for name, afterWrite := range map[string]bool{"before the write": false, "after the write": true} {
		t.Run(name, func(t *testing.T) {
			eachAPI(t, func(_ *testing.T, a *api) {
				defer a.stall(afterWrite)()
				a.post().is(409)
				a.takeOver().is(200, "run 2")
				a.wantOrder(101, 2)
			})
		})
	}
}

func TestManyCopiesAtOnceRunTheHandlerOnce(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		var runs atomic.Int32
		a.handle(func(w http.ResponseWriter, r *http.Request) {
			runs.Add(1)
			finish(w, r, a.add(r.Context(), 1))
		})
		var wg sync.WaitGroup
		for range 12 {
			wg.Go(func() {
				if w := a.post(); w.Code != 204 && w.Code != 409 {
					t.Errorf("got %d %s", w.Code, w.Body)
				}
			})
		}
		wg.Wait()
		if a.wantOrder(101, 2); runs.Load() != 1 {
			t.Errorf("the handler ran %d times", runs.Load())
		}
	})
}

func TestAHandlerThatPanicsOrIsCancelledLeavesNoAnswer(t *testing.T) {
	a, runs := newAPI(t, dbtest.SQLite, occhttp.Config{}), 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	a.handle(func(w http.ResponseWriter, r *http.Request) {
		fixture.Must(t, a.add(r.Context(), 1))
		switch runs++; runs {
		case 1:
			_, _ = io.WriteString(w, "half")
			panic(http.ErrAbortHandler)
		case 2:
			cancel()
		default:
			_, _ = io.WriteString(w, "whole")
		}
	})
	func() {
		defer func() { _ = recover() }()
		a.post()
		t.Error("the panic was swallowed")
	}()
	a.serve(a.request(http.MethodPost, "/do", "payload", "Idempotency-Key: k").WithContext(ctx))
	a.post().is(200, "whole").has(replayed, "")
	a.wantOrder(101, 2)
}

func TestASuccessIsStoredThoughTheClientHasLeft(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	a.handle(func(w http.ResponseWriter, _ *http.Request) {
		cancel()
		w.WriteHeader(http.StatusCreated)
	})
	a.serve(a.request(http.MethodPost, "/do", "payload", "Idempotency-Key: k").WithContext(ctx))
	a.post().is(201).has(replayed, "true")
}

func TestAResponseTooLargeToStoreKeepsItsKey(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		const most = 8 << 20
		a, runs, size := newAPI(t, s, occhttp.Config{MaxStored: most}), 0, most
		a.handle(func(w http.ResponseWriter, _ *http.Request) {
			runs++
			w.Header().Set("Location", "/reports/1")
			_, _ = io.WriteString(w, "a")
			_, _ = io.WriteString(w, strings.Repeat("b", size-1))
		})
		a.post("Idempotency-Key: fits")
		if w := a.post("Idempotency-Key: fits").is(200).has(replayed, "true"); w.Body.Len() != most {
			t.Errorf("the replay has %d bytes", w.Body.Len())
		}
		size++
		if w := a.post().is(200, "ab"); w.Body.Len() != size {
			t.Errorf("the response has %d bytes", w.Body.Len())
		}
		a.post().is(410, `"original_status":200`).has("Location", "/reports/1")
		if runs != 2 {
			t.Errorf("the handler ran %d times", runs)
		}
	})
}

func TestABadRequestIsRefusedBeforeTheHandlerAndLeavesItsKeyUnused(t *testing.T) {
	a, runs := newAPI(t, dbtest.SQLite, occhttp.Config{MaxBody: 7, RequireKey: true}), 0
	a.handle(func(http.ResponseWriter, *http.Request) { runs++ })
	a.post(`Idempotency-Key: "k`).is(400, `"code":"bad_header"`)
	a.serve(a.request(http.MethodPost, "/do", "")).is(400, `"code":"key_required"`)

	r := a.request(http.MethodPost, "/do", "payload!", "Idempotency-Key: k")
	r.ContentLength = -1
	a.serve(r).is(413)
	r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
	a.serve(r).is(400, `"code":"bad_body"`)
	r.ContentLength = 8 // so the body is not even read
	a.serve(r).is(413)
	if a.post().is(200); runs != 1 {
		t.Errorf("the handler ran %d times", runs)
	}
}

func TestAResourceWorksInsideAWrappedRouter(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	inner := a.mux
	a.mux = http.NewServeMux()
	a.mux.Handle("/", a.middleware.Handler(inner))
	a.patch(`{"cents":7}`, `If-Match: "1"`, "Idempotency-Key: k").is(200)
	a.patch(`{"cents":7}`, `If-Match: "1"`, "Idempotency-Key: k").is(200).has(replayed, "true")
}

func TestHeadersOfOuterMiddlewareAreNotStored(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	inner := a.middleware.Handler(http.NotFoundHandler())
	a.mux.HandleFunc("/do", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Language", r.Header.Get("Accept-Language"))
		inner.ServeHTTP(w, r)
	})
	a.post("Accept-Language: fr").is(404).has("Content-Language", "fr")
	a.post("Accept-Language: de").is(404).has("Content-Language", "de").has(replayed, "true")
}

func TestAFlushedResponseStreamsAndIsStoredWhole(t *testing.T) {
	a, read := newAPI(t, dbtest.SQLite, occhttp.Config{}), make(chan struct{})
	a.handle(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "one ")
		_ = http.NewResponseController(w).Flush()
		<-read
		_, _ = io.WriteString(w, "two")
	})
	server := httptest.NewServer(a.mux)
	defer server.Close()
	r := a.request(http.MethodPost, server.URL+"/do", "payload", "Idempotency-Key: k")
	r.RequestURI = ""
	res, err := server.Client().Do(r)
	close(read)
	fixture.Must(t, err)
	defer func() { _ = res.Body.Close() }()
	if body, _ := io.ReadAll(res.Body); string(body) != "one two" {
		t.Errorf("the body is %q", body)
	}
	a.post().is(200, "one two").has(replayed, "true")
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	db := fixture.Open(t, dbtest.SQLite).DB
	for _, config := range []occhttp.Config{{ReplayHeaders: []string{"set-cookie"}}, {MaxStored: 8<<20 + 1}, {MaxBody: -1}} {
		config.Caller = bearer
		if _, err := occhttp.New(db, config); err == nil {
			t.Errorf("%+v was taken", config)
		}
	}
}
