package generate

import (
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
)

// An enum is a type that sqlc wrote for an enum of the database, with the names of its constants.
type enum struct {
	Type      string
	Constants []string
}

// enumsOf returns the enums of the tables' columns, each once. It leaves out one to which
// the user has given a method EnumValues of their own.
func enumsOf(pkg *goPackage, tables []*table, taken namespace) []enum {
	var enums []enum
	for _, t := range tables {
		for _, c := range t.columns {
			name := t.enumType(pkg, c)
			isListed := slices.ContainsFunc(enums, func(e enum) bool { return e.Type == name })
			if name != "" && !isListed && !taken[name+".EnumValues"] {
				enums = append(enums, enum{Type: name, Constants: pkg.constants[name]})
			}
		}
	}
	return enums
}

// enumType returns the enum whose values a column holds, or "". For the enum Mood, the
// column's field is a Mood, a NullMood, a *Mood or a []Mood.
func (t *table) enumType(pkg *goPackage, c column) string {
	// sqlc writes the same Go for a MySQL SET, whose values are any combination of its constants.
	def, _ := t.Def.Column(c.Name)
	if t.Entry.Engine == dburl.MySQL && def.Type != "enum" {
		return ""
	}
	name := strings.TrimLeft(c.field.Type, "[]*")
	if pkg.structs[name] != nil {
		name = strings.TrimPrefix(name, "Null")
	}
	if pkg.underlying[name] != "string" || len(pkg.constants[name]) == 0 {
		return ""
	}
	return name
}
