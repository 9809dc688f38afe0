package govalue_test

import (
	"encoding/json"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/govalue"
)

// fits checks that a value can go into a review and into an audit entry.
func fits(t *testing.T, v reflect.Value, document bool) (back reflect.Value) {
	t.Helper()
	if back, _ = roundTrip(t, clone(v)); !govalue.Same(v, back) {
		t.Errorf("%.200v came back as %.200v", v, back)
	}
	data, err := apijson.Marshal(v.Interface(), document)
	if _, outer := json.Marshal(map[string]any{"old": map[string]any{"c": data}}); err != nil || outer != nil || !utf8.Valid(data) ||
		!json.Valid([]byte(`{"old":{"c":`+string(data)+`}}`)) {
		t.Errorf("a %s has the plain form %.200s, %v", v.Type(), data, err)
	}
	return back
}

func TestAllThatPgxReadsFitsAReviewAndAnAuditEntry(t *testing.T) {
	types := pgtype.NewMap()
	for name, c := range map[string]struct {
		model any
		texts []string
	}{
		"float4":         {pgtype.Float4{}, []string{"NaN", "-Infinity", "-0", "1e-45"}},
		"_float8":        {pgtype.Array[pgtype.Float8]{}, []string{"{NaN,Infinity,NULL}", "{{1},{2}}", "{}"}},
		"numeric":        {pgtype.Numeric{}, []string{"NaN", "-Infinity", "0.00", "1" + strings.Repeat("0", 2000), "-0.000001"}},
		"_numeric":       {[]pgtype.Numeric{}, []string{"{NaN,1.10,NULL}"}},
		"date":           {pgtype.Date{}, []string{"infinity", "5874897-12-31", "4713-01-01 BC"}},
		"timestamptz":    {pgtype.Timestamptz{}, []string{"-infinity", "1800-01-01 00:00:00-04:56:02", "0001-01-01 00:00:00+00 BC"}},
		"_timestamp":     {[]pgtype.Timestamp{}, []string{`{infinity,"2026-01-01 00:00:00.000001",NULL}`}},
		"time":           {pgtype.Time{}, []string{"24:00:00", "00:00:00.000001"}},
		"interval":       {pgtype.Interval{}, []string{"-178000000 years", "1 mon -2 days -2562047788:00:54.775807", "-00:00:00.5"}},
		"uuid":           {pgtype.UUID{}, []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
		"inet":           {netip.Prefix{}, []string{"::1", "192.0.2.1/24"}},
		"_inet":          {[]netip.Addr{}, []string{"{::ffff:192.0.2.1}"}},
		"macaddr":        {net.HardwareAddr{}, []string{"00:00:5e:00:53:01"}},
		"varbit":         {pgtype.Bits{}, []string{"", "101"}},
		"point":          {pgtype.Point{}, []string{"(NaN,Infinity)"}},
		"polygon":        {pgtype.Polygon{}, []string{"((0,0),(1e300,NaN))"}},
		"tid":            {pgtype.TID{}, []string{"(1,2)"}},
		"int4range":      {pgtype.Range[pgtype.Int4]{}, []string{"empty", "[1,5)", "(,)"}},
		"numrange":       {pgtype.Range[pgtype.Numeric]{}, []string{"(1.10,Infinity]"}},
		"daterange":      {pgtype.Range[pgtype.Date]{}, []string{"[-infinity,20000-01-01)"}},
		"tstzmultirange": {pgtype.Multirange[pgtype.Range[pgtype.Timestamptz]]{}, []string{"{}", `{["2026-01-01 00:00:00+02",infinity)}`}},
		"_text":          {[]string{}, []string{`{"","\\"}`}},
		"_bytea":         {[][]byte{}, []string{`{"\\x",NULL}`}},
		"jsonb":          {map[string]any{}, []string{`{"a":[null,{"b":null}],"":1e300}`}},
	} {
		pg, _ := types.TypeForName(name)
		for _, text := range c.texts {
			for _, typ := range []reflect.Type{reflect.TypeOf(c.model), reflect.TypeFor[any]()} {
				t.Run(name, func(t *testing.T) {
					v := reflect.New(typ)
					if err := types.Scan(pg.OID, pgtype.TextFormatCode, []byte(text), v.Interface()); err != nil {
						t.Fatalf("%.40s: %v", text, err)
					}
					fits(t, v.Elem(), name == "jsonb")
				})
			}
		}
	}
}

func TestARangeInAnInterfaceIsStoredAsItsText(t *testing.T) {
	r := pgtype.Range[any]{Lower: numeric(110, -2), LowerType: pgtype.Inclusive, UpperType: pgtype.Unbounded, Valid: true}
	if back := fits(t, of[any](r), false).Interface(); back != `["1.10",)` {
		t.Errorf("got %#v", back)
	}
}

func TestOddTimesAndTextFit(t *testing.T) {
	for _, offset := range []int{-17762, 17762, -60, -1} {
		fits(t, of(time.Date(-4000, 1, 1, 0, 0, 0, 1, time.FixedZone("", offset))), false)
	}
	if back := fits(t, of(noon.In(time.FixedZone("EET", 7200))), false); back.Interface().(time.Time).Format("15 MST") != "14 EET" {
		t.Errorf("got %v", back)
	}
	fits(t, of[any]("\xff\x00"), false)
	fits(t, of([]byte("\"\xff\"")), true)
}

func TestADocumentOfAnyDepthFits(t *testing.T) {
	for _, depth := range []int{600, 10_000, 10_001} {
		text := []byte(strings.Repeat("[", depth) + "0.1" + strings.Repeat("]", depth))
		fits(t, of(text), true)
		var tree any
		if json.Unmarshal(text, &tree) == nil {
			fits(t, of(tree), true)
		}
	}
}

func TestADocumentWithTheCallersTypesIsStoredAsItsJSON(t *testing.T) {
	type line struct{ Z, A int64 }
	back, _ := roundTrip(t, of(map[string]any{"lines": []line{{1<<53 + 1, 2}}}))
	if text, err := govalue.JSON(back); err != nil || string(text) != `{"lines":[{"A":2,"Z":9007199254740993}]}` {
		t.Errorf("got %s, %v", text, err)
	}
}

// These were written by the first release.
func TestStoredEncodingsStillDecode(t *testing.T) {
	for stored, want := range map[string]reflect.Value{
		`{"b":"AQAAAA7g6FjAAAAAAP//"}`:                                    of(noon),
		`{"i":[{"i":[{"b":"MS4xMA=="}],"t":"string"}],"t":"valuer"}`:      of(numeric(110, -2)),
		`{"i":[null],"t":"valuer"}`:                                       of(pgtype.Text{}),
		`{"i":[{"i":[{"b":"YQ=="},null]}],"t":"map[string]interface {}"}`: of[any](map[string]any{"a": nil}),
		`{"f":{"N":{"i":[{"b":"Nw=="}]}}}`:                                of(struct{ N *int }{new(7)}),
	} {
		var e *govalue.Encoded
		if err := json.Unmarshal([]byte(stored), &e); err != nil {
			t.Fatal(err)
		}
		if got, err := govalue.Decode(e, want.Type()); err != nil || !govalue.Same(got, want) {
			t.Errorf("%s decodes to %v, %v", stored, got, err)
		}
		if _, again := roundTrip(t, want); again != stored {
			t.Errorf("%s is now written as %s", stored, again)
		}
	}
}
