package projection

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
)

// A Param is a field of the struct that a query or an action takes.
type Param struct {
	Field
	Required    bool
	Description string

	goName string
}

// Params describe such a struct. Callers give its fields, but for those that
// [Params.Take] has kept for the service.
type Params struct {
	Type  reflect.Type
	Given []Param
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)

// snake returns the SQL name that sqlc made a field's name from.
func snake(goName string) string {
	return strings.ToLower(wordStart.ReplaceAllString(goName, "$1${3}_$2$4"))
}

// Params describes a struct. A field that is one of the row's takes after its column.
func (v *View[Row, Key]) Params(t reflect.Type) (*Params, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("its parameters must be a struct, such as sqlc's Params, and not %s", t)
	}
	p := &Params{Type: t}
	for i := range t.NumField() {
		sf := t.Field(i)
		tag := strings.Split(sf.Tag.Get("json"), ",")
		if sf.Anonymous {
			return nil, fmt.Errorf("its parameters embed %s: give each a field of its own", sf.Name)
		}
		if !sf.IsExported() || sf.Tag.Get("json") == "-" {
			continue
		}
		column := occ.Column{Name: snake(sf.Name), Nullable: apijson.Nullable(sf.Type)}
		if own, ok := reflect.TypeFor[Row]().FieldByName(sf.Name); ok && len(own.Index) == 1 {
			f := v.all[own.Index[0]]
			column.Name = f.Name
			if own.Type == sf.Type {
				column.JSON, column.SQLType = f.JSON, f.SQLType
			}
		}
		column.Name = cmp.Or(tag[0], column.Name)
		if slices.Contains(p.Names(), column.Name) {
			return nil, fmt.Errorf("it has two parameters named %q", column.Name)
		}
		optional := column.Nullable || slices.Contains(tag[1:], "omitempty") || slices.Contains(tag[1:], "omitzero")
		p.Given = append(p.Given, Param{newField(column, sf.Type, i), !optional, sf.Tag.Get("jsonschema"), sf.Name})
	}
	return p, nil
}

// Names returns the names that callers give.
func (p *Params) Names() []string {
	names := make([]string, len(p.Given))
	for i, param := range p.Given {
		names[i] = param.Name
	}
	return names
}

// OnlyCompared says that the parameters are those of a query that stores nothing. A bound need
// not fit its column: "more than 1.005" is a fair question about amounts in cents.
func (p *Params) OnlyCompared() {
	for i := range p.Given {
		p.Given[i].SQLType = ""
	}
}

// Take keeps the parameter with an SQL name from callers, however its tag or its
// field spells that. It returns nil if there is none.
func (p *Params) Take(name string) *Param {
	fold := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "")) }
	i := slices.IndexFunc(p.Given, func(param Param) bool { return fold(param.Name) == fold(name) || fold(param.goName) == fold(name) })
	if i < 0 {
		return nil
	}
	taken := p.Given[i]
	p.Given = slices.Delete(p.Given, i, i+1)
	return &taken
}

// Set gives a parameter that was taken its value, in a struct from [Params.Decode].
func (p *Param) Set(params reflect.Value, data json.RawMessage) error {
	value, err := p.decode(data)
	if err != nil {
		return fmt.Errorf("the service's own parameter %q %w", p.Name, err)
	}
	params.Field(p.index).Set(value)
	return nil
}

// Decode returns the struct for a caller's members. Null is as good as absent.
func (p *Params) Decode(members Members) (reflect.Value, error) {
	params := reflect.New(p.Type).Elem()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(p.Names(), name) {
			return params, Refuse("there is no parameter %.64q: those are %q", name, p.Names())
		}
	}
	for _, param := range p.Given {
		data := members[param.Name]
		if data == nil || IsNull(data) {
			if param.Required {
				return params, Refuse("%q is required", param.Name)
			}
			continue
		}
		if err := cmp.Or(param.unquotedDocument(data), param.set(params, nil, data)); err != nil {
			return params, err
		}
	}
	return params, nil
}

// FromQuery reads the members from a URL's query, in which a list repeats its name.
func (p *Params) FromQuery(query url.Values) (members Members, err error) {
	members = Members{}
	for name, texts := range query {
		i := slices.Index(p.Names(), name)
		if i < 0 {
			members[name] = nil // for Decode to refuse
			continue
		}
		if members[name], err = p.Given[i].fromTexts(texts); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func (p Param) fromTexts(texts []string) (_ json.RawMessage, err error) {
	if p.Type.Kind() == reflect.Slice && apijson.Writes(p.Type, p.JSON).Items != nil {
		items := make([]json.RawMessage, len(texts))
		for i, text := range texts {
			if items[i], err = fromText(p.Name, p.Type.Elem(), false, text); err != nil {
				return nil, err
			}
		}
		return apijson.Encode(items)
	}
	if len(texts) > 1 {
		return nil, Refuse("%q may be given only once", p.Name)
	}
	if p.JSON {
		document, err := Object([]byte(`{"":` + texts[0] + "}"))
		if err != nil || len(document) > 1 {
			return nil, Refuse("%q must be a JSON document", p.Name)
		}
		return document[""], nil
	}
	return fromText(p.Name, p.Type, false, texts[0])
}
