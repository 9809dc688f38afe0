package preview_test

import (
	"encoding/base64"
	"testing"

	"github.com/occkit/occkit/occ/internal/preview"
)

// A token comes back from a browser. Whoever lacks the review's secret cannot make one for other writes.
func FuzzNoAlteredTokenApprovesOtherWrites(f *testing.F) {
	shown := run(update(1, ledger{Cents: 1000}, ledger{Cents: 200, Postcode: "1"}))
	for _, token := range []string{preview.Token(secret, input, shown, 0), preview.None} {
		text, _ := base64.RawURLEncoding.DecodeString(token)
		f.Add(text)
	}
	f.Add([]byte(`{"r":null,"w":"","a":[{"i":-1},{"i":99}],"v":{"":1}}`))

	others := map[string]preview.Run{
		"another amount": run(update(2, ledger{Cents: 950}, ledger{Cents: 149, Postcode: "1"})),
		"another text":   run(update(2, ledger{Cents: 950}, ledger{Cents: 150, Postcode: "2"})),
		"a delete":       run(remove(2, ledger{Cents: 1000})),
		"no write":       run(),
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		parsed, ok := preview.Parse(secret, input, base64.RawURLEncoding.EncodeToString(text))
		if !ok {
			return
		}
		for name, other := range others {
			if parsed.Matches(other) {
				t.Fatalf("%s approves %s", text, name)
			}
		}
	})
}
