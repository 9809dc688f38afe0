package occhttp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occhttp"
)

// mount serves the whole offer in the place of the resource.
func mount(t *testing.T, s dbtest.Server) *api {
	t.Helper()
	a := newAPI(t, s, occhttp.Config{Roles: func(r *http.Request) []string { return r.Header.Values("Role") }})
	a.mux = http.NewServeMux()
	fixture.Must(t, occhttp.Mount(a.middleware, openapitest.Checking(t, a.mux), "/orders", a.Offer()))
	return a
}

func eachMount(t *testing.T, test func(t *testing.T, a *api)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) { test(t, mount(t, s)) })
}

// do sends a request such as "GET /orders/101".
func (a *api) do(request, body string, headers ...string) answer {
	method, target, _ := strings.Cut(request, " ")
	return a.serve(a.request(method, target, body, append([]string{"Content-Type: application/json"}, headers...)...))
}

func (w answer) member(name string) string { return fixture.Member(w.t, w.Body.String(), name) }

func TestRowsAreMadeOnceListedAndDeleted(t *testing.T) {
	eachMount(t, func(t *testing.T, a *api) {
		const order = `{"id":102,"cents":5,"meta":{"a":1}}`
		made := a.do("POST /orders", order, "Idempotency-Key: k")
		version := a.Version(t, 102)
		made.is(201, `"cents":5`, `"meta":{"a":1}`).has("Location", "/orders/102").at(version)
		dbtest.Exec(t, a.Pool, "UPDATE occ_requests SET answered = FALSE, held_until = 0") // as after a crash
		a.do("POST /orders", order, "Idempotency-Key: k").is(201, `"id":102`).has("Location", "/orders/102").has(replayed, "true")
		a.do("POST /orders", order, "Idempotency-Key: other").is(409, `"code":"duplicate"`)

		cursor := a.do("GET /orders?status=pending&limit=1", "").is(200, `{"rows":[{"version":1,"row":{"id":101,`).member("next_cursor")
		a.do("GET /orders?find=list&status=pending&cursor="+cursor, "").is(200, fmt.Sprintf(`{"rows":[{"version":%d,"row":{"id":102,`, version), "}]}")

		a.do("DELETE /orders/102", "").is(428)
		a.do("DELETE /orders/102", "", fmt.Sprintf(`If-Match: "%d"`, version+1)).
			is(412, fmt.Sprintf(`"version":%d,"next_states":["approved","cancelled"]`, version))
		a.do("DELETE /orders/102", "", fmt.Sprintf(`If-Match: "%d"`, version)).is(204)
		a.do("GET /orders/102", "").is(404)
	})
}

func TestAnActionDecidesOnTheRowAsItIs(t *testing.T) {
	a := mount(t, dbtest.SQLite)
	for range 2 {
		a.do("POST /orders/101/refund", `{"cents":30}`, "Idempotency-Key: k").is(200, `"cents":70`).at(2)
	}
	a.do("POST /orders/101/refund", `{"cents":30}`, `If-Match: "1"`).is(412)
	a.do("POST /orders/101/refund", `{"cents":71}`).is(422, "at most 70 cents can be refunded")
	a.do("GET /orders/101/history", "").is(200, `"actor":{"id":"alice"},"columns":["cents"]`)
	a.wantOrder(70, 2)
}

func TestAHiddenRowIsAnsweredAsAMissingOne(t *testing.T) {
	a := mount(t, dbtest.SQLite)
	a.mux.Handle("/own/101", a.middleware.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		occhttp.WriteRow(w, r, a.Offer(), a.Order(t))
	})))
	a.do("GET /own/101", "").is(200, a.get().Body.String()).has("ETag", a.get().Header().Get("ETag"))
	a.Hide(t)
	a.do("GET /own/101", "").is(404)
	for _, c := range [][3]string{
		{"GET /orders/101", "", "If-None-Match: *"},
		{"GET /orders/101?after=1", "", "If-Match: *"},
		{"GET /orders/101?after=9", "", "If-Match: *"},
		{"GET /orders/101/history", "", "If-Match: *"},
		{"PATCH /orders/101", `{"cents":1}`, `If-Match: "1"`},
		{"PATCH /orders/101", `{"cents":1}`, `If-Match: "2"`},
		{"PATCH /orders/101", `{"id":1}`, `If-Match: *`},
		{"DELETE /orders/101", "", `If-Match: "1"`},
		{"DELETE /orders/101", "", `If-Match: "2"`},
		{"POST /orders/101/refund", `{"cents":999}`, "If-None-Match: *"},
	} {
		missing := a.do(strings.Replace(c[0], "101", "7", 1), c[1], c[2]).is(404)
		a.do(c[0], c[1], c[2]).is(404, missing.Body.String())
	}
	a.do("GET /orders?status=pending", "").is(200, `{"rows":[]}`)
	a.do("POST /orders/claim", `{"status":"pending"}`).is(409, "nothing_to_claim")
	a.wantOrder(100, 2)

	a.patch(`{"note":null}`, "If-Match: *", "Authorization: Bearer boss").is(200)
	a.patch(`{"note":"`+fixture.Secret+`"}`, "If-Match: *").is(204)
}

func TestALeaseFencesWritesAndIsNeverReplayedOnceItHasEnded(t *testing.T) {
	eachMount(t, func(_ *testing.T, a *api) {
		claim := func(key string) answer {
			return a.do("POST /orders/claim", `{"status":"pending"}`, "Idempotency-Key: "+key)
		}
		token := claim("k").is(200, `"unfinished":0,"version":1,"row":{"id":101`).has("Cache-Control", "no-store").member("lease")
		lease := "Occ-Lease: " + token
		claim("k").is(200, token)
		claim("later").is(409, "nothing_to_claim")
		a.do("POST /orders/renew", "", lease).is(200, token)
		a.do("POST /orders/renew", "", lease, "Authorization: Bearer bob").is(409, "lease_lost")
		a.patch(`{"cents":1}`, "If-Match: *", lease, "Authorization: Bearer bob").is(409, "lease_lost")
		a.patch(`{"cents":2}`, "If-Match: *", lease, "Idempotency-Key: p").is(200)
		for range 2 {
			a.do("POST /orders/release?finished=false", "", lease).is(204)
		}
		a.patch(`{"cents":3}`, "If-Match: *", lease).is(409, "lease_lost")
		a.do("POST /orders", `{"id":1,"cents":1}`, lease).is(409, "lease_lost")
		claim("k").is(409, "lease_lost")
		claim("later").is(200, `"unfinished":1`)
		a.wantOrder(2, 2)
	})
}

func TestAWaitEndsWithAChangeOrWithItsTime(t *testing.T) {
	a := mount(t, dbtest.SQLite)
	tag := a.do("GET /orders/101?after=1&wait=0.01", "").is(200).at(1).Header().Get("ETag")
	a.do("GET /orders/101?after=1&wait=0", "", "If-None-Match: "+tag).is(304)
	row, claim := make(chan answer), make(chan answer)
	go func() { row <- a.do("GET /orders/101?after=1", "") }()
	go func() { claim <- a.do("POST /orders/claim?wait=25", `{"status":"approved"}`) }()
	a.Change(t, func(o *fixture.Order) { o.Status = "approved" })
	(<-row).is(200, "approved").at(2)
	(<-claim).is(200, `"version":2`)
}

func TestAHeldWriteIsNotStoredAsTheAnswer(t *testing.T) {
	eachMount(t, func(t *testing.T, a *api) {
		for i, c := range [][3]string{
			{"PATCH /orders/101", `{"note":"gift"}`, `If-Match: "1"`},
			{"POST /orders/101/refund", `{"cents":1,"why":"gift"}`, "If-Match: *"},
		} {
			send := func(key string) answer { return a.do(c[0], c[1], c[2], "Idempotency-Key: "+key+c[0]) }
			id := send("no").is(409, `"code":"needs_review"`, `"rules":["gift"]`).member("review_id")
			fixture.Must(t, a.DB.Reject(t.Context(), id, "ann", "Not now."))
			send("no").is(409, `"code":"rejected"`, `"reviewer":"ann","reason":"Not now."`)
			a.do("GET /orders/101/reviews/"+id, "").is(200, `"state":"rejected"`, "Not now.")

			id = send("yes").is(409).member("review_id")
			review := "GET " + send("yes").is(409, `"review_url":"/orders/101/reviews/`+id+`"`).has(replayed, "").member("review_url")
			a.do(review+"?wait=0.01", "").is(200, `"state":"open"`)
			a.do(review, "", "Authorization: Bearer bob").is(404)
			answered := make(chan answer)
			go func() { answered <- a.do(review, "") }()
			a.Approve(t, id)
			(<-answered).is(200, `"state":"approved"`)
			send("yes").is(200, `"note":"gift"`).has(replayed, "true")
			a.wantOrder(int64(100-i), int64(2+2*i))
			a.Change(t, func(o *fixture.Order) { o.Note.String = "" })
		}
		a.patch(`{"note":"gift"}`, "If-Match: *", "Role: manager").is(200)
	})
}

func TestARequestPastALimitIsRefusedWithTheLimit(t *testing.T) {
	a := mount(t, dbtest.SQLite)
	for request, want := range map[string]string{
		"GET /orders?status=a&limit=101":   "from 1 to 100",
		"GET /orders?status=a&limit=0":     "from 1 to 100",
		"GET /orders?status=a&cursor=x":    "next_cursor",
		"GET /orders?status=a&after=1":     `no parameter \"after\"`,
		"GET /orders?status=%zz":           "percent-encode",
		"GET /orders?find=other":           `one of [\"list\"]`,
		"GET /orders":                      `\"status\" is required`,
		"GET /orders/101/history?limit=x":  "must be an integer",
		"GET /orders/101?after=1&wait=26":  "from 0 to 25 seconds",
		"GET /orders/101?after=1&wait=NaN": "from 0 to 25 seconds",
		"GET /orders/101?wait=1":           `\"after\" must be an integer`,
		"POST /orders/claim?wiat=1":        `those are [\"wait\"]`,
		"POST /orders/101/refund":          `\"cents\" is required`,
	} {
		a.do(request, "").is(422, want)
	}
	a.do("POST /orders/renew", "").is(400, "Occ-Lease")
	a.do("POST /orders/release", "", "Occ-Lease: "+strings.Repeat("x", 64)).is(422, "finished=true")
	for _, token := range []string{"", "x", strings.Repeat("x", 1<<20)} {
		a.patch(`{"cents":1}`, "If-Match: *", "Occ-Lease: "+token).is(400, "the token that a claim returned")
	}
	a.do("POST /orders", `{"id":1,"cents":1}`, "Content-Type: text/plain").is(415)
	a.do("POST /orders/101/refund", "", "Content-Type: ").is(422, "is required")
	a.do("POST /orders/101/refund", "", "Content-Type: text/plain", "Origin: https://example.com").is(415)
	a.do("PUT /orders", "").is(405).has("Allow", "GET, HEAD, OPTIONS, POST")
	a.wantOrder(100, 1)
}

func TestLinksKeepAPrefixThatWasStripped(t *testing.T) {
	a := mount(t, dbtest.SQLite)
	inner := a.mux
	a.mux = http.NewServeMux()
	a.mux.Handle("/v1/", http.StripPrefix("/v1", a.middleware.Handler(inner)))
	a.do("POST /v1/orders", `{"id":7,"cents":1}`).is(201).has("Location", "/v1/orders/7")
	a.do("POST /v1/orders/7/refund", `{"cents":1,"why":"gift"}`).is(409, `"review_url":"/v1/orders/7/reviews/`)
	for range 2 {
		a.do("POST /v1/orders/claim", `{"status":"pending"}`, "Idempotency-Key: k").is(200, `"id":7`).has(replayed, "")
	}
}

func TestACallerWithNoTenantIsNotLetIn(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{Tenant: func(r *http.Request) (string, error) { return r.Header.Get("Tenant"), nil }})
	a.handle(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Tenant", occ.TenantFrom(r.Context())) })
	a.post().is(401)
	a.post("Tenant: acme").is(200).has("Tenant", "acme")
}
