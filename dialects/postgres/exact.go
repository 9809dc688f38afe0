package postgres

import (
	"encoding/hex"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/occ/driver"
)

// exactSyntax implements statement.ExactSyntax. Every type of PostgreSQL reads its own text back
// without loss, so that is the exact value.
type exactSyntax struct{}

func (exactSyntax) IsExact(c driver.Column, value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case bool:
		return c.OID == pgtype.BoolOID
	case int64:
		return c.OID == pgtype.Int2OID || c.OID == pgtype.Int4OID || c.OID == pgtype.Int8OID
	case float64:
		return c.OID == pgtype.Float8OID
	case string:
		return isReadAsText(c)
	case []byte:
		return c.OID == pgtype.ByteaOID || c.JSON
	case time.Time:
		return isExactTime(c, value)
	}
	return false
}

// isReadAsText reports whether every driver reads a column into a string as the server spells it.
func isReadAsText(c driver.Column) bool {
	switch c.OID {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NumericOID, pgtype.UUIDOID:
		return true
	}
	return c.JSON || c.IsEnum()
}

func isExactTime(c driver.Column, t time.Time) bool {
	if t.Year() < 1900 || t.Year() > 9999 { // which not every driver can spell
		return false
	}
	_, offset := t.Zone()
	hasNoZone := c.OID == pgtype.TimestampOID || c.OID == pgtype.DateOID
	return c.OID == pgtype.TimestamptzOID || hasNoZone && offset == 0
}

func (exactSyntax) Select(_ driver.Column, name string) string { return name + "::text" }

func (exactSyntax) FromCell(_ driver.Column, cell any) any {
	if text, isBytes := cell.([]byte); isBytes {
		return string(text)
	}
	return cell
}

func (exactSyntax) Store(c driver.Column, value any) (string, []any) {
	data, isBytes := value.([]byte)
	switch {
	case isBytes && c.JSON:
		value = string(data)
	case isBytes:
		value = `\x` + hex.EncodeToString(data)
	}
	if c.OID == pgtype.ByteaOID { // lib/pq would take the text for the bytes themselves
		return "?::text::bytea", []any{value}
	}
	return "?", []any{value}
}

func (exactSyntax) Insert() (verb, overriding string) {
	return "INSERT INTO", "OVERRIDING SYSTEM VALUE"
}

func (exactSyntax) BlockReferrers() string { return "FOR UPDATE" }
