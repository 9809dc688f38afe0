package migration

// This file puts the SQL of the occ_ tables into the form of a project's own migrations.

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
)

// OwnTables is the SQL that makes the occ_ tables, or upgrades them.
type OwnTables struct {
	Engine dburl.Engine
	SQL    string // each statement ends with a semicolon and a line break
	// From is the format that it upgrades from, or 0, and To the one that it leaves.
	From, To int
}

// Text returns the SQL as a file for the tool that runs the migrations in dir or, if that is empty,
// the project's. If that is no one tool, it is the SQL alone. It has no rollback, since the
// text may also be piped into a client, which would run both directions.
func (o OwnTables) Text(p *project.Project, dir string) (string, error) {
	candidates, err := o.candidates(p, dir)
	if err != nil || len(candidates) == 0 {
		return o.SQL, err
	}
	t := candidates[0].tool
	hasOtherTool := func(s series) bool { return s.tool != t }
	if !candidates[0].hasTool() || slices.ContainsFunc(candidates, hasOtherTool) {
		return o.SQL, nil
	}
	text := t.join(o.statements(t))
	if t.up != "" {
		text = t.up + "\n" + text
	}
	if t == dbmate { // which refuses a file without this line
		text += "\n" + t.down + "\n"
	}
	return text, nil
}

// Write adds the SQL to the migrations in dir or, if that is empty, to the project's.
func (o OwnTables) Write(p *project.Project, dir string, now time.Time) error {
	candidates, err := o.candidates(p, dir)
	if err != nil {
		return err
	}
	if len(candidates) != 1 {
		return fmt.Errorf("found %d directories of migrations: choose one with --migrations DIR", len(candidates))
	}
	s := candidates[0]
	title := fmt.Sprint("occ_format_", o.To)
	for _, path := range s.paths {
		if strings.Contains(filepath.Base(path), title+".") {
			return fmt.Errorf("%s is that migration already", p.Rel(path))
		}
	}
	if err := s.checkSum(p); err != nil {
		return err
	}

	name := s.next(title, now)
	script := Script{Column: o.statements(s.tool), Down: o.rollback()}
	if record := s.findNumberRecord(&p.Files, o.Engine, name); record.sql != "" {
		script.Column = append(script.Column, record.sql)
	}
	s.write(&p.Files, name, o.Engine, script)
	return s.writeSum(&p.Files)
}

// statements returns the SQL in statements, after a comment that keeps sqlc from writing models for these tables.
func (o OwnTables) statements(t tool) []string {
	statements := []string{t.hideMarker()}
	for statement := range strings.SplitAfterSeq(o.SQL, ";\n") {
		if statement = strings.TrimSpace(statement); statement != "" {
			statements = append(statements, statement)
		}
	}
	return statements
}

var createdTable = regexp.MustCompile(`(?m)^CREATE (?:UNLOGGED )?TABLE (?:IF NOT EXISTS )?(\w+)`)

// rollback drops the tables that the SQL has made from nothing. An upgrade is not undone,
// since earlier releases run on the upgraded tables.
func (o OwnTables) rollback() []string {
	if o.From > 0 {
		return []string{"SELECT 1;"} // some tools refuse a rollback with no statement
	}
	var statements []string
	for _, match := range slices.Backward(createdTable.FindAllStringSubmatch(o.SQL, -1)) {
		statements = append(statements, "DROP TABLE IF EXISTS "+match[1]+";")
	}
	return statements
}

// candidates returns the directories that the migration may belong in. It prefers those that a
// tool runs, and then those that sqlc reads for the engine.
func (o OwnTables) candidates(p *project.Project, dir string) ([]series, error) {
	if dir != "" {
		s, err := namedSeries(p, dir)
		return []series{s}, err
	}
	c, err := p.Config("")
	if err != nil {
		return nil, err
	}
	var read, unread []series
	for _, dir := range allMigrationsDirs(p) {
		s := readSeries(&p.Files, dir)
		isReader := func(e *project.Entry) bool { return s.isReadBy(&p.Files, e) }
		isReaderOfEngine := func(e *project.Entry) bool { return e.Engine == o.Engine && isReader(e) }
		if slices.ContainsFunc(c.Entries, isReaderOfEngine) {
			read = append(read, s)
		} else if !slices.ContainsFunc(c.Entries, isReader) {
			unread = append(unread, s)
		}
	}
	for _, preferred := range [][]series{runByATool(read), runByATool(unread), read} {
		if len(preferred) > 0 {
			return preferred, nil
		}
	}
	return unread, nil
}

func runByATool(all []series) []series {
	return slices.DeleteFunc(slices.Clone(all), func(s series) bool { return !s.hasTool() })
}
