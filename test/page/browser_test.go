package page

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdpage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/occkit/occkit/internal/dbtest"
)

var screenshots = flag.String("screenshots", "", "a `directory` to save a picture of each state of the page in")

// A browser is headless Chromium, in front of a shop's page.
type browser struct {
	*shop
	ctx   context.Context
	base  string
	posts *atomic.Int64 // that the server has had
}

// chromium starts one browser for all the tests, and returns nil if there is none.
var chromium = sync.OnceValues(func() (context.Context, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0),
			// The browser's own address bar is a web page too, and would take a quarter of the tests' CPU time.
			chromedp.Flag("disable-features", "Translate,BlinkGenPropertyTrees,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI"),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
		for _, name := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
			options = append(options, chromedp.Flag(name, true))
		}
		ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, closeTab := chromedp.NewContext(ctx)
		quit = func() { closeTab(); stop() }
		return ctx, chromedp.Do(ctx)
	}
	return nil, nil
})

var quit = func() {}

func TestMain(m *testing.M) {
	m.Run()
	quit()
}

// browse returns the one tab that the tests share, since a new one costs a process. So no two
// tests that browse may run at once.
func browse(t *testing.T, hide ...string) *browser {
	ctx, err := chromium()
	switch {
	case err != nil:
		t.Fatal(err)
	case ctx == nil && os.Getenv("CI") == "true":
		t.Fatal("chromium is not on PATH")
	case ctx == nil:
		t.Skip("chromium is not on PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(cancel)

	b := &browser{shop: newShop(t, dbtest.SQLite, hide...), ctx: ctx, posts: new(atomic.Int64)}
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			b.posts.Add(1)
		}
		b.page.ServeHTTP(w, r)
	})
	mux := http.NewServeMux()
	mux.Handle("/bare", page)
	mux.Handle("/admin/reviews/", http.StripPrefix("/admin/reviews", page))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	b.base = server.URL
	b.do(chromedp.EmulateViewport(800, 600))
	return b
}

// tab opens another tab.
func (b *browser) tab() *browser {
	tab := *b
	var cancel context.CancelFunc
	tab.ctx, cancel = chromedp.NewContext(b.ctx)
	b.Cleanup(cancel)
	tab.do()
	return &tab
}

// front raises the tab, since one in the background is not drawn.
func (b *browser) front() {
	b.Helper()
	_, err := chromedp.Call(b.ctx, cdpage.BringToFront, struct{}{})
	b.must(err)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.front()
	b.must(chromedp.Do(b.ctx, steps...))
}

// load takes steps that end on a new page.
func (b *browser) load(status int64, steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.front()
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

// await waits for what a page does by itself, across any navigation.
func (b *browser) await(expression string) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		if ok, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](expression)); ok {
			return
		} else if ctx.Err() != nil {
			b.Fatalf("this never came to hold: %s", expression)
		}
	}
}

// paste puts text in the reason's box, as the clipboard does.
func (b *browser) paste(text string) {
	b.Helper()
	b.do(chromedp.Focus(chromedp.CSS("#reason")))
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	b.must(err)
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
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{360, "dark"}, {390, "light"}, {1100, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 600))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		b.must(err)
		background := map[string]string{"light": "rgb(245, 246, 248)", "dark": "rgb(16, 19, 24)"}[screen.scheme]
		b.want("getComputedStyle(document.body).backgroundColor == '" + background + "' // " + name)
		b.want("document.documentElement.scrollWidth <= innerWidth // " + name)
		b.picture(name + "-" + strconv.FormatInt(screen.width, 10))
	}
}

// picture saves a picture of the whole page, if the flag asks for that.
func (b *browser) picture(name string) {
	b.Helper()
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	b.must(err)
	b.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o600))
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}
