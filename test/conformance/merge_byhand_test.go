package conformance

import (
	"context"
	"database/sql/driver"
	"strings"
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
		if w.name == "pgx" { // behind PgBouncer, pgx cannot send a struct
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

func TestAnUpdateThatIsWiredByHandMaySendItsDocumentInAnyForm(t *testing.T) {
	each(t, func(w *world) {
		v, retitle := w.open(setup{}), func(r *planCell) { r.V.Title = "new" }
		for _, c := range []struct {
			stored, want string
			send         func(planCell) any
			writes       int64
		}{
			{`{"title":"old","ledger":1}`, `{"title":"new","ledger":1}`, func(r planCell) any { return &r.V }, 2},
			{`{"title":"old","ledger":1}`, `{"title":"NEW","ledger":1}`, func(r planCell) any { r.V.Title = "NEW"; return r.V }, 2},
			{`{"title":"old","ledger":1}`, `{"title":"new","ledger":2}`, func(planCell) any { return `{"title":"new","ledger":2}` }, 1},
			{
				`{"title":"old","steps":[{"id":1}]}`, `{"title":"new","steps":[{"id":1,"done":false}],"Owner":{"Name":""}}`,
				func(r planCell) any { return r.V }, 1,
			},
		} {
			cells := documents(w, v, c.stored, occ.TableConfig[planCell]{}, func(s *planSpec) {
				s.Layout = 0
				s.Get = func(ctx context.Context, tx any, key int64) (r planCell, err error) {
					query := "SELECT version, n, COALESCE(v, '{}'), k FROM " + s.Name + " WHERE k = ?; -- by hand"
					err = w.queryRow(ctx, tx, query, key)(&r.Version, &r.N, &r.V, &r.K)
					return r, err
				}
				s.Update = func(ctx context.Context, tx any, r planCell) (planCell, error) {
					return r, w.execute(ctx, tx, "UPDATE "+s.Name+" SET v = ?, version = version + 1 WHERE k = ?", c.send(r), r.K)
				}
			})
			before := cells.get(1).Version
			res, err := cells.update(1, retitle)
			w.ok(err)
			cells.holds(1, c.want)
			w.equal("the writes", res.Version-before, c.writes)
		}
	})
}

func TestAMemberThatOnlyTheServicesOwnGetKnowsCanBeDropped(t *testing.T) {
	each(t, func(w *world) {
		c := documents(w, w.open(setup{}), `{"heading":"old"}`, occ.TableConfig[planCell]{}, func(s *planSpec) {
			s.Layout = 0
			s.Get = func(ctx context.Context, tx any, key int64) (r planCell, err error) {
				var text string
				err = w.queryRow(ctx, tx, "SELECT k, v, n, version FROM "+s.Name+" WHERE k = ?", key)(&r.K, &text, &r.N, &r.Version)
				if strings.Contains(text, "heading") {
					r.V.Title = "old"
				}
				return r, err
			}
		})
		res, err := c.update(1, func(r *planCell) { r.V.Title = "" })
		w.ok(err)
		w.equal("the title", res.Row.V.Title, "")
	})
}

// A sparsePlan is NULL if it has no title.
type sparsePlan struct{ scannedPlan }

func (p sparsePlan) Value() (driver.Value, error) {
	if p.Title == "" {
		return nil, nil
	}
	return p.scannedPlan.Value()
}

func (p *sparsePlan) Scan(src any) error {
	if src == nil {
		return nil
	}
	return p.scannedPlan.Scan(src)
}

func TestADocumentThatItsTypeTakesForNullKeepsItsMembers(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, sparsePlan]
		v := w.open(setup{})
		for _, alter := range [][]cellEdit[int64, sparsePlan]{nil, {byHand[sparsePlan]}} {
			c := documents(w, v, `{"ledger":1}`, occ.TableConfig[row]{}, alter...)
			w.ok(failed(c.update(1, func(r *row) { r.N++ })))
			w.ok(failed(c.update(1, func(r *row) { r.V.Title = "new" })))
			c.holds(1, `{"ledger":1,"title":"new","Owner":{"Name":""}}`)
			w.ok(failed(c.update(1, func(r *row) { r.V.Title = "" })))
			w.equal("the document", c.text("v", 1), "NULL")
		}
	})
}
