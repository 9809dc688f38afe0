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

// Whether a target is met depends on the machine, so this does not ask.
func TestEveryLoadAddsUpOnSQLiteAndIsWrittenBetweenTheMarkers(t *testing.T) {
	docs := filepath.Join(t.TempDir(), "docs")
	path := filepath.Join(docs, "benchmarks.md")
	original, err := os.ReadFile("../docs/benchmarks.md")
	must(t, err)
	must(t, os.Mkdir(docs, 0o755))
	must(t, os.WriteFile(path, original, 0o644))

	must(t, run(t.Context(), []string{"-quick", "-nofsync", "-engines=sqlite", "-write", "-root", filepath.Dir(docs)}, t.Output()))

	page, err := os.ReadFile(path)
	must(t, err)
	before, rest, _ := strings.Cut(string(page), beginMarker)
	results, after, _ := strings.Cut(rest, endMarker)
	if !strings.HasPrefix(string(original), before+beginMarker) || !strings.HasSuffix(string(original), endMarker+after) {
		t.Error("the text outside the markers changed")
	}
	if !strings.Contains(results, "`scripts/bench -engines sqlite -nofsync -quick`") {
		t.Error("the results do not say how they were measured")
	}
	for _, l := range loads {
		if !strings.Contains(results, "| "+l.title) {
			t.Errorf("load %s has no line", l.name)
		}
	}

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
