package occreview_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

func ExampleNew() {
	ctx := context.Background()
	shop := must(store.Open(ctx, "", occ.Config{
		OnReview: func(_ context.Context, r occ.Review) { fmt.Println("please see /reviews/?review=" + r.ID) },
		Logger:   slog.New(slog.DiscardHandler),
	}, store.OrderConfig{}))
	defer shop.Close()

	sessions := map[string]string{"s3cret": "dana"}
	page := must(occreview.New(shop.DB, occreview.Config{
		Authorize: func(r *http.Request) (string, error) {
			cookie, err := r.Cookie("session")
			if err != nil {
				return "", errors.New("not signed in")
			}
			return sessions[cookie.Value], nil
		},
		Hide: map[occreview.Table][]string{shop.Orders: {"updated_by"}},
	}))
	mux := http.NewServeMux()
	mux.Handle("/reviews/", page)

	for _, cookie := range []string{"session=guess", "session=s3cret"} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/reviews/", nil)
		r.Header.Set("Cookie", cookie)
		mux.ServeHTTP(w, r)
		fmt.Println(cookie, w.Code)
	}
	// Output:
	// session=guess 403
	// session=s3cret 200
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
