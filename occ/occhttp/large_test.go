package occhttp_test

import (
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
)

func TestAnIdOf18DigitsIsNeverRounded(t *testing.T) {
	const (
		id      = "123456789012345678"
		next    = "123456789012345679"
		rounded = "123456789012345680" // either of them, in JavaScript
		refusal = "may have been rounded"
	)
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) {
		a := mount(t, server)
		a.do("POST /orders", `{"id":`+rounded+`,"cents":1}`).is(422, `\"id\"`, refusal)
		a.do("POST /orders", `{"id":"`+id+`","cents":1}`).is(201, `"id":"`+id+`"`).has("Location", "/orders/"+id)
		a.do("POST /orders", `{"id":`+next+`,"cents":1}`).is(201, `"id":"`+next+`"`) // which no float could have given

		cursor := a.do("GET /orders?status=pending&limit=2", "").is(200, `"id":"`+id+`"`).member("next_cursor")
		a.do("GET /orders?status=pending&limit=1&cursor="+cursor, "").is(200, `"id":"`+next+`"`)

		const path = "/orders/" + id
		a.do("PATCH "+path, `{"cents":`+rounded+`}`, "If-Match: *").is(422, `\"cents\"`, refusal)
		a.do("POST "+path+"/refund", `{"cents":1e17}`).is(422, `\"cents\"`, refusal)
		body := a.do("PATCH "+path, `{"cents":"`+next+`"}`, "If-Match: *").is(200, `"cents":"`+next+`"`).Body.String()
		a.do("PATCH "+path, body, "If-Match: *").is(200, body)
		a.do("POST "+path+"/refund", `{"cents":"`+id+`"}`).is(200, `"cents":1,`)

		// A document of no known type is shown as it is, and is not overwritten by a rounded copy.
		a.do("PATCH "+path, `{"meta":{"refs":[`+id+`]}}`, "If-Match: *").is(200, `[`+id+`]`)
		a.do("PATCH "+path, `{"meta":{"refs":[`+rounded+`,7]}}`, "If-Match: *").is(422, `\"meta\"`, refusal)
	})
}

func TestALargeVersionIsInQuotes(t *testing.T) {
	const before, after = `"123456789012345678"`, `"123456789012345679"`
	a := mount(t, dbtest.SQLite)
	dbtest.Exec(t, a.Pool, "INSERT INTO orders VALUES (102, 'pending', 100, NULL, '1.5000', NULL, '', 123456789012345678)")
	a.do("GET /orders?status=pending", "").is(200, `"version":`+before)
	a.do("PATCH /orders/102", `{"cents":1}`, "If-Match: "+before).is(200)
	a.do("PATCH /orders/102", `{"cents":2}`, "If-Match: "+before).is(412, `"version":`+after)
	a.do("GET /orders/102/history", "").is(200, `"version_before":`+before+`,"version_after":`+after)
}
