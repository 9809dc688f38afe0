package row

import (
	"database/sql"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// keyed returns a table whose key has two columns of one type.
func keyed(key any) *Table {
	t := reflect.TypeOf(key)
	return &Table{Spec: driver.Spec{Key: []int{0, 1}, Types: []reflect.Type{t, t}}}
}

func single[K any]() *Table {
	t := reflect.TypeFor[K]()
	return &Table{KeyType: t, Spec: driver.Spec{Key: []int{0}, Types: []reflect.Type{t}}}
}

// This pins a stored format. A change here breaks the data of earlier releases.
func TestKeysAreSpelledWithoutAmbiguity(t *testing.T) {
	for want, key := range map[string]any{
		"-7": int32(-7), "a b@é": "a b@é", `""`: "", `"a,b"`: "a,b", `"\xff\n"`: "\xff\n", `"\\N"`: `\N`, `\N`: sql.NullInt64{},
		"5": sql.NullInt64{Int64: 5, Valid: true}, "00ff": []byte{0, 255}, "0102": [2]byte{1, 2}, "true": true,
		"2026-01-01T00:00:00Z": time.Date(2026, 1, 1, 1, 0, 0, 0, time.FixedZone("", 3600)),
	} {
		if got := keyed(key).Ref(struct{ A, B any }{key, key}).Text; got != want+","+want {
			t.Errorf("%#v: got %s, want %s twice", key, got, want)
		}
	}
}

func TestKeysThatADatabaseMayTellApartHaveTwoIDs(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.FixedZone("", 7200))
	times, loose := single[time.Time](), single[any]()
	for _, pair := range [][2]Ref{{times.Ref(noon), times.Ref(noon.UTC())}, {loose.Ref("61"), loose.Ref([]byte("a"))}} {
		if pair[0].Text != pair[1].Text || pair[0].ID == pair[1].ID {
			t.Errorf("%q and %q should share their text, and not their ID", pair[0].Text, pair[1].Text)
		}
	}
}

func TestIntegerKeysAreLockedInTheOrderOfTheirIndex(t *testing.T) {
	table, keys := single[int64](), []int64{10, -2, 9, 100, -10}
	slices.SortFunc(keys, func(a, b int64) int { return table.Ref(a).Compare(table.Ref(b).ID) })
	if !slices.IsSorted(keys) {
		t.Errorf("got %v", keys)
	}
}

func TestAKeyIsFoundAgainFromWhatIsStored(t *testing.T) {
	table := single[string]()
	encoded, err := table.Ref("a\nb").EncodeKey()
	if err != nil {
		t.Fatal(err)
	}
	if ref, ok := table.RefOfRecord(encoded, `"a\nb"`); !ok || ref.Key != "a\nb" {
		t.Errorf("from its encoding: got %q, %v", ref.Key, ok)
	}
	if ref, ok := table.RefOfRecord(nil, "plain"); !ok || ref.Key != "plain" {
		t.Errorf("from plain text: got %q, %v", ref.Key, ok)
	}
	if ref, ok := table.RefOfRecord(nil, `"a\nb"`); !ok || ref.Key != "a\nb" {
		t.Errorf("from quoted text: got %q, %v", ref.Key, ok)
	}
	if _, ok := table.RefOfRecord(nil, table.Ref(strings.Repeat("long", 100)).Text); ok {
		t.Error("shortened text was taken for the key")
	}
}
