package agents

import (
	"bufio"
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
)

const compiler = "node_modules/typescript/bin/tsc"

var compileOnce = sync.OnceValues(func() ([]byte, error) {
	return exec.CommandContext(context.Background(), "node", compiler).CombinedOutput()
})

// compile makes dist/ from the programs in this directory.
func compile(t *testing.T) {
	t.Helper()
	need(t, "node")
	if _, err := os.Stat(compiler); err != nil && os.Getenv("CI") != "true" {
		t.Skip("run npm ci in this directory, as scripts/test does")
	}
	if out, err := compileOnce(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestALongIDSurvivesAClientWhoseNumbersAreFloats(t *testing.T) {
	compile(t)
	const id = "912345678901234567"
	dbtest.EachEngine(t, func(t *testing.T, s dbtest.Server) {
		if s.Engine != dburl.SQLite && os.Getenv("CI") != "true" {
			t.Skip("only the full matrix starts a service on each engine for this")
		}
		t.Parallel()
		database := s.NewURL(t)
		service := "http://" + start(t, "--db", database)
		dbtest.Exec(t, dbtest.Open(t, database), "INSERT INTO example_orders (id, tenant_id, total_cents) VALUES ("+id+", 'globex', 500)")
		out, err := exec.CommandContext(within(t, 2*time.Minute), "node", "dist/long_id.js", service+"/mcp", id).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	})
}

func TestTwoTypeScriptAgentsSeeAnOrderThrough(t *testing.T) {
	compile(t)
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		t.Parallel()
		service := "http://" + start(t, "--db", s.NewURL(t), "--lease", "5s")
		runJob(t, service, "ann", "dist/job.js", service+"/mcp")
	})
}

// runJob runs a program to its last line, which must be "done". For each line such as "approve ID", a
// reviewer does that on the service's review page.
func runJob(t *testing.T, service, reviewer string, args ...string) {
	t.Helper()
	job := exec.CommandContext(within(t, 2*time.Minute), "node", args...)
	job.Stderr = t.Output()
	out, err := job.StdoutPipe()
	must(t, err)
	must(t, job.Start())
	var last string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		last = lines.Text()
		if action, id, ok := strings.Cut(last, " "); ok {
			settle(t, service+"/reviews/?review="+id, reviewer, action)
		}
	}
	if err := job.Wait(); err != nil || last != "done" {
		t.Fatalf("the job ended with %q, %v", last, err)
	}
}

var hiddenInput = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)"`)

// settle plays the person, on the review page.
func settle(t *testing.T, page, reviewer, action string) {
	t.Helper()
	send := func(method string, form url.Values) string {
		r, err := http.NewRequestWithContext(within(t, time.Minute), method, page, strings.NewReader(form.Encode()))
		must(t, err)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.SetBasicAuth(reviewer, "")
		res, err := http.DefaultClient.Do(r)
		must(t, err)
		defer func() { _ = res.Body.Close() }()
		body, err := io.ReadAll(res.Body)
		if err != nil || res.StatusCode != http.StatusOK {
			t.Fatalf("%s %s gives %s, %v", method, page, res.Status, err)
		}
		return string(body)
	}
	form := url.Values{"action": {action}}
	for _, input := range hiddenInput.FindAllStringSubmatch(send(http.MethodGet, nil), -1) {
		form.Set(input[1], html.UnescapeString(input[2]))
	}
	if action == "reject" {
		form.Set("reason", "Once is enough.")
	}
	send(http.MethodPost, form)
}
