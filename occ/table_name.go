package occ

import (
	"context"
	"strings"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// checkTableName refuses a name that no record can have, so that a misspelled table does not pass for
// a quiet one. Call it once a query has found nothing, since records outlive a table that is dropped.
func (db *DB) checkTableName(ctx context.Context, s session.Session, table string) error {
	if table == "" || db.table(table) != nil {
		return nil
	}
	id, err := findTable(ctx, s, table)
	if err != nil {
		return err
	}
	if id == "" {
		return failure.Invalid("there is no table %q that this connection can see: spell it as occ.yaml does", table)
	}
	for _, name := range db.Tables() {
		if db.table(name).Catalog.ID == id {
			return failure.Invalid("the records of %q are kept under the name %q: use that", table, name)
		}
	}
	return nil
}

// findTable returns the catalog's ID of a table that is named as in a record, or "" if there is none.
func findTable(ctx context.Context, s session.Session, table string) (string, error) {
	if !isName(table) { // the database may refuse it as an argument
		return "", nil
	}
	id, err := s.TableID(ctx, "", table)
	schema, name, hasDot := strings.Cut(table, ".")
	if err != nil || id != "" || !hasDot {
		return id, err
	}
	return s.TableID(ctx, schema, name)
}
