// Package paging fills one page of a list whose items are filtered after they have been read.
//
// A query's LIMIT cannot do that: if the caller may see only some of the rows, the page would come
// back short, or empty in the middle of the list. [Fill] reads on until the page is full.
package paging

import "errors"

// The sizes of the batches after the first. They grow, since items that were left out suggest more
// of their kind.
const (
	minLaterBatch = 100
	maxBatch      = 1000
)

// ErrEnd is what a filter returns to end the list before an item.
var ErrEnd = errors.New("the list ends here")

// Fill returns the first limit items that keep accepts, and the one after them, which is nil on the
// last page. So a page is short only at the end of its list.
//
// Each call of read returns about size items that follow those of the call before, and whether
// there may be more.
func Fill[T any](
	limit int,
	read func(size int) (batch []T, more bool, _ error),
	keep func(item *T) (bool, error),
) (page []T, next *T, _ error) {
	for size := limit + 1; ; size = min(max(4*size, minLaterBatch), maxBatch) {
		batch, more, err := read(size)
		if err != nil {
			return nil, nil, err
		}
		for i := range batch {
			item := &batch[i]
			kept, err := keep(item)
			switch {
			case errors.Is(err, ErrEnd):
				return page, nil, nil
			case err != nil:
				return nil, nil, err
			case kept && len(page) == limit:
				return page, item, nil
			case kept:
				page = append(page, *item)
			}
		}
		if !more {
			return page, nil, nil
		}
	}
}
