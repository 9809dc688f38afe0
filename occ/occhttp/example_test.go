package occhttp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
)

func ExampleNewResource() {
	shop := openOrders(context.Background())
	defer shop.Close()

	api, err := occhttp.New(shop.DB, occhttp.Config{Caller: bearer})
	if err != nil {
		panic(err)
	}
	orders, err := occhttp.NewResource(api, shop.Orders, occhttp.ResourceConfig{
		Read:  []string{"id", "status"},
		Write: []string{"status"},
	})
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/orders/{id}", orders)

	w := send(mux, "GET", "", nil)
	fmt.Print(w.Code, " ", w.Body)
	read := http.Header{"If-Match": {w.Header().Get("ETag")}}
	w = send(mux, "PATCH", `{"status":"approved"}`, read)
	fmt.Print(w.Code, " ", w.Body)
	fmt.Println(send(mux, "PATCH", `{"status":"cancelled"}`, read).Code)
	// Output:
	// 200 {"id":101,"status":"pending"}
	// 200 {"id":101,"status":"approved"}
	// 412
}

func ExampleMiddleware_Handler() {
	shop := openOrders(context.Background())
	defer shop.Close()

	api, err := occhttp.New(shop.DB, occhttp.Config{Caller: bearer})
	if err != nil {
		panic(err)
	}
	discount := api.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		res, err := shop.Orders.Update(r.Context(), 101, func(_ context.Context, o *store.Order) error {
			o.TotalCents -= 500
			return nil
		})
		if err != nil {
			occhttp.WriteError(w, r, err)
			return
		}
		_, _ = fmt.Fprint(w, res.Row.TotalCents)
	}))

	for range 2 {
		w := send(discount, "POST", "", http.Header{"Idempotency-Key": {"discount-1"}})
		fmt.Println(w.Body, w.Header()["Idempotent-Replayed"])
	}
	// Output:
	// 11500 []
	// 11500 [true]
}

func ExampleUpdate() {
	shop := openOrders(context.Background())
	defer shop.Close()

	approve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		res, err := occhttp.Update(r, shop.Orders, 101, func(_ context.Context, o *store.Order) error {
			o.Status = "approved"
			return nil
		})
		if err != nil {
			occhttp.WriteError(w, r, err)
			return
		}
		w.Header().Set("ETag", occhttp.ETag(res.Row.Version))
	})

	fmt.Println(send(approve, "POST", "", nil).Code)
	fmt.Println(send(approve, "POST", "", http.Header{"If-Match": {`"1"`}}).Code)
	fmt.Println(send(approve, "POST", "", http.Header{"If-Match": {`"1"`}}).Code)
	// Output:
	// 428
	// 200
	// 412
}

func ExampleNotModified() {
	show := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order := store.Order{Status: "pending", Version: 3}
		if !occhttp.NotModified(w, r, order.Version) {
			_, _ = fmt.Fprint(w, order.Status)
		}
	})

	fmt.Println(send(show, "GET", "", http.Header{"If-None-Match": {`"2"`}}).Code)
	fmt.Println(send(show, "GET", "", http.Header{"If-None-Match": {`"3"`}}).Code)
	// Output:
	// 200
	// 304
}

// send plays the client.
func send(h http.Handler, method, body string, header http.Header) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(context.Background(), method, "/orders/101", strings.NewReader(body))
	if header != nil {
		r.Header = header
	}
	r.Header.Set("Authorization", "Bearer alice")
	r.Header.Set("Content-Type", "application/merge-patch+json")
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// openOrders stands for a service's set-up: the table would come from `occ adopt`.
func openOrders(ctx context.Context) *store.Store {
	shop, err := store.Open(ctx, "", occ.Config{}, occ.TableConfig[store.Order]{})
	if err != nil {
		panic(err)
	}
	return shop
}
