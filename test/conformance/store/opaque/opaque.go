// Package opaque has a column type of the kind that is hardest to copy and compare.
package opaque

import (
	"database/sql/driver"
	"fmt"
	"strings"
)

// Words is text that is kept in an unexported slice, and changed in place.
type Words struct{ words []string }

// Replace changes a word in place.
func (w Words) Replace(i int, word string) { w.words[i] = word }

// Value implements driver.Valuer.
func (w Words) Value() (driver.Value, error) { return strings.Join(w.words, " "), nil }

// Scan implements sql.Scanner.
func (w *Words) Scan(src any) error {
	w.words = strings.Fields(fmt.Sprintf("%s", src))
	return nil
}
