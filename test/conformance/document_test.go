package conformance

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// A payroll is a document whose type knows each payee's name, but not their "iban".
type payroll struct {
	Title   string           `json:"title,omitempty"`
	Payees  []payee          `json:"payees,omitempty"`
	Paid    []payee          `json:"paid,omitempty"`
	Batches [][]payee        `json:"batches,omitempty"`
	Roles   map[string]payee `json:"roles,omitempty"`
}

type payee struct {
	ID   int    `json:"id,omitempty"`
	Name string `json:"name"`
	Note string `json:"note,omitempty"`
}

func (p payroll) Value() (driver.Value, error) {
	text, err := json.Marshal(p)
	return string(text), err
}

func (p *payroll) Scan(src any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", src), p) }

type payrollCell = cell[int64, payroll]

// A payrolls is a table whose row 1 holds a payroll.
type payrolls struct {
	cells[int64, payroll]
	desk *desk
}

// eachPayrolls runs a test on each kind of column and table that can hold a typed document.
func eachPayrolls(d *desk, config occ.TableConfig[payrollCell], test func(w *world, p payrolls)) {
	for name, alter := range map[string][]cellEdit[int64, payroll]{"generated": nil, "wired by hand": {byHand[payroll]}} {
		d.part("JSON, "+name, func(w *world) {
			test(w, payrolls{documents(w, d.service, "{}", config, alter...), d})
		})
		d.part("text, "+name, func(w *world) {
			c := newCells(w, d.service, "bigint", "text", config, alter...)
			c.plainly("INSERT INTO %s (k, v) VALUES (1, '{}')")
			test(w, payrolls{c, d})
		})
	}
}

// ways returns each way in which a decision on row 1 can be committed.
func (p payrolls) ways(decide func(context.Context, *payrollCell) error) map[string]func() error {
	ctx := p.w.ctx
	work := func(db *occ.DB, decide func(context.Context, *payrollCell) error, options ...occ.Option) error {
		return failed(db.Work(ctx, func(ctx context.Context, work *occ.Work) error {
			r, err := p.In(work).Get(ctx, 1)
			if err != nil {
				return err
			}
			return decide(ctx, r)
		}, options...))
	}
	losing := func(ctx context.Context, r *payrollCell) error {
		p.plainly("UPDATE %s SET version = version + 1")
		return decide(ctx, r)
	}
	approve := func(err error) error {
		conflict, held := errors.AsType[*occ.ConflictError](err)
		if !held {
			return fmt.Errorf("the write was not kept for review: %v", err) //nolint:errorlint // it must match nothing
		}
		r := p.desk.show(conflict.ReviewID)
		return p.desk.Approve(ctx, r.ID, occ.Approval{Reviewer: "reviewer", Version: r.Version, Versions: []int64{r.Rows[0].Version}})
	}
	return map[string]func() error{
		"an update":        func() error { return failed(p.Update(ctx, 1, decide)) },
		"a lock":           func() error { return failed(p.Update(ctx, 1, decide, occ.Lock(time.Minute))) },
		"a work":           func() error { return work(p.desk.DB, decide) },
		"a review":         func() error { return approve(failed(p.Update(ctx, 1, losing, occ.MaxAttempts(1)))) },
		"a review of work": func() error { return approve(work(p.desk.DB, losing, occ.MaxAttempts(1))) },
		"a transaction": func() error {
			tx, end := p.desk.begin(0)
			return errors.Join(work(p.desk.WithTx(tx), decide), end(true))
		},
	}
}

func editing(edit func(*payroll)) func(context.Context, *payrollCell) error {
	return func(_ context.Context, r *payrollCell) error {
		edit(&r.V)
		return nil
	}
}

const (
	annPayee = `{"name":"Ann","iban":"A-1"}`
	cyPayee  = `{"name":"Cy","iban":"C-3"}`
)

func TestAnElementThatMayHaveBeenReplacedNeverInheritsUnknownMembers(t *testing.T) {
	each(t, func(w *world) {
		eachPayrolls(w.desk(setup{}), occ.TableConfig[payrollCell]{}, func(w *world, p payrolls) {
			const stored = `{"payees":[` + annPayee + `]}`
			for way, write := range p.ways(editing(func(p *payroll) { p.Payees[0] = payee{Name: "Bob"} })) {
				w.Log("by", way)
				p.store(stored)
				err := write()
				w.is(err, occ.ErrInvalid)
				w.says(err, `"v"`, "occ.ReplaceDocument")
				p.holds(1, stored)
			}
		})
	})
}

func TestUnknownMembersStayWithTheirOwnerOrTheWriteIsRefused(t *testing.T) {
	const refused = ""
	tests := []struct {
		name, stored string
		edit         func(*payroll)
		want         string
	}{
		{
			"elements are reordered", `{"payees":[` + annPayee + `,` + cyPayee + `]}`,
			func(p *payroll) { slices.Reverse(p.Payees) },
			`{"payees":[` + cyPayee + `,` + annPayee + `]}`,
		},
		{
			"an element is removed", `{"payees":[` + annPayee + `,` + cyPayee + `]}`,
			func(p *payroll) { p.Payees = p.Payees[1:] },
			`{"payees":[` + cyPayee + `]}`,
		},
		{
			"an element with nothing unknown is edited", `{"payees":[{"name":"Al","note":""},` + cyPayee + `]}`,
			func(p *payroll) { p.Payees[0].Name = "Bob" },
			`{"payees":[{"name":"Bob"},` + cyPayee + `]}`,
		},
		{
			"a map's value gets another id", `{"roles":{"boss":{"id":1,"name":"Ann","iban":"A-1"}},"ledger":1}`,
			func(p *payroll) { p.Roles["boss"] = payee{ID: 2, Name: "Bob"} },
			`{"roles":{"boss":{"id":2,"name":"Bob"}},"ledger":1}`,
		},
		{
			"an element of a nested array is replaced", `{"batches":[[` + annPayee + `]]}`,
			func(p *payroll) { p.Batches[0][0].Name = "Bob" }, refused,
		},
		{
			"one of two namesakes is removed", `{"payees":[` + annPayee + `,{"name":"Ann","iban":"A-2"}]}`,
			func(p *payroll) { p.Payees = p.Payees[1:] }, refused,
		},
		{
			"a map's values are swapped", `{"roles":{"from":` + annPayee + `,"to":` + cyPayee + `}}`,
			func(p *payroll) { p.Roles["from"], p.Roles["to"] = p.Roles["to"], p.Roles["from"] }, refused,
		},
		{
			"an element moves to another array", `{"payees":[` + annPayee + `]}`,
			func(p *payroll) { p.Paid, p.Payees = p.Payees, nil }, refused,
		},
	}
	each(t, func(w *world) {
		eachPayrolls(w.desk(setup{}), occ.TableConfig[payrollCell]{}, func(w *world, p payrolls) {
			for _, test := range tests {
				w.Log(test.name)
				p.store(test.stored)
				_, err := p.Update(w.ctx, 1, editing(test.edit))
				if test.want == refused {
					w.is(err, occ.ErrInvalid)
					p.holds(1, test.stored)
					continue
				}
				w.ok(err)
				p.holds(1, test.want)
			}
		})
	})
}

func TestAPathThatTheTypeDoesNotHaveIsRefused(t *testing.T) {
	each(t, func(w *world) {
		c := documents(w, w.open(setup{}), "{}", occ.TableConfig[payrollCell]{})
		for _, path := range []string{"v/titel", "v/title/text", "v/roles/boss/iban", "v/"} {
			_, err := c.update(1, func(*payrollCell) { w.Error("a decision ran with " + path) }, occ.DependsOn(path))
			w.is(err, occ.ErrInvalid)
			w.says(err, `"v"`)
			w.is(failed(c.v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				r, err := c.In(work).Get(ctx, 1)
				c.In(work).DependsOn(r, path)
				return err
			})), occ.ErrInvalid)
		}
		w.ok(failed(c.update(1, func(r *payrollCell) { r.N++ }, occ.DependsOn("v/title", "v/Title", "v/roles/boss/name", "v/payees/7"))))
	})
}
