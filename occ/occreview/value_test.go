package occreview

import (
	"database/sql"
	"math"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestOnlyNumbersShowADifferenceAndItIsExact(t *testing.T) {
	for _, c := range []struct {
		sqlType       string
		before, after any
		want          string
	}{
		{"bigint", int64(95000), int64(76000), "−19000"},
		{"bigint", int64(math.MinInt64), int64(math.MaxInt64), "+18446744073709551615"},
		{"bigint", sql.NullInt64{Int64: 1, Valid: true}, sql.NullInt64{Int64: 3, Valid: true}, "+2"},
		{"bigint", sql.NullInt64{}, sql.NullInt64{Int64: 3, Valid: true}, ""},
		{"numeric(10,2)", "0.10", "0.35", "+0.25"},
		{"numeric(10,2)", "1.0", "1.00", ""},
		{"numeric", "NaN", "1", ""},
		{"double precision", 0.1, 0.3, "+0.2"},
		{"double precision", 1.0, 1e300, ""},
		{"text", "10115", "10117", ""},
		{"boolean", false, true, ""},
	} {
		column := occ.Column{Name: "amount", SQLType: c.sqlType}
		if got := difference(mask{}.value(column, c.before), mask{}.value(column, c.after)); got != c.want {
			t.Errorf("from %v to %v in %s: got %q, want %q", c.before, c.after, c.sqlType, got, c.want)
		}
	}
}
