package conformance

import (
	"context"
	"errors"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestSQLiteEndsEveryWriteWithItsContextWithAWriteAheadLog(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("PRAGMA journal_mode = WAL")
		deferred := w.gate(setup{url: w.patientURL() + "&_txlock=deferred"})
		immediate := w.gate(setup{url: w.patientURL() + "&_txlock=immediate"})
		review := deferred.held(deferred.update(2, add(-60)))
		for _, g := range []*gate{deferred, immediate} {
			unlock := w.lockWith("ROLLBACK", "BEGIN IMMEDIATE")
			writes := w.writesOf(g, review)
			// Each goes alone first, so that it waits in SQLite, and not in line behind another.
			for _, name := range []string{"Update", "Work"} {
				w.endWithTheirContexts(namedCalls{name: func(ctx context.Context) error {
					err := writes[name](ctx)
					w.equal("the outcome of "+name+" is in doubt", errors.Is(err, occ.ErrUnknownOutcome), false)
					return err
				}})
			}
			w.endWithTheirContexts(writes)
			unlock()
		}
		w.holds(1, 100, 1)
	}, "sqlite")
}

func TestSQLiteChangesAConnectionsTimeoutOnlyWhereAWaitCouldOutlastItsContext(t *testing.T) {
	eachDriver(t, func(w *world) {
		timeoutInCommit := func(ctx context.Context, v *service) (timeout int64) {
			w.ok(failed(v.Work(ctx, func(_ context.Context, work *occ.Work) error {
				occ.Exec(work, func(ctx context.Context, tx any) error { return scan(ctx, tx, "PRAGMA busy_timeout", &timeout) })
				return nil
			})))
			return timeout
		}
		const unchanged, lowered = 20000, 50
		w.sql("PRAGMA journal_mode = WAL")
		v := w.open(setup{url: w.patientURL()})
		w.equal("the timeout with a context that cannot end", timeoutInCommit(context.Background(), v), unchanged)
		want := int64(lowered)
		if w.name == "sqlite" { // whose driver ends the wait itself
			want = unchanged
		}
		w.equal("the timeout with one that can", timeoutInCommit(w.ctx, v), want)
	}, "sqlite")
}
