package apijson_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"testing"

	"github.com/occkit/occkit/occ/internal/apijson"
)

func FuzzAnIntegerArrivesExactlyOrIsRefused(f *testing.F) {
	for _, n := range []int64{0, 1<<53 - 1, 1 << 53, 1<<53 + 1, largeID, 1e17 + 1, -1 << 63, 1<<63 - 1} {
		f.Add(n)
	}
	integer := reflect.TypeFor[int64]()
	place := apijson.PlaceOf(integer, false)
	receive := func(sent []byte) (int64, error) {
		exact, err := apijson.FromCaller(sent, place, nil)
		if err != nil {
			return 0, err
		}
		value, err := apijson.Unmarshal(exact, integer, false)
		if err != nil {
			return 0, err
		}
		return value.Int(), nil
	}
	f.Fuzz(func(t *testing.T, n int64) {
		shown := apijson.ToCaller(strconv.AppendInt(nil, n, 10), place)
		if got, err := receive(throughFloats(t, shown)); err != nil || got != n {
			t.Fatalf("%d is shown as %s, and comes back as %d, %v", n, shown, got, err)
		}
		x := float64(n)
		for _, rounded := range []string{strconv.FormatFloat(x, 'f', -1, 64), fmt.Sprint(x), fmt.Sprintf("%.0f", x), fmt.Sprintf("%.17g", x)} {
			if got, err := receive([]byte(rounded)); err == nil && got != n {
				t.Fatalf("%d is rounded to %s, which is taken as %d", n, rounded, got)
			}
		}
	})
}

func FuzzQuotingIntegersKeepsADocumentWhole(f *testing.F) {
	f.Add(`{"owner" : 123456789012345678, "items":[{"ID":"-123456789012345678"},{"id":1e17}], "label":"123456789012345678"}`)
	f.Add(`{"by_name":{"\u0061":9007199254740993},"legacy":"9007199254740993","Batch":18446744073709551615,"other":[1e400]}`)
	place := apijson.PlaceOf(reflect.TypeFor[cart](), true)
	f.Fuzz(func(t *testing.T, document string) {
		if !json.Valid([]byte(document)) {
			return
		}
		shown := apijson.ToCaller([]byte(document), place)
		if !json.Valid(shown) {
			t.Fatalf("%s is shown as %s", document, shown)
		}
		back, err := apijson.FromCaller(shown, place, []byte(document))
		if err != nil {
			return
		}
		if !json.Valid(back) {
			t.Fatalf("%s comes back as %s", document, back)
		}
		var stored, received cart
		if json.Unmarshal([]byte(document), &stored) != nil {
			return
		}
		if err := json.Unmarshal(back, &received); err != nil || !reflect.DeepEqual(received, stored) {
			t.Fatalf("%s comes back as %s, %v", document, back, err)
		}
	})
}
