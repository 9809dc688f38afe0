// Package migration writes the SQL that gives a table its version, and places it
// where the project's migration tool expects it.
package migration

import (
	"embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// Each engine's template defines the parts of a [Script]. A blank line ends a statement.
//
//go:embed *.sql.tmpl
var templates embed.FS

// A Script is the statements of a migration. Each has its semicolon.
type Script struct {
	Column []string // add the version column; none if it exists
	Guards []string // keep it rising, whoever writes; sqlc need not read these
	Down   []string
}

var plainName = regexp.MustCompile(`^[a-z0-9_]+$`)

// NewScript returns the script that adopts a table. A repeatable one has guards
// that can run twice.
func NewScript(t project.Located, repeatable bool) (s Script, _ error) {
	if t.Def.Engine == dburl.SQLite && !t.Existing && !plainName.MatchString(t.Column) {
		return s, fmt.Errorf("on SQLite, sqlc cannot add a column called %q: choose a name of a-z, 0-9 and _", t.Column)
	}
	n := newNames(t)
	n.Repeatable = repeatable
	err := n.render(map[string]*[]string{"column": &s.Column, "guards": &s.Guards, "down": &s.Down})
	return s, err
}

// NewUpgrade returns the script that replaces whatever triggers of occ's a table
// has, and keeps the versions that they remember. former is the [catalog.Stem] in
// their names, and strays are those that a tool has given other names. Its way back
// drops what the way back of an older adoption would not.
func NewUpgrade(t project.Located, former string, strays ...string) (s Script, _ error) {
	n := newNames(t)
	n.former = former
	n.strays = strays
	err := n.render(map[string]*[]string{"upgrade": &s.Guards, "downgrade": &s.Down})
	if err != nil {
		return s, err
	}
	s.Guards[0] = upgradeNote + "\n" + s.Guards[0]
	return s, nil
}

func newNames(t project.Located) names {
	return names{Located: t, stem: catalog.Stem(t.Def.Name.Name)}
}

func (n names) render(parts map[string]*[]string) error {
	tmpl := template.New("")
	include := func(name string, n names) (string, error) {
		var text strings.Builder
		err := tmpl.ExecuteTemplate(&text, name, n)
		return strings.ReplaceAll(text.String(), "\r\n", "\n"), err
	}
	tmpl.Funcs(template.FuncMap{"include": include, "indent": strings.NewReplacer("\n", "\n  ").Replace})
	if _, err := tmpl.ParseFS(templates, string(n.Def.Engine)+".sql.tmpl"); err != nil {
		return err
	}
	for name, part := range parts {
		text, err := include(name, n)
		if err != nil {
			return err
		}
		for statement := range strings.SplitSeq(text, "\n\n") {
			if statement = strings.TrimSpace(statement); statement != "" {
				*part = append(*part, statement)
			}
		}
	}
	return nil
}

// Roles returns the endings of the names of the triggers that a table gets.
func Roles(t project.Located) []string {
	switch {
	case t.NoTrigger:
		return nil
	case len(stamps(t)) > 0:
		return []string{"update", "stamp", "delete", "replace", "displace", "insert", "move"}
	case t.Def.Engine == dburl.SQLite:
		return []string{"update", "delete", "replace", "displace", "insert", "move"}
	case t.Def.Engine == dburl.MySQL && t.Existing:
		return []string{"update", "move", "insert", "replace", "delete"}
	case t.Def.Engine == dburl.MySQL:
		return []string{"update", "insert"}
	case t.Existing:
		return []string{"update", "delete", "insert", "move", "truncate"}
	}
	return []string{"update", "insert", "move"}
}

// Leap returns how far above a key's last version the triggers start a new row.
// A narrow column must not run out of room.
func Leap(t project.Located) int64 {
	switch c, _ := t.Def.Column(t.Column); {
	case !t.Existing, wide(c):
		return 1_000_000
	case t.Def.Engine == dburl.SQLite, c.Type == "int", c.Type == "integer", c.Type == "int4", c.Type == "serial":
		return 4096
	}
	return 1
}

func wide(c sqlscan.Column) bool {
	return c.Type == "bigint" || c.Type == "int8" || c.Type == "bigserial"
}

// Version returns a table's version column as a query names it.
func Version(t project.Located) string { return newNames(t).V() }
