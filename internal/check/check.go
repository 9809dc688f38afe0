// Package check compares a project's adopted tables with its queries and with a
// live database, for `occ check`.
//
// The library's guarantees rest on things that can change after an adoption: the key must stay
// unique, the version an integer, and the triggers in place. [Run] reads each table from the
// database's catalog, and reports what is unsafe as an error and what is merely outdated or
// unknown as a warning. It also lists the project's own queries that write an adopted table,
// since those can still overwrite a change that they have not seen.
package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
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
	// Reason is why the write is deliberate, from the comment "-- occ:direct REASON". It may be empty.
	Reason string `json:"reason,omitempty"`
}

// Run checks tables. With a nil db it only lists their writers.
func Run(ctx context.Context, p *project.Project, tables []project.Located, db *livedb.DB) (Report, error) {
	// The lists are not nil, so that JSON has [] for an empty one.
	r := Report{Database: db != nil, Tables: []string{}, Errors: []Problem{}, Warnings: []Problem{}, Writers: []Writer{}}
	for _, t := range tables {
		r.Tables = appendNew(r.Tables, t.String())
		if err := r.addWriters(p, t); err != nil {
			return r, err
		}
		if db == nil {
			continue
		}
		c := tableCheck{Located: t, db: db, report: &r}
		if err := c.run(ctx); err != nil {
			return r, fmt.Errorf("table %s: %w", t.Table, err)
		}
	}
	if db == nil {
		return r, nil
	}
	err := r.checkOwnTables(ctx, db)
	return r, err
}

// addWriters adds the project's own queries that write t.
func (r *Report) addWriters(p *project.Project, t project.Located) error {
	queries, err := t.Entry.OwnQueries()
	if err != nil {
		return err
	}
	for _, q := range queries {
		if verb := q.Writes(t.Def); verb != "" {
			writer := Writer{Table: t.String(), File: p.Rel(q.File), Line: q.Line, Query: q.Name, Verb: verb, Reason: directReason(q)}
			r.Writers = appendNew(r.Writers, writer)
		}
	}
	return nil
}

// directMarker matches the comment that marks a query as a deliberate direct write, and its reason.
var directMarker = regexp.MustCompile(`(?is)^(?:--|#|/\*)\s*occ:direct[\s:](.*?)(?:\*/)?$`)

// directReason returns the reason that a query is marked with, or "".
func directReason(q sqlscan.Statement) string {
	for _, comment := range q.Comments {
		if match := directMarker.FindStringSubmatch(comment); match != nil {
			return strings.Join(strings.Fields(match[1]), " ")
		}
	}
	return ""
}

// appendNew appends an item unless it is there: several entries may have one table.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// A tableCheck compares one table with a database, and adds what it finds to a report.
type tableCheck struct {
	project.Located
	db     *livedb.DB
	report *Report
}

func (c tableCheck) fail(code, format string, args ...any) {
	problem := Problem{Table: c.String(), Code: code, Message: fmt.Sprintf(format, args...)}
	c.report.Errors = appendNew(c.report.Errors, problem)
}

func (c tableCheck) warn(code, format string, args ...any) {
	problem := Problem{Table: c.String(), Code: code, Message: fmt.Sprintf(format, args...)}
	c.report.Warnings = appendNew(c.report.Warnings, problem)
}

// integerType matches each engine's names for its integer types.
var integerType = regexp.MustCompile(`^((tiny|small|medium|big) ?)?int(eger|\d)?\b`)

func (c tableCheck) run(ctx context.Context) error {
	table, err := c.db.Describe(ctx, c.Schema, c.Def.Name.Name)
	if err != nil {
		return err
	}
	if len(table.Columns) == 0 {
		c.fail("table", "it is not in the database: apply your migrations, or choose this database's entry with --out")
		return nil
	}
	if !table.Transactional {
		c.fail("engine", "its storage engine cannot roll back: convert it to InnoDB")
	}
	if !livedb.IsUnique(table.Unique, c.Key) {
		c.fail("key", "no primary key or plain unique index makes (%s) unique: add one", strings.Join(c.Key, ", "))
	}
	var version driver.Column
	for _, column := range table.Columns {
		if strings.EqualFold(column.Name, c.Column) {
			version = column
		}
		if column.Generated && c.updateAssigns(column.Name) {
			c.fail("generated", "the database computes column %s: list it under generated in occ.yaml, and run occ generate", column.Name)
		}
	}
	switch {
	case version.Name == "":
		c.fail("column", "it has no column %s: apply the migration from occ adopt", c.Column)
		return nil
	case version.Nullable || !integerType.MatchString(version.Type):
		c.fail("column", "its version %s must be an integer that is NOT NULL: alter the column", version.Name)
	}
	return c.checkTriggers(ctx, table, version.Name)
}

// updateAssigns reports whether the table's generated UPDATE assigns a column.
func (c tableCheck) updateAssigns(name string) bool {
	def, inFiles := c.Def.Column(name)
	if !inFiles || def.Generated {
		return false
	}
	return !livedb.Contains(c.Key, name) && !livedb.Contains(c.Generated, name)
}
