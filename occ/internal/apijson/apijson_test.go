package apijson_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"

	"github.com/occkit/occkit/occ/internal/apijson"
)

// Status and NullStatus are shaped as sqlc's enums.
type (
	Status     string
	NullStatus struct {
		Status Status
		Valid  bool
	}
)

// NullSealed stands for a column that encrypts itself. Like much such code, it asserts
// the type that its driver sends.
type NullSealed struct {
	String string
	Valid  bool
}

func (s NullSealed) Value() (driver.Value, error) { return "sealed:" + s.String, nil }

func (s *NullSealed) Scan(src any) error {
	*s = NullSealed{string(src.([]byte))[len("sealed:"):], true}
	return nil
}

type settings struct {
	Limit int64 `json:"limit"`
}

var (
	when = time.Date(2026, 1, 31, 9, 30, 0, 123456000, time.UTC)
	id   = uuid.MustParse("0190b1c2-aaaa-7bbb-8ccc-0123456789ab")
)

const (
	whenJSON = `"2026-01-31T09:30:00.123456Z"`
	idJSON   = `"0190b1c2-aaaa-7bbb-8ccc-0123456789ab"`
)

var cases = []struct {
	value    any
	json     string
	types    string // in the schema of reads
	document bool
}{
	{value: "a <b> \"c\" \ufffd", json: "\"a <b> \\\"c\\\" \ufffd\"", types: "string"},
	{value: true, json: `true`, types: "boolean"},
	{value: int64(math.MinInt64), json: `-9223372036854775808`, types: "integer string"},
	{value: uint64(math.MaxUint64), json: `18446744073709551615`, types: "integer string"},
	{value: float32(0.1), json: `0.1`, types: "number string"},
	{value: when, json: whenJSON, types: "string"},
	{value: []byte{0xfb, 0xff}, json: `"+/8="`, types: "string null"},
	{value: []byte{}, json: `""`, types: "string null"},
	{value: []byte(nil), json: `null`, types: "string null"},
	{value: [2]byte{1, 2}, json: `"AQI="`, types: "string"},
	{value: new(int32(7)), json: `7`, types: "integer null"},
	{value: (*string)(nil), json: `null`, types: "string null"},
	{value: Status("paid"), json: `"paid"`, types: "string"},
	{value: NullStatus{"paid", true}, json: `"paid"`, types: "string null"},

	{value: sql.NullString{Valid: true}, json: `""`, types: "string null"},
	{value: sql.NullString{}, json: `null`, types: "string null"},
	{value: sql.NullInt64{Int64: 1<<53 + 1, Valid: true}, json: `9007199254740993`, types: "integer string null"},
	{value: sql.NullBool{Valid: true}, json: `false`, types: "boolean null"},
	{value: sql.NullTime{Time: when, Valid: true}, json: whenJSON, types: "string null"},
	{value: sql.Null[uint64]{V: math.MaxUint64, Valid: true}, json: `18446744073709551615`, types: "integer string null"},

	{value: pgtype.Text{String: "x", Valid: true}, json: `"x"`, types: "string null"},
	{value: pgtype.Int8{Int64: 1<<53 + 1, Valid: true}, json: `9007199254740993`, types: "integer string null"},
	{value: pgtype.Float4{Float32: 0.1, Valid: true}, json: `0.1`, types: "number string null"},
	{value: pgtype.Numeric{Int: big.NewInt(1234567890123456789), Exp: -4, Valid: true}, json: `"123456789012345.6789"`, types: "string null"},
	{value: pgtype.Numeric{}, json: `null`, types: "string null"},
	{value: pgtype.Timestamptz{Time: when, Valid: true}, json: whenJSON, types: "string null"},
	{value: pgtype.Timestamp{Time: when, Valid: true}, json: whenJSON, types: "string null"},
	{value: pgtype.Date{Time: when.Truncate(24 * time.Hour), Valid: true}, json: `"2026-01-31"`, types: "string null"},
	{value: pgtype.Time{Microseconds: 3600e6, Valid: true}, json: `"01:00:00.000000"`, types: "string null"},
	{value: pgtype.Interval{Days: 2, Microseconds: 60e6, Valid: true}, json: `"2 day 00:01:00"`, types: "string null"},
	{value: pgtype.UUID{Bytes: id, Valid: true}, json: idJSON, types: "string null"},
	{value: pgtype.Hstore{"a": new("b")}, json: `{"a":"b"}`},

	{value: id, json: idJSON, types: "string"},
	{value: uuid.NullUUID{UUID: id, Valid: true}, json: idJSON, types: "string null"},
	{value: netip.MustParsePrefix("192.0.2.0/24"), json: `"192.0.2.0/24"`, types: "string null"},
	{value: net.HardwareAddr{0, 0, 0x5e, 0, 0x53, 1}, json: `"00:00:5e:00:53:01"`, types: "string null"},
	{value: []pgtype.Int4{{Int32: 1, Valid: true}, {}}, json: `[1,null]`, types: "array null"},
	{value: pq.StringArray{}, json: `[]`, types: "array null"},
	{value: NullSealed{"x", true}, json: `"sealed:x"`, types: "string"},

	{value: json.RawMessage(`{"n":9007199254740993}`), json: `{"n":9007199254740993}`},
	{value: []byte(`{"n":1.10,"s":"<"}`), json: `{"n":1.10,"s":"<"}`, document: true},
	{value: `["a"]`, json: `["a"]`, document: true},
	{value: sql.NullString{String: `"a"`, Valid: true}, json: `"a"`, document: true},
	{value: &settings{1<<53 + 1}, json: `{"limit":9007199254740993}`, document: true},
	{value: map[string]any{"n": json.Number("9007199254740993")}, json: `{"n":9007199254740993}`, document: true},
}

func TestAValueGoesToPlainJSONAndComesBackTheSame(t *testing.T) {
	for _, c := range cases {
		typ := reflect.TypeOf(c.value)
		if got, err := apijson.Marshal(c.value, c.document); err != nil || string(got) != c.json {
			t.Errorf("%s marshals to %s, %v; want %s", typ, got, err, c.json)
		}
		if got, err := apijson.Unmarshal([]byte(c.json), typ, c.document); err != nil || !reflect.DeepEqual(got.Interface(), c.value) {
			t.Errorf("%s unmarshals to %#v, %v; want %#v", c.json, got, err, c.value)
		}
		if got := strings.Join(apijson.Reads(typ, c.document).Types, " "); got != c.types {
			t.Errorf("the schema of %s has the types %q; want %q", typ, got, c.types)
		}
	}
}

func TestOtherSpellingsAreTakenExactly(t *testing.T) {
	for _, c := range []struct {
		typ      reflect.Type
		in, want string
	}{
		{reflect.TypeFor[int64](), `"9007199254740993"`, `9007199254740993`},
		{reflect.TypeFor[int64](), `5.0`, `5`},
		{reflect.TypeFor[pgtype.Numeric](), `0.1000000000000000000001`, `"0.1000000000000000000001"`},
		{reflect.TypeFor[pgtype.Timestamp](), `"2026-01-31T09:30:00+02:00"`, `"2026-01-31T07:30:00Z"`},
		{reflect.TypeFor[time.Time](), `"2026-01-31"`, `"2026-01-31T00:00:00Z"`},
		{reflect.TypeFor[[]byte](), `"-_8"`, `"+/8="`},
		{reflect.TypeFor[any](), `9007199254740993`, `9007199254740993`},
	} {
		v, err := apijson.Unmarshal([]byte(c.in), c.typ, false)
		if got, _ := apijson.Marshal(v.Interface(), false); err != nil || string(got) != c.want {
			t.Errorf("%s as %s is %s, %v; want %s", c.in, c.typ, got, err, c.want)
		}
	}
}

func TestWhatWouldBeCutOrGuessedIsRefusedWithoutQuotingIt(t *testing.T) {
	for typ, inputs := range map[reflect.Type][]string{
		reflect.TypeFor[string]():          {`null`, `4141`, `"4141\ud800"`},
		reflect.TypeFor[bool]():            {`"true"`, `4141`},
		reflect.TypeFor[int64]():           {`41.41`, `9223372036854775808`, `"+4141"`, `"04141"`, `1e400`, `""`},
		reflect.TypeFor[pgtype.Int2]():     {`41410`},
		reflect.TypeFor[uint8]():           {`-1`},
		reflect.TypeFor[float32]():         {`1e39`, `"NaN"`},
		reflect.TypeFor[pgtype.Numeric]():  {`"NaN"`, `1e999999999`, `"41,41"`, strings.Repeat("9", 1003)},
		reflect.TypeFor[time.Time]():       {`"2026-01-31T09:30:00"`, `4141`},
		reflect.TypeFor[pgtype.Date]():     {`"2026-01-31T23:00:00-05:00"`},
		reflect.TypeFor[pgtype.Interval](): {`"4141 fortnights"`},
		reflect.TypeFor[pgtype.UUID]():     {`"4141"`, `""`},
		reflect.TypeFor[uuid.UUID]():       {`"4141"`, `""`, `null`},
		reflect.TypeFor[netip.Addr]():      {`"4141"`, `""`},
		reflect.TypeFor[[]int32]():         {`[1,null]`, `"4141"`},
		reflect.TypeFor[[2]byte]():         {`"AQID"`},
		reflect.TypeFor[settings]():        {`{"4141":1}`},
		reflect.TypeFor[NullSealed]():      {`"4141"`},
		reflect.TypeFor[any]():             {`{}`, `9223372036854775808`},
	} {
		for _, input := range inputs {
			if v, err := apijson.Unmarshal([]byte(input), typ, false); err == nil || strings.Contains(err.Error(), "41") {
				t.Errorf("%.40s as %s gives %v, %v", input, typ, v, err)
			}
		}
	}
}

func TestWhatJSONLacksIsShownAsAString(t *testing.T) {
	for want, value := range map[string]any{
		`"NaN"`:      pgtype.Numeric{NaN: true, Valid: true},
		`"+Inf"`:     math.Inf(1),
		`"infinity"`: pgtype.Date{InfinityModifier: pgtype.Infinity, Valid: true},
		`"{broken"`:  json.RawMessage(`{broken`),
	} {
		if got, err := apijson.Marshal(value, false); err != nil || string(got) != want {
			t.Errorf("%T marshals to %s, %v; want %s", value, got, err, want)
		}
	}
}

func TestAWideIntegerMayBeWrittenAsAString(t *testing.T) {
	if got := apijson.Writes(reflect.TypeFor[pgtype.Int8](), false).Types; !slices.Equal(got, []string{"integer", "string", "null"}) {
		t.Errorf("the types are %q", got)
	}
}

// Whatever is accepted can be shown again.
func FuzzUnmarshal(f *testing.F) {
	for i, c := range cases {
		f.Add(uint8(i), c.json)
	}
	f.Fuzz(func(t *testing.T, i uint8, input string) {
		c := cases[int(i)%len(cases)]
		if !json.Valid([]byte(input)) {
			return
		}
		v, err := apijson.Unmarshal([]byte(input), reflect.TypeOf(c.value), c.document)
		if err != nil {
			return
		}
		if data, err := apijson.Marshal(v.Interface(), c.document); err != nil || !json.Valid(data) {
			t.Fatalf("%s as %T was taken, and marshals to %s, %v", input, c.value, data, err)
		}
	})
}
