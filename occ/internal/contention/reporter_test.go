package contention

import (
	"slices"
	"testing"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
)

func TestAStreakOfFailuresIsLoggedOnceAndABusyDatabaseOnlyIfThatLasts(t *testing.T) {
	var busy, refused error = &failure.DBError{Fault: driver.Busy}, &failure.DBError{Fault: driver.Refused}
	rounds := append([]error{busy, nil, refused, refused, nil}, slices.Repeat([]error{busy}, 2*maxBusyRounds)...)
	var streak failureStreak
	var warnedIn []int
	for n, err := range rounds {
		if streak.isWorthAWarning(err) {
			warnedIn = append(warnedIn, n)
		}
	}
	if want := []int{2, 4 + maxBusyRounds}; !slices.Equal(warnedIn, want) {
		t.Errorf("it warned in the rounds %v, want %v", warnedIn, want)
	}
}
