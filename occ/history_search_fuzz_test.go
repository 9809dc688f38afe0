package occ

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"
)

// If a bad id were read as no id, it would select every commit, and a revert would undo them all.
func FuzzAQueryForACommitSelectsThatOneOrIsRefused(f *testing.F) {
	const id = "0663fe02aeba565f7eabd4169ceb93"
	for _, seed := range []string{id, id + "00", id + "0", strings.ToUpper(id), id + "zz", " ", "00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, commit string) {
		query, err := HistoryQuery{Actor: "agent", Commit: commit}.parse()
		if errors.Is(err, ErrInvalid) {
			return
		}
		if err != nil || hex.EncodeToString(query.Commit) != strings.ToLower(commit) {
			t.Fatalf("%q selects the commit %x, %v", commit, query.Commit, err)
		}
	})
}
