package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// These tests have a reviewer who ticks every box.

// asking is decide, held for a person.
func asking[Row any](decide func(context.Context, *Row) error) func(context.Context, *Row) error {
	return func(ctx context.Context, row *Row) error {
		occ.AskForApproval(ctx, "unsure")
		return decide(ctx, row)
	}
}

// withReviews returns a setup in which writes can wait for a person.
func withReviews(s setup) setup {
	s.config.OnReview = func(context.Context, occ.Review) {}
	return s
}

// reviewID returns the review in which a call's write waits.
func (w *world) reviewID(err error) string {
	w.Helper()
	w.is(err, occ.ErrNeedsReview)
	if held, ok := errors.AsType[*occ.HeldError](err); ok {
		return held.ReviewID
	}
	lost, _ := errors.AsType[*occ.ConflictError](err)
	return lost.ReviewID
}

// holdUpdate holds an update of an account.
func (w *world) holdUpdate(v *service, id int64, decide decision, options ...occ.Option) string {
	w.Helper()
	return w.reviewID(failed(v.accounts.Update(w.ctx, id, asking(decide), options...)))
}

// holdWork holds a work on some accounts.
func (w *world) holdWork(v *service, ids []int64, decide func(work *occ.Work, rows []*account)) string {
	w.Helper()
	return w.reviewID(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
		rows, err := v.accounts.In(work).GetMany(ctx, ids)
		w.ok(err)
		decide(work, rows)
		occ.AskForApproval(ctx, "unsure")
		return nil
	})))
}

// tickEveryBox looks at a review, and approves it with every column named.
func (w *world) tickEveryBox(v *service, id string) (occ.Review, error) {
	w.Helper()
	r, err := v.Review(w.ctx, id)
	w.ok(err)
	approval := occ.Approval{Reviewer: "reviewer", Version: r.Version}
	for n, row := range r.Rows {
		approval.Versions = append(approval.Versions, row.Version)
		for _, c := range row.Columns {
			approval.Overwrite = append(approval.Overwrite, c.Name, fmt.Sprint(n, ".", c.Name))
		}
	}
	return r, v.Approve(w.ctx, id, approval)
}

// approves checks that a review asks for just some confirmations, and is then applied.
func (w *world) approves(v *service, id string, confirm ...string) {
	w.Helper()
	r, err := w.tickEveryBox(v, id)
	w.ok(err)
	w.equal("the obstacle and what needed confirming", []any{r.Obstacle, confirmations(r)}, []any{occ.ReviewObstacle(""), confirm})
}

// cannotApprove checks that a review says why it cannot be approved, is refused, and can still be rejected.
func (w *world) cannotApprove(v *service, id string, why occ.ReviewObstacle) {
	w.Helper()
	r, err := w.tickEveryBox(v, id)
	w.is(err, occ.ErrConflict)
	w.equal("the obstacle and what could be confirmed", []any{r.Obstacle, len(confirmations(r))}, []any{why, 0})
	w.ok(v.Reject(w.ctx, id, "reviewer", "it is out of date"))
}

func TestOfTwoHeldPaymentsFromOneCreditOnlyOneIsApproved(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		pay := func(to int64) string {
			return w.holdWork(v, []int64{1, to}, func(_ *occ.Work, rows []*account) {
				rows[0].Balance -= 80
				rows[1].Balance += 80
			})
		}
		first, second := pay(2), pay(3)
		w.approves(v, first)
		w.cannotApprove(v, second, occ.ObstacleRowsChanged)
		w.equal("all the money", w.number("SELECT sum(balance) FROM accounts"), 300)

		first, second = w.holdUpdate(v, 3, add(-80)), w.holdUpdate(v, 3, add(-80))
		w.approves(v, first)
		w.cannotApprove(v, second, occ.ObstacleNumberChanged)
		w.holds(3, 20, 2)
	})
}

func TestAHeldWorkIsNotApprovedOnceARowThatItOnlyReadHasChanged(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		for _, change := range []decision{add(-40), status("cancelled")} {
			id := w.holdWork(v, []int64{1, 2}, func(_ *occ.Work, rows []*account) { rows[0].Balance -= rows[1].Balance })
			w.ok(failed(v.accounts.Update(w.ctx, 2, change)))
			w.cannotApprove(v, id, occ.ObstacleRowsChanged)
		}
		w.holds(1, 100, 1)
	})
}

func TestWhatAChangeMeansForAReviewOfOneRow(t *testing.T) {
	each(t, func(w *world) {
		plain := w.open(withReviews(setup{}))
		ignoring := w.open(withReviews(beating()))
		const number = occ.ObstacleNumberChanged
		key := int64(3)
		for name, c := range map[string]struct {
			v            *service
			agent, rival decision // no agent is a delete
			dependsOn    []string
			obstacle     occ.ReviewObstacle
			confirm      []string
		}{
			"a number from another number":   {v: plain, agent: add(1), rival: heartbeat, obstacle: number},
			"a number, and other text":       {v: plain, agent: add(1), rival: status("b")},
			"text, and a number":             {v: plain, agent: status("a"), rival: add(1)},
			"text over text of digits":       {v: plain, agent: status("1"), rival: status("2"), confirm: []string{"status"}},
			"a delete, and a number":         {v: plain, rival: add(1), obstacle: number},
			"a delete, and text":             {v: plain, rival: status("b"), confirm: []string{"status"}},
			"an ignored number":              {v: ignoring, agent: add(1), rival: heartbeat},
			"a delete, and an ignored one":   {v: ignoring, rival: heartbeat},
			"an ignored one that it writes":  {v: ignoring, agent: heartbeat, rival: heartbeat, obstacle: number},
			"an ignored one that it names":   {v: ignoring, agent: add(1), rival: heartbeat, dependsOn: []string{"beat"}, obstacle: number},
			"a number that it does not name": {v: plain, agent: add(1), rival: heartbeat, dependsOn: []string{"balance"}},
			"a decision that names nothing":  {v: plain, agent: add(1), rival: heartbeat, dependsOn: []string{}},
			"one that it writes unnamed":     {v: plain, agent: add(1), rival: add(2), dependsOn: []string{"status"}, obstacle: number},
		} {
			w.Log(name)
			key++
			w.sql(fmt.Sprintf("INSERT INTO accounts (id, name, balance) VALUES (%d, '%[1]d', 100)", key))
			var options []occ.Option
			if c.dependsOn != nil {
				options = append(options, occ.DependsOn(c.dependsOn...))
			}
			var id string
			if c.agent != nil {
				id = w.holdUpdate(c.v, key, c.agent, options...)
			} else {
				id = w.reviewID(failed(c.v.accounts.Delete(w.ctx, key, asking(add(0)))))
			}
			w.ok(failed(c.v.accounts.Update(w.ctx, key, c.rival)))
			if c.obstacle != "" {
				w.cannotApprove(c.v, id, c.obstacle)
			} else {
				w.approves(c.v, id, c.confirm...)
			}
		}
	})
}

func TestAHeldWorkDependsOnlyOnWhatItNames(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		hold := func() string {
			return w.holdWork(v, []int64{1, 2}, func(work *occ.Work, rows []*account) {
				v.accounts.In(work).DependsOn(rows[0], "balance")
				v.accounts.In(work).DependsOn(rows[1], "status")
				rows[0].Balance -= 10
			})
		}
		id := hold()
		shown, err := v.Review(w.ctx, id)
		w.ok(err)
		w.ok(failed(v.accounts.Update(w.ctx, 1, status("open"))))
		w.ok(failed(v.accounts.Update(w.ctx, 2, add(5))))
		w.ok(v.Approve(w.ctx, id, occ.Approval{Reviewer: "reviewer", Versions: []int64{shown.Rows[0].Version, shown.Rows[1].Version}}))
		w.rows("accounts WHERE id = 1 AND balance = 90 AND status = 'open'", 1)

		id = hold()
		w.ok(failed(v.accounts.Update(w.ctx, 2, status("closed"))))
		w.cannotApprove(v, id, occ.ObstacleRowsChanged)
	})
}

func TestANumberThatChangesWithoutItsVersionIsNotOverwritten(t *testing.T) {
	each(t, func(w *world) {
		w.reshape(noTrigger)
		v := w.open(withReviews(setup{}))
		id := w.holdUpdate(v, 1, add(-10))
		w.sql("UPDATE accounts SET balance = 50 WHERE id = 1")
		w.cannotApprove(v, id, occ.ObstacleNumberChanged)
	})
}

func TestTheColumnsTypeSaysWhatIsANumber(t *testing.T) {
	each(t, func(w *world) {
		type column struct {
			sqlType, seen, proposed, current string
			isNumber                         bool
		}
		columns := []column{{"decimal(10, 2)", "1.25", "2.25", "3.25", true}, {"varchar(20)", "1.25", "2.25", "3.25", false}}
		switch w.server.Engine {
		case dburl.Postgres:
			w.sql("CREATE DOMAIN cents AS numeric", "CREATE DOMAIN zip AS text", "CREATE TYPE price AS (amount int, currency text)")
			columns = append(columns, column{"cents", "1", "2", "3", true}, column{"zip", "1", "2", "3", false},
				column{"price", "(1,a)", "(2,a)", "(3,a)", true})
		case dburl.MySQL:
			columns = append(columns, column{"int unsigned", "1", "2", "3", true}, column{"enum('1', '2', '3')", "1", "2", "3", false})
		default:
			columns = append(columns, column{"UNSIGNED BIG INT", "1", "2", "3", true}, column{"", "1", "2", "3", true},
				column{"CURRENCY", "1.5", "2.5", "3.5", true}, column{"STRING", "a", "b", "c", false})
		}
		v := w.open(withReviews(setup{}))
		for _, col := range columns {
			w.Log(col.sqlType)
			c := newCells(w, v, "bigint", col.sqlType, occ.TableConfig[cell[int64, string]]{})
			c.plainly("INSERT INTO %s (k, v) VALUES (1, '" + col.seen + "')")
			id := w.reviewID(failed(c.Update(w.ctx, 1, asking(func(_ context.Context, r *cell[int64, string]) error {
				r.V = col.proposed
				return nil
			}))))
			c.plainly("UPDATE %s SET version = version + 1, v = '" + col.current + "'")
			if col.isNumber {
				w.cannotApprove(v, id, occ.ObstacleNumberChanged)
			} else {
				w.approves(v, id, "v")
			}
		}
	})
}

func TestApprovalMergesADocumentByMemberAndOverwritesNoNumberInIt(t *testing.T) {
	each(t, func(w *world) {
		const (
			seen   = `{"summary":"s","notes":"n","total":1,"price":"1.50","lines":[{"n":1}]}`
			number = occ.ObstacleNumberChanged
		)
		type members = map[string]any
		edited := func(edits ...members) json.RawMessage {
			return respelled(w, seen, func(doc members) {
				for _, edit := range edits {
					for name, member := range edit {
						doc[name] = member
					}
				}
			})
		}
		v := w.open(withReviews(setup{}))
		c := documents(w, v, seen, occ.TableConfig[rawCell]{})
		for name, test := range map[string]struct {
			agent, rival members
			dependsOn    string
			replaces     bool
			obstacle     occ.ReviewObstacle
			confirm      []string
		}{
			"other members":               {agent: members{"summary": "a"}, rival: members{"notes": "b"}},
			"others, by DependsOn":        {agent: members{"summary": "a"}, rival: members{"notes": "b"}, dependsOn: "v/summary"},
			"text beside a number":        {agent: members{"summary": "a"}, rival: members{"total": 2}},
			"the same member":             {agent: members{"summary": "a"}, rival: members{"summary": "b", "total": 2}, confirm: []string{"v"}},
			"a number":                    {agent: members{"total": 3}, rival: members{"total": 2}, obstacle: number},
			"the same number":             {agent: members{"total": 2}, rival: members{"total": 2}, obstacle: number},
			"a decimal in a string":       {agent: members{"price": "1.00"}, rival: members{"price": "2.00"}, obstacle: number},
			"a number from another":       {agent: members{"total": 3}, rival: members{"price": "2.00"}, obstacle: number},
			"another that it leaves out":  {agent: members{"total": 3}, rival: members{"price": "2.00"}, dependsOn: "v/total"},
			"a number in an array":        {agent: members{"lines": []any{members{"n": 1, "done": true}}}, rival: members{"lines": []any{members{"n": 2}}}, obstacle: number},
			"a replacement":               {agent: members{"summary": "a"}, rival: members{"notes": "b"}, replaces: true, confirm: []string{"v"}},
			"a replacement of any number": {agent: members{"summary": "a"}, rival: members{"total": 2}, replaces: true, obstacle: number},
		} {
			w.Log(name)
			c.store(seen)
			var options []occ.Option
			if test.dependsOn != "" {
				options = append(options, occ.DependsOn(test.dependsOn))
			}
			id := w.reviewID(failed(c.Update(w.ctx, 1, asking(func(ctx context.Context, r *rawCell) error {
				r.V = edited(test.agent)
				if test.replaces {
					occ.ReplaceDocument(ctx, &r.V)
				}
				return nil
			}), options...)))
			c.store(string(edited(test.rival)))
			switch {
			case test.obstacle != "":
				w.cannotApprove(v, id, test.obstacle)
			case test.replaces:
				w.approves(v, id, test.confirm...)
				c.holds(1, string(edited(test.agent)))
			default:
				w.approves(v, id, test.confirm...)
				c.holds(1, string(edited(test.rival, test.agent)))
			}
		}
	})
}

func TestApprovalMergesATypedDocumentByMember(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, scannedPlan]
		v := w.open(withReviews(setup{}))
		c := documents(w, v, `{"title":"old","owner":{"name":"a"},"ledger":1}`, occ.TableConfig[row]{})
		id := w.reviewID(failed(c.Update(w.ctx, 1, asking(func(_ context.Context, r *row) error {
			r.V.Title = "new"
			return nil
		}))))
		c.store(`{"title":"old","owner":{"name":"b"},"ledger":2}`)
		w.approves(v, id)
		c.holds(1, `{"title":"new","owner":{"name":"b"},"ledger":2}`)
	})
}

// guarding opens a service whose accounts guard their items, and have no rule of their own.
func (w *world) guarding(s setup) (v *service) {
	s.items.Rules = append(s.items.Rules, occ.Guarded("of an account",
		func(i item) occ.Ref { return v.accounts.Ref(i.AccountID) },
		func(context.Context, any, occ.Change[item]) error { return nil }))
	v = w.open(withReviews(s))
	return v
}

func TestANumberIsNotApprovedOnceItsRowHasBeenTouchedAsAGuard(t *testing.T) {
	each(t, func(w *world) {
		items := 0
		insert := func() func(context.Context, any) (itemKey, error) {
			items++
			return newItem(1, fmt.Sprint(items), 1)
		}
		touches := map[string]func(v *service){
			"an insert": func(v *service) { w.ok(failed(v.items.Insert(w.ctx, insert()))) },
			"another tenant's": func(v *service) {
				w.ok(failed(v.items.Insert(occ.WithTenant(w.ctx, "globex"), insert())))
				w.ok(failed(v.accounts.Update(occ.WithTenant(w.ctx, "globex"), 1, owner(fmt.Sprint(items)))))
			},
			"one that is part of an update": func(v *service) {
				w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
					v.items.In(work).Insert(insert())
					a, err := v.accounts.In(work).Get(ctx, 1)
					w.ok(err)
					a.Owner = fmt.Sprint(items)
					return nil
				})))
			},
		}
		for name, config := range map[string]occ.TableConfig[account]{
			"by default": {}, "with Ignore": {Ignore: []string{"beat"}},
			"with NoAudit": {NoAudit: true}, "with both": {NoAudit: true, Ignore: []string{"beat"}},
		} {
			v := w.guarding(setup{accounts: config})
			for way, touch := range touches {
				w.Log(way, ", ", name)
				sum := w.holdWork(v, []int64{1}, func(_ *occ.Work, rows []*account) { rows[0].Balance = int64(items) })
				text := w.holdUpdate(v, 1, status(way+name))
				touch(v)
				w.cannotApprove(v, sum, occ.ObstacleGuardTouched)
				w.approves(v, text)
			}
		}

		v := w.guarding(setup{})
		id := w.holdUpdate(v, 1, add(1))
		w.sql("INSERT INTO items (account_id, name, amount) VALUES (1, 'plain', 1)", "UPDATE accounts SET version = version + 1 WHERE id = 1")
		w.cannotApprove(v, id, occ.ObstacleGuardTouched)
		w.rows("accounts WHERE balance = 100", 3)
	})
}

func TestAWriteToAGuardsOwnTextIsNoTouch(t *testing.T) {
	each(t, func(w *world) {
		v := w.capped(withReviews(setup{})) // in which an account is its own guard too
		id := w.holdUpdate(v, 1, add(1))
		w.ok(failed(v.accounts.Update(w.ctx, 1, status("open"))))
		w.sql("UPDATE accounts SET owner = 'plain', version = version + 1 WHERE id = 1")
		w.approves(v, id)
	})
}

func TestATouchIsNotForgottenWhenTheHistoryIsPruned(t *testing.T) {
	each(t, func(w *world) {
		v := w.guarding(beating())
		id := w.holdUpdate(v, 1, add(1))
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 1))))
		w.beat(v, 1)
		w.sql("UPDATE occ_reviews SET created_at = created_at - 3600000000", "UPDATE occ_audit SET created_at = created_at - 1800000000")
		w.ok(failed(v.PruneHistory(w.ctx, 10*time.Minute)))
		w.cannotApprove(v, id, occ.ObstacleGuardTouched)
	})
}

func TestAReviewThatAnEarlierReleaseStoredTakesAnyUpdateForATouch(t *testing.T) {
	each(t, func(w *world) {
		v := w.guarding(setup{})
		untouched, number, text := w.holdUpdate(v, 2, add(1)), w.holdUpdate(v, 1, add(1)), w.holdUpdate(v, 1, status("open"))
		w.alter(dialects{
			postgres: []string{`UPDATE occ_reviews SET proposal = convert_to(replace(convert_from(proposal, 'UTF8'), 'marks_touches', 'x'), 'UTF8')`},
			mysql:    []string{`UPDATE occ_reviews SET proposal = replace(proposal, 'marks_touches', 'x')`},
			sqlite:   []string{`UPDATE occ_reviews SET proposal = CAST(replace(proposal, 'marks_touches', 'x') AS BLOB)`},
		})
		w.ok(failed(v.accounts.Update(w.ctx, 1, owner("another"))))
		w.cannotApprove(v, number, occ.ObstacleGuardTouched)
		w.approves(v, text)
		w.approves(v, untouched)
	})
}

func TestAnApprovalNeverLandsOnARowThatTookOverItsKey(t *testing.T) {
	eachShape(t, []shape{addedColumn, existingColumn}, func(w *world) {
		v := w.open(withReviews(setup{accounts: occ.TableConfig[account]{NoAudit: true}}))
		ids := []string{
			w.holdUpdate(v, 1, add(50)),
			w.holdUpdate(v, 1, status("open"), occ.DependsOn("status")),
			w.reviewID(failed(v.accounts.Delete(w.ctx, 1, asking(add(0))))),
			w.holdWork(v, []int64{1, 2}, func(_ *occ.Work, rows []*account) { rows[1].Status = "open" }),
		}
		w.sql(removeOne, "INSERT INTO accounts (id, name, balance) VALUES (1, 'one', 100)")
		for _, id := range ids {
			w.cannotApprove(v, id, occ.ObstacleRowReplaced)
		}
		w.rows("accounts WHERE balance = 100 AND status = 'new'", 3)
	})
}
