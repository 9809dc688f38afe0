package page

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

func (b *browser) hasDraft(draft string) {
	b.Helper()
	b.want("document.querySelector('#reason').value == " + strconv.Quote(draft))
}

func (b *browser) back(to string) {
	b.Helper()
	b.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	b.await("document.readyState == 'complete' && " + to)
}

func TestBackAndReloadNeverSendAFormAgain(t *testing.T) {
	b := browse(t)
	id := b.lose(race{agent: total(90), rival: status("held")})
	other := b.tab()
	b.visit("/bare?review=" + id)
	other.visit("/bare?review=" + id)
	b.load(200, click("#approve button"))
	other.paste("No.")
	other.load(200, click("#reject button"))
	other.load(200, click(".bar a"))
	other.back("document.body.innerText.includes('Approved by dana')")
	other.load(200, chromedp.Reload())

	// An approval that failed would pass now, if it were sent again.
	id = b.lose(race{id: 102, agent: total(90), rival: status("held")})
	b.visit("/admin/reviews/?review=" + id)
	b.sql("CREATE TRIGGER outage BEFORE UPDATE ON orders BEGIN SELECT RAISE(ABORT, 'not now'); END")
	b.load(200, click("#approve button"))
	b.reads("Nothing was written")
	b.sql("DROP TRIGGER outage")
	b.load(200, chromedp.Reload())
	if b.wantState(id, occ.ReviewOpen); b.posts.Load() != 3 {
		t.Errorf("three clicks made %d posts", b.posts.Load())
	}
}

func TestAReloadAfterSigningInAgainApprovesNothing(t *testing.T) {
	b := browse(t)
	var signedOut atomic.Bool
	b.mount(occreview.Config{Authorize: func(*http.Request) (string, error) {
		if signedOut.Load() {
			return "", errors.New("the session has ended")
		}
		return "dana", nil
	}})
	id := b.lose(race{agent: total(90), rival: status("held")})
	b.visit("/bare?review=" + id)
	signedOut.Store(true)
	b.do(click("#approve button"))
	b.await("location.search.includes('refused') && document.body.innerText.includes('You may not do this')")
	signedOut.Store(false)
	b.load(200, chromedp.Reload())
	b.wantState(id, occ.ReviewOpen)
}

func TestAPersonWhoAnswersTwiceIsToldSo(t *testing.T) {
	b := browse(t)
	id := b.lose(race{agent: total(90), rival: status("held")})
	older := b.tab()
	older.visit("/bare?review=" + id)
	b.write(101, note("Gift wrap."))
	b.visit("/bare?review=" + id)
	b.load(200, click("#approve button"))
	b.want("!document.querySelector('[role=alert]')")
	older.load(200, click("#approve button"))
	older.reads("You have already approved this")
	older.look("twice")

	// Of a double click's two posts, the browser shows the answer to the second.
	id = b.lose(race{agent: total(80), rival: status("paid")})
	b.visit("/bare?review=" + id)
	b.paste("Too cheap.")
	b.accepts(id, "action=reject&reason=Too+cheap.")
	b.load(200, click("#reject button"))
	b.reads("You have already rejected this")
	b.want("!document.body.innerText.includes('changed nothing')")
}

func TestADraftedReasonOutlivesEveryRefusal(t *testing.T) {
	b := browse(t)
	id := b.lose(race{agent: total(90), rival: status("held")})
	b.visit("/admin/reviews/?review=" + id)
	draft := "Ask “billing” first;\n</textarea> 🙂 " + strings.Repeat("It is not clear to me. ", 80) + "Thanks."
	b.paste(draft)
	b.write(101, status("cancelled"))
	for _, refusal := range []string{"The row changed", "cancelled is final: the order on card-0 has been cancelled"} {
		b.load(200, click("#approve button"))
		b.reads(refusal)
		b.hasDraft(draft)
	}
	b.load(200, click("#reject button"))
	if r := b.wantState(id, occ.ReviewRejected); r.Note != draft {
		t.Errorf("of %d bytes, the note has %d", len(draft), len(r.Note))
	}
}

func TestAReasonThatIsBlankOrTooLongIsRefusedAndNeverCutUnsaid(t *testing.T) {
	b := browse(t)
	id := b.lose(race{agent: total(90), rival: total(50)})
	try := func(reason, answer string) {
		t.Helper()
		b.visit("/bare?review=" + id)
		b.paste(reason)
		b.load(200, click("#reject button"))
		b.reads(answer)
	}
	try("\u200b", "A rejection needs a reason")
	long := strings.Repeat("No. ", 2000) + "Never."
	try(long, "Shorten the reason")
	b.hasDraft(long)

	var noise strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); noise.Len() < 20_000; {
		fmt.Fprint(&noise, random.Uint64())
	}
	try(noise.String(), "Only the start of your reason could be kept")
	b.back("!location.search.includes('refused')")
	b.await("document.querySelector('#reason').value.length == " + strconv.Itoa(noise.Len()))
	b.wantState(id, occ.ReviewOpen)
}

func TestANameThatIsTooLongIsNotBlamedOnTheDatabase(t *testing.T) {
	b := browse(t)
	b.mount(occreview.Config{Authorize: func(*http.Request) (string, error) { return strings.Repeat("é", 128), nil }})
	b.visit("/bare?review=" + b.lose(race{agent: total(90), rival: status("held")}))
	b.paste("No.")
	for _, button := range []string{"#approve button", "#reject button"} {
		b.load(200, click(button))
		b.reads("Your name cannot be recorded")
	}
	b.look("name")
}
