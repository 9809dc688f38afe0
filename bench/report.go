package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// A report is the whole of a run.
type report struct {
	options
	machine string
	servers []string
	results []*result
}

// A result is what one load showed on one engine.
type result struct {
	engine, load string
	details      *table
	checks       []check
	// bars and their unit are for the chart.
	bars []bar
	unit string
}

// A check is one part of a target.
type check struct {
	met      bool
	measured string
}

type table struct {
	columns []string
	rows    [][]string
}

func (r *result) table(columns ...string) *table {
	if r.details == nil {
		r.details = &table{columns: columns}
	}
	return r.details
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (r *result) check(met bool, format string, args ...any) {
	r.checks = append(r.checks, check{met, fmt.Sprintf(format, args...)})
}

// verdict lists the checks, with those that were missed in bold.
func (r *result) verdict() string {
	if len(r.checks) == 0 {
		return "–"
	}
	word, parts := "met", []string{}
	for _, c := range r.checks {
		if !c.met {
			word, c.measured = "**missed**", "**"+c.measured+"**"
		}
		parts = append(parts, c.measured)
	}
	return word + ": " + strings.Join(parts, "; ")
}

func (r *result) print(out io.Writer) {
	if r.details != nil {
		r.details.print(out)
	}
	fmt.Fprintln(out, "Sums are right. Target", r.verdict())
}

func (t *table) print(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{t.columns}, t.rows...) {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
}

func (t *table) markdown() string {
	var b strings.Builder
	for _, row := range append([][]string{t.columns, slices.Repeat([]string{"---"}, len(t.columns))}, t.rows...) {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return b.String()
}

// of returns a load's results, in the order of the engines.
func (r *report) of(load string) (results []*result) {
	for _, res := range r.results {
		if res.load == load {
			results = append(results, res)
		}
	}
	return results
}

func (r *report) printSummary(out io.Writer) {
	fmt.Fprintln(out, "\n===== Targets (** marks a miss)")
	t := table{columns: []string{"Load", "Engine", "Target"}}
	for _, l := range r.loads {
		for _, res := range r.of(l.name) {
			t.add(l.name, res.engine, res.verdict())
		}
	}
	t.print(out)
}

// markdown returns the table of a section.
func (r *report) markdown(s section) string {
	summary := table{columns: []string{"Load", "Target"}}
	for _, e := range r.engines {
		summary.columns = append(summary.columns, e.title)
	}
	for _, l := range s.loads {
		row := []string{l.title, l.target}
		for _, res := range r.of(l.name) {
			row = append(row, strings.TrimPrefix(strings.TrimPrefix(res.verdict(), "met: "), "**missed**: "))
		}
		summary.add(row...)
	}
	return summary.markdown() + "\n" + r.setting() + "\n"
}

// setting says how and where the figures were measured.
func (r *report) setting() string {
	setting := fmt.Sprintf("Measured with `%s` on %s.", r.command, r.machine)
	if r.quick {
		setting += " " + quickNote
	}
	return setting + " " + strings.Join(r.servers, ", ") + "."
}

// markers returns the lines of docs/benchmarks.md between which -write puts a table.
func markers(name string) (begin, end string) {
	return "<!-- begin " + name + ": scripts/bench writes this -->", "<!-- end " + name + " -->"
}

// writeDocs writes each section that has all its results.
func (r *report) writeDocs() (err error) {
	for _, s := range r.sections {
		lacksResult := func(l load) bool { return len(r.of(l.name)) < len(r.engines) }
		if slices.ContainsFunc(s.loads, lacksResult) {
			continue
		}
		err = errors.Join(err, r.replaceInPage(s.name, r.markdown(s)))
		if s.name == chartedSection {
			err = errors.Join(err, r.writeChart(s))
		}
	}
	return err
}

func (r *report) writeChart(s section) error {
	docs, err := os.OpenRoot(filepath.Join(r.root, "docs"))
	if err != nil {
		return err
	}
	defer docs.Close()
	return errors.Join(docs.MkdirAll("img", 0o755), docs.WriteFile("img/benchmark.svg", []byte(r.chart(s.loads)), 0o644))
}

// replaceInPage replaces what docs/benchmarks.md has between the markers of a name.
func (r *report) replaceInPage(name, text string) error {
	docs, err := os.OpenRoot(filepath.Join(r.root, "docs"))
	if err != nil {
		return err
	}
	defer docs.Close()
	page, err := docs.ReadFile("benchmarks.md")
	if err != nil {
		return err
	}
	begin, end := markers(name)
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("docs/benchmarks.md needs the line %s and, below it, %s", begin, end)
	}
	return docs.WriteFile("benchmarks.md", []byte(before+begin+"\n\n"+text+"\n"+end+after), 0o644)
}
