package occreview_test

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
)

var screenshots = flag.String("screenshots", "", "a `directory` to save a picture of each state of the page in")

// A browser is headless Chromium, in front of a shop's page.
type browser struct {
	*shop
	ctx  context.Context
	base string
}

func (s *shop) browse() *browser {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path == "" {
			path, _ = exec.LookPath(name)
		}
	}
	if path == "" && os.Getenv("CI") == "true" {
		s.Fatal("chromium is not on PATH")
	} else if path == "" {
		s.Skip("chromium is not on PATH")
	}

	mux := http.NewServeMux()
	mux.Handle("/bare", s.page)
	mux.Handle("/admin/reviews/", http.StripPrefix("/admin/reviews", s.page))
	server := httptest.NewServer(mux)
	s.Cleanup(server.Close)

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	for _, name := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.Context()), 3*time.Minute)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	s.Cleanup(cancel)
	b := &browser{s, ctx, server.URL}
	b.do()
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

// load takes steps that end on a new page.
func (b *browser) load(status int64, steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	r, err := chromedp.RunResponse(b.ctx, steps...)
	if b.must(err); r.Status != status {
		b.Fatalf("%s has status %d, want %d", r.URL, r.Status, status)
	}
}

func (b *browser) visit(path string) {
	b.Helper()
	b.load(200, chromedp.Navigate(b.base+path))
}

func (b *browser) holds(expression string) bool {
	b.Helper()
	ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
	b.must(err)
	return ok
}

func (b *browser) want(expression string) {
	b.Helper()
	if !b.holds(expression) {
		b.Errorf("this does not hold: %s", expression)
	}
}

func (b *browser) reads(phrase string) {
	b.Helper()
	b.want("document.body.innerText.includes(" + strconv.Quote(phrase) + ")")
}

func (b *browser) tabTo(selector string) {
	b.Helper()
	for range 30 {
		if b.do(chromedp.KeyEvent(kb.Tab)); b.holds("document.activeElement.matches(" + strconv.Quote(selector) + ")") {
			b.want("getComputedStyle(document.activeElement).outlineStyle == 'solid'")
			return
		}
	}
	b.Fatalf("the Tab key does not reach %s", selector)
}

// look checks the page on a phone and on a desk, in both colour schemes.
func (b *browser) look(name string) {
	b.Helper()
	for _, width := range []int64{360, 1100} {
		for scheme, background := range map[string]string{"light": "rgb(245, 246, 248)", "dark": "rgb(16, 19, 24)"} {
			b.do(chromedp.EmulateViewport(width, 600))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			b.must(err)
			b.want("getComputedStyle(document.body).backgroundColor == '" + background + "' // " + name)
			b.want("document.documentElement.scrollWidth <= innerWidth // " + name)
			if *screenshots != "" {
				png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				b.must(err)
				b.must(os.WriteFile(filepath.Join(*screenshots, name+"-"+strconv.FormatInt(width, 10)+"-"+scheme+".png"), png, 0o600))
			}
		}
	}
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func TestAReviewerApprovesByKeyboardWhileTheRowMoves(t *testing.T) {
	b := newShop(t, "card").browse()
	id := b.lose(race{agent: total(90), rival: total(50)})

	b.visit("/admin/reviews/")
	b.tabTo(".reviews a")
	b.load(200, chromedp.KeyEvent(kb.Enter))
	b.want("!document.forms.approve.checkValidity()")
	b.tabTo("[name=overwrite]")
	b.do(chromedp.KeyEvent(" "))
	b.tabTo("#approve button")

	b.write(101, total(7777))
	b.load(409, chromedp.KeyEvent(kb.Enter))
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
	if b.wantState(id, occ.ReviewApproved); b.order().Total != 90 {
		t.Errorf("the order is %+v", b.order())
	}

	b.load(200, chromedp.KeyEvent(kb.Enter)) // the way back has the focus
	b.reads("Nothing is waiting")
	b.look("empty")
}

func TestAReviewerFiltersAndRejectsByPointer(t *testing.T) {
	b := newShop(t).browse()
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
	b.look("review")

	b.want("!document.forms.reject.checkValidity()")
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
	b := newShop(t).browse()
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
	b.load(422, click("#approve button"))
	b.reads("cancelled is final")
	b.look("violation")

	b.visit("/bare?review=" + b.lose(race{id: 102, deletes: true, rival: status("paid")}))
	b.look("delete")
	dbtest.Exec(t, b.pool, "DELETE FROM orders WHERE id = 102")
	b.load(200, chromedp.Reload())
	b.reads("The row has been deleted")
	b.look("gone")
	b.load(404, chromedp.Navigate(b.base+"/bare?review=1"))
	b.look("missing")
}
