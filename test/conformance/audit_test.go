package conformance

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

func (w *world) history(v *service, id int64) []occ.Entry {
	w.Helper()
	h, err := v.accounts.History(w.ctx, id, occ.Page{})
	w.ok(err)
	return h.Entries
}

func steps(entries []occ.Entry) string {
	var out []string
	for _, e := range entries {
		out = append(out, fmt.Sprintf("%s %d-%d", e.Op, e.VersionBefore, e.VersionAfter))
	}
	return "[" + strings.Join(out, " ") + "]"
}

func TestAnEntrySaysWhoChangedWhatAndWhy(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		actor := occ.Actor{ID: "é'😀", Model: "m-1"}
		w.ok(failed(v.accounts.Update(occ.WithActor(w.ctx, actor), 1, w.losing(1, func(ctx context.Context, a *account) error {
			occ.Explain(ctx, "because\x00\xff"+strings.Repeat("é", 5000))
			a.Status, a.Beat = "secret", 1
			return nil
		}), occ.Idempotent("k\xff", nil))))
		e := w.history(v, 1)[0]
		w.equal("the entry is from today", time.Since(e.Time).Abs() < time.Hour, true)
		w.equal("the entry", e, occ.Entry{
			Table: "accounts", Key: "1", Op: occ.OpUpdate, VersionBefore: 2, VersionAfter: 3, Commit: e.Commit, Time: e.Time, Actor: actor, Attempts: 2,
			IdempotencyKey: "k\xff", Columns: []string{"status", "beat"}, Reason: "because\uFFFD\uFFFD" + strings.Repeat("é", 2041),
		})
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, as(strings.Repeat("x", 256)))), occ.ErrInvalid)
	})
}

func TestValuesAreRecordedOnlyForColumnsThatOptIn(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{accounts: occ.TableConfig[account]{AuditValues: []string{"balance", "note"}}})
		made, err := v.accounts.Insert(w.ctx, newAccount("secret"))
		w.ok(err)
		w.ok(failed(v.accounts.Update(w.ctx, made.Row.ID, set(func(a *account) { a.Balance, a.Status = 1<<60, "secret" }))))
		w.ok(failed(v.accounts.Delete(w.ctx, made.Row.ID, nil)))
		var got []string
		for _, e := range w.history(v, made.Row.ID) {
			got = append(got, fmt.Sprintf("%s %s %s", e.Op, e.Old, e.New))
		}
		w.equal("the values", got, []string{
			"delete map[balance:1152921504606846976 note:null] map[]",
			"update map[balance:0] map[balance:1152921504606846976]",
			"insert map[] map[balance:0 note:null]",
		})
		w.rows("occ_audit WHERE changed_values LIKE '%secret%'", 0)
	})
}

func TestHistoryIsPagedAndShowsOutsideWrites(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, actor := range []string{"a", "A", "", "a", "a ", "a", ""} {
			if actor == "" {
				w.interfere(1)
			} else {
				w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), as(actor))))
			}
		}
		w.ok(failed(v.accounts.Update(w.ctx, 2, add(1), as("a"))))
		pages := func(limit int, next func(occ.Page) (occ.History, error)) (all []occ.Entry) {
			for page := (occ.Page{Limit: limit}); ; {
				h, err := next(page)
				w.ok(err)
				if all, page.Cursor = append(all, h.Entries...), h.Next; h.Next == "" {
					return all
				}
			}
		}
		for _, limit := range []int{0, 1, 2, 3, 5} {
			w.equal("by row", steps(pages(limit, func(p occ.Page) (occ.History, error) { return v.accounts.History(w.ctx, 1, p) })),
				"[outside 7-8 update 6-7 update 5-6 update 4-5 outside 3-4 update 2-3 update 1-2]")
			w.equal("by actor", steps(pages(limit, func(p occ.Page) (occ.History, error) {
				return v.History(w.ctx, occ.HistoryQuery{Actor: "a", Page: p})
			})), "[update 1-2 update 6-7 update 4-5 update 1-2]")
		}
		for _, bad := range []occ.HistoryQuery{{}, {Key: "1"}, {Actor: "a", Page: occ.Page{Limit: 101}}, {Actor: "a", Page: occ.Page{Cursor: "x"}}} {
			w.is(failed(v.History(w.ctx, bad)), occ.ErrInvalid)
		}
	})
}

func TestLongAndAwkwardKeysHaveHistoriesOfTheirOwn(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		long := strings.Repeat("é", 200)
		for _, name := range []string{long + "a", long + "b", "", "a,b", "\n"} {
			made, err := v.items.Insert(w.ctx, newItem(1, name, 1))
			w.ok(err)
			want := fmt.Sprintf("[insert 0-%d]", w.firstVersion("items", made.Version))
			h, err := v.items.History(w.ctx, itemKey{AccountID: 1, Name: name}, occ.Page{})
			w.ok(err)
			w.equal("by key", steps(h.Entries), want)
			h, err = v.History(w.ctx, occ.HistoryQuery{Table: "items", Key: h.Entries[0].Key})
			w.ok(err)
			w.equal("by the key's text", steps(h.Entries), want)
		}
	})
}

// multiply doubles the audit trail n times, with other rows and actors.
func (w *world) multiply(n int) {
	const rest = `operation, version_before, version_after, model, reviewer, overridden, attempts, idem_key, changed,
		changed_values, reason, created_at, op_id, table_name`
	other := "concat('x', id)"
	for range n {
		w.sql("INSERT INTO occ_audit (row_key, actor, " + rest + ") SELECT " + other + ", " + other + ", " + rest + " FROM occ_audit")
	}
}

func TestHistoryIsServedByAnIndex(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.ok(failed(w.open(setup{}).accounts.Update(w.ctx, 1, add(1), as("a"))))
		w.multiply(12)
		explain := "EXPLAIN "
		switch w.server.Engine {
		case dburl.Postgres:
			w.sql("ANALYZE occ_audit")
		case dburl.SQLite:
			explain += "QUERY PLAN "
		}
		for where, index := range map[string]string{"table_name = 'accounts' AND row_key = '1'": "occ_audit_row|occ_audit_pkey", "actor = 'a'": "occ_audit_actor"} {
			plan, err := catalog.SQL(w.raw)(w.ctx, explain+"SELECT * FROM occ_audit WHERE "+where+" AND id <= 99999 ORDER BY id DESC LIMIT 101")
			w.ok(err)
			if text := fmt.Sprint(plan); !regexp.MustCompile(index).MatchString(text) {
				w.Errorf("where %s: %s", where, text)
			}
		}
	}, "pgx", "mysql", "sqlite")
}

func TestPruningDeletesOnlyOldEntries(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
		w.multiply(10)
		w.sql("UPDATE occ_audit SET created_at = created_at - 7200000000")
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
		none, err := v.PruneHistory(w.ctx, 3*time.Hour)
		w.ok(err)
		old, err := v.PruneHistory(w.ctx, time.Hour)
		w.ok(err)
		w.equal("pruned", []int64{none, old}, []int64{0, 1024})
		w.rows("occ_audit", 1)
		w.is(failed(v.PruneHistory(w.ctx, 0)), occ.ErrInvalid)
	})
}
