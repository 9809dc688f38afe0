package offer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// A columnError is a refused write, with a message for the caller that names the columns at fault.
type columnError struct {
	error
	message string
}

func (e *columnError) Unwrap() error { return e.error }

// nameColumns tells a caller which columns a write was refused for. It leaves an error alone if
// that is about a column which the caller cannot see, or about another table.
func (t *Table[Row, Key, DBTX]) nameColumns(err error) error {
	ambiguous, isAmbiguous := errors.AsType[*jsondoc.AmbiguousError](err)
	if isAmbiguous && t.listsAll(ambiguous.Table, ambiguous.Column) {
		message := fmt.Sprintf("%q holds more than a read shows, and it is not clear where that belongs after this change. "+
			"Remove the element that you meant to replace, and add the new one in a second change", ambiguous.Column)
		return &columnError{err, message}
	}

	dbErr, isDBError := errors.AsType[*failure.DBError](err)
	isBadValue := isDBError && errors.Is(err, occ.ErrInvalid)
	if !isBadValue || !t.listsAll(dbErr.Table, dbErr.Columns...) {
		return err
	}
	var names []string
	for _, column := range dbErr.Columns {
		names = append(names, strconv.Quote(column))
	}
	if errors.Is(err, occ.ErrDuplicate) {
		return &columnError{err, "another row has the same " + strings.Join(names, " and ")}
	}
	return &columnError{err, "the value of " + strings.Join(names, " or ") + " does not fit its column, or breaks a constraint"}
}

// listsAll reports whether there are some columns, and all are listed columns of this table.
func (t *Table[Row, Key, DBTX]) listsAll(table string, columns ...string) bool {
	if table != t.Name || len(columns) == 0 {
		return false
	}
	return len(t.View.ListedAmong(columns)) == len(columns)
}
