// Package check compares a project's adopted tables with its queries and with a
// live database.
package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/live"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/occ/driver"
)

// A Report is the result of a check, and the JSON that `occ check` prints.
type Report struct {
	// Database reports whether a database was checked.
	Database bool      `json:"database"`
	Tables   []string  `json:"tables"`
	Errors   []Problem `json:"errors"`
	Warnings []Problem `json:"warnings"`
	Writers  []Writer  `json:"writers"`
	// Definers is empty but on MySQL.
	Definers []Definer `json:"definers,omitempty"`
}

// A Definer is the MySQL account that occ's triggers on a table run as. Writes fail without it.
type Definer struct {
	Table string `json:"table"`
	User  string `json:"user"`
	// Found reports whether the account was seen to exist, which takes SELECT on mysql.user.
	Found bool `json:"found"`
}

// A Problem is one way in which the database differs from what safety rests on.
type Problem struct {
	Table   string `json:"table,omitempty"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// A Writer is a query of the project's own that writes an adopted table.
type Writer struct {
	Table string `json:"table"`
	File  string `json:"file"`
	Line  int    `json:"line"`
	Query string `json:"query"`
	Verb  string `json:"verb"`
}

// Run checks tables. With a nil db it only lists their writers.
func Run(ctx context.Context, p *project.Project, tables []project.Located, db *live.DB) (Report, error) {
	r := Report{Database: db != nil, Tables: []string{}, Errors: []Problem{}, Warnings: []Problem{}, Writers: []Writer{}}
	for _, t := range tables {
		queries, err := t.Entry.OwnQueries()
		if err != nil {
			return r, err
		}
		r.Tables = once(r.Tables, t.String())
		for _, q := range queries {
			if verb := q.Writes(t.Def); verb != "" {
				r.Writers = once(r.Writers, Writer{t.String(), p.Rel(q.File), q.Line, q.Name, verb})
			}
		}
		if db != nil {
			if err := (tableCheck{t, db, &r}).run(ctx); err != nil {
				return r, fmt.Errorf("table %s: %w", t.Table, err)
			}
		}
	}
	if db == nil {
		return r, nil
	}
	err := r.checkOwnTables(ctx, db)
	return r, err
}

// once appends an item unless it is there: several entries may have one table.
func once[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

type tableCheck struct {
	project.Located
	db     *live.DB
	report *Report
}

func (c tableCheck) fail(code, format string, args ...any) {
	c.report.Errors = once(c.report.Errors, Problem{c.String(), code, fmt.Sprintf(format, args...)})
}

func (c tableCheck) warn(code, format string, args ...any) {
	c.report.Warnings = once(c.report.Warnings, Problem{c.String(), code, fmt.Sprintf(format, args...)})
}

var integer = regexp.MustCompile(`^((tiny|small|medium|big) ?)?int(eger|\d)?\b`)

func (c tableCheck) run(ctx context.Context) error {
	table, err := c.db.Describe(ctx, c.Schema, c.Def.Name.Name)
	if err != nil {
		return err
	}
	if len(table.Columns) == 0 {
		c.fail("table", "it is not in the database: apply your migrations, or choose this database's entry with --out")
		return nil
	}
	if !table.Rollback {
		c.fail("engine", "its storage engine cannot roll back: convert it to InnoDB")
	}
	if !live.IsUnique(table.Unique, c.Key) {
		c.fail("key", "no primary key or plain unique index makes (%s) unique: add one", strings.Join(c.Key, ", "))
	}
	var version driver.Column
	for _, column := range table.Columns {
		if strings.EqualFold(column.Name, c.Column) {
			version = column
		}
		def, known := c.Def.Column(column.Name)
		if known && column.Generated && !def.Generated && !live.Contains(slices.Concat(c.Key, c.Generated), column.Name) {
			c.fail("generated", "the database computes column %s: list it under generated in occ.yaml, and run occ generate", column.Name)
		}
	}
	switch {
	case version.Name == "":
		c.fail("column", "it has no column %s: apply the migration from occ adopt", c.Column)
		return nil
	case version.Nullable || !integer.MatchString(version.Type):
		c.fail("column", "its version %s must be an integer that is NOT NULL: alter the column", version.Name)
	}
	return c.guards(ctx, table, version.Name)
}
