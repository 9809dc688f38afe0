package idempotency_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ/internal/idempotency"
)

// This pins a stored format. A change here breaks the keys of earlier releases.
func TestARequestHasOneSpelling(t *testing.T) {
	type inner struct{ A string }
	const want = `{"A":"\u003c","B":9007199254740993}`
	for _, r := range []any{
		struct {
			B int64
			inner
			ignored int `json:"-"`
		}{B: 1<<53 + 1, inner: inner{"<"}},
		map[string]any{"B": uint64(1<<53 + 1), "A": new("<")},
		json.RawMessage(`{ "B": 9007199254740993, "A": "<" }`),
	} {
		if got, err := idempotency.Canonical(r); err != nil || string(got) != want {
			t.Errorf("%T: got %s, %v", r, got, err)
		}
	}
}

type (
	From    struct{ ID int }
	To      struct{ ID int }
	private struct{ amount int }
	count   int
	Chain   struct {
		*Chain
		N int
	}
	Stamped struct {
		time.Time
		Amount int
	}
	// A folded marshals to text that drops its case.
	folded struct{ text string }
	bytes  struct{ text string }
)

func (f folded) MarshalText() ([]byte, error) { return []byte(strings.ToLower(f.text)), nil }
func (b bytes) MarshalText() ([]byte, error)  { return []byte(b.text), nil }

// tagged makes a struct with the tags that vet would not let a test write.
func tagged(a, b reflect.StructTag) any {
	return reflect.Zero(reflect.StructOf([]reflect.StructField{
		{Name: "A", Type: reflect.TypeFor[int](), Tag: a}, {Name: "B", Type: reflect.TypeFor[int](), Tag: b},
	})).Interface()
}

func TestARequestThatJSONWouldBlurIsRefused(t *testing.T) {
	ring := map[string]any{}
	ring["ring"] = ring
	for name, r := range map[string]any{
		"an unexported field":    []any{map[string]*private{"a": {amount: 1}}},
		"an error":               errors.New("secret"),
		"an unexported embedded": struct{ *count }{new(count(1))},
		"an ambiguous name": struct {
			From
			To
		}{},
		"a shadowed name": struct {
			*From
			ID int
		}{},
		"a tag used twice":                tagged(`json:"n"`, `json:"n,omitempty"`),
		"a tag that takes a field's name": tagged(`json:"B"`, ``),
		"a tag that JSON ignores":         tagged(`json:"B"`, `json:"€"`),
		"a type that embeds itself":       Chain{},
		"an embedded marshaler":           Stamped{},
		"the same, one level down":        struct{ Stamped }{},
		"the same, in an interface":       struct{ M json.Marshaler }{Stamped{}},
		"the same, by pointer": &struct {
			big.Int
			Amount int
		}{},
		"keys that marshal alike": map[folded]int{{"secret"}: 1, {"SECRET"}: 2},
		"a member twice":          json.RawMessage(`[{"secret":1,"\u0073ecret":2}]`),
		"half a surrogate":        json.RawMessage(`"secret\ud83d\ude00\uDE00"`),
		"a string of bytes":       struct{ S []string }{[]string{"secret\xff"}},
		"a key of bytes":          map[string]int{"\xff": 1},
		"text of bytes":           []bytes{{"\xff"}},
		"a text key of bytes":     map[bytes]int{{"\xff"}: 1},
		"a function":              func() {},
		"a cycle":                 ring,
	} {
		for range 2 { // the second time, the type is known
			if _, err := idempotency.Canonical(r); err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: got error %v", name, err)
			}
		}
	}
}

func TestARequestThatJSONKeepsIsTaken(t *testing.T) {
	for _, r := range []any{
		nil, struct{}{}, time.Now(), []byte{0xff}, sql.NullString{}, big.NewInt(1), (*From)(nil), struct{ *From }{},
		struct{ time.Time }{}, map[netip.Addr]int{netip.IPv6Loopback(): 1}, map[int]string{1: `a:"b\`}, tagged(`json:"n"`, `json:"N"`),
		json.RawMessage(`{"a\u003a":"\ud83d\ude00 \\ud800 \ufffd"}`),
		struct {
			From
			To `json:"to"`
		}{},
	} {
		if _, err := idempotency.Canonical(r); err != nil {
			t.Errorf("%T: %v", r, err)
		}
	}
}
