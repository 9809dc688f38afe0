package govalue_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"

	"github.com/occkit/occkit/occ/internal/govalue"
)

type pair struct {
	sqlType string
	a, b    reflect.Value
}

func in[T any](sqlType string, a, b T) pair { return pair{sqlType, of(a), of(b)} }

func wantApart(t *testing.T, want bool, pairs ...pair) {
	t.Helper()
	for _, p := range pairs {
		if govalue.SurelyDiffer(p.a, p.b, p.sqlType) != want || govalue.SurelyDiffer(p.b, p.a, p.sqlType) != want {
			t.Errorf("%v and %v in %q: want %v", p.a, p.b, p.sqlType, want)
		}
	}
}

func numeric(digits int64, exp int32) pgtype.Numeric {
	return pgtype.Numeric{Int: big.NewInt(digits), Exp: exp, Valid: true}
}

var (
	noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	east = time.FixedZone("", 7200)
)

func TestAnOrdinaryChangeIsKnownWithoutAskingTheDatabase(t *testing.T) {
	type doc struct{ N int }
	wantApart(t, true,
		in("bigint", int64(math.MaxInt64), math.MaxInt64-1), in("int unsigned", uint32(1), 2), in("tinyint(1)", true, false),
		in("text", "a", "A"), in("character(6)", "a", " a"), in("varchar(20)", "1", "1.0"), in[any]("", "a, b", "b, a"),
		in("text", sql.NullString{}, sql.NullString{Valid: true}), in("integer", nil, new(0)), in("jsonb", nil, []byte("null")),
		in("timestamp(0) with time zone", noon, noon.Add(time.Second)), in("datetime", noon, noon.Add(time.Hour).In(east)),
		in("date", noon, noon.AddDate(0, 0, 1)), in("time without time zone", noon, noon.Add(time.Minute)),
		in("numeric(10,2)", numeric(1000, -2), numeric(1001, -2)), in("decimal(40,10)", "-0.5", "0.5"), in("numeric", "1", "1.0001"),
		in("double precision", 0.1, 0.1000001), in("real", float32(1), 1.5),
		in("jsonb", []byte(`{"a":[1,2]}`), []byte(`{"a":[2,1]}`)), in("json", doc{1}, doc{2}),
		in("order_status", "paid", "in_review"), in("enum('p1','p2')", "p1", "p2"), in("state", "new", "no"),
		in("uuid", uuid.UUID{1}, uuid.UUID{2}), in("bytea", []byte{1}, []byte{0, 1}),
		in("text[]", pq.StringArray{"a"}, pq.StringArray{"b"}), in("integer[]", []int32{1}, []int32{1, 2}),
	)
}

func TestWhatADatabaseMayStoreAlikeIsNotApart(t *testing.T) {
	york, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	repeated := time.Date(2026, 11, 1, 5, 30, 0, 0, time.UTC)
	wantApart(t, false,
		in("timestamp with time zone", noon, noon.In(east)), in("timestamp without time zone", noon, noon.Add(-2*time.Hour).In(east)),
		in("datetime", noon.Add(-time.Second/2), noon.Add(time.Second/3)), in("datetime", repeated.In(york), repeated.Add(time.Hour)),
		in("date", noon, noon.Add(time.Hour)), in("time(0) without time zone", noon, noon.AddDate(0, 0, 1)), in("year", 26, 2026),
		in("numeric(10,2)", numeric(1, 0), numeric(1004, -3)), in("decimal(10,2)", "0.005", "0.0149"), in("decimal(10,2)", "-0.001", "0"),
		in("numeric(5,-2)", 100, 101), in("numeric(10)", "1.1", "1.2"), in("numeric", "100", "1e2"), in("amount", "1.001", "1.002"),
		in("decimal(40,10)", "12345678901234567890.1", "12345678901234567890.2"), in("real", 1<<24, 1<<24+1), in("float", 0.1, 0.1+1e-12),
		in("double", 0, math.Copysign(0, -1)), in[any]("integer", int64(1), "1"), in("integer", "1", "01"),
		in("character(6)", "a", "a  "), in("binary(4)", []byte{1}, []byte{1, 0}), in("blob", nil, []byte{}), in("bit(16)", []byte{1}, []byte{0, 1}),
		in("uuid", "0190b1c2-aaaa-7bbb-8ccc-0123456789ab", "{0190B1C2AAAA7BBB8CCC0123456789AB}"),
		in("enum('a','b')", "a", "A"), in("enum('a','b')", "a", "1"), in("set('a','b')", "a,b", "b,a"), in("flag", "t", "yes"),
		in("interval", "1 year", "12 mons"), in("inet", "::1", "0::1"), in("inet", nil, &netip.Addr{}),
		in("jsonb", json.RawMessage(`{"a":1,"b":"\u0061"}`), json.RawMessage(`{"b": "a", "a": 0, "a": 1.0}`)),
		in("json", "0.1", "0.10000000000000000001"), in("character(2)[]", []string{"a"}, []string{"a "}),
		in("integer[]", [][]int{}, [][]int{{}}), in("integer[]", "{1}", "{ 1 }"),
	)
}
