package page

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

// A Refund is the input of the shop's action.
type Refund struct {
	Order int64
	Cents int64  `occ:"editable"`
	Memo  string `occ:"editable"`
}

// defineRefund defines an action that lowers an order's total, and inserts a credit note whose
// id is the order's plus 9000. A rule holds it above 500. A rush order pays a fee of 100.
func (s *shop) defineRefund() *occ.Action[Refund] {
	s.Helper()
	refund, err := occ.NewAction(s.db, "refund", func(ctx context.Context, w *occ.Work, in Refund) error {
		orders := s.orders.In(w)
		o, err := orders.Get(ctx, in.Order)
		if err != nil {
			return err
		}
		switch {
		case o.Status == "corrupt":
			panic("the card is " + o.Card)
		case o.Status == "stuck":
			<-ctx.Done()
			return ctx.Err()
		case in.Cents > o.Total:
			return fmt.Errorf("only %d is left on %s", o.Total, o.Card)
		case o.Status == "rush":
			o.Total -= 100
		}
		occ.Explain(ctx, "The parcel came a week late.")
		o.Total -= in.Cents
		orders.Insert(func(ctx context.Context, tx DBTX) (int64, error) {
			_, err := tx.ExecContext(ctx, s.bind(`INSERT INTO orders VALUES (?, ?, 'credit note', ?, ?, ?, '{}', 1)`),
				in.Order+9000, o.Customer, in.Cents, in.Memo, o.Card)
			return in.Order + 9000, err
		})
		occ.Exec(w, func(context.Context, DBTX) error { return nil })
		return nil
	})
	s.must(err)
	return refund
}

// askRefund gives order 101 a total of 950, and returns the review of a refund of 800 on it.
func (s *shop) askRefund(memo string) string {
	s.Helper()
	s.write(101, total(950))
	return s.held(s.defineRefund().Run(s.Context(), Refund{Order: 101, Cents: 800, Memo: memo}, agent))
}

// wantRefunded checks the total of order 101 and of its credit note, which it returns.
func (s *shop) wantRefunded(left, refunded int64) Order {
	s.Helper()
	credit, err := s.orders.Get(s.Context(), 9101)
	s.must(err)
	if got := s.order().Total; got != left || credit.Total != refunded {
		s.Errorf("%d is left and %d refunded, want %d and %d", got, credit.Total, left, refunded)
	}
	return credit
}

// with returns a form with one field set.
func with(form, name, value string) string {
	values, _ := url.ParseQuery(form)
	values.Set(name, value)
	return values.Encode()
}

func TestAnActionShowsItsInputAndPreviewAndIsApprovedOnFreshRows(t *testing.T) {
	each(t, func(s *shop) {
		id := s.askRefund("Sorry.")
		s.get("").want(200, "refund on orders 101", "Order 101, Cents 800, Memo Sorry.", "total 950 → 150 (−800)", "Insert into orders").lacks("rows changed")
		shown := s.get("?review="+id).want(200, "Held by the rule large refund", "Order 101", "Cents 800", "Now950 After150 (−800)",
			"Insert into orders", "statuscredit note", "also runs 1 statement of the service's own")

		s.refuses(id, "action=approve&version=0.0", "This form is damaged")
		s.write(101, total(900))
		s.get("").want(200, "rows changed", "total 900 → 100 (−800)")
		s.get("?review="+id).want(200, "This preview is on today's rows", "Since the agent read orders 101")
		s.accepts(id, shown.ticked()+"&reason=A+good+customer.")
		s.wantRefunded(100, 800)
		s.get("?review="+id).want(200, "The action ran.", "A good customer.", "by the action refund, approved by dana")
	})
}

func TestAnEditIsPreviewedBeforeItIsApproved(t *testing.T) {
	each(t, func(s *shop) {
		id := s.askRefund("Sorry.")
		form := with(s.get("?review="+id).ticked(), "input.Cents", "600")
		edited := s.refuses(id, form, "changed the input since its last preview", "800 → 600 (−200)", "After350 (−600)", "Approve as edited")
		s.refuses(id, with(edited.ticked(), "input.Cents", "700"), "After250 (−700)")
		s.refuses(id, with(edited.ticked(), "input.Cents", "800"), "After150 (−800)")
		s.wantState(id, occ.ReviewOpen)

		s.accepts(id, edited.ticked()+"&input.Order=102") // which is not editable
		s.wantRefunded(350, 600)
		s.get("?review="+id).want(200, "with their edit: Cents 800 → 600 (−200)", "The reviewer edited Cents 800 → 600")
		s.get("?state=approved").want(200, "edited Cents 800 → 600")
	})
}

func TestAnApprovalWhoseEffectHasChangedShowsTheNewPreviewWithTheEdit(t *testing.T) {
	each(t, func(s *shop) {
		id := s.askRefund("Sorry.")
		shown := s.submit(id, "action=preview&input.Cents=600&reason=Less.").want(200, "After350 (−600)", "Less.").lacks(`role="alert"`)
		s.write(101, status("rush"))
		again := s.refuses(id, shown.ticked(), "The effect changed while you were looking", "800 → 600", "After250 (−700)")
		s.wantState(id, occ.ReviewOpen)
		s.accepts(id, again.ticked())
		s.wantRefunded(250, 600)
	})
}

func TestARefusedActionSaysWhyAndAnEditCanGetPast(t *testing.T) {
	each(t, func(s *shop) {
		id := s.askRefund("Sorry.")
		shown := s.get("?review=" + id)
		s.write(101, total(700))
		s.get("").want(200, "cannot be approved")
		s.refuses(id, shown.ticked(), "The effect changed", "refused on today's rows", "only 700 is left on card-0", "Another input may get through").
			lacks(`id="approve"`)
		s.submit(id, "action=preview&input.Cents=-5").want(200, "refused on today's rows").lacks(`id="approve"`)

		s.write(101, status("cancelled"))
		s.submit(id, "action=preview&input.Cents=600").want(200, "cancelled is final: the order on card-0 has been cancelled").lacks(`id="approve"`)
		s.sql("UPDATE orders SET status = 'pending', version = version + 1")
		s.accepts(id, s.submit(id, "action=preview&input.Cents=600").ticked())
		s.wantRefunded(100, 600)
		if strings.Contains(s.log.String(), "card-0") {
			s.Errorf("the log has the action's message: %s", s.log.String())
		}
	})
}

func TestAnActionThatIsGoneOrChangedSaysSoAndCanBeSentBack(t *testing.T) {
	each(t, func(s *shop) {
		id := s.askRefund("Sorry.")
		form := s.get("?review=" + id).ticked()
		s.db = s.open()
		s.orders = s.define(s.orderSpec())
		s.mount(occreview.Config{})
		s.refuses(id, form, "does not have this action", "Cents 800").lacks(`id="approve"`, `name="input.`)

		_, err := occ.NewAction(s.db, "refund", func(context.Context, *occ.Work, struct{ Order, Euros int64 }) error { return nil })
		s.must(err)
		s.refuses(id, form, "The input no longer fits the action", "Cents 800").lacks(`id="approve"`, `name="input.`)

		s.refuses(id, "action=send-back", "needs a reason")
		s.accepts(id, "action=send-back&reason=Ask+in+euros.")
		if r := s.wantState(id, occ.ReviewSentBack); r.Note != "Ask in euros." {
			s.Errorf("the note is %q", r.Note)
		}
		s.refuses(id, "action=send-back&reason=Again", "You have already sent this back", "Sent back by dana", "Ask in euros.")
		s.get("?state=sent_back").want(200, "sent back 1", "sent back by dana", "Ask in euros.")
	})
}

func TestAnActionThatPanicsFailsNeitherTheListNorItsRejection(t *testing.T) {
	each(t, func(s *shop) {
		s.ensure(102)
		s.refund(s.Context(), 102)
		id := s.askRefund("")
		s.write(101, status("corrupt"))
		s.get("").want(200, "No summary", "total 100 → 0")
		s.get("?review="+id).want(200, "Its preview has failed").lacks(`id="approve"`)
		s.accepts(id, "action=reject&reason=Broken")
		if log := s.log.String(); !strings.Contains(log, "panicked") || strings.Contains(log, "card-0") {
			s.Errorf("the log is %q", log)
		}
	})
}

func TestAPreviewThatNeverEndsDoesNotHoldUpTheList(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.SQLite)
	s.askRefund("")
	s.write(101, status("stuck"))
	s.get("").want(200, "refund on orders 101", "No summary")
}

func TestAnActionOfOneRowIsEditedAndApproved(t *testing.T) {
	each(t, func(s *shop) {
		type discount struct {
			Cents int64 `json:"cents" occ:"editable"`
		}
		action, err := occ.NewRowAction(s.orders, "discount", func(ctx context.Context, o *Order, in discount) error {
			occ.AskForApproval(ctx, "It is not on the price list.")
			o.Total -= in.Cents
			return nil
		})
		s.must(err)
		s.ensure(101)
		id := s.held(action.Run(s.Context(), 101, discount{30}, agent))
		s.get("?action=discount").want(200, "discount on orders 101", "total 100 → 70 (−30)")
		s.accepts(id, s.submit(id, "action=preview&input.cents=20").want(200, "After80 (−20)").ticked())

		// Like an update, it can also be approved by the version of its row.
		id = s.held(action.Run(s.Context(), 101, discount{30}, agent))
		s.refuses(id, "action=approve", "This form is damaged")
		s.refuses(id, s.approval(1), "changed while you were looking")
		s.accepts(id, s.approval(2))
		if got := s.order().Total; got != 50 {
			s.Errorf("the total is %d", got)
		}
	})
}

func TestTextThatIsNoValueOfItsFieldIsKeptAndNeverApproved(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	id := s.askRefund("Sorry.")
	form := s.get("?review=" + id).ticked()
	for _, text := range []string{"", "6,00", "6.5", `"600"`, "null", "1e30", `600, "Order": 102`, `"><b>`} {
		page := s.refuses(id, with(with(form, "input.Cents", text), "input.Memo", "Fine."), "This does not fit the field", "After150").
			lacks(`id="approve"`, `"><b>"`)
		if n := strings.Count(page.Body.String(), `aria-invalid="true"`); n != 1 {
			t.Errorf("for %q, %d fields are marked", text, n)
		}
		if kept, _ := url.ParseQuery(page.ticked()); kept.Get("input.Cents") != text {
			t.Errorf("%q came back as %q", text, kept.Get("input.Cents"))
		}
	}
	s.wantState(id, occ.ReviewOpen)
}

func TestAnEditTooLongForACookieIsPreviewedAndNeverDroppedUnsaid(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	id := s.askRefund("Sorry.")
	var memo strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); memo.Len() < 9000; {
		fmt.Fprint(&memo, random.Uint64())
	}
	shown := s.post(id, "action=preview&input.Memo="+memo.String()).want(200, "your edit", "Write note unseen")
	form := with(shown.ticked(), "input.Memo", memo.String())
	s.get(shown.link("Download it all")).want(404)
	s.refuses(id, with(form, "unseen", ""), "Your edit is no longer here").lacks("your edit</span>")

	s.accepts(id, form)
	if got := s.wantRefunded(150, 800).Note; got != (sql.NullString{String: memo.String(), Valid: true}) {
		t.Errorf("the note has %d bytes", len(got.String))
	}
}

func TestALongFieldAndTheValuesOfAnEditCanBeDownloaded(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	asked, edited := strings.Repeat("asked ", 1000), strings.Repeat("edited ", 1000)
	id := s.askRefund(asked)
	if got := s.get(s.get("?review=" + id).link("Download it all")).Body.String(); got != asked {
		t.Errorf("the field is %.100q", got)
	}
	posted := s.post(id, with("action=preview", "input.Memo", edited))
	cookie, _, _ := strings.Cut(posted.Header().Get("Set-Cookie"), ";")
	link := posted.Header().Get("Location") + "&row=1&column=note&side=proposed"
	if got := s.send(http.MethodGet, link, nil, "Cookie", cookie).Body.String(); got != edited {
		t.Errorf("the column is %.100q", got)
	}
	s.get(posted.Header().Get("Location")).want(200, "Your edit is no longer here")
}

func TestWithAHiddenColumnAnInputShowsOnlyTheFieldsThatAreListed(t *testing.T) {
	each(t, func(s *shop) {
		id := s.askRefund("to card-7")
		hide := map[occreview.Table][]string{s.orders: {"card", "note"}}
		everywhere := []string{"", "?state=approved", "?review=" + id, "?review=" + id + "&field=Memo", "?review=" + id + "&row=1&column=note&side=proposed"}
		showsNoCard := func() {
			s.Helper()
			for _, query := range everywhere {
				s.get(query).lacks("card-")
			}
		}
		s.mount(occreview.Config{Hide: hide})
		showsNoCard()
		s.get("?review="+id).want(200, "Cents hidden", "Write card unseen in orders", "reason is withheld").lacks(`name="input.`)

		s.mount(occreview.Config{Hide: hide, ShowInput: map[string][]string{"refund": {"Order", "Cents"}}})
		showsNoCard()
		s.submit(id, "action=preview&input.Cents=999").want(200, "message is withheld").lacks("card-")
		for _, guess := range []string{"to+card-7", "to+card-8"} {
			s.submit(id, "action=preview&input.Memo="+guess).want(200, "Memo hidden", "Approve and run").lacks("card-")
		}

		// Another reviewer, who has no page in the way, edits the hidden field.
		r, err := s.db.ReviewWith(s.Context(), id, Refund{Order: 101, Cents: 600, Memo: "to card-9"})
		s.must(err)
		s.must(s.db.Approve(s.Context(), id, r.Approval("eli")))
		showsNoCard()
		s.get("?review="+id).want(200, "their edit: Cents 800 → 600 (−200), Memo hidden")
	})
}

func TestAnActionWhoseBoxIsNotTickedIsNotSaidToHaveChanged(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	id := s.askRefund("Sorry.")
	s.mount(occreview.Config{Hide: map[occreview.Table][]string{s.orders: {"card"}}})
	shown := s.get("?review=" + id)
	form, err := url.ParseQuery(shown.ticked())
	s.must(err)
	form.Del("unseen")
	s.refuses(id, form.Encode(), "Tick each box")
	s.accepts(id, shown.ticked())
}

func TestAHiddenNumberShowsNoDifference(t *testing.T) {
	s := newShop(t, dbtest.SQLite, "total")
	id := s.lose(race{agent: total(7877), rival: total(5655)})
	for _, query := range []string{"", "?review=" + id} {
		s.get(query).want(200, "total").lacks("7877", "7777", "5655", "5555", `class="difference"`)
	}
}

func TestAHiddenKeyIsNotInTheRefusalOfAnAction(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	const key = 987654321987
	s.write(key, total(950))
	id := s.held(s.defineRefund().Run(t.Context(), Refund{Order: key, Cents: 800}, agent))
	s.refund(t.Context(), key)
	s.mount(occreview.Config{Hide: map[occreview.Table][]string{s.orders: {"id"}}, ShowReasons: true})
	s.get("?review="+id).want(200, "Also waiting", "key hidden").lacks("9876543")
	s.sql("DELETE FROM orders")
	if r, _ := s.db.Review(t.Context(), id); !errors.Is(r.Refusal, occ.ErrNotFound) {
		t.Fatalf("the refusal is %v", r.Refusal)
	}
	s.get("").lacks("9876543")
	s.get("?review="+id).want(200, "A row that the action needs is not there").lacks("9876543")
}
