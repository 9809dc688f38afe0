package offer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A columnError is a refusal, with words that name the listed columns which it is about.
type columnError struct {
	error
	message string
}

func (e *columnError) Unwrap() error { return e.error }

// nameColumns tells a caller which column a write was refused for. It leaves an error alone if
// that is about a column which the caller cannot see, or about another table.
func (d *Desk[Row, Key, DBTX]) nameColumns(err error) error {
	if e, ok := errors.AsType[*jsondoc.AmbiguousError](err); ok && d.lists(e.Table, e.Column) {
		return &columnError{err, fmt.Sprintf("%q holds more than a read shows, and it is not clear where that belongs after this change. "+
			"Remove the element that you meant to replace, and add the new one in a second change", e.Column)}
	}
	e, ok := errors.AsType[*failure.DBError](err)
	if !ok || !errors.Is(err, occ.ErrInvalid) || !d.lists(e.Table, e.Columns...) {
		return err
	}
	var names []string
	for _, column := range e.Columns {
		names = append(names, strconv.Quote(column))
	}
	if errors.Is(err, occ.ErrDuplicate) {
		return &columnError{err, "another row has the same " + strings.Join(names, " and ")}
	}
	return &columnError{err, "the value of " + strings.Join(names, " or ") + " does not fit its column, or breaks a constraint"}
}

// lists reports whether some columns are of the desk's table, and all of them listed.
func (d *Desk[Row, Key, DBTX]) lists(table string, columns ...string) bool {
	listed := projection.Names(d.Read)
	hidden := func(column string) bool { return !slices.Contains(listed, column) }
	return table == d.Name && len(columns) > 0 && !slices.ContainsFunc(columns, hidden)
}
