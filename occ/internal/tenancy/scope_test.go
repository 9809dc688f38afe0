package tenancy

import (
	"bytes"
	"strings"
	"testing"
)

// These tests pin stored formats. A change here breaks the data of earlier releases.

func TestNobodysRecordsAreSpelledAsInTheFirstFormat(t *testing.T) {
	var nobody Scope
	if nobody.Text("orders") != "orders" || string(nobody.Key([]byte("kx"))) != "kx" || string(nobody.Request([]byte("r"))) != "r" {
		t.Error("a name has changed")
	}
	if got := OfTenant("a b").Text("orders"); got != "\x1fta+b\x1forders" {
		t.Errorf("a tenant's table is %q", got)
	}
}

func TestEachScopesRecordsLieInARangeOfTheirOwn(t *testing.T) {
	scopes := []Scope{OfSchema("a")}
	for _, tenant := range []string{"a", "A", "a ", "a\x1f", "a\x00", "ab", "\xff", strings.Repeat("x", 255), strings.Repeat("x", 254)} {
		scopes = append(scopes, OfTenant(tenant))
	}
	for _, mine := range scopes {
		lowText, highText := mine.Texts()
		lowKey, highKey := mine.Keys()
		for _, other := range append(scopes, "") {
			text, key := other.Text(strings.Repeat("é", 127)), other.Key([]byte("k"))
			inTexts, inKeys := lowText <= text && text < highText, bytes.Compare(lowKey, key) < 0 && bytes.Compare(key, highKey) < 0
			if want := mine == other; inTexts != want || inKeys != want || mine.Has(other.Name("x")) != want || len(text) > 255 {
				t.Errorf("%q and %q: in the range of texts %v, of keys %v", mine, other, inTexts, inKeys)
			}
		}
	}
}
