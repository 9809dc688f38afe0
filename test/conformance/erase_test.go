package conformance

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

const secret = "s3cret"

// keepingAll is a setup that stores as many values as it can.
func keepingAll() setup {
	return setup{accounts: occ.TableConfig[account]{Revertible: true, AuditValues: []string{"note", "balance"}}}
}

// noting sets an account's note, and quotes that in its reason.
func noting(text string) decision {
	return func(ctx context.Context, a *account) error {
		a.Note = &text
		occ.Explain(ctx, "they said "+text)
		return nil
	}
}

func withActor(ctx context.Context, id string) context.Context {
	return occ.WithActor(ctx, occ.Actor{ID: id})
}

func (w *world) erase(v *service, id int64) (int64, error) {
	return v.accounts.EraseRecords(withActor(w.ctx, "privacy"), id)
}

// storedIn returns the columns of all occ_ tables that have some text.
func (w *world) storedIn(text string) (places []string) {
	w.Helper()
	for _, table := range []string{"audit", "contention", "keys", "leases", "requests", "review_index", "reviews", "turns"} {
		for _, column := range w.columnsWith("occ_"+table, text) {
			places = append(places, table+"."+column)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

func (w *world) columnsWith(table, text string) (found []string) {
	w.Helper()
	rows, err := w.raw.QueryContext(w.ctx, "SELECT * FROM "+table)
	w.ok(err)
	defer rows.Close()
	columns, err := rows.Columns()
	w.ok(err)
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	for rows.Next() {
		w.ok(rows.Scan(values...))
		for i, value := range values {
			if strings.Contains(value.(*sql.NullString).String, text) {
				found = append(found, columns[i])
			}
		}
	}
	w.ok(rows.Err())
	return found
}

// noteOnce is a request that writes the secret to account 1, and answers with it.
func noteOnce(v *service, options ...occ.Option) func(context.Context) ([]byte, error) {
	return func(ctx context.Context) ([]byte, error) {
		return []byte(secret), failed(v.accounts.Update(ctx, 1, noting(secret), options...))
	}
}

func TestErasingLeavesNoValueOfTheRowInAnyTableAndItsKeysStillHold(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.desk(keepingAll()).service
		agent := withActor(w.ctx, "agent")
		w.ok(failedOnce(v.Once(agent, "once", nil, noteOnce(v))))
		w.ok(failed(v.accounts.Update(agent, 1, noting(secret+"!"), occ.Idempotent("k", secret))))
		w.ok(failed(v.accounts.Update(agent, 2, noting("other"))))
		w.loseTo(agent, v, 1, noting(secret+"?"), add(1))
		w.equal("the hot rows", len(w.hotRows(w.ctx, v, occ.HotRowQuery{})), 1)
		held := w.reviewID(failed(v.accounts.Update(agent, 1, asking(noting(secret)), occ.Idempotent("held", nil))))
		rejected := w.heldFor(agent, v, 1)
		w.ok(v.Reject(w.ctx, rejected, "ann", "not for "+secret))
		unrelated := w.heldFor(agent, v, 2)
		w.ok(failed(v.accounts.Update(agent, 1, set(func(a *account) { a.Note = nil }))))
		plan, before := w.planFor(v, "agent"), w.history(v, 1)
		w.equal("where it is stored", w.storedIn(secret),
			[]string{"audit.changed_values", "audit.reason", "requests.answer", "reviews.heading", "reviews.note", "reviews.proposal"})

		erased, err := w.erase(v, 1)
		w.ok(err)
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
		w.equal("more were erased than its entries", erased > int64(len(before)), true)
		for i := range before {
			before[i].Old, before[i].New, before[i].Reason, before[i].Erased = nil, nil, "", true
		}
		w.equal("who wrote when", w.history(v, 1), before)
		w.equal("another row's reason", w.history(v, 2)[0].Reason, "they said other")
		w.equal("the open reviews", w.reviewIDs(w.ctx, v, occ.ReviewOpen), []string{unrelated})

		w.is(failedOnce(v.Once(agent, "once", nil, nil)), occ.ErrErased)
		w.equal("a replay", w.replayed(v.accounts.Update(agent, 1, w.never, occ.Idempotent("k", secret))), true)
		refusal, _ := errors.AsType[*occ.RejectedError](failed(v.accounts.Update(agent, 1, w.never, occ.Idempotent("held", nil))))
		w.equal("the held request", []string{refusal.ReviewID, refusal.Reviewer}, []string{held, "privacy"})
		erased, err = w.erase(v, 1)
		w.equal("a second call", []any{erased, err}, []any{0, nil})

		w.revert(v, plan) // which was made while the values were there
		w.equal("the note after a revert", w.accountOf(v, 1).Note == nil, true)
		w.is(failed(v.accounts.At(w.ctx, 1, before[len(before)-1].Time.Add(-time.Second))), occ.ErrUnknownHistory)
	})
}

func TestErasingADeletedRowKeepsTheValuesOfOthersInItsCommitButNotTheirReason(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(keepingAll())
		w.writeAs(v, "agent", 1, noting(secret))
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			rows, err := v.accounts.In(work).GetMany(ctx, []int64{1, 2})
			w.ok(err)
			occ.Explain(ctx, "merged the account of "+*rows[0].Note)
			rows[1].Balance += rows[0].Balance
			return v.accounts.In(work).Delete(ctx, 1)
		})))

		erased, err := w.erase(v, 1)
		w.equal("the call", []any{erased, err}, []any{3, nil})
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
		other := w.history(v, 2)[0]
		w.equal("the other row's entry", []any{other.Erased, string(other.New["balance"])}, []any{false, "200"})
		w.is(failed(w.erase(v, 99)), occ.ErrNotFound)
	})
}

func TestErasingFindsTheAnswerOfARequestWhateverKeyAndActorItsWriteHad(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		agent := withActor(w.ctx, "agent")
		w.ok(failedOnce(v.Once(agent, "outer", nil, func(ctx context.Context) ([]byte, error) {
			answer, _, err := v.Once(ctx, "inner", nil, noteOnce(v, as("helper"), occ.Idempotent("own", nil)))
			return answer, err
		})))
		w.ok(failedOnce(v.Once(agent, "unrelated", nil, answering("kept"))))

		w.ok(failed(w.erase(v, 1)))
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
		answer, _, err := v.Once(agent, "unrelated", nil, nil)
		w.equal("another answer", []any{string(answer), err}, []any{"kept", nil})
	})
}

func TestErasingFindsTheAnswerOfARequestWhoseWriteWasApproved(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		w.ok(failedOnce(d.Once(withActor(w.ctx, "agent"), "k", nil, func(ctx context.Context) ([]byte, error) {
			r := d.show(w.reviewID(failed(d.accounts.Update(ctx, 1, asking(noting(secret))))))
			return []byte(secret), d.approve(r)
		})))
		w.ok(failed(w.erase(d.service, 1)))
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
	})
}

func TestErasingSaysThatARunningRequestWillStillStoreItsAnswer(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		agent := withActor(w.ctx, "agent")
		w.ok(failedOnce(v.Once(agent, "k", nil, func(ctx context.Context) ([]byte, error) {
			answer, err := noteOnce(v)(ctx)
			w.is(failed(w.erase(v, 1)), occ.ErrInFlight)
			w.ok(failed(v.accounts.EraseRecords(ctx, 1))) // a request may erase what it has written itself
			return answer, err
		})))
		w.ok(failed(w.erase(v, 1)))
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
	})
}

func TestARequestThatHadStalledCannotStoreItsAnswerAfterAnErasure(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.is(failedOnce(v.Once(withActor(w.ctx, "agent"), "k", nil, func(ctx context.Context) ([]byte, error) {
			answer, err := noteOnce(v)(ctx)
			for isRenewed := true; isRenewed; { // which it is at most once in a while
				w.sql("UPDATE occ_requests SET held_until = 1")
				isRenewed = errors.Is(failed(w.erase(v, 1)), occ.ErrInFlight) || w.number("SELECT max(held_until) FROM occ_requests") > 1
			}
			return answer, err
		})), occ.ErrInFlight)
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
	})
}

func TestErasingARowThatAnActionInsertedErasesItsReviewersNoteAndEdits(t *testing.T) {
	type signUp struct {
		Name string `occ:"editable"`
	}
	each(t, func(w *world) {
		v := w.desk(setup{}).service
		action := newAction(w, v, "sign up", func(ctx context.Context, work *occ.Work, in signUp) error {
			occ.AskForApproval(ctx, "a new customer")
			v.accounts.In(work).Insert(newAccount(in.Name))
			return nil
		})
		run := func() (occ.WorkResult, error) {
			return action.Run(w.ctx, signUp{secret}, as("agent"), occ.Idempotent("k", nil))
		}
		id := w.reviewID(failed(run()))
		edited, err := v.ReviewWith(w.ctx, id, json.RawMessage(fmt.Sprintf(`{"Name": "Dr %s"}`, secret)))
		w.ok(err)
		approval := edited.Approval("ann")
		approval.Note = "called " + secret
		w.ok(v.Approve(w.ctx, id, approval))
		w.equal("where it is stored", w.storedIn(secret), []string{"audit.changed_values", "keys.row_key", "reviews.heading", "reviews.note"})

		w.ok(failed(w.erase(v, w.number("SELECT max(id) FROM accounts"))))
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
		res, err := run()
		w.equal("a replay", []any{res.Replayed, len(res.Rows), err}, []any{true, 1, nil})
	})
}

func TestErasingClosesAnExpiredReviewAndRunsTheEffectOfEach(t *testing.T) {
	each(t, func(w *world) {
		var closed []occ.ReviewState
		onClose := occ.EffectOnClose(func(_ context.Context, _ any, r occ.Review) error {
			closed = append(closed, r.State)
			return nil
		})
		v := w.desk(setup{config: occ.Config{OnReviewClose: onClose}}).service
		w.reviewID(failed(v.accounts.Update(w.ctx, 1, asking(noting(secret)))))
		w.sql("UPDATE occ_reviews SET expires_at = created_at - 1")
		w.reviewID(failed(v.accounts.Update(w.ctx, 1, asking(noting(secret)))))

		err := failed(w.erase(w.open(setup{}), 1))
		w.is(err, occ.ErrInvalid)
		w.says(err, "OnReviewClose")
		w.ok(failed(w.erase(v, 1)))
		slices.Sort(closed) // since a sweep may have come first
		w.equal("the effects", closed, []occ.ReviewState{occ.ReviewExpired, occ.ReviewRejected})
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
	})
}

func TestErasingSaysWhenTheHistoryDoesNotLeadToAStoredAnswer(t *testing.T) {
	each(t, func(w *world) {
		agent := withActor(w.ctx, "agent")
		unaudited := w.open(setup{accounts: occ.TableConfig[account]{NoAudit: true}})
		w.ok(failed(w.erase(unaudited, 1))) // while no answer is stored
		w.ok(failedOnce(unaudited.Once(agent, "k", nil, noteOnce(unaudited))))
		w.is(failed(w.erase(unaudited, 1)), occ.ErrUnknownHistory)

		v := w.open(setup{})
		w.writeAs(v, "agent", 1, add(1))
		w.sql("UPDATE occ_audit SET created_at = created_at - 120000000")
		w.ok(failed(v.PruneHistory(w.ctx, time.Minute)))
		w.says(failed(w.erase(v, 1)), "pruned")
	})
}

func TestErasingNeedsAnActorAndNoTransaction(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.says(failed(v.accounts.EraseRecords(w.ctx, 1)), "WithActor")
		tx, end := v.begin(sql.LevelDefault)
		w.is(failed(v.accounts.WithTx(tx).EraseRecords(withActor(w.ctx, "privacy"), 1)), occ.ErrInvalid)
		w.ok(end(false))
	}, "sqlite")
}

func TestOnlyItsTenantErasesTheRecordsOfARow(t *testing.T) {
	eachStyle(t, func(e *estate) {
		v := e.serve(keepingAll())
		for _, id := range []int64{1, 3} {
			e.ok(failed(v.accounts.Update(e.acme, id, noting(secret))))
			e.reviewID(failed(v.accounts.Update(e.acme, id, asking(noting(secret+"!")))))
		}
		e.ok(failed(v.accounts.Delete(e.acme, 3, nil)))
		stored := e.storedIn(secret)

		for _, id := range []int64{1, 3} {
			e.is(failed(v.accounts.EraseRecords(e.globex, id)), occ.ErrNotFound)
		}
		e.equal("where it is stored after globex's calls", e.storedIn(secret), stored)
		for _, id := range []int64{1, 3} {
			e.ok(failed(v.accounts.EraseRecords(e.acme, id)))
		}
		e.equal("where it is still stored", e.storedIn(secret), []string(nil))
	})
}

func TestErasingReachesAnOperatorsReviewOfSeveralTenants(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(keepingAll())
		operator := occ.AcrossTenants(withActor(w.ctx, "support"), "why")
		e.ok(failed(v.accounts.Update(e.acme, 1, noting(secret))))
		e.reviewID(failed(v.Work(operator, func(ctx context.Context, work *occ.Work) error {
			rows, err := v.accounts.In(work).GetMany(ctx, []int64{1, 2})
			e.ok(err)
			rows[1].Balance++
			return asking(noting(secret+"!"))(ctx, rows[0])
		})))

		e.is(failed(v.accounts.EraseRecords(e.globex, 1)), occ.ErrNotFound)
		e.ok(failed(v.accounts.EraseRecords(e.acme, 1)))
		e.equal("where it is still stored", e.storedIn(secret), []string(nil))

		e.ok(failed(v.accounts.Update(e.acme, 3, noting(secret))))
		e.ok(failed(v.accounts.EraseRecords(operator, 3)))
		e.equal("where it is stored after an operator's call", e.storedIn(secret), []string(nil))
		e.says(failed(v.accounts.EraseRecords(operator, 99)), "WithTenant")
	})
}

func TestErasingARowDoesNotPutBackWhatIsBeingErasedOfAnotherInItsCommit(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(keepingAll())
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			rows, err := v.accounts.In(work).GetMany(ctx, []int64{1, 2})
			w.ok(err)
			rows[0].Balance++
			return noting(secret)(ctx, rows[1])
		})))
		ofOtherRow, end := v.begin(sql.LevelDefault)
		w.ok(exec(w.ctx, ofOtherRow, `UPDATE occ_audit SET changed_values = '{"erased":true}', reason = '' WHERE table_name = 'accounts' AND row_key = '2'`))
		wait := start(func() error { return failed(w.erase(v, 1)) })
		w.awaitBlocked(1)
		w.ok(end(true))
		w.ok(wait())
		w.equal("where it is still stored", w.storedIn(secret), []string(nil))
	}, "pgx", "mysql")
}

func TestErasingADeletedRowSaysThatRowSecurityHidesSomeOfItsRecords(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, false)
		v := e.serve(keepingAll())
		e.ok(failed(v.accounts.Update(e.acme, 1, noting(secret))))
		e.sql(`UPDATE occ_audit SET changed_values = changed_values::jsonb || '{"audience": "AAAA"}'`) // as if under other settings
		e.ok(failed(v.accounts.Delete(e.acme, 1, nil)))
		e.is(failed(v.accounts.EraseRecords(e.acme, 1)), occ.ErrUnknownHistory)
	}, "pgx")
}

func TestErasingReachesTheEntriesThatARowHasFromBeforeItHadATenant(t *testing.T) {
	for name, s := range map[string]style{"a column": byColumn, "row security": byPolicy} {
		t.Run(name, func(t *testing.T) {
			each(t, func(w *world) {
				e := w.estate(s, false)
				before := w.open(keepingAll())
				w.writeAs(before, "agent", 1, noting(secret))
				w.writeAs(before, "agent", 3, noting(secret))
				w.writeAs(before, "agent", 2, noting("globex's"))
				w.ok(failed(before.accounts.Delete(w.ctx, 2, nil)))

				v := e.serve(keepingAll())
				w.ok(failed(v.accounts.Delete(e.acme, 1, nil)))
				w.ok(failed(v.accounts.Update(e.acme, 3, noting(""))))
				w.ok(failed(v.accounts.Insert(e.acme, ownAccount(2))))
				for id := int64(1); id <= 3; id++ {
					w.ok(failed(v.accounts.EraseRecords(e.acme, id)))
				}
				w.equal("where it is still stored", w.storedIn(secret), []string(nil))
				w.equal("where the earlier row of a key is", w.storedIn("globex's"), []string{"audit.changed_values", "audit.reason"})
			}, "pgx")
		})
	}
}
