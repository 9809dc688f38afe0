package govalue_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/occ/internal/govalue"
)

type hidden struct {
	names map[string][]string
	next  *hidden
}

// sealed gives the driver something other than its content, and takes only bytes back.
type sealed struct{ text string }

func (s sealed) Value() (driver.Value, error) { return strings.ToUpper(s.text), nil }

func (s *sealed) Scan(src any) error {
	s.text = strings.ToLower(string(src.([]byte)))
	return nil
}

func of[T any](v T) reflect.Value { return reflect.ValueOf(&v).Elem() }

func clone(v reflect.Value) reflect.Value {
	c := govalue.Addressable(v)
	govalue.Unshare(c)
	return c
}

func roundTrip(t *testing.T, v reflect.Value) (back reflect.Value, stored string) {
	t.Helper()
	e, err := govalue.Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	var read *govalue.Encoded
	if err := json.Unmarshal(data, &read); err != nil {
		t.Fatal(err)
	}
	if back, err = govalue.Decode(read, v.Type()); err != nil {
		t.Fatal(err)
	}
	return back, string(data)
}

func changes[T any](t *testing.T, v T, change func(*T)) {
	t.Helper()
	row := reflect.ValueOf(&v).Elem()
	before := clone(row)
	if !govalue.Same(before, row) {
		t.Errorf("a copy of a %T differs from it", v)
	}
	if change(&v); govalue.Same(before, row) {
		t.Errorf("a change to a %T went unseen", v)
	}
}

func TestAChangeInPlaceIsSeen(t *testing.T) {
	ring := &hidden{names: map[string][]string{"a": {"b"}}}
	ring.next = ring
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

	changes(t, ring, func(h **hidden) { (*h).next.names["a"][0] = "c" })
	changes(t, pgtype.Numeric{Int: big.NewInt(1), Valid: true}, func(n *pgtype.Numeric) { n.Int.SetInt64(2) })
	changes[any](t, map[string]any{"a": []any{1.0}}, func(v *any) { (*v).(map[string]any)["a"].([]any)[0] = 2.0 })
	changes(t, map[string]*int{"a": nil}, func(m *map[string]*int) { *m = map[string]*int{"b": nil} })
	changes(t, []byte{}, func(b *[]byte) { *b = nil })
	changes(t, [1][]int{{1}}, func(a *[1][]int) { a[0][0]++ })
	changes(t, math.NaN(), func(f *float64) { *f = 0 })
	changes(t, noon, func(at *time.Time) { *at = at.In(time.FixedZone("", 3600)) })
	changes(t, netip.MustParseAddr("fe80::1%a"), func(a *netip.Addr) { *a = a.WithZone("b") })
}

func TestWhatTheDatabaseWouldNotSeeIsNoChange(t *testing.T) {
	now := time.Now()
	for _, pair := range [][2]reflect.Value{
		{of(now), of(now.Round(0))},
		{of(big.NewInt(0)), of(new(big.Int).Sub(big.NewInt(5), big.NewInt(5)))},
		{of(sql.NullString{String: "left over"}), of(sql.NullString{})},
	} {
		if !govalue.Same(pair[0], pair[1]) {
			t.Errorf("two of %s differ", pair[0].Type())
		}
	}
}

func TestAwkwardValuesComeBackExactly(t *testing.T) {
	for _, v := range []reflect.Value{
		of("\xff\x00"), of(uint64(math.MaxUint64)), of(float32(0.1)), of(math.Inf(-1)), of([]byte{}), of([]byte(nil)),
		of([]string{}), of(new("")), of([16]byte{15: 1}), of(json.RawMessage(`{"a":  1}`)), of(netip.MustParsePrefix("10.0.0.0/8")),
		of[any](int64(1)), of[any]([]byte("1")), of[any](nil), of(time.Date(20000, 1, 1, 0, 0, 0, 1, time.UTC)),
		of(hidden{names: map[string][]string{"a": nil, "b": {""}}}), of(sealed{"text"}), of(sql.Null[int32]{V: 1, Valid: true}),
		of(pgtype.Numeric{NaN: true, Valid: true}), of(pgtype.Timestamptz{InfinityModifier: pgtype.Infinity, Valid: true}),
	} {
		if back, stored := roundTrip(t, v); !reflect.DeepEqual(back.Interface(), v.Interface()) {
			t.Errorf("%#v came back as %#v from %s", v, back, stored)
		}
	}
}

func TestRandomValuesAreCopiedAndComeBackExactly(t *testing.T) {
	type row struct {
		A map[string][]*int16
		B struct{ C, D float32 }
		E [][]byte
		F [2]string
	}
	random := rand.New(rand.NewSource(1))
	for range 50 {
		generated, _ := quick.Value(reflect.TypeFor[row](), random)
		v := govalue.Addressable(generated)
		if back, _ := roundTrip(t, clone(v)); !reflect.DeepEqual(back.Interface(), v.Interface()) {
			t.Fatalf("%v came back as %v", v, back)
		}
	}
}

func TestAValuerIsStoredAsTheDriverSeesIt(t *testing.T) {
	const want = `{"i":[{"i":[{"b":"VEVYVA=="}],"t":"string"}],"t":"valuer"}` // TEXT
	if _, stored := roundTrip(t, of(sealed{"text"})); stored != want {
		t.Errorf("got %s", stored)
	}
}

func TestWhatCannotComeBackIsRefused(t *testing.T) {
	ring := &hidden{}
	ring.next = ring
	for _, v := range []reflect.Value{of(ring), of(func() {}), of[any](make(chan string))} {
		if _, err := govalue.Encode(v); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got error %v", v.Type(), err)
		}
	}
	text, _ := govalue.Encode(of("secret"))
	for _, changed := range []reflect.Value{of(0), of(new(0)), of(hidden{}), of([]int{})} {
		if _, err := govalue.Decode(text, changed.Type()); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("as %s: got error %v", changed.Type(), err)
		}
	}
}

// A wrapped refers to state that all values of its type share.
type wrapped struct {
	text    []byte
	keyring *map[string]string
}

var keyring = map[string]string{}

func (w wrapped) Value() (driver.Value, error) { return w.text, nil }

func (w *wrapped) Scan(src any) error {
	*w = wrapped{src.([]byte), &keyring}
	return nil
}

func TestACopyLeavesSharedStateAlone(t *testing.T) {
	v := wrapped{[]byte("a"), &keyring}
	if c := clone(of(v)).Interface().(wrapped); c.keyring != &keyring {
		t.Error("the keyring was copied")
	}
	changes(t, v, func(w *wrapped) { w.text[0]++ })
}
