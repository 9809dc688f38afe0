package occ

import (
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

// These tests pin stored formats. A change here breaks the data of earlier releases.

func TestTheDigestIsLengthPrefixedSHA256(t *testing.T) {
	// printf '\0\0\0\0\0\0\0\1a\0\0\0\0\0\0\0\2bc' | sha256sum
	const want = "3fafa1cf2f19a7c1129beb20cf0983f73a489a221fc0dd2f16d1be292d089205"
	if got := hex.EncodeToString(digest("a", "bc")); got != want {
		t.Errorf("got %s", got)
	}
}

func TestARequestHasOneSpelling(t *testing.T) {
	type inner struct{ A string }
	const want = `{"A":"\u003c","B":9007199254740993}`
	for _, request := range []any{
		struct {
			B int64
			inner
			ignored int `json:"-"`
		}{B: 1<<53 + 1, inner: inner{"<"}},
		map[string]any{"B": uint64(1<<53 + 1), "A": new("<")},
		json.RawMessage(`{ "B": 9007199254740993, "A": "<" }`),
	} {
		if got, err := canonical(request); err != nil || string(got) != want {
			t.Errorf("%T: got %s, %v", request, got, err)
		}
	}
}

func TestARequestThatJSONWouldBlurIsRefused(t *testing.T) {
	type private struct{ amount int }
	ring := map[string]any{}
	ring["ring"] = ring
	for _, request := range []any{
		private{1}, &private{1}, []any{map[string]private{"a": {1}}}, errors.New("secret"),
		struct {
			To     string
			amount int
		}{"secret", 1},
		struct {
			time.Time
			Amount int
		}{},
		"secret\xff", map[string]int{"\xff": 1}, func() {}, ring,
	} {
		if _, err := canonical(request); !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%T: got error %v", request, err)
		}
	}
	for _, request := range []any{nil, struct{}{}, time.Now(), []byte{0xff}, sql.NullString{}} {
		if _, err := canonical(request); err != nil {
			t.Errorf("%T: %v", request, err)
		}
	}
}

func TestKeysAreSpelledWithoutAmbiguity(t *testing.T) {
	for want, key := range map[string]any{
		"-7": int32(-7), "a b@é": "a b@é", `""`: "", `"a,b"`: "a,b", `"\xff\n"`: "\xff\n", `"\\N"`: `\N`, `\N`: sql.NullInt64{},
		"5": sql.NullInt64{Int64: 5, Valid: true}, "00ff": []byte{0, 255}, "0102": [2]byte{1, 2}, "true": true,
		"2026-01-01T00:00:00Z": time.Date(2026, 1, 1, 1, 0, 0, 0, time.FixedZone("", 3600)),
	} {
		if got := keyText(reflect.ValueOf(key), ","); got != want {
			t.Errorf("%#v: got %s, want %s", key, got, want)
		}
	}
	if long := shorten(strings.Repeat("€", 100)); len(long) > 255 || shorten(long) != long || !strings.HasPrefix(long, strings.Repeat("€", 60)+`\#`) {
		t.Errorf("got %s", long)
	}
}
