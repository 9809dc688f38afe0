//go:build unix

package torture

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/test/torture/history"
)

var showErrors = flag.Bool("errors", false, "list the texts of the errors that faults caused")

var numbers = regexp.MustCompile(`\b[0-9a-f]{32}\b|\b[0-9]+\b`)

// summarize prints the figures of a run.
func (r *run) summarize(w io.Writer, took time.Duration, findings int) {
	landed := map[int]bool{}
	for _, write := range r.Writes {
		landed[write.Call] = true
	}
	outcomes, commits, doubts, texts := map[history.Outcome]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	timeouts, faults := 0, 0
	for _, n := range r.faults {
		faults += n
	}
	for _, call := range r.Calls {
		outcomes[call.Outcome]++
		if call.Timeout > 0 {
			timeouts++
		}
		if landed[call.ID] {
			commits[way(call)]++
		}
		if call.Outcome == history.Unknown || call.Outcome == history.Killed {
			doubts[doubt(call, landed[call.ID])]++
		}
		if call.Outcome == history.Failed && !call.Kind.Plain() {
			texts[numbers.ReplaceAllString(call.Error, "N")]++
		}
	}
	fmt.Fprintf(w, "seed %d: %d calls, %d commits and %d faults in %v: %d findings\n",
		*seed, len(r.Calls), len(landed), faults, took.Round(100*time.Millisecond), findings)
	fmt.Fprintf(w, "faults:   %s; besides, %d calls had a short deadline\n", tally(r.faults), timeouts)
	fmt.Fprintf(w, "outcomes: %s\ncommits:  %s\nin doubt: %s\n", tally(outcomes), tally(commits), tally(doubts))
	if len(r.Crashes) > 0 {
		strict := r.History
		strict.Crashes = nil
		fmt.Fprintf(w, "crashes:  %d findings if the server may not show a reader a commit that a crash then undoes\n", len(strict.Check()))
	}
	if *showErrors {
		for _, text := range slices.Sorted(maps.Keys(texts)) {
			fmt.Fprintf(w, "%6d %q\n", texts[text], text)
		}
	}
}

func way(call history.Call) string {
	switch {
	case call.Kind.Plain():
		return "plain SQL"
	case call.Review != "" && call.Action:
		return "approval of an action"
	case call.Review != "":
		return "approval"
	case call.Action:
		return "action"
	case call.IfVersion != 0:
		return "IfVersion"
	case call.Kind == history.Transfer, call.Kind == history.Create, call.Kind == history.Delete,
		call.Slot == history.Job && call.Kind != history.Add:
		return string(call.Kind)
	}
	return "update" + strings.TrimSuffix(" with "+string(call.Mode), " with ")
}

func doubt(call history.Call, landed bool) string {
	kind := "ErrUnknownOutcome"
	if call.Outcome == history.Killed {
		kind = "killed"
	} else if !strings.HasPrefix(call.Error, "occ: ") {
		kind = "caller's own commit"
	}
	if landed {
		return kind + " and written"
	}
	return kind + " and not written"
}

// tally lists counts, the greatest first.
func tally[K ~string](counts map[K]int) string {
	var parts []string
	for _, key := range slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprint(counts[key], " ", key))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
