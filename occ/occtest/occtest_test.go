package occtest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture/tiny"
	"github.com/occkit/occkit/occ/occtest"
)

func setUp(t *testing.T, reportTo testing.TB) (*occtest.Rival, *tiny.Shop) {
	t.Helper()
	rival := occtest.NewRival(reportTo)
	s := tiny.Open(occ.Config{Trace: rival.Trace, OnReview: func(context.Context, occ.Review) {}})
	t.Cleanup(s.Close)
	return rival, s
}

func hold(o *tiny.Order) { o.Status += " held" }

func TestACallCanLoseEveryAttempt(t *testing.T) {
	rival, s := setUp(t, t)
	for range 3 {
		occtest.Conflict(rival, s.Orders, 101, hold)
	}
	err := ship(occ.WithActor(t.Context(), occ.Actor{ID: "agent"}), s, 101)
	conflict, ok := errors.AsType[*occ.ConflictError](err)
	if !ok || !errors.Is(err, occ.ErrNeedsReview) || conflict.Found != 4 || conflict.Winner.Actor.ID != "rival" {
		t.Errorf("got %v", err)
	}
}

func TestAConflictWaitsForADecisionOnItsTableThatSucceeds(t *testing.T) {
	rival, s := setUp(t, t)
	occtest.Conflict(rival, s.Orders, 101, hold)
	tiny.Must(s.Archive.Update(t.Context(), 101, tiny.Set("filed")))
	if _, err := s.Orders.Update(t.Context(), 101, func(context.Context, *tiny.Order) error { return errTooLate }); !errors.Is(err, errTooLate) {
		t.Errorf("got %v", err)
	}
	if res := tiny.Must(s.Orders.Update(t.Context(), 101, tiny.Set("paid"))); res.Attempts != 2 {
		t.Errorf("%d attempts, want 2", res.Attempts)
	}
}

func TestAWorkLosesOnARowThatItOnlyRead(t *testing.T) {
	rival, s := setUp(t, t)
	occtest.Conflict(rival, s.Orders, 101, hold)
	tiny.Must(s.DB.Work(t.Context(), func(ctx context.Context, w *occ.Work) error {
		tiny.Must(s.Archive.In(w).Get(ctx, 101)).Status = tiny.Must(s.Orders.In(w).Get(ctx, 101)).Status + ", filed"
		return nil
	}))
	if got := tiny.Must(s.Archive.Get(t.Context(), 101)).Status; got != "pending held, filed" {
		t.Errorf("filed as %q", got)
	}
}

func TestTheRivalCanBeADuplicateOfTheRequest(t *testing.T) {
	rival, s := setUp(t, t)
	request := []occ.Option{occ.Idempotent("k", nil), occ.As(occ.Actor{ID: "agent"})}
	rival.Write(func(ctx context.Context) error { return ship(ctx, s, 101, request...) })
	if res := tiny.Must(s.Orders.Update(t.Context(), 101, tiny.Set("shipped"), request...)); !res.Replayed || res.Attempts != 1 {
		t.Errorf("got %+v", res)
	}
}

func TestTheRivalIsAnotherRequestOfTheSameTenant(t *testing.T) {
	type own struct{}
	rival, s := setUp(t, t)
	ctx := context.WithValue(occ.WithTenant(occ.WithActor(t.Context(), occ.Actor{ID: "agent"}), "acme"), own{}, "value")
	_, lease, err := s.Orders.Acquire(ctx, func(context.Context, tiny.DBTX, int) ([]int64, error) { return []int64{101}, nil })
	tiny.Must(0, err)

	occtest.Conflict(rival, s.Orders, 101, hold)
	rival.Write(func(ctx context.Context) error {
		if ctx.Value(own{}) != "value" || occ.AttemptFrom(ctx).Number != 0 {
			t.Errorf("the rival has the value %v, in attempt %d", ctx.Value(own{}), occ.AttemptFrom(ctx).Number)
		}
		_, err := s.Orders.Update(ctx, 101, tiny.Set("paid"))
		return err
	})
	_, _, err = s.DB.Once(occ.WithLease(ctx, lease.Token), "key", nil, func(ctx context.Context) ([]byte, error) { return nil, ship(ctx, s, 101) })
	tiny.Must(0, err)
	if h := tiny.Must(s.Orders.History(ctx, 101, occ.Page{})); len(h.Entries) != 3 || h.Entries[2].Actor.ID != "rival" || h.Entries[2].Tenant != "acme" {
		t.Errorf("the history is %+v", h)
	}
}

// A recorder stands in for a test that is meant to fail.
type recorder struct {
	testing.TB
	cleanup func()
	said    []string
}

func (r *recorder) Cleanup(f func()) { r.cleanup = f }
func (r *recorder) Errorf(format string, args ...any) {
	r.said = append(r.said, fmt.Sprintf(format, args...))
}

func TestATestThatMetNoConflictFails(t *testing.T) {
	for name, c := range map[string]struct {
		move func(*occtest.Rival, *tiny.Shop)
		want string
	}{
		"another table": {func(r *occtest.Rival, s *tiny.Shop) { occtest.Conflict(r, s.Archive, 101, hold) }, "was never made"},
		"another row":   {func(r *occtest.Rival, s *tiny.Shop) { occtest.Conflict(r, s.Orders, 102, hold) }, "caused no conflict"},
		"no change":     {func(r *occtest.Rival, s *tiny.Shop) { occtest.Conflict(r, s.Orders, 101, func(*tiny.Order) {}) }, "caused no conflict"},
		"no such row":   {func(r *occtest.Rival, s *tiny.Shop) { occtest.Conflict(r, s.Orders, 7, hold) }, "failed: occ: orders 7 was not found"},
	} {
		t.Run(name, func(t *testing.T) {
			rec := &recorder{TB: t}
			rival, s := setUp(t, rec)
			c.move(rival, s)
			tiny.Must(0, ship(t.Context(), s, 101))
			rec.cleanup()
			if len(rec.said) != 1 || !strings.Contains(rec.said[0], c.want) || !strings.Contains(rec.said[0], "occtest_test.go:") {
				t.Errorf("the test was told %q, want %q", rec.said, c.want)
			}
		})
	}
}
