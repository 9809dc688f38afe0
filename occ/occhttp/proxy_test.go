package occhttp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ/occhttp"
)

// What a proxy makes of the ETag of a response that it compresses.
var alterations = map[string]func(tag string) string{
	"nginx":          func(tag string) string { return "W/" + tag },
	"Apache":         suffixed("-gzip"),
	"Apache, Brotli": suffixed("-br"),
	"Caddy":          suffixed("-zstd"),
	"Jetty":          suffixed("--gzip"),
	"two in a row":   func(tag string) string { return "W/" + suffixed("-gzip")(tag) },
}

func suffixed(suffix string) func(string) string {
	return func(tag string) string { return strings.TrimSuffix(tag, `"`) + suffix + `"` }
}

func TestATagThatAProxyHasAlteredStillNamesItsVersion(t *testing.T) {
	a := mount(t, dbtest.SQLite)
	a.handle(func(w http.ResponseWriter, r *http.Request) { occhttp.NotModified(w, r, a.Version(t, 101)) })

	for proxy, alter := range alterations {
		for _, read := range []string{"GET /orders/101", "GET /do"} {
			t.Log(proxy, read)
			tag := alter(a.do(read, "").is(200).Header().Get("ETag"))
			a.do(read, "", "If-None-Match: "+tag).is(304)
			a.do(read, "", "If-Match: "+tag).is(200)
			a.do("POST /orders/101/refund", `{"cents":1}`, "If-Match: "+tag).is(200)

			// Now the tag is stale.
			a.do(read, "", "If-None-Match: "+tag).is(200)
			a.do("PATCH /orders/101", `{"cents":0}`, "If-Match: "+tag).is(412)
			a.do("DELETE /orders/101", "", "If-Match: "+tag).is(412)
		}
	}
}

func TestOptionsGivesEachRoutesOwnMethods(t *testing.T) {
	a := mount(t, dbtest.SQLite)
	for path, methods := range map[string]string{
		"/orders":               "GET, HEAD, OPTIONS, POST",
		"/orders/101":           "DELETE, GET, HEAD, OPTIONS, PATCH",
		"/orders/101/history":   "GET, HEAD, OPTIONS",
		"/orders/101/reviews/1": "GET, HEAD, OPTIONS",
		"/orders/101/refund":    "OPTIONS, POST",
		"/orders/claim":         "OPTIONS, POST",
		"/orders/renew":         "OPTIONS, POST",
		"/orders/release":       "OPTIONS, POST",
	} {
		a.do("OPTIONS "+path, "").is(204).has("Allow", methods)
	}
}
