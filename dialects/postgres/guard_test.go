package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

func TestAValueThatItsColumnWouldCutIsRefusedInAnArrayToo(t *testing.T) {
	long := strings.Repeat("n", maxName+1)
	for _, c := range []struct {
		oid     uint32
		value   any
		refused bool
	}{
		{pgtype.QCharOID, `\303`, false},
		{pgtype.QCharOID, `\abc`, true},
		{pgtype.QCharOID, `\999`, true},
		{pgtype.QCharOID, `\400`, true},
		{pgtype.QCharArrayOID, []string{"a", "bc"}, true},
		{pgtype.QCharArrayOID, []byte("abc"), false},
		{pgtype.NameArrayOID, []string{"short"}, false},
		{pgtype.NameArrayOID, []*string{nil, &long}, true},
		{pgtype.NameArrayOID, &[][]string{{"short"}, {long}}, true},
		{pgtype.NameArrayOID, pgtype.Array[string]{Elements: []string{long}}, true},
		{pgtype.NameArrayOID, nil, false},
		{pgtype.Float4ArrayOID, []float64{0, 1.5}, false},
		{pgtype.Float4ArrayOID, []float64{1e300}, true},
		{pgtype.Float4ArrayOID, struct{ A any }{[]float64{1e-300}}, true}, // as lib/pq's GenericArray
	} {
		if _, refused := guardColumn(driver.Column{OID: c.oid}, c.value).(statement.Refused); refused != c.refused {
			t.Errorf("%v for type %d: refused is %t", c.value, c.oid, refused)
		}
	}
}
