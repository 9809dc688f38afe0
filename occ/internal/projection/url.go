package projection

import (
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/internal/apijson"
)

// FromQuery turns a URL's query into the members that [Params.Decode] takes. A list is given by
// repeating its name: "id=1&id=2" becomes {"id":[1,2]}.
func (p *Params) FromQuery(query url.Values) (Members, error) {
	members := Members{}
	for name, texts := range query {
		i := slices.Index(p.Names(), name)
		if i < 0 {
			members[name] = nil // for Decode to refuse
			continue
		}
		value, err := p.Fields[i].jsonOfTexts(texts)
		if err != nil {
			return nil, err
		}
		members[name] = value
	}
	return members, nil
}

// jsonOfTexts returns the JSON of all the values that a URL's query has for a parameter.
func (p Param) jsonOfTexts(texts []string) (json.RawMessage, error) {
	isList := p.Type.Kind() == reflect.Slice && apijson.Writes(p.Type, p.JSON).Items != nil
	switch {
	case isList:
		return p.jsonOfList(texts)
	case len(texts) > 1:
		return nil, Refuse("%q may be given only once", p.Name)
	case p.JSON:
		return p.jsonOfDocument(texts[0])
	default:
		return jsonOfText(p.Name, p.Type, false, texts[0])
	}
}

func (p Param) jsonOfList(texts []string) (json.RawMessage, error) {
	items := make([]json.RawMessage, len(texts))
	for i, text := range texts {
		item, err := jsonOfText(p.Name, p.Type.Elem(), false, text)
		if err != nil {
			return nil, err
		}
		items[i] = item
	}
	return apijson.Encode(items)
}

// jsonOfDocument holds a document to the limits of a request's body, by parsing it as the only
// member of an object.
func (p Param) jsonOfDocument(text string) (json.RawMessage, error) {
	wrapper, err := ParseObject([]byte(`{"":` + text + "}"))
	if err != nil || len(wrapper) > 1 {
		return nil, Refuse("%q must be a JSON document", p.Name)
	}
	return wrapper[""], nil
}

// jsonOfText returns the JSON that a piece of a URL stands for. A URL has no quotes, so the Go type
// decides: 7 is a number for an integer, and the string "7" for a text.
func jsonOfText(name string, goType reflect.Type, isDocument bool, text string) (json.RawMessage, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, Refuse("%q must be UTF-8, with no NUL", name)
	}
	jsonTypes := apijson.Writes(goType, isDocument).Types
	takesStrings := jsonTypes == nil || slices.Contains(jsonTypes, "string")
	isLiteral := json.Valid([]byte(text)) && !IsNull([]byte(text))
	if isLiteral && !takesStrings {
		return []byte(text), nil
	}
	return apijson.Encode(text)
}
