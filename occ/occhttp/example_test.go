package occhttp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/occkit/occkit/examples/orders/store"
	service "github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occoffer"
)

func ExampleNewResource() {
	shop := openOrders(context.Background())
	defer shop.Close()

	api, err := occhttp.New(shop.DB, occhttp.Config{Caller: bearer})
	if err != nil {
		panic(err)
	}
	orders, err := occhttp.NewResource(api, shop.Orders, occhttp.ResourceConfig{
		Read:  []string{store.OrderColumns.ID, store.OrderColumns.Status},
		Write: []string{store.OrderColumns.Status},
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
	shop, err := store.Open(ctx, "", occ.Config{}, store.OrderConfig{})
	if err != nil {
		panic(err)
	}
	return shop
}

func ExampleMount() {
	ctx := context.Background()
	shop, err := service.Open(ctx, "", occ.Config{}, service.OrderConfig{TenantColumn: service.OrderColumns.TenantID})
	if err != nil {
		panic(err)
	}
	defer shop.Close()

	orders := occoffer.New(shop.Orders, service.OrderColumns.ID, service.OrderColumns.TotalCents)
	orders.Visible = func(_ context.Context, o service.Order) bool { return o.TotalCents < 40_000 }
	occoffer.AddFind(orders, "list", "List the orders that have a status.", shop.ListOrders)
	occoffer.AddClaim(orders, "Claim an order that has a status.", shop.ListOrders)
	occoffer.AddCreate(orders, "Place an order.", shop.CreateOrder)
	occoffer.AddAction(orders, "discount", "Take money off.", func(_ context.Context, o *service.Order, in struct{ Cents uint16 }) error {
		if int64(in.Cents) > o.TotalCents {
			return occoffer.Refuse("that is more than the total")
		}
		o.TotalCents -= int64(in.Cents)
		return nil
	})
	api, err := occhttp.New(shop.DB, occhttp.Config{Caller: bearer, Tenant: func(*http.Request) (string, error) { return "acme", nil }})
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	if err := occhttp.Mount(api, mux, "/orders", orders); err != nil {
		panic(err)
	}

	for _, request := range [][3]string{
		{"POST", "/orders", `{"total_cents":700}`},
		{"POST", "/orders/104/discount", `{"cents":200}`},
		{"GET", "/orders?status=pending"},
	} {
		r, w := httptest.NewRequestWithContext(ctx, request[0], request[1], strings.NewReader(request[2])), httptest.NewRecorder()
		r.Header = http.Header{"Authorization": {"Bearer alice"}, "Content-Type": {"application/json"}}
		mux.ServeHTTP(w, r)
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 201 {"id":104,"total_cents":700}
	// 200 {"id":104,"total_cents":500}
	// 200 {"rows":[{"version":1,"row":{"id":101,"total_cents":12000}},{"version":2,"row":{"id":104,"total_cents":500}}]}
}

func ExampleWriteRow() {
	shop := openOrders(context.Background())
	defer shop.Close()

	orders := occoffer.New(shop.Orders, store.OrderColumns.ID, store.OrderColumns.Status)
	show := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, err := shop.Orders.Get(r.Context(), 101)
		if err != nil {
			occhttp.WriteError(w, r, err)
			return
		}
		occhttp.WriteRow(w, r, orders, order)
	})

	w := send(show, "GET", "", nil)
	fmt.Print(w.Body)
	fmt.Println(send(show, "GET", "", http.Header{"If-None-Match": {w.Header().Get("ETag")}}).Code)
	// Output:
	// {"id":101,"status":"pending"}
	// 304
}

func ExampleMountAction() {
	ctx := context.Background()
	shop, err := service.Open(ctx, "", occ.Config{}, service.OrderConfig{TenantColumn: service.OrderColumns.TenantID})
	if err != nil {
		panic(err)
	}
	defer shop.Close()

	type transfer struct{ From, To, Cents int64 }
	move, err := occ.NewAction(shop.DB, "move", func(ctx context.Context, w *occ.Work, in transfer) error {
		from, err := shop.Orders.In(w).Get(ctx, in.From)
		if err != nil {
			return err
		}
		to, err := shop.Orders.In(w).Get(ctx, in.To)
		if err != nil {
			return err
		}
		from.TotalCents -= in.Cents
		to.TotalCents += in.Cents
		return nil
	})
	if err != nil {
		panic(err)
	}
	orders := occoffer.New(shop.Orders, service.OrderColumns.TotalCents)

	api, err := occhttp.New(shop.DB, occhttp.Config{Caller: bearer, Tenant: func(*http.Request) (string, error) { return "acme", nil }})
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	if err := occhttp.MountAction(api, mux, "/move", move, orders); err != nil {
		panic(err)
	}

	for _, path := range []string{"/move/preview", "/move"} {
		r := httptest.NewRequestWithContext(ctx, "POST", path, strings.NewReader(`{"from":101,"to":102,"cents":500}`))
		r.Header = http.Header{"Authorization": {"Bearer alice"}, "Content-Type": {"application/json"}}
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, r)
		fmt.Print(w.Body)
	}
	// Output:
	// {"rows":[{"table":"example_orders","op":"update","changed":["total_cents"],"old":{"total_cents":12000},"new":{"total_cents":11500}},{"table":"example_orders","op":"update","changed":["total_cents"],"old":{"total_cents":48000},"new":{"total_cents":48500}}],"needs_review":false}
	// {"rows":[{"table":"example_orders","op":"update","version":2,"row":{"total_cents":11500}},{"table":"example_orders","op":"update","version":2,"row":{"total_cents":48500}}]}
}
