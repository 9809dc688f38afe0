package page

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

func TestAReviewSaysWhyItIsThere(t *testing.T) {
	each(t, func(s *shop) {
		s.ensure(101)
		for why, id := range map[string]string{
			"Held by the rule refund": s.refund(s.Context(), 101),
			"The agent asked for a person": s.held(s.orders.Update(s.Context(), 101, func(ctx context.Context, o *Order) error {
				occ.AskForApproval(ctx, "I am not sure.")
				o.Total = 1
				return nil
			})),
			"Lost to other writers after 1 attempt": s.lose(race{agent: total(90), rival: status("held")}),
		} {
			s.get("").want(200, why)
			s.get("?review="+id).want(200, why)
			s.accepts(id, "action=reject&reason=No")
			s.get("?review="+id).want(200, why, "Closed just now")
		}
	})
}

func TestAWriteThatLostSaysWhichGateItWouldPass(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: status("refunded"), rival: total(50)})
		s.get("?review="+id).want(200, "after 1 attempt, and needs approval under the rule refund")
	})
}

func TestARowThatMayBeAnotherCannotBeApprovedThoughNoValueDiffers(t *testing.T) {
	t.Parallel()
	dbtest.EachEngine(t, func(t *testing.T, server dbtest.Server) {
		// The row is older than the triggers. Had it started at the clock, the jump would settle the matter.
		s := newShopWith(t, server, []string{"INSERT INTO orders VALUES (104, '', 'pending', 100, NULL, '', '1', 1)"})
		id := s.merge()
		s.sql("UPDATE orders SET version = version + 1000000 WHERE id = 104")
		s.refuses(id, "action=approve&version=0.0.0.1000000.0", "This can no longer be approved", "deleted and made again").lacks(`id="approve"`)
	})
}

func TestNobodyIsOfferedTheirOwnWrite(t *testing.T) {
	each(t, func(s *shop) {
		s.ensure(101)
		id := s.refund(s.Context(), 101)
		s.mount(occreview.Config{Authorize: func(*http.Request) (string, error) { return "agent-b", nil }})
		s.get("?review="+id).want(200, "This is your own write").lacks(`id="approve"`)
		s.refuses(id, s.approval(1), "Nobody approves their own write")
		s.accepts(id, "action=reject&reason=Withdrawn")
	})
}

func TestAWorkIsApprovedOnlyIfAllItsRowsAreAsTheAgentSawThem(t *testing.T) {
	each(t, func(s *shop) {
		id := s.merge()
		shown := s.get("?review="+id).want(200, "Work on orders 101", "Update orders 101", "Update orders 102", "Delete orders 103",
			"Read orders 104", "Read orders 105", "There was no such row").lacks(`type="checkbox"`)
		for order := range int64(4) {
			s.write(101+order, total(7))
			s.refuses(id, shown.ticked(), "A row changed while you were looking", "This can no longer be approved", "decided on these rows together").
				lacks(`id="approve"`)
			s.write(101+order, total(100))
		}
		s.accepts(id, s.get("?review="+id).ticked())
		if o := s.order(); o.Status != "refunded" || o.Total != 0 {
			s.Errorf("the order is %+v", o)
		}
		s.get("?review="+id).want(200, "Update orders 102", "Proposed a change to total", "Delete orders 103")
		s.get("?review="+id+"&row=5").want(400, "This link is damaged")
	})
}

func TestAWorkWhoseRowsHaveGoneOrComeCanOnlyBeRejected(t *testing.T) {
	each(t, func(s *shop) {
		for _, change := range []func(){func() { s.sql("DELETE FROM orders WHERE id = 104") }, func() { s.ensure(105) }} {
			id := s.merge()
			form := s.get("?review=" + id).ticked()
			change()
			s.refuses(id, form, "A row has been deleted or created since").lacks(`id="approve"`)
			s.accepts(id, "action=reject&reason=Stale")
		}
	})
}

func TestEachRowOfAWorkHasItsOwnDownloads(t *testing.T) {
	each(t, func(s *shop) {
		long := strings.Repeat("long ", 2000)
		page := s.get("?review="+s.merge(note(long))).want(200, "Write note unseen in orders 102")
		if got := s.get(page.link("Download it all")).Body.String(); got != long {
			s.Errorf("the download is %.100q", got)
		}
	})
}

func TestEachRowOfAWorkIsMaskedByItsOwnTable(t *testing.T) {
	each(t, func(s *shop) {
		s.create("vault", "INSERT INTO vault VALUES (987654321987, '', '', 0, NULL, 'secret-1', '1', 1)")
		vault := s.define(s.vaultSpec())
		s.mount(occreview.Config{Hide: map[occreview.Table][]string{vault: {"id", "card"}}})
		s.ensure(101)
		id := s.held(s.db.Work(s.Context(), func(ctx context.Context, w *occ.Work) error {
			o, err := s.orders.In(w).Get(ctx, 101)
			s.must(err)
			v, err := vault.In(w).Get(ctx, 987654321987)
			s.must(err)
			occ.Explain(ctx, "Refund to "+v.Card)
			o.Status, v.Card = "refunded", "secret-2"
			return nil
		}))
		s.sql("UPDATE vault SET card = 'secret-3', version = 2")
		for _, query := range []string{"", "?review=" + id, "?review=" + id + "&row=1", "?review=" + id + "&row=1&column=card&side=seen"} {
			s.get(query).lacks("secret-", "987654321987")
		}
		s.sql("UPDATE vault SET card = 'secret-1', version = 3")
		s.accepts(id, s.get("?review="+id).want(200, "card-0", "Write card unseen in vault key hidden", "reason is withheld").ticked())
		s.get("?review="+id+"&row=1").want(200, "History of vault key hidden").lacks("secret-", "987654321987")
	})
}

func TestAHeartbeatThatTheTableIgnoresDoesNotKeepAReviewerOut(t *testing.T) {
	each(t, func(s *shop) {
		s.db, s.ignore = s.open(), []string{"note"}
		s.orders = s.define(s.orderSpec())
		s.mount(occreview.Config{})
		id := s.merge()
		form := s.get("?review=" + id).ticked()
		s.write(102, note(id))
		s.accepts(id, form)

		id = s.refund(s.Context(), 102)
		form = s.get("?review=" + id).ticked()
		s.write(102, card(id))
		form = s.refuses(id, form, "changed while you were looking").ticked()
		s.write(102, note(id))
		s.accepts(id, form)
	})
}

func TestALargeWorkShowsEveryRowAndAsksOnceAboutAColumn(t *testing.T) {
	s := newShop(t, dbtest.SQLite, "card")
	s.sql(`WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 500)
		INSERT INTO orders SELECT id, '', '', 0, NULL, '', '1', 1800000000000000 FROM n`)
	id := s.held(s.db.Work(t.Context(), func(ctx context.Context, w *occ.Work) error {
		keys := make([]int64, 500)
		for i := range keys {
			keys[i] = int64(i + 1)
		}
		rows, err := s.orders.In(w).GetMany(ctx, keys)
		for _, o := range rows {
			o.Status, o.Card = "refunded", "gone"
		}
		return err
	}))
	page := s.get("?review=" + id)
	if body := page.Body.String(); strings.Count(body, "<header><h2>") != 500 || !strings.Contains(body, "and 497 more rows") {
		t.Errorf("the page, of status %d, lacks a row or the box for all", page.Code)
	}
	s.post(id, page.ticked()).want(303)
	s.wantState(id, occ.ReviewApproved)
}
