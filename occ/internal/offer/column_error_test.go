package offer

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/projection"
)

func TestARefusalNamesOnlyColumnsThatTheCallerSees(t *testing.T) {
	type order struct{ Total, Margin int64 }
	listed, err := projection.New[order, int64]([]occ.Column{{Name: "total"}, {Name: "margin"}}, []string{"total"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	table := &Table[order, int64, any]{View: listed, Name: "orders"}
	refusal := func(kind error, table string, columns ...string) error {
		return &failure.DBError{Kind: kind, Text: "margin", Table: table, Columns: columns}
	}
	for name, c := range map[string]struct {
		err   error
		code  string
		named bool
	}{
		"a listed column":     {refusal(occ.ErrInvalid, "orders", "total"), "invalid", true},
		"a duplicate":         {refusal(occ.ErrDuplicate, "orders", "total"), "duplicate", true},
		"beside a hidden one": {refusal(occ.ErrInvalid, "orders", "total", "margin"), "invalid", false},
		"of another table":    {refusal(occ.ErrInvalid, "outbox", "total"), "invalid", false},
		"a hidden document":   {&jsondoc.AmbiguousError{Table: "orders", Column: "margin", Err: occ.ErrInvalid}, "invalid", false},
	} {
		f := FailureOf(table.nameColumns(c.err))
		if f.Code != c.code || strings.Contains(f.Message, `"total"`) != c.named || strings.Contains(f.Message, "margin") {
			t.Errorf("%s: got %s, %q", name, f.Code, f.Message)
		}
	}
}
