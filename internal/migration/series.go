package migration

import (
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
)

// A series is a directory of migrations.
type series struct {
	dir   string
	tool  tool
	paths []string // in the order of their numbers

	unnumbered bool // scripts beside a schema file, which no tool runs
}

// Both patterns for the name of a migration have four groups: a prefix, a number,
// a separator and the title. The number has at most 18 digits, so it fits an int64.
var (
	// numberedName matches names such as 0007_add_notes.sql. goose also has migrations in Go.
	numberedName = regexp.MustCompile(`^([Vv]?)(\d{1,18})([-_]*)(.*)\.(?:sql|go)$`)
	// flywayName matches a version in parts, such as V1.2__ or V1_2__. All but the last part are the prefix.
	flywayName = regexp.MustCompile(`^(V(?:\d+[._])*)(\d{1,18})(__)(.*)\.sql$`)
)

// isMigration reports whether a file is a numbered migration, which must not be edited.
func isMigration(path string) bool {
	return numberedName.MatchString(filepath.Base(path))
}

func readSeries(files *project.Files, dir string) series {
	s := series{dir: dir}
	for _, path := range files.List(dir) {
		if isMigration(path) {
			s.paths = append(s.paths, path)
		}
		if !s.hasTool() {
			s.tool = detectTool(files, path)
		}
	}
	slices.SortStableFunc(s.paths, func(a, b string) int { return slices.Compare(numberParts(a), numberParts(b)) })
	return s
}

// hasTool reports whether a known tool runs the migrations.
func (s series) hasTool() bool { return s.tool.name != "" }

// isUpOnly reports whether the migrations are named as golang-migrate's, but none has a rollback.
// A project's own runner may read them, and refuse or even apply a file that ends in .down.sql.
func (s series) isUpOnly() bool {
	isRollback := func(path string) bool { return strings.HasSuffix(path, ".down.sql") }
	return s.tool == golangMigrate && !slices.ContainsFunc(s.paths, isRollback)
}

// runner returns the name of the tool that runs the migrations, or "" if that is not known.
func (s series) runner() string {
	if s.isUpOnly() {
		return ""
	}
	return s.tool.name
}

// number returns the number of a migration, without its padding.
func number(path string) string {
	digits := numberedName.FindStringSubmatch(filepath.Base(path))[2]
	return cmp.Or(strings.TrimLeft(digits, "0"), "0")
}

// numberParts returns a migration's number for sorting: [7] for 007_a.sql, and [1 2] for V1.2__a.sql.
func numberParts(path string) []int64 {
	version := number(path)
	if match := flywayName.FindStringSubmatch(filepath.Base(path)); match != nil {
		version = strings.TrimPrefix(match[1], "V") + match[2]
	}
	var parts []int64
	for part := range strings.SplitSeq(strings.ReplaceAll(version, "_", "."), ".") {
		parts = append(parts, parseDigits(part))
	}
	return parts
}

func parseDigits(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64) // the patterns for names have checked them
	return n
}

// timeLayout is the longest form of a time as a migration's number. Shorter ones are prefixes of it.
const timeLayout = "20060102150405"

// timeSteps gives the unit of a time by its number of digits.
var timeSteps = map[int]time.Duration{
	len("20060102"):     24 * time.Hour,
	len("200601021504"): time.Minute,
	len(timeLayout):     time.Second,
}

// nextNumber returns the number for the migration after the one that has digits. It is higher,
// and of the same kind: a count, a Unix time, or a date with or without the time of day.
func nextNumber(digits string, now time.Time) int64 {
	successor := parseDigits(digits) + 1
	isUnixTime := len(digits) == 10 && digits[0] == '1'
	hasLengthOfDate := len("20060102") <= len(digits) && len(digits) <= len(timeLayout)
	switch {
	case isUnixTime:
		return max(successor, now.Unix())
	case hasLengthOfDate && strings.HasPrefix(digits, "20"):
		return max(successor, nextDate(digits, now))
	}
	return successor
}

// nextDate returns now in as many digits as the last migration has. If that
// migration is not in the past, it returns the next valid time after it.
func nextDate(digits string, now time.Time) int64 {
	next := now.UTC()
	step, hasStep := timeSteps[len(digits)]
	last, err := time.Parse(timeLayout[:len(digits)], digits)
	if err == nil && hasStep && last.Add(step).After(next) {
		next = last.Add(step)
	}
	return parseDigits(next.Format(timeLayout)[:len(digits)])
}

// next returns the name of the next migration, in the style of the last. It ends in .sql.
func (s series) next(title string, now time.Time) string {
	if len(s.paths) == 0 {
		return "0001_" + title + ".sql"
	}
	lastName := filepath.Base(s.paths[len(s.paths)-1])
	match := flywayName.FindStringSubmatch(lastName)
	if match == nil {
		match = numberedName.FindStringSubmatch(lastName)
	}
	prefix, digits, separator, lastTitle := match[1], match[2], match[3], match[4]
	padded := func(n int64) string { return fmt.Sprintf("%0*d", len(digits), n) }

	// A runner that finds a file by its number needs the whole name to be of its form.
	beforeLast := padded(parseDigits(digits) - 1)
	switch {
	case strings.HasSuffix(lastTitle, "from"+separator+beforeLast): // such as 07-from-06.sql
		title = strings.TrimSuffix(lastTitle, beforeLast) + digits
	case lastTitle == "" || lastTitle == ".up": // such as 07.sql
		title = ""
	case separator == "":
		separator = "_"
	}
	return prefix + padded(nextNumber(digits, now)) + separator + title + ".sql"
}

// write adds a migration under a name. If its rollback is a file of its own, it returns the path of the other.
func (s series) write(files *project.Files, name string, engine dburl.Engine, script Script) string {
	statements := slices.Clone(script.Column)
	if len(script.Guards) > 0 && hidesGuards(engine) {
		statements = append(statements, s.tool.hideMarker())
	}
	statements = append(statements, script.Guards...)
	text := s.tool.join(statements)
	if s.tool.up != "" {
		text = s.tool.up + "\n" + text
	}

	path := filepath.Join(s.dir, name)
	down := s.tool.join(script.Down)
	base := strings.TrimSuffix(path, ".sql")
	if s.tool == golangMigrate {
		path = base + ".up.sql"
	}
	switch {
	case s.tool == golangMigrate && !s.isUpOnly():
		files.Write(base+".down.sql", []byte(down))
	case s.tool.down != "":
		text += "\n" + s.tool.down + "\n" + down
	default:
		undo := strings.Join(script.Down, "\n--   ")
		// No semicolons, for the runners that split a file at each one.
		text = "-- To undo this migration:\n--   " + strings.ReplaceAll(undo, ";", "") + "\n\n" + text
	}
	files.Write(path, []byte(text))
	return path
}

// hidesGuards reports whether sqlc must not read a script's Guards. It cannot parse
// MySQL's triggers, and on SQLite it would write a model for the table of deleted rows.
func hidesGuards(engine dburl.Engine) bool { return engine != dburl.Postgres }
