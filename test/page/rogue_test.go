package page

import (
	"bufio"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// serveRogue starts the service example with its rogue agent, and points the browser at it, signed in as olga.
func (b *browser) serveRogue() {
	binary := filepath.Join(b.TempDir(), "service")
	if out, err := exec.CommandContext(b.Context(), "go", "-C", "../..", "build", "-o", binary, "./examples/service").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	service := exec.CommandContext(b.Context(), binary, "--rogue", "--addr", "127.0.0.1:0")
	service.Cancel = func() error { return service.Process.Signal(os.Interrupt) }
	service.Stderr, service.WaitDelay = b.Output(), 10*time.Second
	banner, err := service.StdoutPipe()
	b.must(err)
	b.must(service.Start())
	b.Cleanup(func() { _ = service.Wait() })
	line, err := bufio.NewReader(banner).ReadString('\n')
	b.must(err)

	signedIn := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: strings.Split(line, "/")[2]})
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer olga")
	}})
	b.Cleanup(signedIn.Close)
	b.base = signedIn.URL
}

func TestThePersonOnCallCleansUpAfterTheExamplesRogueAgent(t *testing.T) {
	b := browse(t)
	b.serveRogue()

	// Stop it from holding others up.
	b.visit("/reviews/")
	b.load(200, click(`.bar [href="?tab=contention"]`))
	for !b.holds("document.body.innerText.includes('1 waiting')") { // the waiter may start after the banner
		b.load(200, chromedp.Reload())
	}
	b.reads("bot-7 took it just now")
	b.reads("3 conflicts")
	b.look("contention")
	b.load(200, click("#turns button"))
	b.focuses("[role=status]", "Evicted")
	b.reads("No row is claimed")

	// Find what it wrote.
	b.load(200, click(`.bar [href="?tab=activity"]`))
	b.reads(`evicted the lease of "bot-7" and the turn of "bot-7"`)
	b.do(chromedp.SendKeys(chromedp.CSS("[name=actor]"), "bot-7"))
	b.load(200, click(".filters button"))
	b.reads("12 writes")
	b.reads("total_cents 5000 → 3000")
	b.look("activity")

	b.load(200, click("#plan"))
	b.reads("9 operations can be reverted, and 2 more with an override")
	b.reads("total_cents 3000 → 5000")
	b.want("!document.querySelector('script')")
	b.look("plan")
	b.do(click("[name=override]"))
	b.load(200, click("#revert button"))
	b.focuses("[role=alert]", "Say why first")
	b.do(click("[name=override]"))
	b.paste("Incident 12")
	b.load(200, click("#revert button"))
	b.focuses("[role=status]", "11 operations reverted")
	b.reads("Changed since: pricing wrote example_orders 105")
	b.look("reverted")

	for order, want := range map[string]string{
		"104": `"status":"approved","total_cents":5000`, // with the approval that came later
		"105": `"total_cents":3550`,                     // which pricing has built on
		"112": `"status":"pending"`,                     // cancelled
		"114": `"total_cents":10000`,                    // deleted
		"115": `"status":"approved"`,                    // by the agent that had waited
	} {
		b.visit("/orders/" + order)
		b.reads(want)
	}
	b.visit("/reviews/?tab=activity&table=example_orders&key=116") // placed by the rogue agent
	b.reads("Delete example_orders 116 a revert")
}
