package main

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/occkit/occkit/internal/adopt"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/generate"
)

// A snippet is the Go that opens the tables of one package. It is for pasting beside code that
// imports that package, so none of its own names may be the package's, such as db or sqlite.
type snippet struct {
	// inputName is the variable that it expects, and inputKind says what that holds.
	inputName, inputKind string
	imports              []string
	lines                []string

	userPackage string
}

// newSnippet returns the snippet for tables that have been generated into one package.
func newSnippet(tables []*adopt.Table) *snippet {
	code := tables[0].Code
	s := &snippet{userPackage: code.Package, inputKind: "*sql.DB"}
	s.inputName = s.name("pool")

	dialect, open := string(tables[0].Def.Engine), "Open"
	switch {
	case code.Pgx:
		dialect, s.inputKind = "postgres", "*pgxpool.Pool"
	case tables[0].Def.Engine == dburl.Postgres:
		dialect, open = "postgres", "OpenSQL"
	case tables[0].Def.Engine == dburl.MySQL:
		open = "Connect"
		s.inputName, s.inputKind = s.name("dsn"), "pool's DSN"
	}
	dialectName := s.addImport("dialects/" + dialect)
	occName := s.addImport("occ")
	s.addCall("occDB, err := %s.%s(ctx, %s, %s.Config{})", dialectName, open, s.inputName, occName)
	s.addCall("err = occDB.Migrate(ctx)")

	qualifier := code.Package + "."
	if code.Package == "main" { // which nothing can import
		qualifier = ""
	}
	for _, t := range tables {
		names := code.Tables[t.String()]
		variable := unexported(names.Model) + "Table"
		s.addCall("%s, err := %s(ctx, occDB, %s{})", variable, qualifier+names.Constructor, qualifier+names.Config)
	}
	return s
}

// name returns the usual name for something, or another if the user's package has it.
func (s *snippet) name(usual string) string {
	if usual == s.userPackage {
		return "occ" + usual
	}
	return usual
}

// addImport imports a package of the library, and returns the name to use it by.
func (s *snippet) addImport(dir string) string {
	name := s.name(path.Base(dir))
	spec := strconv.Quote(generate.Library + "/" + dir)
	if name != path.Base(dir) {
		spec = name + " " + spec
	}
	s.imports = append(s.imports, "import "+spec)
	return name
}

// addCall adds a statement that sets err, and the check of that.
func (s *snippet) addCall(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...), "if err != nil {", "\treturn err", "}")
}

// String returns the imports and the statements, each on an indented line of its own.
func (s *snippet) String() string {
	const indent = "\n    "
	return indent + strings.Join(s.imports, indent) + "\n" + indent + strings.Join(s.lines, indent)
}

// leadingCapitals matches, in its group, the O of OrderLine and the API of APIKey.
var leadingCapitals = regexp.MustCompile(`^(\p{Lu}+?)(?:\p{Lu}?\P{Lu}|$)`)

// unexported returns a name with its first word in lower case.
func unexported(name string) string {
	match := leadingCapitals.FindStringSubmatch(name)
	if match == nil {
		return name
	}
	return strings.ToLower(match[1]) + name[len(match[1]):]
}
