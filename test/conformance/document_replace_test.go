package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

func replacingWith(document payroll) func(context.Context, *payrollCell) error {
	return func(ctx context.Context, r *payrollCell) error {
		r.V = document
		occ.ReplaceDocument(ctx, &r.V)
		return nil
	}
}

func TestADecisionCanReplaceADocument(t *testing.T) {
	each(t, func(w *world) {
		eachPayrolls(w.desk(setup{}), occ.TableConfig[payrollCell]{}, func(w *world, p payrolls) {
			for way, write := range p.ways(replacingWith(payroll{Payees: []payee{{Name: "Bob"}}})) {
				w.Log("by", way)
				p.store(`{"payees":[` + annPayee + `],"ledger":1}`)
				w.ok(write())
				p.holds(1, `{"payees":[{"name":"Bob"}]}`)
			}
			for way, write := range p.ways(replacingWith(payroll{})) {
				w.Log("where the type shows no change, by", way)
				p.store(`{"ledger":1}`)
				w.ok(write())
				p.holds(1, `{}`)
			}

			before := p.get(1).Version
			w.ok(failed(p.Update(w.ctx, 1, replacingWith(payroll{}))))
			w.equal("the version, after a document is replaced by itself", p.get(1).Version, before)
		})
	})
}

func TestAReplacementThatAGateHoldsIsApprovedAsOne(t *testing.T) {
	each(t, func(w *world) {
		always := occ.RequireApproval("always", func(occ.Change[payrollCell]) bool { return true })
		eachPayrolls(w.desk(setup{}), occ.TableConfig[payrollCell]{Rules: []occ.Rule[payrollCell]{always}}, func(w *world, p payrolls) {
			p.store(`{"ledger":1}`)
			_, err := p.Update(w.ctx, 1, replacingWith(payroll{}))
			held, isHeld := errors.AsType[*occ.HeldError](err)
			w.equal(fmt.Sprint("held, with the error ", err), isHeld, true)
			p.holds(1, `{"ledger":1}`)
			w.ok(p.desk.approve(p.desk.show(held.ReviewID)))
			p.holds(1, `{}`)
		})
	})
}

func TestAReplacedDocumentIsNeverMerged(t *testing.T) {
	each(t, func(w *world) {
		c := documents(w, w.open(setup{}), `{"title":"old"}`, occ.TableConfig[payrollCell]{})
		rival := func() { c.store(`{"title":"old","paid":[{"name":"Ann"}]}`) }
		res, err := c.Update(w.ctx, 1, meanwhile(rival, replacingWith(payroll{Title: "new"})), occ.DependsOn("v/title"))
		w.ok(err)
		w.equal("attempts beside a change to another member", res.Attempts, 2)
		c.holds(1, `{"title":"new"}`)

		rival = func() { c.plainly("UPDATE %s SET n = n + 1, version = version + 1") }
		res, err = c.Update(w.ctx, 1, meanwhile(rival, replacingWith(payroll{})), occ.DependsOn("v/title"))
		w.ok(err)
		w.equal("attempts beside a change to another column", res.Attempts, 1)
		c.holds(1, `{}`)
	})
}

func TestOnlyAColumnOfTheDecisionsOwnRowCanBeReplaced(t *testing.T) {
	each(t, func(w *world) {
		c := documents(w, w.open(setup{}), `{"ledger":1}`, occ.TableConfig[payrollCell]{})
		for name, replace := range map[string]func(context.Context, *payrollCell){
			"a copy":    func(ctx context.Context, r *payrollCell) { occ.ReplaceDocument(ctx, new(r.V)) },
			"a member":  func(ctx context.Context, r *payrollCell) { occ.ReplaceDocument(ctx, &r.V.Title) },
			"a row":     func(ctx context.Context, r *payrollCell) { occ.ReplaceDocument(ctx, r) },
			"a nil one": func(ctx context.Context, _ *payrollCell) { occ.ReplaceDocument(ctx, nil) },
			"a value":   func(ctx context.Context, r *payrollCell) { occ.ReplaceDocument(ctx, r.V) },
		} {
			w.Log(name)
			_, err := c.Update(w.ctx, 1, func(ctx context.Context, r *payrollCell) error {
				replace(ctx, r)
				return nil
			})
			w.is(err, occ.ErrInvalid)
			w.says(err, "ReplaceDocument")
		}
	}, "sqlite")
}
