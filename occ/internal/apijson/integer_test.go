package apijson_test

import (
	"reflect"
	"testing"

	"github.com/occkit/occkit/occ/internal/apijson"
)

func TestAnIntegerMayHaveAnExponentThatIsExact(t *testing.T) {
	for text, want := range map[string]int64{
		`1.798788659000001e+15`: 1798788659000001, `1e3`: 1000, `-1.50E2`: -150, `1200e-2`: 12, `0.05e2`: 5, `0e9`: 0, `1e18`: 1e18, `100.0`: 100,
	} {
		if v, err := apijson.Unmarshal([]byte(text), reflect.TypeFor[int64](), false); err != nil || v.Int() != want {
			t.Errorf("%s is %v, %v; want %d", text, v, err, want)
		}
	}
	for _, text := range []string{`1.25e1`, `1e-1`, `1e19`, `1e999999999`, `1.2345678901234568e18`, `9.007199254740992e15`} {
		if v, err := apijson.Unmarshal([]byte(text), reflect.TypeFor[int64](), false); err == nil {
			t.Errorf("%s was taken for %v", text, v)
		}
	}
}
