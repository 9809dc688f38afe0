package occhttp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occoffer"
)

func TestAReadShowsListedColumnsUnderItsPreconditions(t *testing.T) {
	eachAPI(t, func(_ *testing.T, a *api) {
		tag := a.get().is(200, `{"id":101,"status":"pending","cents":100,"note":null,"price":"1.5000","meta":null}`).at(1).Header().Get("ETag")
		for _, tags := range []string{tag, `W/` + tag, `"7", ` + tag, `*`} {
			a.get("If-None-Match: "+tags).is(304).at(1).has("Cache-Control", "private, no-cache")
		}
		a.get(`If-None-Match: "2"`).is(200)
		a.get(`If-Match: "2"`).is(412)
		for _, key := range []string{"102", "abc", "0101", "%00", "99999999999999999999"} {
			a.serve(a.request(http.MethodGet, "/orders/"+key, "")).is(404, `"code":"not_found"`)
		}
	})
}

func TestABodyThatHasChangedAtTheSameVersionIsSentAgain(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	fewer, err := occhttp.NewResource(a.middleware, a.Orders, occhttp.ResourceConfig{Read: []string{"status"}})
	fixture.Must(t, err)
	openapitest.Checking(t, a.mux).Handle("/before/{id}", fewer)
	old := a.serve(a.request(http.MethodGet, "/before/101", "")).Header().Get("ETag")
	a.get("If-None-Match: "+old).is(200, `"cents"`)
	a.get(`If-None-Match: "1"`).is(200)
	a.patch(`{"cents":1}`, "If-Match: "+old).is(200).at(2)
}

func TestAPatchKeepsValuesExact(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		a.patch(`{"cents":9007199254740993,"price":"12345678901234567890.1234","note":"n","meta":{"big":9007199254740993,"old":1}}`,
			`If-Match: "1"`).is(200).at(2)
		a.patch(`{"note":null,"meta":{"old":null,"new":"<é>"}}`, `If-Match: "2"`).is(200).at(3)
		body := a.get().is(200, `"cents":"9007199254740993","note":null,"price":"12345678901234567890.1234",`+
			`"meta":{"big":9007199254740993,"new":"<é>"}}`).Body.String()
		a.patch(body, `If-Match: "3"`).is(200, body).at(3)

		h, err := a.Orders.History(t.Context(), 101, occ.Page{})
		if err != nil || len(h.Entries) != 2 || h.Entries[0].Actor.ID != "alice" || a.Order(t).RiskNote != "risk-high" {
			t.Errorf("the history is %+v, %v", h, err)
		}
	})
}

// A handler that read the row afresh would find version 4, and save over it.
func TestTheClientsVersionIsTheOneChecked(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		for range 3 {
			a.Change(t, func(o *fixture.Order) { o.Cents++ })
		}
		for _, tags := range []string{`"3"`, `"1", "3", "5"`, `W/"3"`, `"four"`} {
			a.patch(`{"cents":0}`, "If-Match: "+tags).is(412, `"code":"precondition_failed"`).has("Content-Type", "application/problem+json")
		}
		a.patch(`{}`, `If-Match: "3"`).is(412)
		a.patch(`{"cents":0}`, `If-Match: *`, `If-None-Match: "4"`).is(412)
		a.patch(`{"cents":0}`).is(428)
		a.patch(`{"cents":0}`, `If-Match: 4`).is(400, "double quotes")
		a.wantOrder(103, 4)

		a.patch(`{"cents":1}`, `If-Match: "9", "4", "1"`).is(200).at(5)
		a.patch(`{"cents":2}`, `If-Match: *`).is(200).at(6)
		a.serve(a.request(http.MethodPatch, "/orders/102", `{}`, `If-Match: *`)).is(404)
	})
}

func TestAWriteBetweenTheCheckAndTheCommitIsNotOverwritten(t *testing.T) {
	for tags, want := range map[string]struct {
		status         int
		cents, version int64
	}{`"1"`: {412, 500, 2}, `"1", "3"`: {412, 500, 2}, `"1", "2"`: {204, 501, 3}, `*`: {204, 501, 3}} {
		t.Run(tags, func(t *testing.T) {
			a := newAPI(t, dbtest.SQLite, occhttp.Config{})
			rival := sync.OnceFunc(func() { a.Change(t, func(o *fixture.Order) { o.Cents = 500 }) })
			a.handle(func(w http.ResponseWriter, r *http.Request) {
				_, err := occhttp.Update(r, a.Orders, 101, func(_ context.Context, o *fixture.Order) error {
					rival()
					o.Cents++
					return nil
				})
				finish(w, r, err)
			})
			a.post("If-Match: " + tags).is(want.status)
			a.wantOrder(want.cents, want.version)
		})
	}
}

func finish(w http.ResponseWriter, r *http.Request, err error) {
	if err != nil {
		occhttp.WriteError(w, r, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func TestOneOfManyPatchesOnAVersionCommits(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		var wg sync.WaitGroup
		codes := make([]int, 8)
		for i := range codes {
			wg.Go(func() { codes[i] = a.patch(fmt.Sprintf(`{"cents":%d}`, i), `If-Match: "1"`).Code })
		}
		wg.Wait()
		o := a.Order(t)
		for i, code := range codes {
			if won := int64(i) == o.Cents; o.Version != 2 || won && code != 200 || !won && code != 412 {
				t.Fatalf("the answers are %v, and the order is %+v", codes, o)
			}
		}
	})
}

func TestADeleteNeedsTheCurrentVersion(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	a.handle(func(w http.ResponseWriter, r *http.Request) {
		_, err := occhttp.Delete(r, a.Orders, 101, nil)
		finish(w, r, err)
	})
	a.serve(a.request(http.MethodDelete, "/do", "")).is(428)
	a.serve(a.request(http.MethodDelete, "/do", "", `If-Match: "2"`)).is(412)
	a.serve(a.request(http.MethodDelete, "/do", "", `If-Match: "1"`)).is(204)
	a.get().is(404)
}

func TestABadPatchSaysWhyAndWritesNothing(t *testing.T) {
	eachAPI(t, func(t *testing.T, a *api) {
		const match = `If-Match: "1"`
		a.patch(`{"status":"shipped"}`, match).is(422, `"code":"violation"`, `"rule":"lifecycle"`, "approved or cancelled")
		a.patch(`{"cents":1,"id":102}`, match).is(422, "not a column that can be changed")
		a.patch(`{"version":7}`, match).is(422, "not a column that can be changed")
		a.patch(`{"cents":1.5}`, match).is(422, "must be an integer")
		a.patch(`{"status":null}`, match).is(422, "cannot be null")
		a.patch(`{"cents":-1}`, match).is(422, "breaks a constraint") // whose name is hidden
		a.patch(`{"cents":`, match).is(400, "not valid")
		a.patch(`{}`, match, "Content-Type: text/plain").is(415).has("Accept-Patch", "application/merge-patch+json")
		a.patch(strings.Repeat(" ", 1<<20)+`{}`, match).is(413, "1048576")
		a.serve(a.request(http.MethodPut, "/orders/101", `{}`, match)).is(405).has("Allow", "GET, HEAD, OPTIONS, PATCH")
		if w := a.patch(`{"risk_note":""}`, match); w.Code != 422 {
			t.Errorf("a write to a hidden column gets %d", w.Code)
		}
		a.wantOrder(100, 1)
	})
}

func TestThereIsNoAnonymousCaller(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	a.get("Authorization: ").is(401).has("WWW-Authenticate", "Bearer")
	if _, err := occhttp.New(a.DB, occhttp.Config{}); err == nil {
		t.Error("a Config with no Caller was taken")
	}
	m, err := occhttp.New(a.DB, occhttp.Config{Caller: func(*http.Request) (occ.Actor, error) {
		return occ.Actor{ID: "alice"}, errors.New("the risky token has expired")
	}})
	fixture.Must(t, err)
	a.mux.Handle("/do", m.Handler(http.NotFoundHandler()))
	a.post().is(401)
}

func TestARouteWithoutTheKeysWildcardIsLogged(t *testing.T) {
	var log strings.Builder
	a := newAPI(t, dbtest.SQLite, occhttp.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	readOnly, err := occhttp.NewResource(a.middleware, a.Orders, occhttp.ResourceConfig{Read: []string{"status"}})
	fixture.Must(t, err)
	openapitest.Checking(t, a.mux).Handle("/wrong/{order}", readOnly)
	a.serve(a.request(http.MethodPatch, "/wrong/101", `{}`)).is(405)
	a.serve(a.request(http.MethodGet, "/wrong/101", "")).is(500)
	if !strings.Contains(log.String(), "add the wildcard {id}") || strings.Contains(log.String(), "/101") {
		t.Errorf("the log is %s", &log)
	}
}

func TestEachErrorHasItsProblemAndKeepsItsWords(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	for _, c := range []struct {
		err    error
		status int
		part   string
	}{
		{&occ.ConflictError{Changed: []string{"risk_note"}}, 409, `"code":"conflict"`},
		{&occ.ConflictError{ReviewID: "r1"}, 409, `"review_id":"r1"`},
		{occ.ErrNotFound, 404, `"title":"Not Found"`},
		{occ.ErrViolation, 422, `"code":"violation"`},
		{occ.ErrKeyReused, 422, `"code":"key_reused"`},
		{occ.ErrInvalid, 422, `"code":"invalid"`},
		{occ.ErrDuplicate, 409, `"code":"duplicate"`},
		{occ.ErrLeaseLost, 409, `"code":"lease_lost"`},
		{errors.Join(context.DeadlineExceeded, occ.ErrNothingToClaim), 409, `"code":"nothing_to_claim"`},
		{&occ.HeldError{ReviewID: "r2", Rules: []string{"gift"}}, 409, `"review_id":"r2","rules":["gift"]`},
		{&occ.RejectedError{ReviewID: "r2", Reviewer: "ann", Reason: "no"}, 409, `"reviewer":"ann","reason":"no"`},
		{occoffer.Refuse("too late"), 422, `"detail":"too late"`},
		{occ.ErrLocked, 409, `"code":"locked"`},
		{occ.ErrInFlight, 409, `"code":"in_flight"`},
		{occ.ErrReviewClosed, 409, `"code":"review_closed"`},
		{errors.Join(context.Canceled, occ.ErrUnknownOutcome), 500, `"code":"unknown_outcome"`},
		{context.DeadlineExceeded, 503, `"code":"timeout"`},
		{errors.New("other"), 500, `"code":"internal"`},
	} {
		w := httptest.NewRecorder()
		occhttp.WriteError(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), fmt.Errorf("risk: %w", c.err))
		answer{w, t}.is(c.status, c.part)
	}
}
