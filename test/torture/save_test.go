//go:build unix

package torture

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"testing"

	"github.com/occkit/occkit/test/torture/history"
)

// A record is what is kept of a run that found something, which may never happen again.
type record struct {
	Engine   string
	Seed     uint64
	Findings []history.Finding
	history.History
}

func (r *run) save(engine string, findings []history.Finding) {
	path, err := record{engine, *seed, findings, r.History}.write(*keep)
	if err != nil {
		r.Errorf("the history could not be saved: %v", err)
		return
	}
	r.Logf("the history is in %s", path)
}

func (r record) write(dir string) (path string, err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "occ-torture-"+r.Engine+"-*.json")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}

func TestASavedHistoryHoldsAllThatTheChecksRead(t *testing.T) {
	saved := record{"sqlite", 7, []history.Finding{{Property: history.Leaks, Evidence: "one connection"}}, history.History{
		Calls: []history.Call{{
			ID: 1, Span: history.Span{Start: 2, End: 3},
			Request: history.Request{Kind: history.Add, Amount: 4, IfVersion: 5},
			Reply:   history.Reply{Outcome: history.OK, Version: 6, Seen: map[int]history.Row{1: {Version: 5}}},
		}},
		Initial: []history.Bank{{{Version: 1 << 60}}},
		Writes:  []history.Write{{Call: 1, Before: 5, After: 6}},
		Reviews: map[string]string{"r": "open"},
		Crashes: []history.Span{{Start: 8, End: 9}},
	}}
	path, err := saved.write(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var read record
	text, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(text, &read)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(read, saved) {
		t.Errorf("got %+v, want %+v", read, saved)
	}
}
