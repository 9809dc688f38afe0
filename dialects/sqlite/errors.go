package sqlite

import (
	"errors"
	"regexp"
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
	text := e.Error()
	switch code {
	case codes.SQLITE_CONSTRAINT_PRIMARYKEY, codes.SQLITE_CONSTRAINT_UNIQUE, codes.SQLITE_CONSTRAINT_ROWID:
		return driver.Duplicate, text
	case codes.SQLITE_CONSTRAINT_TRIGGER:
		return driver.Rejected, "a trigger refused the write"
	}
	switch code & 0xff {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_PROTOCOL:
		return driver.Busy, text
	case codes.SQLITE_SCHEMA:
		return driver.Transient, text
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_MISMATCH, codes.SQLITE_TOOBIG:
		return driver.Rejected, text
	case codes.SQLITE_IOERR, codes.SQLITE_INTERRUPT:
		return driver.Broken, text // a commit that fails so may have been written
	case codes.SQLITE_READONLY, codes.SQLITE_FULL, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM, codes.SQLITE_AUTH:
		return driver.Refused, text
	case codes.SQLITE_ERROR:
		return diagnoseGeneric(text)
	}
	return driver.Failed, text
}

// harmless matches the generic errors that are about a statement. The others come from
// functions and from full-text search, which takes a word for "no such column".
var harmless = regexp.MustCompile(`no such (function|module|collation)|has no column named|cannot (start|commit|rollback)`)

// diagnoseGeneric goes by the text of the one code that stands for many errors.
func diagnoseGeneric(text string) (driver.Fault, string) {
	switch {
	case strings.Contains(text, "JSON"):
		return driver.Rejected, "malformed JSON or JSON path"
	case strings.Contains(text, "no such table: "):
		return driver.NoTable, text
	case harmless.MatchString(text):
		return driver.Refused, text
	}
	return driver.Refused, "SQL logic error: errors.Unwrap has the message, which may quote a value"
}

func isBusy(err error) bool {
	fault, _ := diagnose(err)
	return fault == driver.Busy
}
