package apijson_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/occ/internal/apijson"
)

const largeID = 123456789012345678

type origin struct{ Batch uint64 }

type cart struct {
	origin
	Owner  *int64               `json:"owner"`
	Items  []struct{ ID int64 } `json:"items"`
	ByName map[string]int64     `json:"by_name"`
	Legacy int64                `json:"legacy,string"`
	Coupon pgtype.Int8          `json:"coupon"`
	Label  string               `json:"label"`
}

// A storedCart is a document on database/sql.
type storedCart struct{ Owner int64 }

func (c storedCart) Value() (driver.Value, error) { return json.Marshal(c) }
func (c *storedCart) Scan(src any) error          { return json.Unmarshal(src.([]byte), c) }

// An optionalID gives the driver NULL for its zero, so nothing shows that it is an integer.
type optionalID struct{ n int64 }

func (id optionalID) Value() (driver.Value, error) {
	if id.n == 0 {
		return nil, nil
	}
	return id.n, nil
}

func (id *optionalID) Scan(src any) error {
	n, ok := src.(int64)
	if !ok {
		return errors.New("not an integer")
	}
	id.n = n
	return nil
}

// throughFloats does to JSON what JavaScript does by reading and writing it.
func throughFloats(t *testing.T, data []byte) []byte {
	t.Helper()
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestALargeIntegerSurvivesAClientWhoseNumbersAreFloats(t *testing.T) {
	wholeCart := cart{
		origin: origin{1<<64 - 1}, Owner: new(int64(largeID)), Items: []struct{ ID int64 }{{7}, {-largeID}},
		ByName: map[string]int64{"a": largeID}, Legacy: largeID, Coupon: pgtype.Int8{Int64: largeID, Valid: true},
		Label: strconv.Itoa(largeID),
	}
	for _, c := range []struct {
		pointer  any
		document bool
		shown    string
	}{
		{pointer: new(int64(1<<53 - 1)), shown: `9007199254740991`},
		{pointer: new(int64(1 << 53)), shown: `"9007199254740992"`},
		{pointer: new(int64(-1 << 63)), shown: `"-9223372036854775808"`},
		{pointer: new(uint64(1<<64 - 1)), shown: `"18446744073709551615"`},
		{pointer: new(new(largeID)), shown: `"123456789012345678"`},
		{pointer: &sql.NullInt64{Int64: largeID, Valid: true}, shown: `"123456789012345678"`},
		{pointer: &pgtype.Int8{Int64: largeID, Valid: true}, shown: `"123456789012345678"`},
		{pointer: &optionalID{largeID}, shown: `"123456789012345678"`},
		{pointer: &[][]int64{{1, largeID}}, shown: `[[1,"123456789012345678"]]`},
		{pointer: new(any(int64(largeID))), shown: `{"integer":"123456789012345678"}`},
		{pointer: new(1e18), shown: `1000000000000000000`},
		{pointer: &storedCart{largeID}, document: true, shown: `{"Owner":"123456789012345678"}`},
		{pointer: &wholeCart, document: true},
		{pointer: &wholeCart}, // as the input of an action
	} {
		value := reflect.ValueOf(c.pointer).Elem()
		place := apijson.PlaceOf(value.Type(), c.document)
		exact, err := apijson.Marshal(value.Interface(), c.document)
		if err != nil {
			t.Fatal(err)
		}
		shown := apijson.ToCaller(exact, place)
		if c.shown != "" && string(shown) != c.shown {
			t.Errorf("%s is shown as %s; want %s", value.Type(), shown, c.shown)
		}
		sent, err := apijson.FromCaller(throughFloats(t, shown), place, nil)
		if err != nil {
			t.Fatalf("%s %v", shown, err)
		}
		back, err := apijson.Unmarshal(sent, value.Type(), c.document)
		if err != nil || !reflect.DeepEqual(back.Interface(), value.Interface()) {
			t.Errorf("%s comes back as %v, %v", shown, back, err)
		}
	}
}

func TestNoRoundedIntegerIsTaken(t *testing.T) {
	places := map[string]apijson.Place{
		`%s`:                    apijson.PlaceOf(reflect.TypeFor[int64](), false),
		` %s`:                   apijson.PlaceOf(reflect.TypeFor[pgtype.Numeric](), false),
		`[1, %s]`:               apijson.PlaceOf(reflect.TypeFor[[]pgtype.Int8](), false),
		`{"ITEMS":[{"id":%s}]}`: apijson.PlaceOf(reflect.TypeFor[cart](), false),
		`{"a":[{"b" : %s}]}`:    apijson.PlaceOf(reflect.TypeFor[json.RawMessage](), true),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		id := random.Int64()>>random.IntN(10) | 1<<53
		if i == 0 {
			id = 1e17 + 1 // whose float has one digit
		}
		x := float64(id)
		// As JavaScript, Python's float and int, and C's printf write it.
		for _, rounded := range []string{strconv.FormatFloat(x, 'f', -1, 64), fmt.Sprint(x), fmt.Sprintf("%.0f", x), fmt.Sprintf("%.17g", x), fmt.Sprintf("%.14g", -x)} {
			for format, place := range places {
				sent := fmt.Sprintf(format, rounded)
				if _, err := apijson.FromCaller([]byte(sent), place, nil); err == nil || strings.Contains(err.Error(), rounded) {
					t.Fatalf("%d, sent as %s, gives %v", id, sent, err)
				}
			}
		}
	}
}

func TestANumberIsRefusedOnlyIfRoundingMayHaveChangedIt(t *testing.T) {
	integer := apijson.PlaceOf(reflect.TypeFor[int64](), false)
	decimal := apijson.PlaceOf(reflect.TypeFor[pgtype.Numeric](), false)
	dynamic := apijson.PlaceOf(reflect.TypeFor[any](), false)
	document := apijson.PlaceOf(reflect.TypeFor[[]byte](), true)
	for _, c := range []struct {
		place         apijson.Place
		sent, current string
		isTaken       bool
	}{
		{place: integer, sent: `9007199254740991`, isTaken: true},
		{place: integer, sent: `9007199254740992`},
		{place: integer, sent: `9007199254740993`, isTaken: true},
		{place: integer, sent: `123456789012345678`, isTaken: true},
		{place: integer, sent: `"123456789012345680"`, isTaken: true},
		{place: integer, sent: `123456789012345680`, current: `123456789012345680`},
		{place: decimal, sent: `12.5`, isTaken: true},
		{place: decimal, sent: `0.30000000000000004`},
		{place: decimal, sent: `0.300000000000000041`, isTaken: true},
		{place: dynamic, sent: `123456789012345680`},
		{place: dynamic, sent: `1.5e17`, isTaken: true},
		{place: document, sent: `[0.30000000000000004, 6.02e23]`, isTaken: true},
		{place: document, sent: `[1, 123456789012345680]`, current: `{"a":123456789012345680}`, isTaken: true},
		{place: document, sent: `[1, 123456789012345680]`, current: `[123456789012345678]`},
		{place: document, sent: `[123456789012345680, 123456789012345680]`, current: `[123456789012345678, 123456789012345680]`},
	} {
		if _, err := apijson.FromCaller([]byte(c.sent), c.place, []byte(c.current)); (err == nil) != c.isTaken {
			t.Errorf("%s, for %q, gives %v", c.sent, c.current, err)
		}
	}
}
