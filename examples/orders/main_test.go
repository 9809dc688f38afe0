package main

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
)

func TestTheTourRunsAndRunsAgain(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		url := s.NewURL(t)
		for range 2 {
			var out strings.Builder
			if err := run(t.Context(), url, &out); err != nil {
				t.Fatal(err)
			}
			for _, want := range []string{
				"order 100 is cancelled",
				"agent-b, attempt 1: order 101 is pending at version 1",
				"agent-b, attempt 2: order 101 is approved at version 2",
				"total 11500, version 3, replayed: true",
				"order 101 is shipped, total 11700, version 6",
				"order 101\n  version 2 by agent-a",
				"approved by on-call",
				"the total is 800",
			} {
				if !strings.Contains(out.String(), want) {
					t.Fatalf("the output lacks %q:\n%s", want, &out)
				}
			}
		}
	})
}
