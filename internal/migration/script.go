// Package migration writes the SQL that gives a table its version, and places it
// where the project's migration tool expects it.
//
// Optimistic locking holds only if every writer raises the version, even one that has never
// heard of occkit. So a migration adds the column, and then triggers that keep it rising. They
// also start a row that is deleted and created again above its old versions. [NewScript]
// renders those statements from the engine's template.
//
// [Write] then finds the project's migrations, and tells the tool from their names and comments.
// Beside goose's 0007_add_notes.sql, for example, it writes 0008_occ_orders.sql:
//
//	-- +goose Up
//	ALTER TABLE orders ADD COLUMN version …
//	-- +goose Down
//	…
//
// If sqlc reads a schema file and not the migrations, that file gets the same change.
// [Upgrade] writes a later migration, which replaces the triggers with today's.
package migration

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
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
	Guards []string // create the triggers that keep it rising, and what those need; sqlc need not read these
	Down   []string // roll the migration back
}

var plainName = regexp.MustCompile(`^[a-z0-9_]+$`)

// NewScript returns the script that adopts a table. The triggers of a
// repeatable one are created with IF NOT EXISTS, or the like.
func NewScript(t project.Located, repeatable bool) (Script, error) {
	addsSQLiteColumn := t.Def.Engine == dburl.SQLite && !t.Existing
	if addsSQLiteColumn && !plainName.MatchString(t.Column) {
		return Script{}, fmt.Errorf("on SQLite, sqlc cannot add a column called %q: choose a name of a-z, 0-9 and _", t.Column)
	}
	d := newTemplateData(t)
	d.Repeatable = repeatable
	var s Script
	err := d.render(map[string]*[]string{"column": &s.Column, "guards": &s.Guards, "down": &s.Down})
	return s, err
}

// NewUpgrade returns the script that replaces whatever triggers of occ's a table has, and keeps
// the versions of deleted rows that they have recorded. former is the [catalog.Stem] in their
// names, and strays are those that a tool has given other names. Its rollback drops what the
// rollback of an older adoption would not.
func NewUpgrade(t project.Located, former string, strays ...string) (s Script, _ error) {
	d := newTemplateData(t)
	d.former = former
	d.strays = strays
	err := d.render(map[string]*[]string{"upgrade": &s.Guards, "downgrade": &s.Down})
	if err != nil {
		return s, err
	}
	s.Guards[0] = upgradeNote + "\n" + s.Guards[0]
	return s, nil
}

func newTemplateData(t project.Located) templateData {
	return templateData{Located: t, stem: catalog.Stem(t.Def.Name.Name)}
}

// render executes templates of the table's engine. parts maps the name of each to where its statements go.
func (d templateData) render(parts map[string]*[]string) error {
	tmpl := template.New("")
	include := func(name string, d templateData) (string, error) {
		var text strings.Builder
		err := tmpl.ExecuteTemplate(&text, name, d)
		return strings.ReplaceAll(text.String(), "\r\n", "\n"), err
	}
	tmpl.Funcs(template.FuncMap{"include": include, "indent": strings.NewReplacer("\n", "\n  ").Replace})
	if _, err := tmpl.ParseFS(templates, string(d.Def.Engine)+".sql.tmpl"); err != nil {
		return err
	}
	for name, part := range parts {
		text, err := include(name, d)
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

// Roles returns the triggers that a table gets, by the last part of their names:
// "update" for occ_orders_update. [catalog.OwnName] says what each does.
func Roles(t project.Located) []string {
	switch {
	case t.NoTrigger:
		return nil
	case len(timestampColumns(t)) > 0:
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

// The values of [RecreationGap].
const (
	Gap64Bits = 1_000_000
	Gap32Bits = 4096
	GapNarrow = 1
)

// RecreationGap returns the gap that the triggers leave between the last version of a deleted row and the
// first of a new row with its key. It is smaller for a narrow column, which must not run out of room.
func RecreationGap(t project.Located) int64 {
	version, _ := t.Def.Column(t.Column)
	switch {
	case !t.Existing || is64Bits(version):
		return Gap64Bits
	case t.Def.Engine == dburl.SQLite || is32Bits(version):
		return Gap32Bits
	}
	return GapNarrow
}

func is64Bits(c sqlscan.Column) bool {
	return slices.Contains([]string{"bigint", "int8", "bigserial"}, c.Type)
}

func is32Bits(c sqlscan.Column) bool {
	return slices.Contains([]string{"int", "integer", "int4", "serial"}, c.Type)
}

// Version returns a table's version column as a query names it.
func Version(t project.Located) string { return newTemplateData(t).V() }
