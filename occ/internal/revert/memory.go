package revert

import (
	"reflect"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/govalue"
)

// This file bounds the memory of a run. It holds the rows of one batch of operations, and those that it has
// come to and will need again. The first are bounded by the size of the next batch, and the second by refusing the plan.

const (
	// firstBatch and largestBatch are how many operations have their rows read together.
	firstBatch, largestBatch = 8, 64
	// bytesPerBatch is what a batch is meant to read.
	bytesPerBatch = 16 << 20
)

// maxCarriedBytes is the most that a plan holds of rows which it will need again. A test lowers it.
var maxCarriedBytes = 256 << 20

func errCarriesTooMuch() error {
	return failure.Invalid("a plan holds at most %d MiB of the rows that several of its operations have written: "+
		"revert a shorter time first, starting with the latest", maxCarriedBytes>>20)
}

// nextBatch returns how many operations to read next, after some whose trails have just been loaded.
func nextBatch(operations int, loaded []*trail) int {
	bytes := 1
	for _, tr := range loaded {
		bytes += tr.size()
	}
	fitting := operations * bytesPerBatch / bytes
	return min(max(fitting, 1), largestBatch)
}

// A carriedBytes adds up the trails that a run will need again.
type carriedBytes struct {
	total   int
	byTrail map[*trail]int
}

// update takes note of a trail that an operation is through with.
func (c *carriedBytes) update(tr *trail) {
	c.total -= c.byTrail[tr]
	delete(c.byTrail, tr)
	if tr.remaining > 0 {
		c.byTrail[tr] = tr.size()
		c.total += c.byTrail[tr]
	}
}

// size estimates the bytes of the values that a trail holds.
func (tr *trail) size() (bytes int) {
	if tr.current.IsValid() {
		for i := range tr.ref.Table.Columns {
			bytes += columnSize(tr.current.Field(i))
		}
	}
	for _, text := range tr.documents {
		bytes += len(text)
	}
	for i := range tr.unread {
		bytes += 2 * len(tr.unread[i].ChangedValues) // as text, and parsed
	}
	return bytes
}

// columnSize goes by what a value stores, since it may point to things that all rows share.
func columnSize(v reflect.Value) int {
	switch {
	case v.Kind() == reflect.String, govalue.IsBytes(v.Type()):
		return v.Len()
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return 8
	}
	text, _ := govalue.JSON(govalue.Addressable(v)) // an estimate can do without it
	return len(text)
}
