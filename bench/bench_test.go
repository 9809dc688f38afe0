package main

import (
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestMain(m *testing.M) {
	if _, ok := os.LookupEnv(agentsVariable); ok {
		main()
		return
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// copyOfPage returns a checkout that has only docs/benchmarks.md, and that page.
func copyOfPage(t *testing.T) (root, page string) {
	root = t.TempDir()
	original, err := os.ReadFile("../docs/benchmarks.md")
	must(t, err)
	must(t, os.Mkdir(filepath.Join(root, "docs"), 0o755))
	must(t, os.WriteFile(filepath.Join(root, "docs", "benchmarks.md"), original, 0o644))
	return root, string(original)
}

// cutTable returns what a page has between the markers of a name, and the page without that.
func cutTable(t *testing.T, page, name string) (table, rest string) {
	t.Helper()
	begin, end := markers(name)
	before, following, _ := strings.Cut(page, begin)
	table, after, found := strings.Cut(following, end)
	if !found {
		t.Fatalf("the page lacks the markers of %s", name)
	}
	return table, before + after
}

// Whether a target is met depends on the machine, so this does not ask.
func TestEveryLoadAddsUpOnSQLiteAndIsWrittenBetweenTheMarkers(t *testing.T) {
	root, original := copyOfPage(t)
	docs := filepath.Join(root, "docs")
	must(t, run(t.Context(), []string{"-quick", "-nofsync", "-engines=sqlite", "-write", "-root", root}, t.Output()))

	written, err := os.ReadFile(filepath.Join(docs, "benchmarks.md"))
	must(t, err)
	page := string(written)
	for _, s := range sections {
		var results string
		results, page = cutTable(t, page, s.name)
		_, original = cutTable(t, original, s.name)
		if !strings.Contains(results, "`scripts/bench -engines sqlite -nofsync -quick`") {
			t.Errorf("section %s does not say how it was measured", s.name)
		}
		for _, l := range s.loads {
			if !strings.Contains(results, "| "+l.title) {
				t.Errorf("load %s has no line", l.name)
			}
		}
	}
	if page != original {
		t.Error("the text outside the markers changed")
	}
	cutTable(t, page, featuresName)

	svg, err := os.ReadFile(filepath.Join(docs, "img", "benchmark.svg"))
	must(t, err)
	var chart struct {
		Texts []string `xml:"text"`
	}
	must(t, xml.Unmarshal(svg, &chart))
	if !slices.Contains(chart.Texts, "GORM") {
		t.Errorf("the chart lacks GORM: %q", chart.Texts)
	}
}

func TestATableIsWrittenWholeOrNotAtAll(t *testing.T) {
	if _, err := parse([]string{"-write", "-loads=hot"}); err == nil {
		t.Error("-write takes a part of a table")
	}
	root, original := copyOfPage(t)
	o, err := parse([]string{"-write", "-root", root})
	must(t, err)
	r := &report{options: o}
	for _, l := range loads {
		r.results = append(r.results, &result{engine: postgres.title, load: l.name})
	}
	must(t, r.writeDocs())
	page, err := os.ReadFile(filepath.Join(root, "docs", "benchmarks.md"))
	must(t, err)
	if string(page) != original {
		t.Error("a table was written without two of its engines")
	}
}

func TestEachFeatureIsTimedThroughEachFrontEnd(t *testing.T) {
	var out strings.Builder
	must(t, run(t.Context(), []string{"-features", "-quick", "-nofsync", "-engines=sqlite", "-root", ".."}, &out))
	for _, label := range []string{viaGo, viaHTTP, viaMCP, viaPage, viaCommand} {
		if !strings.Contains(out.String(), "| "+label+" | ") {
			t.Errorf("nothing was timed through %s:\n%s", label, &out)
		}
	}
}

func TestAContenderThatCheatsFailsTheSums(t *testing.T) {
	runs := func(db *database, statement string) contender {
		return contender{"cheat", db, 1, bare, func(context.Context, *client) (operation, error) {
			return func(ctx context.Context, _ int64) error { return execute(ctx, db.admin, statement) }, nil
		}}
	}
	claims := func(c contender, w writes) contender {
		c.writes = w
		return c
	}
	for name, cheat := range map[string]func(*database) contender{
		"loses updates": func(db *database) contender { return runs(db, "UPDATE accounts SET balance = 1") },
		"writes twice": func(db *database) contender {
			return runs(db, "UPDATE accounts SET balance = balance + 1; UPDATE accounts SET note = ''")
		},
		"skips the audit row": func(db *database) contender { return claims(withOcc(db, bare), withAudit) },
		"skips the key":       func(db *database) contender { return claims(withOcc(db, withAudit), withKeyAudit) },
	} {
		t.Run(name, func(t *testing.T) {
			trial := &trial{server: &server{engine: sqlite, dir: t.TempDir()}}
			db, err := trial.database(t.Context(), 1)
			must(t, err)
			_, err = race{schedule: schedule{rounds: 2}, workers: 1, rows: 1}.run(t.Context(), cheat(db))
			must(t, err)
			if err := trial.finish(t.Context(), true); !errors.Is(err, errWrongSum) {
				t.Errorf("got %v, want a wrong sum", err)
			}
		})
	}
}

func TestARoundTripIsAReplyHoweverManyMessagesLedToIt(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() { // answers each two bytes with two
		defer far.Close()
		for pair := make([]byte, 2); ; {
			if _, err := io.ReadFull(far, pair); err != nil {
				return
			}
			_, _ = far.Write(pair)
		}
	}()
	conn := &linkedConn{Conn: near, link: link{trips: new(atomic.Int64)}}
	for range 3 {
		for _, step := range []func([]byte) (int, error){conn.Write, conn.Write, conn.Read, conn.Read} {
			_, err := step(make([]byte, 1))
			must(t, err)
		}
	}
	if got := conn.trips.Load(); got != 3 {
		t.Errorf("counted %d round trips, want 3", got)
	}
}

func TestEachContenderTakesEachPlaceEquallyOften(t *testing.T) {
	const n = 3
	var times [n][n]int
	for round := range 2 * n {
		for place, contender := range order(n, round) {
			times[contender][place]++
		}
	}
	if twice := [n]int{2, 2, 2}; times != [n][n]int{twice, twice, twice} {
		t.Errorf("times in each place: %v", times)
	}
}

func TestOneMissedCheckMissesTheTarget(t *testing.T) {
	var r result
	r.check(true, "0 gave up")
	r.check(false, "%v", sample{1, 2, 3, 4, 5})
	if got, want := r.verdict(), "**missed**: 0 gave up; **3.00 (2.00–4.00)**"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNewKeysLandAmongTheStoredOnes(t *testing.T) {
	ctx := t.Context()
	trial := &trial{server: &server{engine: sqlite, dir: t.TempDir()}}
	db, err := trial.database(ctx, 160)
	must(t, err)
	must(t, db.fill(ctx, 160))
	op, err := withOcc(db, withKeyAudit).open(ctx, db.client)
	must(t, err)
	must(t, op(ctx, 1))
	db.book(1, withKeyAudit)

	// Keys of one prefix and length, in 16 even heaps by their first digit.
	var heaps, smallest int
	must(t, db.admin.QueryRowContext(ctx, `SELECT COUNT(*), MIN(n) FROM
		(SELECT COUNT(*) AS n FROM occ_keys GROUP BY substr(idem_key, 1, 2), length(idem_key))`).Scan(&heaps, &smallest))
	if heaps != 16 || smallest < 99 {
		t.Errorf("the keys lie in %d heaps, the smallest of %d", heaps, smallest)
	}
	must(t, trial.finish(ctx, true))
}
