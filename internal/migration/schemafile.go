package migration

import (
	"bytes"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// withGuards returns the file that defines a table with its guards at the end,
// and before them the statement that adds the version if column is set.
func withGuards(t project.Located, src []byte, column bool) ([]byte, error) {
	def := t.Def
	script, err := NewScript(t, def.Created.Has("IF NOT EXISTS"))
	if err != nil {
		return src, err
	}
	rest, end, hide := script.Guards, len(src), tool{}.hide()
	if at := sqlscan.Rollback.FindIndex(src); at != nil && !bytes.HasPrefix(src[at[0]:], []byte(hide)) {
		end = at[0]
	}
	// sqlc cannot parse MySQL's triggers, and would write a model for our table on SQLite.
	if len(rest) > 0 && def.Engine != dburl.Postgres && !bytes.Contains(src, []byte(hide)) {
		rest = append([]string{"-- Keep tables above this line.\n" + hide}, rest...)
	}
	if column {
		rest = slices.Concat(script.Column, rest)
	}
	if len(rest) == 0 {
		return src, nil
	}
	text := "\n" + tool{}.join(rest)
	if !sqlscan.Terminated(def.Engine, string(src[:end])) {
		text = "\n;\n" + text
	} else if !bytes.HasSuffix(src[:end], []byte("\n")) {
		text = "\n" + text
	}
	return project.Splice(src, end, text), nil
}

// addColumn puts the version after the last column of a CREATE TABLE.
func addColumn(src []byte, def *sqlscan.Table, version string) []byte {
	column := version + " BIGINT NOT NULL DEFAULT 1"
	if def.Engine == dburl.SQLite {
		column = version + " INTEGER NOT NULL DEFAULT 1"
	}
	end := def.LastColumnEnd
	indent := string(src[bytes.LastIndexByte(src[:def.LastColumnStart], '\n')+1 : def.LastColumnStart])
	if strings.TrimSpace(indent) != "" {
		return project.Splice(src, end, ", "+column)
	}
	// A comment at the end of the line stays with its column.
	tail, _, _ := strings.Cut(string(src[end:]), "\n")
	tail = strings.TrimSuffix(tail, "\r")
	code, _, _ := strings.Cut(tail, "--")
	switch strings.TrimSpace(code) {
	case ",":
		return project.Splice(src, end+len(tail), "\n"+indent+column+",")
	case "":
		if after := bytes.TrimSpace(src[end+len(tail):]); !bytes.HasPrefix(after, []byte(",")) {
			return project.Splice(project.Splice(src, end+len(tail), "\n"+indent+column), end, ",")
		}
	}
	return project.Splice(src, end, ",\n"+indent+column)
}
