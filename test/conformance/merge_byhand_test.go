package conformance

import (
	"context"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// The update of a table that is wired by hand writes its document, changed or not.

type (
	planCell = cell[int64, scannedPlan]
	planSpec = occ.Spec[planCell, int64, any]
)

func byHand[V any](s *occ.Spec[cell[int64, V], int64, any]) { s.Layout = 0 }

func TestATableWiredByHandKeepsWhatADocumentsTypeDoesNotKnow(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		keepsUnknown(d, "a Scanner", func(p *scannedPlan) *plan { return &p.plan }, byHand)
		if w.driver == "pgxpool" {
			keepsUnknown(d, "a pointer to a struct", func(p **plan) *plan { return *p }, byHand)
		}

		const stored = `{"title":"old","ledger":9007199254740993}`
		c := documents(w, d.service, stored, occ.TableConfig[planCell]{}, byHand)
		w.ok(failed(c.update(1, func(r *planCell) { r.N++ })))
		c.holds(1, stored)
		w.ok(failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error { return failed(c.In(work).Touch(ctx, 1)) })))
		c.holds(1, stored)

		type note = cell[int64, sealedNote]
		sealed := documents(w, d.service, `{"Key":1,"Text":[98]}`, occ.TableConfig[note]{}, byHand)
		w.ok(failed(sealed.update(1, func(r *note) { r.N++ })))
		w.ok(failed(sealed.update(1, func(r *note) { r.V.sealedText += "b" })))
		w.equal("a document that its type rewrites", sealed.get(1).V, sealedNote{"ab"})
	})
}

func TestAnUpdateThatHidesItsDocumentIsRefusedOnlyWhereItWouldLoseAMember(t *testing.T) {
	each(t, func(w *world) {
		sending := func(document func(planCell) any) cellEdit[int64, scannedPlan] {
			return func(s *planSpec) {
				s.Layout = 0
				s.Get = func(ctx context.Context, tx any, key int64) (r planCell, err error) {
					err = w.queryRow(ctx, tx, "SELECT version, n, v, k FROM "+s.Name+" WHERE k = ?; -- by hand", key)(&r.Version, &r.N, &r.V, &r.K)
					return r, err
				}
				s.Update = func(ctx context.Context, tx any, r planCell) (planCell, error) {
					return r, w.execute(ctx, tx, "UPDATE "+s.Name+" SET v = ?, version = version + 1 WHERE k = ?", document(r), r.K)
				}
			}
		}
		const known, more = `{"title":"%s","Owner":{"Name":""}}`, `{"title":"%s","ledger":1}`
		v, retitle := w.open(setup{}), func(r *planCell) { r.V.Title = "new" }
		for _, document := range []func(planCell) any{
			func(r planCell) any { return &r.V },
			func(r planCell) any { return fmt.Sprintf(known, r.V.Title) },
		} {
			c := documents(w, v, fmt.Sprintf(more, "old"), occ.TableConfig[planCell]{}, sending(document))
			w.ok(failed(c.update(1, retitle)))
			c.holds(1, fmt.Sprintf(more, "new"))
		}

		c := documents(w, v, fmt.Sprintf(more, "old"), occ.TableConfig[planCell]{},
			sending(func(r planCell) any { return fmt.Sprintf(`{"title":%q}`, r.V.Title) }))
		err := failed(c.update(1, retitle))
		w.is(err, occ.ErrInvalid)
		w.says(err, `column "v"`, "json.RawMessage")
		c.holds(1, fmt.Sprintf(more, "old"))
		c.store(`{"title":"old"}`)
		w.ok(failed(c.update(1, retitle)))
		c.holds(1, `{"title":"new"}`)
	})
}
