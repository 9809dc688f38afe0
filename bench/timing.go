package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/occkit/occkit/occ"
)

// This file is `scripts/bench -features`. It times what features.go lists and what crowds.go does,
// by themselves and with no peer.

// featuresName names their tables in docs/benchmarks.md.
const featuresName = "features"

// A featureSize says how much of the timing is run.
type featureSize struct {
	// block is how long each feature is repeated.
	block time.Duration
	// entries is the length of a row's history, and reviews the number that are open.
	entries, reviews int
	waiters, leased  int
}

var (
	fullFeatures  = featureSize{block: 200 * time.Millisecond, entries: 5000, reviews: pageSize, waiters: 100_000, leased: 10_000}
	quickFeatures = featureSize{entries: 150, reviews: 3, waiters: 200, leased: 20}
)

// A timing is one run of -features.
type timing struct {
	*report
	size    featureSize
	command string // the path of the occ command
	out     io.Writer
	// features and crowds get a column for each engine.
	features, crowds table
}

// timeFeatures times the features on each engine, and writes them to the docs if it is told to.
func timeFeatures(ctx context.Context, r *report, dir string, out io.Writer) error {
	t := &timing{report: r, size: fullFeatures, command: filepath.Join(dir, "occ"), out: out}
	if r.quick {
		t.size = quickFeatures
	}
	t.features.columns = []string{"With 5 columns; with 200", "Through"}
	t.crowds.columns = []string{"In a crowd, with 5 columns"}

	build := exec.CommandContext(ctx, "go", "build", "-o", t.command, "./cmd/occ") //nolint:gosec // into a directory of our own
	build.Dir, build.Stderr = r.root, os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("build the occ command: %w", err)
	}
	for _, e := range r.engines {
		if err := t.timeEngine(ctx, e, dir); err != nil {
			return fmt.Errorf("%s: %w", e.title, err)
		}
	}
	results := t.features.markdown() + "\n" + t.crowds.markdown() + "\n" + r.setting() + "\n"
	fmt.Fprint(out, "\n", results)
	if !r.write {
		return nil
	}
	return r.replaceInPage(featuresName, results)
}

func (t *timing) timeEngine(ctx context.Context, e engine, dir string) (err error) {
	s, err := startServer(ctx, e, dir, t.options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	t.servers = append(t.servers, s.description)
	fmt.Fprintf(t.out, "\n===== %s\n", s.description)

	narrow, err := timeWidth[account](ctx, t, s)
	if err != nil {
		return err
	}
	wide, err := timeWidth[wideAccount](ctx, t, s)
	if err != nil {
		return err
	}
	t.features.columns = append(t.features.columns, e.title)
	for i, f := range narrow {
		t.features.extend(duration(f.median)+"; "+duration(wide[i].median), f.name, f.through)
	}
	t.crowds.columns = append(t.crowds.columns, e.title)
	return s.withDatabase(ctx, t.size.waiters, func(db *database) error { return t.timeCrowds(ctx, db) })
}

// extend adds a cell to the row that begins with some labels, which it starts if there is none.
func (t *table) extend(cell string, labels ...string) {
	at := slices.IndexFunc(t.rows, func(row []string) bool { return slices.Equal(row[:len(labels)], labels) })
	if at < 0 {
		at = len(t.rows)
		t.add(labels...)
	}
	t.rows[at] = append(t.rows[at], cell)
}

// withDatabase calls fn with a new database of so many accounts.
func (s *server) withDatabase(ctx context.Context, accounts int, fn func(*database) error) error {
	t := &trial{server: s}
	db, err := t.database(ctx, accounts)
	if err == nil {
		err = fn(db)
	}
	const verify = false // each call checks its own answer instead
	return errors.Join(err, t.finish(ctx, verify))
}

// A timedFeature is a feature with what one run of it costs.
type timedFeature struct {
	feature
	cost
}

// timeWidth times all features on a table of Rows.
func timeWidth[Row anyAccount](ctx context.Context, t *timing, on *server) (timed []timedFeature, _ error) {
	ctx = occ.WithActor(ctx, actor)
	err := on.withDatabase(ctx, t.size.entries, func(db *database) error {
		if err := errors.Join(widen[Row](ctx, db), db.addHistory(ctx, rowWithHistory)); err != nil {
			return err
		}
		s, err := openService[Row](ctx, db)
		if err != nil {
			return err
		}
		if err := s.serve(); err != nil {
			return err
		}
		defer s.server.Close()
		var review string
		for i := range int64(t.size.reviews) {
			if review, err = s.hold(ctx, firstRowInReview+i); err != nil {
				return err
			}
		}
		ctx := pprof.WithLabels(ctx, pprof.Labels("engine", db.name))
		timed, err = t.timeEach(ctx, len(s.queries.columns)-1, s.features(t.command, t.size.entries, review))
		return err
	})
	return timed, err
}

// addHistory gives one account as many audit entries as there are accounts.
func (db *database) addHistory(ctx context.Context, id int64) error {
	entries := fmt.Sprintf(`INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after,
			actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
		SELECT %[1]s, 'accounts', '%[2]d', 'update', id, id + 1, '%[3]s', '%[4]s', '', FALSE, 1, '', '["balance"]', '', '', %[5]d
		FROM accounts ORDER BY id`, fmt.Sprintf(db.random, 16), id, actor.ID, actor.Model, time.Now().UnixMicro())
	version := fmt.Sprintf("UPDATE accounts SET version = (SELECT MAX(version_after) FROM occ_audit) WHERE id = %d", id)
	return execute(ctx, db.admin, append([]string{entries, version}, db.settle("accounts, occ_audit")...)...)
}

func (t *timing) timeEach(ctx context.Context, columns int, features []feature) (timed []timedFeature, _ error) {
	details := table{columns: []string{fmt.Sprintf("With %d columns", columns), "Through", "Time", "CPU", "Allocations"}}
	for _, f := range features {
		c, err := measure(ctx, t.size.block, f.run)
		if err != nil {
			return nil, fmt.Errorf("%s, through %s: %w", strings.ToLower(f.name), f.through, err)
		}
		timed = append(timed, timedFeature{f, c})
		details.add(f.name, f.through, duration(c.median), duration(c.cpuSeconds), whole(c.allocations))
	}
	fmt.Fprintln(t.out)
	details.print(t.out)
	return timed, nil
}

// A cost is that of one run.
type cost struct {
	median, mean float64 // in seconds
	// These are means too, of all that this process has done meanwhile.
	cpuSeconds, allocations float64
}

// measure runs something twice to warm it up, and then for a block, and three times at least.
func measure(ctx context.Context, block time.Duration, run func(ctx context.Context, n int64) error) (cost, error) {
	const warmUps, leastRuns = 2, 3
	for n := range int64(warmUps) {
		if err := run(ctx, n+1); err != nil {
			return cost{}, err
		}
	}
	var (
		seconds       sample
		before, after runtime.MemStats
	)
	runtime.ReadMemStats(&before)
	cpuBefore, began := cpuTime(), time.Now()
	for n := int64(warmUps + 1); len(seconds) < leastRuns || time.Since(began) < block; n++ {
		start := time.Now()
		if err := run(ctx, n); err != nil {
			return cost{}, err
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	cpu, elapsed := cpuTime()-cpuBefore, time.Since(began)
	runtime.ReadMemStats(&after)
	runs := float64(len(seconds))
	return cost{
		median:      seconds.median(),
		mean:        elapsed.Seconds() / runs,
		cpuSeconds:  cpu.Seconds() / runs,
		allocations: float64(after.Mallocs-before.Mallocs) / runs,
	}, nil
}

// cpuTime returns how long this process has run so far, on all cores.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
