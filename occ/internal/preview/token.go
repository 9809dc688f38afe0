package preview

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/row"
)

// A token is what an approval brings back of its preview.
type token struct {
	Gates []string `json:"g,omitempty"`
	// Reads is a hash of the rows that the action read.
	Reads []byte `json:"r"`
	// Writes is a hash of the values that it wrote. Of those in Alternatives, it has only the names.
	Writes       []byte        `json:"w"`
	Alternatives []alternative `json:"a,omitempty"`
	// Versions has the version of each existing row that it wrote, by a hash of the row's name.
	Versions map[string]int64 `json:"v,omitempty"`
	// At is when the preview began.
	At int64 `json:"t,omitempty"`
}

// An alternative is a value that may match in either of its two forms.
type alternative struct {
	// Index is its place among the run's values.
	Index    int    `json:"i"`
	Exact    []byte `json:"e"`
	Relative []byte `json:"r"`
}

func (t token) encode() string {
	text, _ := json.Marshal(t) // its types always marshal
	return base64.RawURLEncoding.EncodeToString(text)
}

func decodeToken(text string) (t token, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return token{}, false
	}
	return t, json.Unmarshal(data, &t) == nil
}

// shortHashSize is the length in bytes of the hash of one value. A token may have thousands.
const shortHashSize = 9

// A hasher makes the hashes of a token. Each depends on the action's input, so the token of one
// input approves no other.
type hasher struct{ secret, input []byte }

func (h hasher) begin() hash.Hash {
	mac := hmac.New(sha256.New, h.secret)
	write(mac, string(h.input))
	return mac
}

// write adds texts to a hash, so that no two lists of them run together alike.
func write(mac hash.Hash, texts ...string) {
	for _, text := range texts {
		_, _ = fmt.Fprintf(mac, "%d:%s", len(text), text) // a hash takes every write
	}
}

// short returns the hash of one value.
func (h hasher) short(text string) []byte {
	mac := hmac.New(sha256.New, h.secret)
	write(mac, text)
	return mac.Sum(nil)[:shortHashSize]
}

func (h hasher) rowName(id row.ID) string {
	return base64.RawURLEncoding.EncodeToString(h.short(fmt.Sprintf("row %q %q", id.Table.Name, id.Text)))
}

// writes returns the hash of a run's values, less what the alternatives leave open.
func (h hasher) writes(values []value, alternatives []alternative) []byte {
	mac := h.begin()
	isAlternative := map[int]bool{}
	for _, a := range alternatives {
		isAlternative[a.Index] = true
		write(mac, fmt.Sprint(a.Index))
	}
	for index, v := range values {
		if isAlternative[index] {
			write(mac, "alternative", v.name)
		} else {
			write(mac, "exact", v.exact)
		}
	}
	return mac.Sum(nil)
}

// reads returns the hash of the rows that an action has read. It has their values beside their
// versions, since on a table with no triggers plain SQL may leave the version alone.
func (h hasher) reads(run Run) []byte {
	read := slices.DeleteFunc(slices.Clone(run.Rows), func(r Row) bool {
		return !r.ByAction || r.Op == row.Insert || r.Op == row.Exec
	})
	slices.SortFunc(read, func(a, b Row) int { return a.Compare(b.ID) })

	mac := h.begin()
	for _, r := range read {
		write(mac, r.Table.Name, r.Text, fmt.Sprint(r.Table.Version(r.Before)))
		if !r.Before.IsValid() {
			continue
		}
		for column := range r.Table.Columns {
			write(mac, stableText(r.Table, r.Before, column))
		}
	}
	return mac.Sum(nil)
}

// stableText returns a column as JSON, or nothing if that is never the same twice, as with a Go type
// that encrypts itself.
func stableText(t *row.Table, state reflect.Value, column int) string {
	first := columnJSON(t, state, column)
	second := columnJSON(t, state, column)
	if !bytes.Equal(first, second) {
		return ""
	}
	return string(first)
}
