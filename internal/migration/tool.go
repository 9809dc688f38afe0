package migration

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// A tool is how a migration tool lays out a file.
type tool struct {
	name       string
	sign       string // text, in lower case, that only its files have
	up, down   string // the lines that start each direction
	begin, end string // around a statement with semicolons inside
}

var (
	annotated = []tool{
		{"goose", "+goose up", "-- +goose Up", "-- +goose Down", "-- +goose StatementBegin", "-- +goose StatementEnd"},
		{"sql-migrate", "+migrate up", "-- +migrate Up", "-- +migrate Down", "-- +migrate StatementBegin", "-- +migrate StatementEnd"},
		{name: "dbmate", sign: "migrate:up", up: "-- migrate:up", down: "-- migrate:down"},
		{name: "tern", sign: "create above / drop below", down: "---- create above / drop below ----"},
	}
	golangMigrate = tool{name: "golang-migrate"}
	flyway        = tool{name: "Flyway"}
	atlas         = tool{name: "Atlas"}
)

// hide returns the comment that stops sqlc reading, which it must before a MySQL
// trigger. It is the rollback marker of a tool other than t.
func (t tool) hide() string {
	marker := "-- migrate:down"
	if t.name == "dbmate" {
		marker = "-- +migrate Down"
	}
	return marker + sqlscan.HiddenNote
}

func (t tool) join(statements []string) string {
	var blocks []string
	for _, s := range statements {
		if t.begin != "" && strings.Count(s, ";") > 1 {
			s = t.begin + "\n" + s + "\n" + t.end
		}
		blocks = append(blocks, s)
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

// numbered matches a migration's file name: a prefix, its number, a separator
// and the rest. goose also has migrations in Go.
var numbered = regexp.MustCompile(`^([Vv]?)(\d{1,18})([-_]*)(.*)\.(?:sql|go)$`)

// flywayName matches a version in parts, such as V1.2__ or V1_2__: all but the last part, and that.
var flywayName = regexp.MustCompile(`^(V(?:\d+[._])*)(\d{1,18})(__)(.*)\.sql$`)

// A series is a directory of migrations.
type series struct {
	dir   string
	tool  tool
	paths []string // in the order of their numbers

	unnumbered bool // scripts beside a schema file, which no tool runs
}

// number returns the number of a migration, without its padding.
func number(path string) string {
	return cmp.Or(strings.TrimLeft(numbered.FindStringSubmatch(filepath.Base(path))[2], "0"), "0")
}

func readSeries(files *project.Files, dir string) series {
	s := series{dir: dir}
	for _, path := range files.List(dir) {
		name := filepath.Base(path)
		if isMigration(path) {
			s.paths = append(s.paths, path)
		}
		switch {
		case s.tool.name != "":
		case name == "tern.conf":
			s.tool = annotated[3]
		case name == "atlas.sum":
			s.tool = atlas
		case strings.HasSuffix(name, ".up.sql"):
			s.tool = golangMigrate
		case isMigration(path):
			src, _ := files.Read(path) // an unreadable file shows no tool
			src = bytes.ToLower(src)
			if i := slices.IndexFunc(annotated, func(t tool) bool { return bytes.Contains(src, []byte(t.sign)) }); i >= 0 {
				s.tool = annotated[i]
			} else if flywayName.MatchString(name) {
				s.tool = flyway
			}
		}
	}
	slices.SortStableFunc(s.paths, func(a, b string) int { return slices.Compare(rank(a), rank(b)) })
	return s
}

// rank returns the parts of a migration's number.
func rank(path string) (parts []int64) {
	digits := number(path)
	if m := flywayName.FindStringSubmatch(filepath.Base(path)); m != nil {
		digits = m[1][1:] + m[2]
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(digits, "_", "."), ".") {
		n, _ := strconv.ParseInt(part, 10, 64) // 18 digits fit
		parts = append(parts, n)
	}
	return parts
}

// following returns the number after one, which may be a count or a time.
func following(digits string, now time.Time) int64 {
	const layout = "20060102150405"
	n, _ := strconv.ParseInt(digits, 10, 64) // 18 digits fit
	n++
	switch size := len(digits); {
	case size == 10 && digits[0] == '1':
		return max(n, now.Unix())
	case size < 8 || size > 14 || !strings.HasPrefix(digits, "20"):
		return n
	}
	next := now.UTC()
	step := map[int]time.Duration{8: 24 * time.Hour, 12: time.Minute, 14: time.Second}[len(digits)]
	if last, err := time.Parse(layout[:len(digits)], digits); err == nil && step > 0 && last.Add(step).After(next) {
		next = last.Add(step)
	}
	stamp, _ := strconv.ParseInt(next.Format(layout)[:len(digits)], 10, 64)
	return max(n, stamp)
}

// next returns the name of the next migration, which ends in .sql.
func (s series) next(title string, now time.Time) string {
	if len(s.paths) == 0 {
		return "0001_" + title + ".sql"
	}
	name, pattern := filepath.Base(s.paths[len(s.paths)-1]), numbered
	if flywayName.MatchString(name) {
		pattern = flywayName
	}
	m := pattern.FindStringSubmatch(name)
	prefix, digits, separator, rest := m[1], m[2], m[3], m[4]
	last, _ := strconv.ParseInt(digits, 10, 64) // 18 digits fit
	// A runner that finds a file by its number needs the whole name: 07.sql, 07-from-06.sql.
	if previous := fmt.Sprintf("%0*d", len(digits), last-1); strings.HasSuffix(rest, "from"+separator+previous) {
		title = strings.TrimSuffix(rest, previous) + digits
	} else if bare := strings.TrimSuffix(rest, ".up"); bare == "" {
		title = ""
	} else {
		separator = cmp.Or(separator, "_")
	}
	return fmt.Sprintf("%s%0*d%s%s.sql", prefix, len(digits), following(digits, now), separator, title)
}

// write adds a migration under a name, and returns the path of its way up.
func (s series) write(files *project.Files, name string, engine dburl.Engine, script Script) string {
	t, up := s.tool, script.Column
	if len(script.Guards) > 0 && engine != dburl.Postgres {
		up = append(slices.Clone(up), t.hide())
	}
	text := t.join(slices.Concat(up, script.Guards))
	if t.up != "" {
		text = t.up + "\n" + text
	}
	path := filepath.Join(s.dir, name)
	switch down := t.join(script.Down); {
	case t == golangMigrate:
		path = strings.TrimSuffix(path, ".sql")
		files.Write(path+".down.sql", []byte(down))
		path += ".up.sql"
	case t.down != "":
		text += "\n" + t.down + "\n" + down
	default:
		undo := strings.Join(script.Down, "\n--   ")
		// No semicolons, for the runners that split a file at each one.
		text = "-- To undo this migration:\n--   " + strings.ReplaceAll(undo, ";", "") + "\n\n" + text
	}
	files.Write(path, []byte(text))
	return path
}
