package auditlog

import (
	"context"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
)

// evictionColumns is what the touch of an eviction has as its list of columns, where any other entry with
// none has empty text. A merge has to tell the two apart, and reads only the summaries of entries. It is a
// stored format.
const evictionColumns = "[]"

// HasEviction reports whether one of the writes in the span has evicted the row's holders.
func (sp *Span) HasEviction(ctx context.Context) (bool, error) {
	own, err := sp.Entries(ctx)
	if err != nil {
		return false, err
	}
	_, hasEveryWrite := own.chain()
	if own.hasEviction() || hasEveryWrite {
		return own.hasEviction(), nil
	}
	others, err := sp.OthersTouches(ctx)
	return others.hasEviction(), err
}

func (w Window) hasEviction() bool {
	return slices.ContainsFunc(w.Within(), func(e driver.EntrySummary) bool {
		return e.Operation == string(row.Touch) && e.Changed == evictionColumns
	})
}
