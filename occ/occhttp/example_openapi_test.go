package occhttp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occoffer"
)

func ExampleOpenAPI() {
	ctx := context.Background()
	shop := openOrders(ctx)
	defer shop.Close()
	api, err := occhttp.New(shop.DB, occhttp.Config{Caller: bearer})
	if err != nil {
		panic(err)
	}

	mux := http.NewServeMux()
	document := occhttp.NewOpenAPI(mux, occhttp.OpenAPIConfig{Title: "Shop", Version: "1.0.0"})
	mux.Handle("GET /openapi.json", document.Handler())

	// The document takes the place of the mux.
	orders := occoffer.New(shop.Orders, store.OrderColumns.ID, store.OrderColumns.Status)
	orders.Write = []string{store.OrderColumns.Status}
	if err := occhttp.Mount(api, document, "/orders", orders); err != nil {
		panic(err)
	}

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequestWithContext(ctx, "GET", "/openapi.json", nil))
	var served struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal(w.Body.Bytes(), &served); err != nil {
		panic(err)
	}
	for _, path := range slices.Sorted(maps.Keys(served.Paths)) {
		fmt.Println(path, slices.Sorted(maps.Keys(served.Paths[path])))
	}
	// Output:
	// /orders/{id} [get patch]
	// /orders/{id}/history [get]
	// /orders/{id}/reviews/{review_id} [get]
}
