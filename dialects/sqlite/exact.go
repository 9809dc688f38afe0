package sqlite

import (
	"encoding/hex"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// exactSyntax implements statement.ExactSyntax. A column can hold a value of any of SQLite's classes, whatever
// its declared type, and the drivers convert by that type. An exact value is one in the class that is stored.
type exactSyntax struct{}

func (exactSyntax) IsExact(c driver.Column, value any) bool {
	_, isInteger := value.(int64)
	return isInteger && strings.Contains(c.Type, "int")
}

// Select marks text and blobs with a letter, since not every driver tells an empty blob from NULL.
func (exactSyntax) Select(_ driver.Column, name string) string {
	return "CASE typeof(" + name + ") WHEN 'text' THEN 't' || " + name + " WHEN 'blob' THEN 'b' || hex(" + name + ") ELSE " + name + " END"
}

func (exactSyntax) FromCell(_ driver.Column, cell any) any {
	marked, isMarked := cell.(string)
	switch {
	case !isMarked:
		return cell
	case marked[0] == 't':
		return marked[1:]
	}
	blob, _ := hex.AppendDecode([]byte{}, []byte(marked[1:])) // SQLite has spelled it
	return blob
}

func (exactSyntax) Store(_ driver.Column, value any) (string, []any) {
	if blob, isBlob := value.([]byte); isBlob && len(blob) == 0 {
		return "x''", nil
	}
	return "?", []any{value}
}

// Insert overrides a constraint's ON CONFLICT, which could replace a row that has taken the key.
func (exactSyntax) Insert() (verb, overriding string) { return "INSERT OR ABORT INTO", "" }

// BlockReferrers has nothing to add, since a writer locks everything.
func (exactSyntax) BlockReferrers() string { return "" }
