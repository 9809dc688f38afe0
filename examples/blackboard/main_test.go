package main

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
)

func TestTheBoardIsWorkedToItsEndAndThenAgain(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		url := s.NewURL(t)
		workTheBoard(t, url)
		workTheBoard(t, url)
	})
}

func workTheBoard(t *testing.T, url string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), url, &out); err != nil {
		t.Fatal(err)
	}
	for want, times := range map[string]int{
		"it may only go to IN_PROGRESS": 1,
		"expected version 1, found 2":   1,
		`rule "ownership"`:              1,
		`rule "progress"`:               1,
		`rule "balanced"`:               1,
		"the total is 1000":             1,
		" has finished ":                8,
		"agent-0 has finished":          0,
		"passed to another holder":      1,
	} {
		if got := strings.Count(out.String(), want); got != times {
			t.Fatalf("the output has %q %d times, not %d:\n%s", want, got, times, &out)
		}
	}
}
