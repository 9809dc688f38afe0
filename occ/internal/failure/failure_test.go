package failure

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/occkit/occkit/occ/driver"
)

func TestAnErrorMatchesItsKindAndItsCauseButShowsOnlyItsOwnText(t *testing.T) {
	err := fmt.Errorf("%w", &DBError{Fault: driver.Duplicate, Text: "it exists", Cause: io.EOF, Kind: ErrDuplicate})
	for target, want := range map[error]bool{ErrDuplicate: true, ErrInvalid: true, io.EOF: true, ErrConflict: false} {
		if errors.Is(err, target) != want {
			t.Errorf("that it matches %v is not %v", target, want)
		}
	}
	if err.Error() != "occ: it exists" || errors.Is(Invalid("no"), ErrDuplicate) {
		t.Errorf("got %q", err)
	}
}

func TestAnErrorOfTheUsersNeverPassesForOneToTryAgain(t *testing.T) {
	inner := &DBError{Fault: driver.Broken, Doubt: true}
	carried := &UserCodeError{inner}
	if !IsTransient(inner) || !InDoubt(inner) || IsTransient(carried) || InDoubt(carried) || !errors.Is(UnwrapUserError(carried), inner) {
		t.Error("the carrier does not hide its error, or does not give it back")
	}
}

func TestAnErrorNamesWhatWasRefused(t *testing.T) {
	two := []string{"a", "b"}
	for want, e := range map[string]*DBError{
		`occ: table t, column "a": no`:                 {Table: "t", Columns: two[:1]},
		`occ: table t, column "a" or "b": no`:          {Table: "t", Columns: two},
		`occ: constraint "c", columns "a" and "b": no`: {Constraint: "c", Columns: two},
		`occ: constraint "c": no`:                      {Constraint: "c", Columns: two, OnlySuspected: true},
		`occ: no [EOF]`:                                {Cause: io.EOF, ShowCause: true},
	} {
		e.Text = "no"
		if e.Error() != want {
			t.Errorf("got %s, want %s", e, want)
		}
	}
}
