package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

func TestACutAtAnyMessageOfARevertUndoesEachOperationOnce(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		direct := w.open(revertible())
		s := revertible()
		s.url = proxy.URL
		v := w.open(s)
		for n, happened := int64(1), true; happened; n++ {
			bot := fmt.Sprint("bot", n)
			w.writeAs(direct, bot, 1, add(1))
			w.ok(failed(direct.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				a, err := direct.accounts.In(work).Get(ctx, 2)
				a.Balance += 100
				return errors.Join(err, direct.accounts.In(work).Delete(ctx, 3))
			}, as(bot))))
			plan := w.planFor(v, bot)

			// Ann's write comes after the rows have been read, so the second revert is made under a lock.
			wasCut := cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: true})
			report := w.revert(v, plan, occ.OnProgress(func(p occ.RevertProgress) {
				if p.Done == 1 {
					w.writeAs(direct, "ann", 1, status(bot))
				}
			}))
			happened = wasCut()
			w.equal(fmt.Sprint("after a cut at message ", n), []any{statuses(report.Operations), w.balances(direct)},
				[]any{"reverted, reverted", []int64{100, 100, 100}})
			w.rows("occ_audit", 7*n)
		}
	}, servers...)
}
