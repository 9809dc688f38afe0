// Package migration writes the SQL that gives a table its version, and places it
// where the project's migration tool expects it.
package migration

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// Each engine's template defines the parts of a [Script]. A blank line ends a statement.
//
//go:embed *.sql.tmpl
var templates embed.FS

// A Script is the statements that adopt a table. Each has its semicolon.
type Script struct {
	Column []string // add the version column; none if it exists
	Guards []string // keep it rising, whoever writes; sqlc need not read these
	Down   []string
}

// NewScript returns the script for a table. A repeatable one has guards that can
// run twice.
func NewScript(t project.Located, repeatable bool) (Script, error) {
	if t.Def.Engine == dburl.SQLite && !t.Existing && notPlain.MatchString(t.Column) {
		return Script{}, fmt.Errorf("on SQLite, sqlc cannot add a column called %q: choose a name of a-z, 0-9 and _", t.Column)
	}
	n := names{Located: t, Repeatable: repeatable}
	tmpl, err := template.ParseFS(templates, string(t.Def.Engine)+".sql.tmpl")
	if err != nil {
		return Script{}, err
	}
	var s Script
	for name, part := range map[string]*[]string{"column": &s.Column, "guards": &s.Guards, "down": &s.Down} {
		var text strings.Builder
		if err := tmpl.ExecuteTemplate(&text, name, n); err != nil {
			return Script{}, err
		}
		for statement := range strings.SplitSeq(strings.ReplaceAll(text.String(), "\r\n", "\n"), "\n\n") {
			if statement = strings.TrimSpace(statement); statement != "" {
				*part = append(*part, statement)
			}
		}
	}
	return s, nil
}

// Triggers returns the endings of the names of the triggers that a table gets.
func Triggers(engine dburl.Engine, t project.Table) []string {
	switch {
	case t.NoTrigger:
		return nil
	case engine != dburl.SQLite && !t.Existing:
		return []string{"update"}
	case engine == dburl.Postgres:
		return []string{"update", "delete", "insert"}
	}
	return []string{"update", "delete", "replace", "insert"}
}

// Name returns the name of a trigger, function or table that serves a table.
func Name(table, role string) string { return "occ_" + stem(table) + "_" + role }

var notPlain = regexp.MustCompile(`[^a-z0-9_]+`)

// stem returns a form of a table's name that needs no quotes, is the table's
// own, and leaves room within PostgreSQL's 63 bytes.
func stem(name string) string {
	plain := notPlain.ReplaceAllString(strings.ToLower(name), "_")
	if len(plain) <= 48 && strings.EqualFold(plain, name) {
		return plain
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.39s_%x", plain, sum[:4])
}

// names is what the templates see. All of it is SQL, quoted as needed.
type names struct {
	project.Located
	Repeatable bool
}

// T is the table.
func (n names) T() string { return n.Def.Qualify(n.Def.Name) }

// usualName matches names for a version that are no engine's keywords.
var usualName = regexp.MustCompile(`^([a-z]+_)*(version|revision|rev|etag)$`)

// V is the version column.
func (n names) V() string {
	// On SQLite, sqlc takes the quotes of an added column for part of its name.
	if !n.Existing && (usualName.MatchString(n.Column) || n.Def.Engine == dburl.SQLite) {
		return n.Column
	}
	return n.column(n.Column)
}

func (n names) column(name string) string {
	c, _ := n.Def.Column(name)
	return c.SQL
}

// Own names a trigger, function or table of ours.
func (n names) Own(role string) string { return Name(n.Def.Name.Name, role) }

// Qualified is [names.Own] in the table's schema.
func (n names) Qualified(role string) string { return n.Def.Qualify(sqlscan.Ident{SQL: n.Own(role)}) }

// IfNotExists goes after CREATE TABLE or CREATE TRIGGER.
func (n names) IfNotExists() string {
	if n.Repeatable {
		return "IF NOT EXISTS "
	}
	return ""
}

// Keys lists the key's columns, each after a prefix such as "OLD.".
func (n names) Keys(prefix string) string {
	var list []string
	for _, name := range n.Key {
		list = append(list, prefix+n.column(name))
	}
	return strings.Join(list, ", ")
}

// IsNew is the condition that row r has the key of NEW.
func (n names) IsNew(r string) string {
	var terms []string
	for _, name := range n.Key {
		terms = append(terms, fmt.Sprintf("NEW.%[1]s = %[2]s.%[1]s", n.column(name), r))
	}
	return strings.Join(terms, " AND ")
}

// Collides is the condition that NEW repeats any unique value of row r.
func (n names) Collides(r string) string {
	conditions := []string{n.IsNew(r)}
	for _, c := range n.Def.Collisions(r) {
		if !slices.Contains(conditions, c) {
			conditions = append(conditions, c)
		}
	}
	return strings.Join(conditions, " OR ")
}

// Dollars is a PostgreSQL quote that no name can close.
func (n names) Dollars() string {
	quote := "$$"
	for i := 0; strings.Contains(n.T()+n.V()+n.Keys(""), quote); i++ {
		quote = fmt.Sprintf("$occ%d$", i)
	}
	return quote
}
