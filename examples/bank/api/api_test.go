package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/occkit/occkit/examples/bank/store"
)

// fakeStore embeds the interface, so it has whatever methods that gains.
type fakeStore struct {
	store.Store
	err error
}

func (f fakeStore) CloseAccount(context.Context, int64) error { return f.err }

func TestTheHandlerAnswersByTheStoresError(t *testing.T) {
	for want, err := range map[int]error{
		http.StatusNoContent: nil,
		http.StatusNotFound:  pgx.ErrNoRows,
		http.StatusConflict:  store.ErrNotEmpty,
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodDelete, "/accounts/1", nil)
		r.SetPathValue("id", "1")
		CloseAccount(fakeStore{err: err})(w, r)
		if w.Code != want {
			t.Errorf("for %v, got %d, want %d", err, w.Code, want)
		}
	}
}
