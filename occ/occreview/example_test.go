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
	"github.com/occkit/occkit/occ/occauth"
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

// The tabs Activity and Contention have a role of their own, which a reviewer lacks.
func ExampleNew_onCall() {
	ctx := context.Background()
	shop := must(store.Open(ctx, "", occ.Config{}, store.OrderConfig{Revertible: true}))
	defer shop.Close()

	people := map[string]occauth.Caller{
		"dana's token": {Actor: occ.Actor{ID: "dana"}, Roles: []string{"supervisor"}},
		"olga's token": {Actor: occ.Actor{ID: "olga"}, Roles: []string{"on call"}},
	}
	page := must(occreview.New(shop.DB, occreview.Config{
		Authenticate: func(_ context.Context, header http.Header) (occauth.Caller, error) {
			return people[header.Get("Authorization")], nil
		},
		ReviewerRole: "supervisor",
		OnCallRole:   "on call",
	}))

	for _, token := range []string{"dana's token", "olga's token"} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/?tab=activity", nil)
		r.Header.Set("Authorization", token)
		page.ServeHTTP(w, r)
		fmt.Println(token, w.Code)
	}
	// Output:
	// dana's token 403
	// olga's token 200
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
