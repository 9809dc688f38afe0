package migration

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// listsColumns reports whether a table's CREATE TABLE has a list of columns that
// another can be added to. One that is made with LIKE or AS may have none.
func listsColumns(def *sqlscan.Table) bool { return def.LastColumnEnd != 0 }

// withGuards returns the schema file that defines a table, with the table's triggers at the
// end. With alterTable, they follow the statement that adds the version.
func withGuards(t project.Located, src []byte, alterTable bool) ([]byte, error) {
	script, err := NewScript(t, t.Def.Created.Has("IF NOT EXISTS"))
	if err != nil {
		return src, err
	}
	var plain tool
	hideMarker := plain.hideMarker()

	var statements []string
	if alterTable {
		statements = append(statements, script.Column...)
	}
	mustHide := len(script.Guards) > 0 && hidesGuards(t.Def.Engine)
	if mustHide && !bytes.Contains(src, []byte(hideMarker)) {
		statements = append(statements, "-- Keep tables above this line.\n"+hideMarker)
	}
	statements = append(statements, script.Guards...)
	if len(statements) == 0 {
		return src, nil
	}

	// They go before the file's rollback, if it has a real one.
	end := len(src)
	marker := sqlscan.Rollback.FindIndex(src)
	if marker != nil && !bytes.HasPrefix(src[marker[0]:], []byte(hideMarker)) {
		end = marker[0]
	}
	text := "\n" + plain.join(statements)
	if !sqlscan.Terminated(t.Def.Engine, string(src[:end])) {
		text = "\n;\n" + text
	} else if !bytes.HasSuffix(src[:end], []byte("\n")) {
		text = "\n" + text
	}
	return project.Splice(src, end, text), nil
}

// addColumn puts the version after the last column of a CREATE TABLE, in the layout of that statement.
func addColumn(src []byte, def *sqlscan.Table, version string) []byte {
	column := version + " BIGINT NOT NULL DEFAULT 1"
	if def.Engine == dburl.SQLite {
		column = version + " INTEGER NOT NULL DEFAULT 1"
	}
	start, end := def.LastColumnStart, def.LastColumnEnd
	lineStart := bytes.LastIndexByte(src[:start], '\n') + 1
	indent := string(src[lineStart:start])
	if strings.TrimSpace(indent) != "" { // the last column has no line of its own
		return project.Splice(src, end, ", "+column)
	}

	// A comment at the end of the line stays with its column, so the new line goes after that if it can.
	restOfLine, _, _ := strings.Cut(string(src[end:]), "\n")
	restOfLine = strings.TrimSuffix(restOfLine, "\r")
	lineEnd := end + len(restOfLine)
	code, _, _ := strings.Cut(restOfLine, "--")
	code = strings.TrimSpace(code)
	commaOnLaterLine := bytes.HasPrefix(bytes.TrimSpace(src[lineEnd:]), []byte(","))
	switch {
	case code == ",": // constraints follow
		return project.Splice(src, lineEnd, "\n"+indent+column+",")
	case code == "" && !commaOnLaterLine:
		src = project.Splice(src, lineEnd, "\n"+indent+column)
		return project.Splice(src, end, ",")
	}
	return project.Splice(src, end, ",\n"+indent+column)
}

// withoutGuards returns a schema file without occ's triggers on t, and the functions and tables that serve them.
func withoutGuards(t project.Located, formerStem string, src []byte) []byte {
	engine := t.Def.Engine
	ownName := ownNamePattern(t, formerStem)
	script, _ := NewScript(t, false) // the upgrade has rendered it without an error

	text := string(src)
	removedNext := false                                                         // whether the statement after this one was removed
	for _, statement := range slices.Backward(sqlscan.Split(engine, "", text)) { // so that the offsets hold
		start, end := statement.Span()
		words := sqlscan.Words(engine, text[start:end])
		isInScript := slices.ContainsFunc(script.Guards, func(guard string) bool {
			return sqlscan.Words(engine, guard) == words+"; "
		})
		// Another table's triggers may begin with the same SET.
		servesAnotherTable := statement.Has("SET TRANSACTION") && !removedNext
		remove := ownName.MatchString(words) || (isInScript && !servesAnotherTable)
		if remove {
			text = cutStatement(text, start, end)
		}
		removedNext = remove
	}
	return []byte(text)
}

// ownNamePattern matches the names of what occ makes for t, now or under a former stem, which may be empty.
func ownNamePattern(t project.Located, formerStem string) *regexp.Regexp {
	stems := regexp.QuoteMeta(catalog.Stem(t.Def.Name.Name))
	if formerStem != "" {
		stems += "|" + regexp.QuoteMeta(formerStem)
	}
	return regexp.MustCompile(`\bocc_(` + stems + `)_(update|insert|delete|move|replace|displace|truncate|stamp|recreate|deleted|key)\b`)
}

// trailingComments matches the lines of comments, and the indentation, that a text ends with.
var trailingComments = regexp.MustCompile(`(?m)(?:^--.*\n)*[ \t]*\z`)

// cutStatement removes the statement between two offsets, with its semicolon and the comments right above it.
func cutStatement(text string, start, end int) string {
	start = trailingComments.FindStringIndex(text[:start])[0]
	before := strings.TrimRight(text[:start], " \t\r\n")
	after := strings.TrimPrefix(strings.TrimLeft(text[end:], " \t"), ";")
	return before + after
}
