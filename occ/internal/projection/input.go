package projection

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// MaxDepth is the deepest that a caller's JSON may nest.
const MaxDepth = 64

// An InputError says what is wrong with a caller's input. Its text is safe to send back.
type InputError string

func (e InputError) Error() string { return string(e) }

// Refuse returns an [InputError].
func Refuse(format string, args ...any) error { return InputError(fmt.Sprintf(format, args...)) }

// Object reads a caller's JSON object. It refuses what encoding/json would let
// through with a loss: bad UTF-8, and a name that comes twice.
func Object(data []byte) (members map[string]json.RawMessage, err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		return nil, Refuse("the JSON must be in UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := walk(decoder, 0); err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &members) != nil || members == nil {
		return nil, Refuse("the JSON must be one object")
	}
	return members, nil
}

// walk reads one value.
func walk(d *json.Decoder, depth int) error {
	invalid := func() error { return Refuse("the JSON is not valid after byte %d", d.InputOffset()) }
	token, err := d.Token()
	if err != nil {
		return invalid()
	}
	if _, opens := token.(json.Delim); !opens {
		return nil
	}
	if depth == MaxDepth {
		return Refuse("the JSON may nest at most %d deep", MaxDepth)
	}
	seen := map[json.Token]bool{}
	for d.More() {
		if token == json.Delim('{') {
			name, err := d.Token()
			if err != nil {
				return invalid()
			}
			if seen[name] {
				return Refuse("the JSON has the name %.64q twice in one object", name)
			}
			seen[name] = true
		}
		if err := walk(d, depth+1); err != nil {
			return err
		}
	}
	if _, err := d.Token(); err != nil {
		return invalid()
	}
	return nil
}

// IsNull reports whether a value is null.
func IsNull(data json.RawMessage) bool { return string(bytes.TrimSpace(data)) == "null" }
