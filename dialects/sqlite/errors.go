package sqlite

import (
	"errors"
	"strings"

	codes "modernc.org/sqlite/lib"

	"github.com/occkit/occkit/occ/driver"
)

var errBusy = errors.New("another writer in this process holds the database")

func diagnose(err error) (driver.Fault, string) {
	if errors.Is(err, errBusy) {
		return driver.Busy, errBusy.Error()
	}
	code, e := resultCode(err)
	if e == nil {
		return driver.Unrelated, ""
	}
	// SQLite's messages name columns and constraints, not values. The exceptions
	// are a trigger's own text and a JSON path.
	text := e.Error()
	switch code {
	case codes.SQLITE_CONSTRAINT_PRIMARYKEY, codes.SQLITE_CONSTRAINT_UNIQUE:
		return driver.Duplicate, text
	case codes.SQLITE_CONSTRAINT_TRIGGER:
		return driver.Rejected, "a trigger refused the write"
	}
	switch code & 0xff {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return driver.Busy, text
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_MISMATCH, codes.SQLITE_TOOBIG:
		return driver.Rejected, text
	case codes.SQLITE_IOERR, codes.SQLITE_INTERRUPT:
		return driver.Broken, text // a commit that fails so may have been written
	}
	switch {
	case strings.Contains(text, "no such table"): // it has no code of its own
		return driver.NoTable, text
	case strings.Contains(text, "JSON"):
		return driver.Rejected, "malformed JSON or JSON path"
	}
	return driver.Refused, text
}

func isBusy(err error) bool {
	fault, _ := diagnose(err)
	return fault == driver.Busy
}
