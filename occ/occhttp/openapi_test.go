package occhttp_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occoffer"
)

// The other tests hold each response to the document. These are about the rest of it.

type document struct {
	Paths      map[string]map[string]operation
	Components struct {
		Schemas map[string]struct {
			Properties map[string]struct{ Enum []string }
		}
		Responses map[string]response
	}
	text string
}

type operation struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Required bool
	}
	Responses map[int]response
}

type response struct{ Headers map[string]any }

func readDocument(t *testing.T, source *occhttp.OpenAPI) document {
	t.Helper()
	data, err := source.MarshalJSON()
	fixture.Must(t, err)
	d := document{text: string(data)}
	fixture.Must(t, json.Unmarshal(data, &d))
	return d
}

// outline has a line for each operation, with a ! after each parameter that is required.
func (d document) outline() string {
	var lines []string
	for path, operations := range d.Paths {
		for method, op := range operations {
			line := path + " " + method + " " + op.OperationID
			for _, p := range op.Parameters {
				line += " " + p.Name
				if p.Required {
					line += "!"
				}
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return "\n" + strings.Join(lines, "\n")
}

func (d document) wantOutline(t *testing.T, want string) {
	t.Helper()
	if got := d.outline(); got != want {
		t.Errorf("the document has%s\nwant%s", got, want)
	}
}

func describeWholeOffer(t *testing.T, config occhttp.Config) document {
	t.Helper()
	a := newAPI(t, dbtest.SQLite, config)
	source := occhttp.NewOpenAPI(http.NewServeMux(), occhttp.OpenAPIConfig{})
	fixture.Must(t, occhttp.Mount(a.middleware, source, "/orders", a.Offer()))
	return readDocument(t, source)
}

func TestTheDocumentHasEachOperationOfAnOffer(t *testing.T) {
	describeWholeOffer(t, occhttp.Config{RequireKey: true}).wantOutline(t, `
/orders get orders_list status! cursor limit
/orders post orders_create Idempotency-Key! Occ-Lease
/orders/claim post orders_claim wait Idempotency-Key!
/orders/release post orders_release Occ-Lease! finished! Idempotency-Key!
/orders/renew post orders_renew Occ-Lease! Idempotency-Key!
/orders/{id} delete orders_delete id! If-Match! Idempotency-Key Occ-Lease
/orders/{id} get orders_get id! If-None-Match after wait
/orders/{id} patch orders_update id! If-Match! Idempotency-Key! Occ-Lease
/orders/{id}/history get orders_history id! cursor limit
/orders/{id}/refund post orders_refund id! If-Match Idempotency-Key! Occ-Lease
/orders/{id}/reviews/{review_id} get orders_review id! review_id! wait`)
}

func TestTheDocumentNamesNoUnlistedColumn(t *testing.T) {
	if d := describeWholeOffer(t, occhttp.Config{}); strings.Contains(strings.ToLower(d.text), "risk") {
		t.Errorf("it names risk_note: %s", d.text)
	}

	// Not even the key, or a column that the same middleware serves elsewhere.
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	source := occhttp.NewOpenAPI(a.mux, occhttp.OpenAPIConfig{})
	fixture.Must(t, occhttp.Mount(a.middleware, source, "/prices", &fixture.Offer{Table: a.Orders, Read: []string{"price"}}))
	_, prices, _ := strings.Cut(readDocument(t, source).text, `"paths"`)
	prices = regexp.MustCompile(`(?s)"(History|Problem)": \{.*?\n      \}`).ReplaceAllString(prices, "") // an actor's id, and a problem's status
	if found := regexp.MustCompile(`["{](id|status|cents|note|meta)["}]`).FindString(prices); found != "" {
		t.Errorf("it names %s: %s", found, prices)
	}
}

func TestPathsOfAnyShapeGetNamesOfTheirOwn(t *testing.T) {
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	source := occhttp.NewOpenAPI(http.NewServeMux(), occhttp.OpenAPIConfig{})
	resource, err := occhttp.NewResource(a.middleware, a.Orders, occhttp.ResourceConfig{Read: fixture.Read, Write: fixture.Write})
	fixture.Must(t, err)
	source.Handle("GET /old-orders/{id}", resource)
	readDocument(t, source) // which must not be the last word
	source.Handle("GET shop.example/old/orders/{id...}", resource)
	source.Handle("GET /заказы/{id}/{$}", resource)
	source.Handle("/health", http.NotFoundHandler())
	fixture.Must(t, occhttp.Mount(a.middleware, source, "/shops/{id}/orders", &fixture.Offer{Table: a.Orders, Read: fixture.Read}))

	readDocument(t, source).wantOutline(t, `
/old-orders/{id} get old_orders_get id! If-None-Match
/old/orders/{id} get old_orders_2_get id! If-None-Match
/shops/{id}/orders/{occ_key1} get shops_orders_get id! occ_key1! If-None-Match after wait
/shops/{id}/orders/{occ_key1}/history get shops_orders_history id! occ_key1! cursor limit
/shops/{id}/orders/{occ_key1}/reviews/{review_id} get shops_orders_review id! occ_key1! review_id! wait
/заказы/{id}/ get rows_get id! If-None-Match`)
}

func TestSeveralFindsAreOneOperation(t *testing.T) {
	type byIDs struct {
		IDs          []int64
		After, Limit int32
	}
	a := newAPI(t, dbtest.SQLite, occhttp.Config{})
	orders := &fixture.Offer{Table: a.Orders, Read: fixture.Read}
	occoffer.AddFind(orders, "list", "", a.List)
	occoffer.AddFind(orders, "some", "", func(context.Context, fixture.DBTX, byIDs) ([]fixture.Order, error) { return nil, nil })
	a.mux = http.NewServeMux()
	source := openapitest.Checking(t, a.mux)
	fixture.Must(t, occhttp.Mount(a.middleware, source, "/orders", orders))

	a.do("GET /orders?status=pending", "").is(200, `"id":101`)
	a.do("GET /orders?find=some&ids=1&ids=2", "").is(200, `{"rows":[]}`)
	if got := readDocument(t, source).outline(); !strings.Contains(got, "\n/orders get orders_list find status ids cursor limit\n") {
		t.Errorf("the document has%s", got)
	}
}

func manualSection(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/http-reference.md")
	fixture.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	return section
}

func TestTheManualAndTheDocumentAgree(t *testing.T) {
	d := describeWholeOffer(t, occhttp.Config{})

	t.Run("on the codes of problems", func(t *testing.T) {
		var inManual []string
		for _, row := range regexp.MustCompile(`(?m)^\| \d{3} \| (.*?)(?:, with .*?)? \|`).FindAllStringSubmatch(manualSection(t, "Errors"), -1) {
			inManual = append(inManual, strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")...)
		}
		slices.Sort(inManual)
		if inDocument := d.Components.Schemas["Problem"].Properties["code"].Enum; !slices.Equal(inManual, inDocument) {
			t.Errorf("the manual has %q, and the document %q", inManual, inDocument)
		}
	})

	t.Run("on the headers for CORS", func(t *testing.T) {
		_, allowed, _ := strings.Cut(manualSection(t, "From a browser"), "Access-Control-Allow-Headers")
		allowed, exposed, _ := strings.Cut(allowed, "Access-Control-Expose-Headers")
		responses := slices.Collect(maps.Values(d.Components.Responses))
		for _, operations := range d.Paths {
			for _, op := range operations {
				responses = slices.AppendSeq(responses, maps.Values(op.Responses))
				for _, p := range op.Parameters {
					if p.In == "header" && !strings.Contains(allowed, p.Name) {
						t.Errorf("the manual does not allow %s", p.Name)
					}
				}
			}
		}
		for _, r := range responses {
			for name := range r.Headers {
				if !strings.Contains(exposed, name) {
					t.Errorf("the manual does not expose %s", name)
				}
			}
		}
	})
}
