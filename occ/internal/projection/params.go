package projection

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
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
	Description string // from the tag jsonschema

	goName     string
	storedName string // its name for encoding/json
}

// Params describe the struct that a query or an action takes.
type Params struct {
	Type reflect.Type
	// Fields are those that callers give: all but those that [Params.Reserve] has removed.
	Fields []Param
}

// Params describes a struct of parameters for the view's table. A parameter that has the Go name
// of one of the row's fields goes by that column's name. If it has the field's type too, its
// values must fit that column.
func (v *View[Row, Key]) Params(structType reflect.Type) (*Params, error) {
	return describeParams(structType, v.columnOfParam)
}

func (v *View[Row, Key]) columnOfParam(param reflect.StructField) occ.Column {
	column := plainColumn(param)
	rowField, found := reflect.TypeFor[Row]().FieldByName(param.Name)
	isColumn := found && len(rowField.Index) == 1
	if !isColumn {
		return column
	}
	original := v.all[rowField.Index[0]]
	column.Name = original.Name
	if rowField.Type == param.Type {
		column.JSON = original.JSON
		column.SQLType = original.SQLType
	}
	return column
}

// plainColumn describes a parameter by its Go name and type alone.
func plainColumn(param reflect.StructField) occ.Column {
	return occ.Column{Name: snakeCase(param.Name), Nullable: apijson.Nullable(param.Type)}
}

// wordBoundary matches the letters on both sides of the start of a word, as in "rI" of OrderID
// and "PSta" of HTTPStatus. It leaves the plural IDs in one piece.
var wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)

// snakeCase returns the SQL name that sqlc made a field's name from.
func snakeCase(goName string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(goName, "$1${3}_$2$4"))
}

func describeParams(structType reflect.Type, columnOf func(reflect.StructField) occ.Column) (*Params, error) {
	if structType.Kind() != reflect.Struct {
		return nil, fmt.Errorf("its parameters must be a struct, such as sqlc's Params, and not %s", structType)
	}
	params := &Params{Type: structType}
	for field := range structType.Fields() {
		if field.Anonymous {
			return nil, fmt.Errorf("its parameters embed %s: give each a field of its own", field.Name)
		}
		if !field.IsExported() || field.Tag.Get("json") == "-" {
			continue
		}
		param := newParam(field, columnOf(field))
		if slices.Contains(params.Names(), param.Name) {
			return nil, fmt.Errorf("it has two parameters named %q", param.Name)
		}
		params.Fields = append(params.Fields, param)
	}
	return params, nil
}

func newParam(field reflect.StructField, column occ.Column) Param {
	tag := strings.Split(field.Tag.Get("json"), ",")
	tagName, tagOptions := tag[0], tag[1:]
	column.Name = cmp.Or(tagName, column.Name)
	mayBeOmitted := slices.Contains(tagOptions, "omitempty") || slices.Contains(tagOptions, "omitzero")
	return Param{
		Field:       newField(column, field.Type, field.Index[0]),
		Required:    !column.Nullable && !mayBeOmitted,
		Description: field.Tag.Get("jsonschema"),
		goName:      field.Name,
		storedName:  cmp.Or(tagName, field.Name),
	}
}

// Names returns the names that callers give.
func (p *Params) Names() []string {
	names := make([]string, len(p.Fields))
	for i, param := range p.Fields {
		names[i] = param.Name
	}
	return names
}

// SkipColumnChecks is for the parameters of a query that stores nothing. They need not fit their
// columns: "more than 1.005" is a fair question about amounts with two decimal places.
func (p *Params) SkipColumnChecks() {
	for i := range p.Fields {
		p.Fields[i].SQLType = ""
	}
}

// Reserve takes a parameter away from callers, so that only [Param.Set] can give it a value. It
// finds the parameter by its SQL name, however its tag or its field spells that, and returns nil
// if there is none.
func (p *Params) Reserve(sqlName string) *Param {
	for i, param := range p.Fields {
		if sameWords(param.Name, sqlName) || sameWords(param.goName, sqlName) {
			p.Fields = slices.Delete(p.Fields, i, i+1)
			return &param
		}
	}
	return nil
}

// sameWords reports whether two names differ only in case and underscores.
func sameWords(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}

// Set gives a reserved parameter its value, in a struct from [Params.Decode].
func (p *Param) Set(params reflect.Value, data json.RawMessage) error {
	value, err := p.decode(data)
	if err != nil {
		return fmt.Errorf("the service's own parameter %q %w", p.Name, err)
	}
	params.Field(p.index).Set(value)
	return nil
}

// Decode returns the struct that a caller's members describe. A null counts as absent.
func (p *Params) Decode(members Members) (reflect.Value, error) {
	params := reflect.New(p.Type).Elem()
	known := p.Names()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(known, name) {
			return params, Refuse("there is no parameter %.64q: those are %q", name, known)
		}
	}
	for _, param := range p.Fields {
		if err := param.decodeInto(params, members[param.Name]); err != nil {
			return params, err
		}
	}
	return params, nil
}

func (p Param) decodeInto(params reflect.Value, data json.RawMessage) error {
	isAbsent := data == nil || IsNull(data)
	if isAbsent && p.Required {
		return Refuse("%q is required", p.Name)
	}
	if isAbsent {
		return nil
	}
	if err := p.checkNotQuoted(data); err != nil {
		return err
	}
	exact, err := p.receive(data, nil)
	if err != nil {
		return err
	}
	return p.set(params, nil, exact)
}

// PlainParams describes a struct of parameters that belong to no one table.
func PlainParams(structType reflect.Type) (*Params, error) {
	return describeParams(structType, plainColumn)
}

// Respell converts a parameter from the JSON of encoding/json, in which a review stores it, to the
// name and the JSON that callers use. It reports false for a field that callers do not give.
func (p *Params) Respell(storedName string, stored json.RawMessage) (name string, value json.RawMessage, ok bool) {
	i := slices.IndexFunc(p.Fields, func(param Param) bool { return param.storedName == storedName })
	if i < 0 {
		return "", nil, false
	}
	param := p.Fields[i]
	object, err := apijson.Encode(Members{storedName: stored})
	if err != nil {
		return "", nil, false
	}
	// It is decoded inside its struct, so that the options of its tag apply.
	params := reflect.New(p.Type)
	if err := json.Unmarshal(object, params.Interface()); err != nil {
		return "", nil, false
	}
	value, err = param.show(params.Elem())
	return param.Name, value, err == nil
}
