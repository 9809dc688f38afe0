package migration

import (
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// A numberRecord is the statement with which each migration of a home-made runner records
// its own number, such as UPDATE schema_info SET version = 7. A new migration needs one too.
type numberRecord struct {
	table      string // that it writes
	last, next string // the numbers of the migration that it was found in, and of the new one
	sql        string // the statement for the new migration
}

// findNumberRecord returns the statement for a new migration called nextName. It returns the zero
// value unless the last two migrations end in the same statement, each with its own number.
func (s series) findNumberRecord(files *project.Files, engine dburl.Engine, nextName string) numberRecord {
	count := len(s.paths)
	if s.hasTool() || count < 2 {
		return numberRecord{}
	}
	previous := readNumberRecord(files, engine, s.paths[count-2], nextName)
	latest := readNumberRecord(files, engine, s.paths[count-1], nextName)
	if !slices.EqualFunc(strings.Fields(previous.sql), strings.Fields(latest.sql), strings.EqualFold) {
		return numberRecord{}
	}
	return latest
}

// readNumberRecord reads the last statement of the migration at path. It returns
// the zero value unless that is a write with the migration's number in it.
func readNumberRecord(files *project.Files, engine dburl.Engine, path, nextName string) numberRecord {
	src, _ := files.Read(path) // an unreadable file has no statements
	statements := sqlscan.Split(engine, path, string(src))
	if len(statements) == 0 {
		return numberRecord{}
	}
	final := statements[len(statements)-1]
	record := numberRecord{table: final.Target(), last: number(path), next: number(nextName)}
	sql, hasNumber := final.Replace(string(src), record.last, record.next)
	if !hasNumber || record.table == "" {
		return numberRecord{}
	}
	record.sql = strings.ReplaceAll(sql, "\r\n", "\n") + ";"
	return record
}

// advance moves the number on in a schema file that records it too.
func (r numberRecord) advance(engine dburl.Engine, src []byte) []byte {
	if r.table == "" {
		return src
	}
	for _, statement := range sqlscan.Split(engine, "", string(src)) {
		if !strings.EqualFold(statement.Target(), r.table) {
			continue
		}
		if sql, hasNumber := statement.Replace(string(src), r.last, r.next); hasNumber {
			start, end := statement.Span()
			return slices.Concat(src[:start], []byte(sql), src[end:])
		}
	}
	return src
}
