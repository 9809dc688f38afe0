package paging_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/occkit/occkit/occ/internal/paging"
)

// upTo reads the numbers from 1 to last, and counts its batches.
func upTo(last int, batches *int) func(int) ([]int, bool, error) {
	at := 0
	return func(size int) (batch []int, more bool, _ error) {
		*batches++
		for at < last && len(batch) < size {
			at++
			batch = append(batch, at)
		}
		return batch, len(batch) == size, nil
	}
}

func TestAPageIsShortOnlyAtTheEndOfItsList(t *testing.T) {
	for _, c := range []struct {
		name          string
		last, every   int
		page          []int
		next, batches int
	}{
		{"nothing is left out", 10, 1, []int{1, 2}, 3, 1},
		{"the list just fills the page", 2, 1, []int{1, 2}, 0, 1},
		{"most are left out", 5000, 500, []int{500, 1000}, 1500, 4},
		{"all are left out", 50, 51, nil, 0, 2},
	} {
		var batches, next int
		page, after, err := paging.Fill(2, upTo(c.last, &batches), func(n *int) (bool, error) { return *n%c.every == 0, nil })
		if after != nil {
			next = *after
		}
		if err != nil || !slices.Equal(page, c.page) || next != c.next || batches != c.batches {
			t.Errorf("%s: got %v and then %d in %d batches, with error %v", c.name, page, next, batches, err)
		}
	}
}

func TestAFilterCanEndTheListOrFail(t *testing.T) {
	stopAtThree := func(with error) ([]int, *int, error) {
		return paging.Fill(5, upTo(10, new(int)), func(n *int) (bool, error) {
			if *n == 3 {
				return false, with
			}
			return true, nil
		})
	}
	page, next, err := stopAtThree(paging.ErrEnd)
	if err != nil || next != nil || !slices.Equal(page, []int{1, 2}) {
		t.Errorf("after ErrEnd: got %v and then %v, with error %v", page, next, err)
	}
	broken := errors.New("broken")
	page, _, err = stopAtThree(broken)
	if !errors.Is(err, broken) || page != nil {
		t.Errorf("after a failure: got %v, with error %v", page, err)
	}
}
