package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

var largeRefund = refund{Customer: 1, Ticket: 2, Cents: 60, Memo: "s3cret"}

// proposedIn returns the value that a review proposes for a column of its nth row.
func proposedIn(r occ.Review, n int, column string) any {
	at := slices.IndexFunc(r.Rows[n].Columns, func(c occ.ReviewColumn) bool { return c.Name == column })
	return r.Rows[n].Columns[at].Proposed
}

// previewChanged checks that an approval was refused for its preview, and returns the new one.
func (w *world) previewChanged(err error) occ.Review {
	w.Helper()
	w.is(err, occ.ErrConflict)
	changed, ok := errors.AsType[*occ.PreviewChangedError](err)
	if !ok {
		w.Fatalf("got %v, want a PreviewChangedError", err)
	}
	return changed.Review
}

func TestAnApprovedActionRunsOnFreshRowsOnce(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		options := []occ.Option{as("agent"), occ.Idempotent("k", nil)}
		review := r.hold(w.ctx, largeRefund, options...)
		w.equal("the review", []any{review.Action, review.Op, review.Rules, review.Stale, proposedIn(review, 0, "balance"), proposedIn(review, 2, "amount")},
			[]any{"refund", occ.OpWork, []string{"large debit"}, false, 40, 60})
		w.equal("its input", review.Fields[2], occ.InputField{Name: "Cents", Value: json.RawMessage("60"), Editable: true})
		w.equal("what the hook was told", []any{len(r.heard), r.heard[0].ID, proposedIn(r.heard[0], 0, "balance")}, []any{1, review.ID, 40})
		w.equal("the review of a repeat", r.hold(w.ctx, largeRefund, options...).ID, review.ID)
		w.rows("items", 0)

		w.interfere(1)
		moved, err := r.Review(w.ctx, review.ID)
		w.ok(err)
		w.equal("the preview once the row has moved", []any{moved.Stale, proposedIn(moved, 0, "balance"), len(moved.Since)}, []any{true, 41, 1})

		w.is(r.Approve(w.ctx, review.ID, review.Approval("agent")), occ.ErrInvalid)
		w.is(r.Approve(w.ctx, review.ID, occ.Approval{Reviewer: "ann", Versions: []int64{2, 1, 0}}), occ.ErrInvalid)
		approval := review.Approval("ann")
		approval.Note = "checked the invoice"
		w.ok(r.Approve(w.ctx, review.ID, approval))
		w.is(r.Approve(w.ctx, review.ID, approval), occ.ErrReviewClosed)
		w.holds(1, 41, 3)
		w.rows("items WHERE amount = 60", 1)

		res, err := r.refund.Run(w.ctx, largeRefund, options...)
		w.ok(err)
		w.equal("the replay", []any{res.Replayed, written(res.Rows), res.Edited == nil}, []any{true, rowsOfARefund, true})
		closed, err := r.Review(w.ctx, review.ID)
		w.ok(err)
		w.equal("the closed review", []any{closed.State, closed.Action, closed.Note, len(closed.Input)}, []any{occ.ReviewApproved, "refund", approval.Note, 0})
		w.nowhereStored("s3cret")
	})
}

// nowhereStored checks that no review, key or audit entry has some text.
func (w *world) nowhereStored(text string) {
	w.Helper()
	for _, column := range []string{"proposal FROM occ_reviews", "heading FROM occ_reviews", "row_key FROM occ_keys", "changed_values FROM occ_audit"} {
		rows, err := w.raw.QueryContext(w.ctx, "SELECT "+column)
		w.ok(err)
		for rows.Next() {
			var stored []byte
			w.ok(rows.Scan(&stored))
			if strings.Contains(string(stored), text) {
				w.Errorf("%s has %q", column, text)
			}
		}
		w.ok(errors.Join(rows.Err(), rows.Close())) //nolint:sqlclosecheck // it is in a loop
	}
}

func TestOfTwoRefundsThatTheCreditCoversOnceOnlyOneIsApproved(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		first, second := r.hold(w.ctx, largeRefund), r.hold(w.ctx, refund{Customer: 1, Ticket: 3, Cents: 60})
		w.ok(r.Approve(w.ctx, first.ID, first.Approval("ann")))
		err := r.Approve(w.ctx, second.ID, second.Approval("ann"))
		w.is(err, errNoCredit)
		second = w.previewChanged(err)
		w.equal("the second", []any{second.State, second.Obstacle, second.Refusal, second.Stale, second.Version}, []any{occ.ReviewOpen, occ.ObstacleRefused, errNoCredit, true, 2})

		// What showed a refusal approves nothing, even once the action would pass.
		w.ok(failed(r.accounts.Update(w.ctx, 1, add(20))))
		w.equal("the new preview", w.previewChanged(r.Approve(w.ctx, second.ID, second.Approval("ann"))).Obstacle, occ.ReviewObstacle(""))
		w.ok(failed(r.accounts.Update(w.ctx, 1, add(-20))))

		lowered, err := r.ReviewWith(w.ctx, second.ID, json.RawMessage(`{"Cents": 40}`))
		w.ok(err)
		w.ok(r.Approve(w.ctx, second.ID, lowered.Approval("ann")))
		w.holds(1, 0, 5)
	})
}

func TestAnActionThatWouldNowDoSomethingElseIsNotApproved(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		payOut := newAction(w, r.service, "pay out", func(ctx context.Context, work *occ.Work, in struct{ Customer int64 }) error {
			customer, err := r.accounts.In(work).Get(ctx, in.Customer)
			if err == nil {
				r.items.In(work).Insert(newItem(in.Customer, "payout", customer.Balance))
				customer.Balance = 0
			}
			return err
		})
		id := w.reviewID(failed(payOut.Run(w.ctx, struct{ Customer int64 }{1})))
		shown := r.heard[0]

		w.interfere(1)
		again := w.previewChanged(r.Approve(w.ctx, id, shown.Approval("ann")))
		w.equal("the new preview", proposedIn(again, 1, "amount"), 101)
		w.holds(1, 101, 2)
		w.rows("items", 0)

		w.ok(r.Approve(w.ctx, id, again.Approval("ann")))
		w.rows("items WHERE amount = 101", 1)
	})
}

func TestAnActionIsNotApprovedOnARowThatHasTakenOverTheKeyOfTheOneShown(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		review := r.hold(w.ctx, largeRefund)
		clerk := w.open(setup{})
		w.ok(failed(clerk.accounts.Delete(w.ctx, 2, nil)))
		w.ok(failed(clerk.accounts.Insert(w.ctx, insertClaiming(2, "INSERT INTO accounts (id, name, balance) VALUES (2, 'two', 100)"))))

		again := w.previewChanged(r.Approve(w.ctx, review.ID, review.Approval("ann")))
		w.holds(1, 100, 1)
		w.ok(r.Approve(w.ctx, review.ID, again.Approval("ann")))
		w.holds(1, 40, 2)
	})
}

func TestAnApprovalLiftsOnlyTheGatesThatWereShown(t *testing.T) {
	each(t, func(w *world) {
		nearlyEmpty := occ.RequireApproval("nearly empty", func(c occ.Change[account]) bool { return c.New.Balance < 20 })
		r := w.refunder(setup{accounts: occ.TableConfig[account]{Rules: []occ.Rule[account]{nearlyEmpty}}})
		review := r.hold(w.ctx, largeRefund)
		w.ok(failed(r.accounts.Update(w.ctx, 1, add(-30))))

		again := w.previewChanged(r.Approve(w.ctx, review.ID, review.Approval("ann")))
		w.equal("the gates", again.Rules, []string{"large debit", "nearly empty"})
		w.ok(r.Approve(w.ctx, review.ID, again.Approval("ann")))
		w.holds(1, 10, 3)
	})
}

func TestGeneratedKeysOfNewRowsDoNotKeepAnActionFromBeingApproved(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		spinOff := newAction(w, r.service, "spin off", func(ctx context.Context, work *occ.Work, _ struct{}) error {
			made := r.accounts.In(work).Insert(newAccount("new"))
			r.items.In(work).Insert(func(ctx context.Context, tx any) (itemKey, error) { return newItem(made.ID, "first", 5)(ctx, tx) })
			post(work, "spun off")
			parent, err := r.accounts.In(work).Get(ctx, 1)
			if err == nil {
				parent.Balance -= 60
			}
			return err
		})
		review, err := r.Review(w.ctx, w.reviewID(failed(spinOff.Run(w.ctx, struct{}{}))))
		w.ok(err)
		w.equal("what is not shown", review.Execs, 1)

		w.interfere(1)
		w.ok(failed(r.accounts.Insert(w.ctx, newAccount("takes the next key"))))
		w.ok(r.Approve(w.ctx, review.ID, review.Approval("ann")))
		w.rows("items JOIN accounts ON id = account_id WHERE accounts.name = 'new'", 1)
		w.posted("spun off")
	})
}

func TestAReviewerEditsOnlyWhatIsEditableAndAllAreToldOfIt(t *testing.T) {
	each(t, func(w *world) {
		clerksLimit := occ.Check("a clerk's limit", func(c occ.Change[account]) error {
			if c.Old.Balance-c.New.Balance > 70 && !slices.Contains(c.Roles, "manager") {
				return errRefused
			}
			return nil
		})
		r := w.refunder(setup{accounts: occ.TableConfig[account]{Rules: []occ.Rule[account]{clerksLimit}}})
		agent, manager := occ.WithRoles(actor(w.ctx, "agent"), "clerk"), occ.WithRoles(actor(w.ctx, "ann"), "manager")
		review := r.hold(agent, largeRefund, occ.Idempotent("k", nil))

		for _, bad := range []any{
			refund{Customer: 3, Ticket: 2, Cents: 60, Memo: "s3cret"}, "55", json.RawMessage(`{"Customer":3}`), json.RawMessage(`{"cents":55}`),
			json.RawMessage(`{"Cents":null}`), json.RawMessage(`{"Cents":5.5}`), json.RawMessage(`[55]`),
		} {
			w.is(failed(r.ReviewWith(manager, review.ID, bad)), occ.ErrInvalid)
		}
		with := func(cents int64) occ.Review {
			in := largeRefund
			in.Cents = cents
			edited, err := r.ReviewWith(manager, review.ID, in)
			w.ok(err)
			return edited
		}
		w.is(with(80).Refusal, occ.ErrViolation)

		// A preview approves no input but its own.
		unseen := review.Approval("ann")
		unseen.Input = with(55).Approval("ann").Input
		edited := w.previewChanged(r.Approve(manager, review.ID, unseen))
		w.ok(r.Approve(manager, review.ID, edited.Approval("ann")))
		w.holds(1, 45, 2)

		edits := []occ.Edit{{Field: "Cents", From: json.RawMessage("60"), To: json.RawMessage("55")}}
		res, err := r.refund.Run(agent, largeRefund, occ.Idempotent("k", nil))
		w.ok(err)
		w.equal("the replay", res.Edited, &occ.Edited{Reviewer: "ann", Edits: edits})
		closed, err := r.Review(w.ctx, review.ID)
		w.ok(err)
		w.equal("the review", []any{closed.Reviewer, closed.Edits}, []any{"ann", edits})
		h, err := r.accounts.History(w.ctx, 1, occ.Page{})
		w.ok(err)
		w.equal("the audit entry", []any{h.Entries[0].Actor.ID, h.Entries[0].Reviewer, h.Entries[0].Edits}, []any{"agent", "ann", edits})
		w.nowhereStored("s3cret")
	})
}

func TestAReviewSaysThatADeployHasRemovedItsActionOrChangedItsInput(t *testing.T) {
	each(t, func(w *world) {
		review := w.refunder(setup{}).hold(w.ctx, largeRefund)
		cannotApprove := func(v *service, why occ.ReviewObstacle) {
			shown, err := v.Review(w.ctx, review.ID)
			w.ok(err)
			w.equal("the review", []any{shown.Obstacle, len(shown.Fields), shown.Fields[0].Editable}, []any{why, 4, false})
			err = v.Approve(w.ctx, review.ID, review.Approval("ann"))
			w.is(err, occ.ErrConflict)
			w.says(err, "send it back")
		}
		cannotApprove(w.open(setup{}), occ.ObstacleActionUnknown)

		ofOneRow := w.open(setup{})
		w.ok(failed(occ.NewRowAction(ofOneRow.accounts, "refund", func(context.Context, *account, refund) error { return nil })))
		cannotApprove(ofOneRow, occ.ObstacleActionUnknown)

		renamed := w.open(setup{})
		type inEuros struct {
			Customer, Ticket, Euros int64
			Memo                    string
		}
		newAction(w, renamed, "refund", func(context.Context, *occ.Work, inEuros) error { return nil })
		cannotApprove(renamed, occ.ObstacleInputUnfit)
		w.ok(renamed.Reject(w.ctx, review.ID, "ann", "it is from before the deploy"))
		w.nowhereStored("s3cret")
	})
}

func TestAnActionWhoseAttemptsRunOutWaitsWithItsInput(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		var losing atomic.Bool
		losing.Store(true)
		unlucky := newAction(w, r.service, "unlucky", func(ctx context.Context, work *occ.Work, in refund) error {
			err := r.decide(ctx, work, in)
			if losing.Load() {
				w.interfere(in.Customer)
			}
			return err
		})
		err := failed(unlucky.Run(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 10}))
		w.is(err, occ.ErrConflict)
		id := w.reviewID(err)

		// Neither a preview nor an approval that keeps losing makes another review.
		losing.Store(false)
		review, err := r.Review(w.ctx, id)
		w.ok(err)
		losing.Store(true)
		w.is(failed(r.Review(w.ctx, id)), occ.ErrConflict)
		w.is(r.Approve(w.ctx, id, review.Approval("ann")), occ.ErrConflict)
		w.rows("occ_reviews", 1)

		losing.Store(false)
		before := w.number("SELECT balance FROM accounts WHERE id = 1")
		w.ok(r.Approve(w.ctx, id, review.Approval("ann")))
		w.rows(fmt.Sprint("accounts WHERE id = 1 AND balance = ", before-10), 1)
	})
}

type debit struct {
	Cents int64 `json:"cents" occ:"editable"`
}

func TestAnActionOfOneRowIsAnUpdateThatIsApprovedOnTheFreshRow(t *testing.T) {
	each(t, func(w *world) {
		for _, shares := range []bool{false, true} {
			r := w.refunder(setup{accounts: occ.TableConfig[account]{ShareCommits: shares}})
			w.sql("UPDATE accounts SET balance = 200, version = version + 1", "DELETE FROM occ_keys")
			action, err := occ.NewRowAction(r.accounts, "debit", func(_ context.Context, a *account, in debit) error {
				a.Balance -= in.Cents
				return nil
			})
			w.ok(err)
			show := func(err error) occ.Review {
				review, err := r.Review(w.ctx, w.reviewID(err))
				w.ok(err)
				return review
			}
			p, err := action.Preview(w.ctx, 1, debit{60})
			w.ok(err)
			w.equal("the preview", []any{p.Held, p.Rows[0].New.(account).Balance}, []any{true, 140})
			w.is(failed(action.Run(w.ctx, 1, debit{1}, occ.IfVersion(w.version(1)-1))), occ.ErrConflict)

			key := occ.Idempotent("k", nil)
			first, second := show(failed(action.Run(w.ctx, 1, debit{60}, key))), show(failed(action.Run(w.ctx, 1, debit{70})))
			edited, err := r.ReviewWith(w.ctx, first.ID, &debit{55})
			w.ok(err)
			w.interfere(1)
			w.ok(r.Approve(w.ctx, first.ID, edited.Approval("ann")))
			res, err := action.Run(w.ctx, 1, debit{60}, key)
			w.ok(err)
			w.equal("the replay", []any{res.Replayed, res.Row.Balance, string(res.Edited.Edits[0].To)}, []any{true, 146, "55"})

			// As for an update, the version alone may say what was shown.
			w.is(r.Approve(w.ctx, second.ID, occ.Approval{Reviewer: "ann", Version: second.Version}), occ.ErrConflict)
			w.ok(r.Approve(w.ctx, second.ID, occ.Approval{Reviewer: "ann", Version: w.version(1)}))
			w.rows("accounts WHERE id = 1 AND balance = 76", 1)
		}
	})
}

func TestAnActionsReviewIsItsTenantsAlone(t *testing.T) {
	eachStyle(t, func(e *estate) {
		r := e.refunderOn(e.serve, setup{})
		open := newAction(e.world, r.service, "open", func(ctx context.Context, work *occ.Work, in struct{ ID int64 }) error {
			r.accounts.In(work).Insert(ownAccount(in.ID))
			occ.AskForApproval(ctx, "a new account")
			return nil
		})
		ofNewRow := e.reviewID(failed(open.Run(e.acme, struct{ ID int64 }{7})))
		ofRefund := r.hold(e.acme, refund{Customer: 1, Ticket: 3, Cents: 60}).ID

		for _, id := range []string{ofNewRow, ofRefund} {
			review, err := r.Review(e.acme, id)
			e.ok(err)
			e.is(failed(r.Review(e.globex, id)), occ.ErrNotFound)
			e.is(r.Approve(e.globex, id, review.Approval("ann")), occ.ErrNotFound)
			e.equal("another tenant's list", len(e.reviewIDs(e.globex, r.service, occ.ReviewOpen)), 0)
			e.ok(r.Approve(e.acme, id, review.Approval("ann")))
		}
		e.rows(e.accountsOf("acme")+" WHERE owner = 'acme' AND (id = 7 OR balance = 40)", 2)
	})
}

func TestAnOperatorsActionThatOnlyInsertsIsItsRowsTenants(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		r := e.refunderOn(e.serve, setup{})
		open := newAction(w, r.service, "open", func(ctx context.Context, work *occ.Work, _ struct{}) error {
			r.accounts.In(work).Insert(func(ctx context.Context, tx any) (int64, error) {
				return 7, exec(ctx, tx, "INSERT INTO accounts (id, name, owner) VALUES (7, 'seven', 'acme')")
			})
			post(work, "opened")
			occ.AskForApproval(ctx, "a new account")
			return nil
		})
		operator := occ.AcrossTenants(actor(w.ctx, "support"), "ticket 7")
		id := w.reviewID(failed(open.Run(operator, struct{}{})))
		w.is(failed(r.Review(e.globex, id)), occ.ErrNotFound)
		review, err := r.Review(e.acme, id)
		w.ok(err)
		w.ok(r.Approve(operator, id, review.Approval("ann")))
		h, err := r.accounts.History(e.acme, 7, occ.Page{})
		w.ok(err)
		w.equal("the reason", h.Entries[0].Reason, "across tenants: ticket 7; a new account")
	})
}

func TestACutAtAnyMessageOfAnActionsApprovalAppliesItOnce(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		r := w.refunder(setup{url: proxy.URL})
		for n, more := int64(1), true; more; n++ {
			w.sql("DELETE FROM items", "UPDATE accounts SET balance = 100, status = 'new', version = version + 1")
			review := r.hold(w.ctx, largeRefund)
			happened := cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: true})
			err := r.Approve(w.ctx, review.ID, review.Approval("ann"))
			more = happened()
			w.ok(err)
			w.rows("accounts WHERE balance = 40", 1)
			w.rows("items", 1)
		}
	}, servers...)
}

func TestRefundsThatRacingReviewersApproveBalanceTheBooks(t *testing.T) {
	eachUnderLoad(t, func(w *world) {
		const (
			customers, refunds  = 8, 200
			firstCustomer       = 10
			firstTicket         = 100
			credit, poorCredit  = 100_000, 400 // the first customer cannot cover all that is asked
			reviewers, debitors = 4, 2
		)
		var values []string
		for c := range customers {
			values = append(values, fmt.Sprintf("(%d, 'c%[1]d', %d)", firstCustomer+c, credit))
		}
		for n := range refunds {
			values = append(values, fmt.Sprintf("(%d, 't%[1]d', 0)", firstTicket+n))
		}
		w.sql("INSERT INTO accounts (id, name, balance) VALUES "+strings.Join(values, ", "),
			fmt.Sprintf("UPDATE accounts SET balance = %d, version = version + 1 WHERE id = %d", poorCredit, firstCustomer))
		total := w.number("SELECT sum(balance) FROM accounts")
		agents, other := w.refunder(setup{}), w.refunder(setup{})

		random := rand.New(rand.NewPCG(26, 1))
		var held []string
		for n := range refunds {
			in := refund{Customer: int64(firstCustomer + n%customers), Ticket: int64(firstTicket + n), Cents: 1 + random.Int64N(10)}
			if n%3 != 0 {
				w.ok(failed(agents.refund.Run(w.ctx, in)))
				continue
			}
			in.Cents += 60
			held = append(held, w.reviewID(failed(agents.refund.Run(w.ctx, in))))
		}
		// Each review is taken up by two reviewers.
		queue := make(chan string, 2*len(held))
		for _, n := range random.Perm(len(held)) {
			queue <- held[n]
			queue <- held[n]
		}
		close(queue)

		var reviewing, debited, approved atomic.Int64
		reviewing.Store(reviewers)
		review := func(v *refunder) error {
			defer reviewing.Add(-1)
			for id := range queue {
				shown, err := v.Review(w.ctx, id)
				if err == nil && shown.State == occ.ReviewOpen {
					err = shown.Refusal
					if err == nil {
						err = v.Approve(w.ctx, id, shown.Approval("ann"))
					}
					if err == nil {
						approved.Add(1)
					}
				}
				if err != nil && !errors.Is(err, occ.ErrReviewClosed) && !errors.Is(err, errNoCredit) {
					return err
				}
			}
			return nil
		}
		keepDebiting := func(v *refunder) error {
			for n := 0; reviewing.Load() > 0; n++ {
				_, err := v.accounts.Update(w.ctx, int64(firstCustomer+1+n%(customers-1)), add(-1), occ.MaxAttempts(100))
				if err != nil {
					return err
				}
				debited.Add(1)
			}
			return nil
		}
		w.ok(errors.Join(together(reviewers+debitors, func(i int) error {
			v := []*refunder{agents, other}[i%2]
			if i < reviewers {
				return review(v)
			}
			return keepDebiting(v)
		})...))

		refunded := w.number("SELECT sum(amount) FROM items")
		w.equal("the books", w.number("SELECT sum(balance) FROM accounts")+refunded+debited.Load(), total)
		w.rows("accounts WHERE balance < 0", 0)
		w.rows("items WHERE amount > 60", approved.Load())
		w.rows("accounts WHERE status = 'closed'", w.number("SELECT count(*) FROM items"))
		left := w.reviewIDs(w.ctx, agents.service, occ.ReviewOpen)
		w.equal("reviews that are left", len(left), len(held)-int(approved.Load()))
		for _, id := range left {
			shown, err := agents.Review(w.ctx, id)
			w.ok(err)
			w.equal("a refund that is left", []any{shown.Key, shown.Refusal}, []any{fmt.Sprint(firstCustomer), errNoCredit})
		}
	})
}
