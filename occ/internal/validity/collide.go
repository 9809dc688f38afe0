package validity

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/row"
)

// WritesCollide reports whether a change writes a column, or a member of a document, that another
// writer has changed since. No DependsOn could then have let the two be merged.
func WritesCollide(ch *row.Change, current reflect.Value) bool {
	merging := *ch
	merging.Depends = []row.Dependency{}
	collides := func(column int) bool { return overwrites(&merging, column, current) }
	return slices.ContainsFunc(ch.Table.Diff(ch.Seen, current), collides)
}
