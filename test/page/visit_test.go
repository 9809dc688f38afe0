package page

import (
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/occkit/occkit/occ"
)

func TestAReviewerApprovesByKeyboardWhileTheRowMoves(t *testing.T) {
	b := browse(t, "card")
	id := b.lose(race{agent: status("shipped"), rival: status("held")})

	b.visit("/admin/reviews/")
	b.tabTo(".reviews a")
	b.load(200, chromedp.KeyEvent(kb.Enter))
	b.want("!document.forms[0].checkValidity()")
	b.tabTo("[name=overwrite]")
	b.do(chromedp.KeyEvent(" "))
	b.tabTo("#approve button")

	b.write(101, status("7777"))
	b.load(200, chromedp.KeyEvent(kb.Enter))
	b.reads("The row changed while you were looking")
	b.want("document.querySelector('.current mark').innerText == '7777'")
	b.want("!document.querySelector('[name=overwrite]').checked")
	b.look("moved")

	b.tabTo("[name=overwrite]")
	b.do(chromedp.KeyEvent(" "))
	b.tabTo("#approve button")
	b.load(200, chromedp.KeyEvent(kb.Enter))
	b.reads("Approved by dana")
	b.want("location.pathname == '/admin/reviews/'")
	b.look("approved")
	if b.wantState(id, occ.ReviewApproved); b.order().Status != "shipped" {
		t.Errorf("the order is %+v", b.order())
	}

	b.load(200, chromedp.KeyEvent(kb.Enter)) // the way back has the focus
	b.reads("Nothing is waiting")
	b.look("empty")
}

func TestAReviewerFiltersAndRejectsByPointer(t *testing.T) {
	b := browse(t)
	id := b.lose(race{
		agent:  func(o *Order) { o.Total, o.Status = 90, "approved" },
		rival:  func(o *Order) { o.Total, o.Shipping = 50, `{"carrier":"post","days":2}` },
		reason: "The customer has a 10% loyalty discount, and the stock is there.",
	})
	b.lose(race{id: 102, deletes: true, rival: status("paid"), reason: "A duplicate of order 101.", options: []occ.Option{occ.As(occ.Actor{ID: "janitor"})}})

	b.visit("/bare")
	b.look("list")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=actor]"), "agent-b"))
	b.load(200, click(".filters button"))
	b.want("document.querySelectorAll('.reviews li').length == 1")
	b.load(200, click(".reviews a"))
	b.reads("This can no longer be approved")
	b.want("!document.querySelector('#approve, [type=checkbox]')")
	b.look("review")

	b.do(chromedp.SendKeys(chromedp.CSS("#reason"), "Billing has already halved it."))
	b.load(200, click("#reject button"))
	b.reads("Rejected by dana")
	b.want("location.pathname == '/bare'")
	b.look("rejected")
	if r := b.wantState(id, occ.ReviewRejected); r.Note != "Billing has already halved it." {
		t.Errorf("the note is %q", r.Note)
	}
}

func TestAwkwardValuesStayTextAndFitTheScreen(t *testing.T) {
	b := browse(t)
	const markup = `</textarea>"><img src=x onerror="document.title='ran'">`
	terms := strings.Repeat("Goods remain ours until paid for. ", 60)
	b.write(101, note(terms+"Pay in 30 days. "+terms))
	id := b.lose(race{
		agent: func(o *Order) {
			note(terms + "Pay in 90 days. " + terms)(o)
			o.Customer, o.Status, o.Card = markup, " paid\u202e 001\u200b\r\n", strings.Repeat("0f", 3000)
		},
		rival:  status("cancelled"),
		reason: markup, options: []occ.Option{occ.As(occ.Actor{ID: markup, Model: strings.Repeat("m", 255)})},
	})
	for i, query := range []string{"?table=orders", "?review=" + id} {
		b.visit("/bare" + query)
		b.reads(markup)
		b.want("!document.querySelector('img, script')")
		b.look("awkward" + strconv.Itoa(i))
	}
	b.reads("U+202E")
	b.do(click("[name=overwrite]"), click("[name=unseen]"))
	b.load(200, click("#approve button"))
	b.reads("cancelled is final")
	b.look("violation")

	b.visit("/bare?review=" + b.lose(race{id: 102, deletes: true, rival: status("paid")}))
	b.look("delete")
	b.sql("DELETE FROM orders WHERE id = 102")
	b.load(200, chromedp.Reload())
	b.reads("The row has been deleted")
	b.look("gone")
	b.load(404, chromedp.Navigate(b.base+"/bare?review=1"))
	b.look("missing")
}

func TestTheWayBackKeepsTheFilter(t *testing.T) {
	b := browse(t)
	b.lose(race{agent: total(90), rival: total(50)})
	b.lose(race{id: 102, agent: total(90), rival: total(50)})
	b.lose(race{id: 103, agent: total(90), rival: total(50), options: []occ.Option{occ.As(occ.Actor{ID: "janitor"})}})
	b.visit("/admin/reviews/?table=orders&actor=agent-b")
	b.load(200, click(".reviews a"))
	b.load(200, click("#reject button"))
	b.paste("No.")
	b.load(200, click("#reject button"))
	b.load(200, click(".back"))
	b.want("document.querySelector('[name=actor]').value == 'agent-b' && document.querySelector('[name=table]').value == 'orders'")
	b.want("document.querySelectorAll('.reviews li').length == 1")
}

func TestAPhoneShowsEveryTabWhoSettledAndTheAlert(t *testing.T) {
	b := browse(t)
	b.do(chromedp.EmulateViewport(390, 600))
	id := b.lose(race{agent: total(90), rival: status("held")})
	b.visit("/bare?review=" + id)
	b.must(b.db.Reject(t.Context(), id, "eleanor.fitzgerald@harbour.example", strings.Repeat("Billing has halved it already. ", 100)))
	b.load(200, click("#approve button"))
	b.await("document.activeElement.matches('[role=alert]')")
	b.want("(r => r.top >= 0 && r.bottom <= innerHeight)(document.activeElement.getBoundingClientRect())")

	b.visit("/bare?state=rejected")
	b.reads("rejected by eleanor.fitzgerald@harbour.example just now · Billing has halved it")
	b.want("[...document.querySelectorAll('.tabs a, .who, .who *')].every(e => e.getBoundingClientRect().right <= innerWidth - 16)")
	b.look("settled")
}

func TestAReasonInAnyScriptReadsAsItWasWritten(t *testing.T) {
	b := browse(t)
	const honest = "❤\ufe0f 👩\u200d💻 10\u00a0€ می\u200cخواهم"
	id := b.lose(race{agent: total(90), rival: status("held"), reason: honest})
	for _, query := range []string{"", "?review=" + id} {
		b.visit("/bare" + query)
		b.reads(honest)
		b.want("!document.querySelector('.code')")
	}
	b.paste(honest + " pay \u202e001")
	b.load(200, click("#reject button"))
	b.reads(honest + " pay U+202E001")
}

func TestARejectedReviewSaysWhenWhatAndWhoWroteOutside(t *testing.T) {
	b := browse(t)
	b.ensure(101)
	b.visit("/bare?review=" + b.refund(t.Context(), 101))
	b.look("held")
	b.sql("UPDATE orders SET note = 'by hand', version = version + 1")
	b.paste("It was signed for.")
	b.load(200, click("#reject button"))
	for _, phrase := range []string{"Held by the rule refund", "Closed just now, on ", "Proposed a change to status, total.", "Written outside occ"} {
		b.reads(phrase)
	}
	b.look("closed")
}

func TestAColumnThatAlreadyHasTheProposedValueIsNoConflict(t *testing.T) {
	b := browse(t)
	b.visit("/bare?review=" + b.lose(race{agent: func(o *Order) { o.Status, o.Total = "paid", 90 }, rival: status("paid")}))
	b.reads("already set")
	b.want("!document.querySelector('.clash, [type=checkbox]')")
	if b.load(200, click("#approve button")); b.order().Total != 90 {
		t.Errorf("the order is %+v", b.order())
	}
}

func TestTheTableFilterOffersTheTables(t *testing.T) {
	b := browse(t)
	b.merge()
	b.sql("CREATE TABLE invoices (id INTEGER PRIMARY KEY)")
	b.visit("/bare?table=invoices")
	b.want("[...document.querySelector('select').options].map(o => o.text).join() == 'any,orders,invoices'")
	b.reads("No open review matches")
	b.do(chromedp.Focus(chromedp.CSS("select")), chromedp.KeyEvent("o"))
	b.load(200, click(".filters button"))
	b.reads("Work on orders 101")
}

func TestAReviewerGoesThroughTheRowsOfAWork(t *testing.T) {
	b := browse(t)
	id := b.merge()
	b.write(104, status("paid"))
	b.visit("/bare?review=" + id)
	b.want("document.querySelectorAll('.row').length == 5")
	b.load(200, click(".row:has(.clash) header a"))
	b.reads("Since the agent read orders 104")
	b.look("work")
	b.reads("This can no longer be approved")
	b.write(104, status("pending"))
	b.visit("/bare?review=" + id)
	b.load(200, click("#approve button"))
	b.wantState(id, occ.ReviewApproved)
	b.look("work-approved")
}
