package conformance

import (
	"context"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestCodeInsideACommitIsToldWhyItCannotWriteThroughOcc(t *testing.T) {
	each(t, func(w *world) {
		var inside func(ctx context.Context, tx any) error
		effect := occ.Effect("nested", func(ctx context.Context, tx any, _ occ.Change[item]) error { return inside(ctx, tx) })
		onClose := occ.EffectOnClose(func(ctx context.Context, tx any, _ occ.Review) error { return inside(ctx, tx) })
		g := w.gate(setup{
			config: occ.Config{OnReviewClose: onClose},
			items:  occ.TableConfig[item]{Effects: []occ.TableEffect[item]{effect}},
		})
		review := g.held(g.update(1, add(-60)))

		places := map[string]func() error{
			"an effect": func() error { return failed(g.items.Insert(w.ctx, newItem(1, "a", 1))) },
			"an insert": func() error {
				return failed(g.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) { return 4, inside(ctx, tx) }))
			},
			"an exec": func() error {
				return failed(g.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
					occ.Exec(work, inside)
					return nil
				}))
			},
			"a rejection": func() error { return g.Reject(w.ctx, review.ID, "reviewer", "no") },
			"an approval": func() error { return g.approve(review) },
		}
		writes := map[string]func(ctx context.Context, tx any) error{
			"on the pool": func(ctx context.Context, _ any) error { return failed(g.accounts.Update(ctx, 2, add(1))) },
			"on tx":       func(ctx context.Context, tx any) error { return failed(g.accounts.WithTx(tx).Update(ctx, 2, add(1))) },
			"as a work on tx": func(ctx context.Context, tx any) error {
				return failed(g.WithTx(tx).Work(ctx, func(ctx context.Context, work *occ.Work) error { return g.accounts.In(work).Delete(ctx, 2) }))
			},
		}
		for place, run := range places {
			for how, write := range writes {
				w.Log(place, how)
				inside = write
				err := run()
				w.is(err, occ.ErrInvalid)
				w.says(err, "an effect", "DB.Work")
			}
		}
		w.untouched()
		w.rows("items", 0)

		var kept context.Context
		inside = func(ctx context.Context, _ any) error {
			kept = ctx
			return nil
		}
		w.ok(places["an effect"]())
		w.ok(failed(g.accounts.Update(kept, 2, add(1))))
	})
}
