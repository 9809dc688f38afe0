package idempotency

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// Canonical returns a request as JSON with sorted keys, so that neither the order of
// a struct's fields nor a switch between a struct and a map makes it another request.
// It refuses one of which JSON would lose a part. The result is a stored format.
func Canonical(request any) ([]byte, error) {
	data, err := json.Marshal(request)
	if err != nil || !utf8.Valid(data) {
		return nil, fmt.Errorf("the request of an idempotency key must be encodable as JSON, and this %T is not", request)
	}
	if part := findLoss(reflect.ValueOf(request)); part != "" {
		return nil, errLossy(part)
	}
	// Only objects, by the order of their members, and escapes can be spelled in several ways.
	if !bytes.ContainsAny(data, `{\`) {
		return data, nil
	}
	// To decode into maps and encode again sorts the members, and spells each escape in one way.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, errors.New("the request of an idempotency key is nested too deeply")
	}
	sorted, err := json.Marshal(tree)
	switch {
	case countMembers(sorted) != countMembers(data):
		return nil, errLossy("an object with two members of one name, or a map with two keys that marshal alike")
	case !jsondoc.IsUnicode(data):
		return nil, errLossy("a JSON string with half of a surrogate pair")
	}
	return sorted, err
}

func errLossy(part string) error {
	return errors.New("JSON would lose part of the request, so two requests could pass for one: it has " + part)
}

// countMembers counts the members of all the objects in valid JSON: one for each colon outside a string.
func countMembers(data []byte) (n int) {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ':' && !quoted:
			n++
		}
	}
	return n
}
