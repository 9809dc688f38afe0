package page

import (
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/occkit/occkit/occ"
)

// sees checks that an element is wholly on the screen.
func (b *browser) sees(selector string) {
	b.Helper()
	b.want("(r => r.top >= 0 && r.bottom <= innerHeight)(document.querySelector(" + strconv.Quote(selector) + ").getBoundingClientRect())")
}

// focuses waits until the page has given the focus to an element with some text.
func (b *browser) focuses(selector, text string) {
	b.Helper()
	b.await("document.activeElement.matches(" + strconv.Quote(selector) + ") && document.activeElement.innerText.includes(" + strconv.Quote(text) + ")")
}

func TestAnOnCallPersonWorksThroughAQueueOf40(t *testing.T) {
	b := browse(t)
	ids := b.queue(40)
	b.write(39, total(90000))
	b.visit("/admin/reviews/?table=orders")
	b.reads("Open 40")
	b.reads("total 95000 → 76000 (−19000)")
	b.reads("orders 39 stale cannot be approved")
	b.look("queue")

	// Settle one far down the list, go on by one key, and come back to the same place.
	b.load(200, click(`.reviews a[href*="`+ids[19]+`"]`))
	b.reads("76000 (−19000)")
	b.paste("Agreed with sales.")
	b.load(200, click("#approve button"))
	b.reads("Agreed with sales.")
	b.focuses("#next", "Next open review")
	b.load(200, chromedp.KeyEvent(kb.Enter))
	b.reads("Update orders 19 open")
	b.paste("Ask for 10%.")
	b.load(200, click("#send-back button"))
	b.reads("Sent back by dana")
	b.load(200, click(".back"))
	b.focuses(".reviews a", "orders 18")
	b.sees(":focus")

	// Reject all of the second page, which empties it.
	b.load(200, click("[rel=next]"))
	b.load(200, click(".tools a"))
	b.want("document.querySelectorAll('.pick :checked').length == 13")
	b.must(b.db.Reject(t.Context(), ids[0], "eli", "A duplicate."))
	b.paste("The sale is over.")
	b.load(200, click("#bulk [value=reject]"))
	for _, phrase := range []string{"12 reviews rejected, and 1 not", "Update orders 1: it was already closed", "This is the first page", "Open 25", "Rejected 13"} {
		b.reads(phrase)
	}
	b.want("document.querySelectorAll('.reviews li').length == 25 && document.querySelector('[name=table]').value == 'orders'")

	// On a phone, the form is at hand as soon as a review is selected.
	b.do(chromedp.EmulateViewport(390, 700), click(".pick input"))
	b.sees("#bulk")
	b.picture("selected")
	b.paste("Not yet.")
	b.do(chromedp.Focus(chromedp.CSS(".pick input")), chromedp.KeyEvent(kb.Enter))
	b.load(200, click("#bulk [value=reject]"))
	b.wantState(ids[39], occ.ReviewRejected) // and not sent back by that Enter
}

func TestAReviewerEditsAnActionOnAPhone(t *testing.T) {
	b := browse(t)
	id := b.askRefund("Sorry for the delay.")
	b.refund(t.Context(), 101)
	b.do(chromedp.EmulateViewport(390, 600))
	b.visit("/admin/reviews/?review=" + id)
	b.reads("Also waiting on these rows")

	retype := func(text string) {
		t.Helper()
		b.do(chromedp.Evaluate[chromedp.Void](`(e => { e.focus(); e.select() })(document.querySelector('[name="input.Cents"]'))`), chromedp.KeyEvent(text))
		b.load(200, chromedp.KeyEvent(kb.Enter)) // which previews, and never approves
	}
	retype("6,00")
	b.focuses("[role=alert]", "This does not fit the field")
	b.sees("[role=alert]")
	b.sees("[aria-invalid]")
	b.picture("unfit")
	retype("600")
	b.reads("800 → 600 (−200)")
	b.look("edited")
	b.do(chromedp.EmulateViewport(390, 600))
	b.load(200, click("#send-back button"))
	b.focuses("[role=alert]", "needs a reason")
	b.sees("[role=alert]")
	b.sees("#reason")
	b.picture("no-reason")

	b.write(101, status("rush"))
	b.load(200, click("#approve button"))
	b.focuses("[role=alert]", "The effect changed while you were looking")
	b.reads("250 (−700)")
	b.picture("new-preview")
	b.load(200, click("#approve button"))
	b.reads("The action ran with their edit: Cents 800 → 600")
	b.picture("action-approved")
	b.wantRefunded(250, 600)
}

func TestAFieldThatNobodyTouchedIsNoEditWhateverItHolds(t *testing.T) {
	b := browse(t)
	b.write(101, total(950))
	refund := b.defineRefund()
	const markup = `</textarea>"><img src=x>`
	for _, memo := range []string{"\n two\nlines " + markup, "a\r\nb\r" + markup, " \t\u202e\u0085\u2028" + markup} {
		id := b.held(refund.Run(t.Context(), Refund{Order: 101, Cents: 800, Memo: memo}, agent))
		b.visit("/bare?review=" + id)
		b.load(200, click("[value=preview]"))
		b.want("!document.querySelector('img') && !location.search.includes('edit') // " + strconv.Quote(memo))
	}
}

func TestARefusalKeepsItsDetailsAfterAPostInAnotherTab(t *testing.T) {
	b := browse(t)
	b.visit("/bare?review=" + b.lose(race{agent: total(90), rival: status("cancelled")}))
	b.paste("Ask billing.")
	b.load(200, click("#approve button"))

	other := b.tab()
	other.visit("/bare?review=" + b.lose(race{id: 102, agent: total(90), rival: status("held")}))
	other.paste(strings.Repeat("No. ", 2000))
	other.load(200, click("#reject button"))
	other.reads("Shorten the reason")
	other.do(chromedp.Evaluate[chromedp.Void]("document.querySelector('#reason').value = 'No.'"))
	other.load(200, click("#reject button"))
	other.reads("Rejected by dana")

	b.load(200, chromedp.Reload())
	b.reads("cancelled is final: the order on card-0 has been cancelled")
	b.hasDraft("Ask billing.")
}
