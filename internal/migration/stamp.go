package migration

import (
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// A stamp is the statement with which the migrations of a home-made runner
// record their own number, such as UPDATE schema_info SET version = 7.
type stamp struct {
	table, last, next string
	sql               string // for the next migration
}

// findStamp returns the zero stamp unless the last two migrations end in the
// same statement, each with its own number.
func findStamp(files *project.Files, engine dburl.Engine, s series, nextName string) stamp {
	if s.tool.name != "" || len(s.paths) < 2 {
		return stamp{}
	}
	var found []stamp
	for _, path := range s.paths[len(s.paths)-2:] {
		src, _ := files.Read(path) // an unreadable file has no stamp
		all := sqlscan.Split(engine, path, string(src))
		if len(all) == 0 {
			return stamp{}
		}
		end := all[len(all)-1]
		st := stamp{table: end.Target(), last: number(path), next: number(nextName)}
		sql, ok := end.Replace(string(src), st.last, st.next)
		if !ok || st.table == "" {
			return stamp{}
		}
		st.sql = strings.ReplaceAll(sql, "\r\n", "\n") + ";"
		found = append(found, st)
	}
	if !slices.EqualFunc(strings.Fields(found[0].sql), strings.Fields(found[1].sql), strings.EqualFold) {
		return stamp{}
	}
	return found[1]
}

// advance moves the number on in a schema file that records it too.
func (st stamp) advance(engine dburl.Engine, src []byte) []byte {
	for _, s := range sqlscan.Split(engine, "", string(src)) {
		if sql, ok := s.Replace(string(src), st.last, st.next); ok && st.table != "" && strings.EqualFold(s.Target(), st.table) {
			start, end := s.Span()
			return slices.Concat(src[:start], []byte(sql), src[end:])
		}
	}
	return src
}
