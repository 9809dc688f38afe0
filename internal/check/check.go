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
	r := Report{db != nil, []string{}, []Problem{}, []Problem{}, []Writer{}}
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
	applied, oldest, err := db.Formats(ctx)
	if applied < driver.SchemaVersion {
		r.Errors = append(r.Errors, Problem{Code: "occ_tables",
			Message: "the occ_ tables are missing or out of date: call DB.Migrate, or apply what occ schema prints"})
	} else if oldest > driver.SchemaVersion {
		r.Errors = append(r.Errors, Problem{Code: "occ_tables", Message: "the occ_ tables are from a newer release: upgrade occ"})
	}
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

func (c tableCheck) guards(ctx context.Context, table driver.Table, version string) error {
	c.Def.Unique = table.Unique // as adopt --db and upgrade --db see them
	found, err := CompareTriggers(ctx, c.Located, c.db)
	if err != nil {
		return err
	}
	switch {
	case c.NoTrigger:
		c.warn("trigger", "it has no_trigger, so a write from outside occkit goes unseen unless it raises %s", version)
	case found.Gap != "":
		c.fail("trigger", "%s", found.Gap)
	case found.Hidden:
		c.warn("trigger", "this user may not see its triggers, so they were not compared: check as one with the TRIGGER privilege")
	case len(found.Different) > 0:
		c.warn("outdated", "the triggers work, but are outdated: this release would add or rewrite these: %s; run occ upgrade", strings.Join(found.Different, ", "))
	case found.Truncated != "":
		c.warn("outdated", "a TRUNCATE of its child table %s would go unseen: run occ upgrade", found.Truncated)
	}
	if found.NoClock {
		c.fail("default", "%s does not default to the clock, so a row that is created again repeats versions: "+
			"set the default as the migration from occ adopt does, or set existing in occ.yaml", version)
	}
	for _, k := range found.Cascades {
		c.warn("foreign_key", "foreign key %s changes rows with no trigger (%s), so their version and ETag stay: "+
			"make it RESTRICT, and change them with a statement", k.Name, k.Action)
	}
	return nil
}
