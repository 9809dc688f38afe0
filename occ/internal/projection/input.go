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

// Members are the names and values of a caller's JSON object.
type Members = map[string]json.RawMessage

const byteOrderMark = "\ufeff"

// ParseObject reads a caller's JSON object. It refuses what encoding/json would accept with a
// loss of data: invalid UTF-8, and a name that comes twice in one object.
func ParseObject(data []byte) (Members, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if !utf8.Valid(data) {
		return nil, Refuse("the JSON must be in UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := checkValue(decoder, 0); err != nil {
		return nil, err
	}
	var members Members
	err := json.Unmarshal(data, &members)
	if err != nil || members == nil {
		return nil, Refuse("the JSON must be one object")
	}
	return members, nil
}

// checkValue consumes one value, which is inside depth others. It checks the value's syntax, how
// deep it nests, and that its objects repeat no name.
func checkValue(decoder *json.Decoder, depth int) error {
	first, err := nextToken(decoder)
	if err != nil {
		return err
	}
	if _, isContainer := first.(json.Delim); !isContainer {
		return nil
	}
	if depth == MaxDepth {
		return Refuse("the JSON may nest at most %d deep", MaxDepth)
	}

	isObject := first == json.Delim('{')
	names := map[json.Token]bool{}
	for decoder.More() {
		if isObject {
			if err := checkName(decoder, names); err != nil {
				return err
			}
		}
		if err := checkValue(decoder, depth+1); err != nil {
			return err
		}
	}
	_, err = nextToken(decoder) // the closing bracket
	return err
}

// checkName consumes the name of a member, and adds it to those that its object has had.
func checkName(decoder *json.Decoder, seen map[json.Token]bool) error {
	name, err := nextToken(decoder)
	if err != nil {
		return err
	}
	if seen[name] {
		return Refuse("the JSON has the name %.64q twice in one object", name)
	}
	seen[name] = true
	return nil
}

func nextToken(decoder *json.Decoder) (json.Token, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, Refuse("the JSON is not valid after byte %d", decoder.InputOffset())
	}
	return token, nil
}

// IsNull reports whether a value is null.
func IsNull(data json.RawMessage) bool { return string(bytes.TrimSpace(data)) == "null" }
