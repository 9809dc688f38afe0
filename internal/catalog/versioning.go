package catalog

// Optimistic locking misses a write that leaves the version as it was. The triggers from `occ adopt`
// prevent that, but a restore, a rename or an online schema change can lose or break them without
// an error. So the versioning files read a table's triggers back from the catalog, and check two things:
//
//   - Every update raises the version.
//   - A row that is deleted and created again repeats no version. Either new rows start at the
//     clock, or triggers record deleted rows in a table, and start a new row well above the old. That
//     distance is the recreation gap.
//
// The first reason found why either might not hold is the table's Problem. Triggers are compared as
// [sqlscan.Words], in which NEW.version <= OLD.version reads " new . version < = old . version ".
// This file has what the engines share, and each has a file of its own.

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/internal/sqlscan"
	"github.com/occkit/occkit/occ/driver"
)

// A Trigger is an enabled trigger. Condition and Body are as [sqlscan.Words] gives them.
type Trigger struct {
	Name      string
	Event     string // such as "before update"; on PostgreSQL followed by " of" if it names columns
	Condition string // only PostgreSQL keeps it apart from the body
	Body      string

	// Role says which of occ's triggers this is, such as "update". It is empty for one of the
	// user's. What a trigger runs decides, since tools copy triggers under other names.
	Role string
	// Altered reports that it has the name of one of occ's, and runs something else.
	Altered bool

	// Definer is the MySQL account that it runs as.
	Definer string
	// SpoilsDump reports that MySQL has stored its body with a last semicolon. mysqldump
	// writes that into a statement which does not parse.
	SpoilsDump bool
}

// IsOurs reports whether t runs what one of occ's triggers does.
func (t Trigger) IsOurs() bool { return t.Role != "" && !t.Altered }

// Guards is what the database has in place to keep a table's version rising: the
// conclusion, which is its [driver.Versioning], and the evidence for that.
type Guards struct {
	driver.Versioning
	// Triggers are in the order in which they fire, where the engine has one.
	Triggers []Trigger
	// Stem is the [Stem] in the names of what occ has made for the table. It differs
	// from the table's own after a rename, and is empty if nothing was found.
	Stem string
	// ClockDefault reports whether the version defaults to the clock.
	ClockDefault bool
	// Hidden reports whether this user's privileges hide the triggers.
	Hidden bool
	// DefinersFound reports whether the accounts that MySQL's triggers run as are known to exist.
	DefinersFound bool
	// Truncated names a partition or child table whose TRUNCATE goes unseen.
	Truncated string
	// EnableAlways has the statements that would make PostgreSQL's update triggers fire in
	// a session that plays a replica. It is empty if they do.
	EnableAlways []string
	Cascades     []Cascade
	// Definition is the table as SQLite stores it, with all of its triggers.
	Definition *sqlscan.Table
}

// A Cascade is a foreign key whose action, such as "ON DELETE SET NULL", changes
// rows and fires no trigger.
type Cascade struct{ Name, Action string }

// Guards reads what keeps a table's version rising.
func (e Engine) Guards(ctx context.Context, query Query, schema, name string, key []string, version string) (Guards, error) {
	in := &inspector{query: query, prober: e.prober, schema: schema, name: name, key: key, version: version}
	err := e.versioning(in, ctx)
	return in.Guards, err
}

// An inspector gathers the Guards of one table. Its read methods query the
// catalog, its check methods judge what they find, and its report methods set Problem.
type inspector struct {
	Guards
	query                 Query
	prober                Querier // nil unless a write may be tried
	schema, name, version string
	key                   []string
}

// reportProblem records why a write could go unseen. Only the first reason is kept.
func (in *inspector) reportProblem(format string, args ...any) {
	in.Problem = cmp.Or(in.Problem, fmt.Sprintf(format, args...))
}

// reportOutdated records a problem that `occ upgrade` closes.
func (in *inspector) reportOutdated(format string, args ...any) {
	in.reportProblem("%s: finish the migration from `occ adopt`, or run `occ upgrade` and apply the one that it writes", fmt.Sprintf(format, args...))
}

// deletedTable matches the name of the table in which triggers keep the versions of deleted rows.
var deletedTable = regexp.MustCompile(` occ_(\w+)_deleted `)

// rememberingRoles gives the roles of the triggers that use that table, by their events.
var rememberingRoles = map[string]string{
	"after insert":    "insert",
	"after update":    "move",
	"after delete":    "delete",
	"before insert":   "replace",
	"before update":   "displace",
	"before truncate": "truncate",
}

// rememberingRole returns the role of a trigger that uses the table of deleted rows, or "".
func rememberingRole(t Trigger) string {
	if !deletedTable.MatchString(t.Body) {
		return ""
	}
	return rememberingRoles[t.Event]
}

// setTriggers stores the table's triggers, whose bodies have given them their roles. It finds
// their stem, and marks as altered those that have a name of occ's and run something else.
func (in *inspector) setTriggers(triggers []Trigger) {
	in.Triggers = triggers
	in.Stem = cmp.Or(in.Stem, stemOf(triggers))
	for i, t := range triggers {
		stem, role := ParseName(t.Name)
		hasOurName := role != "" && (stem == in.Stem || stem == Stem(in.name))
		if t.Role == "" && hasOurName {
			triggers[i].Role = role
			triggers[i].Altered = true
		}
	}
}

// stemOf returns the stem of the table of deleted rows that occ's triggers use. If they use none,
// it returns the stem in their own names, or "" if a tool has renamed any of them.
func stemOf(triggers []Trigger) string {
	var inBodies, inNames string
	anyRenamed := false
	for _, t := range triggers {
		if t.Role == "" {
			continue
		}
		if parts := deletedTable.FindStringSubmatch(t.Body); parts != nil {
			inBodies = parts[1]
		}
		stem, roleInName := ParseName(t.Name)
		inNames = stem
		if roleInName != t.Role {
			anyRenamed = true
		}
	}
	if inBodies != "" || anyRenamed {
		return inBodies
	}
	return inNames
}

// find returns the index in in.Triggers of the one that has a role, or -1. Among several it
// prefers one that is unaltered, and then one that has the role's name too.
func (in *inspector) find(role string) int {
	best, bestScore := -1, -1
	for i, t := range in.Triggers {
		if t.Role != role {
			continue
		}
		score := 0
		if !t.Altered {
			score += 2
		}
		if _, roleInName := ParseName(t.Name); roleInName == role {
			score++
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// has reports whether the table has an unaltered trigger for a role.
func (in *inspector) has(role string) bool {
	i := in.find(role)
	return i >= 0 && !in.Triggers[i].Altered
}

// require returns occ's trigger for a role and an event. If there is none, it reports a problem.
func (in *inspector) require(role, event string) (Trigger, bool) {
	if i := in.find(role); i >= 0 && in.Triggers[i].Event == event {
		return in.Triggers[i], true
	}
	in.reportMissing(role)
	return Trigger{}, false
}

func (in *inspector) reportMissing(role string) {
	in.reportOutdated("trigger %s is missing or disabled, so a write from outside occ could go unseen", OwnName(in.name, role))
}

// checkFit reports a problem, and returns false, unless t is unaltered and fits. The caller
// says whether it fits, which is whether its body names the right table and columns.
func (in *inspector) checkFit(t Trigger, fits bool) bool {
	if t.Altered || !fits {
		in.reportOutdated("trigger %s does not fit the table's key %q and version %q, as after a rename or an edit", t.Name, in.key, in.version)
		return false
	}
	return true
}

// deletedTableName returns the name of the table of deleted rows that the triggers use.
func (in *inspector) deletedTableName() string { return "occ_" + in.Stem + "_deleted" }

func (in *inspector) reportNoDeletedTable() {
	in.reportOutdated("its triggers write to table %s, which is missing, so inserts and deletes fail", in.deletedTableName())
}

// withVersion puts the name of the version column in the place of each @ in words.
func (in *inspector) withVersion(words string) string {
	return strings.ReplaceAll(words, "@", strings.ToLower(in.version))
}

// usesColumns reports whether the words of a trigger's body take each of the columns from NEW or OLD.
func usesColumns(words string, columns ...string) bool {
	for _, column := range columns {
		field := " . " + strings.ToLower(column) + " "
		if !strings.Contains(words, " new"+field) && !strings.Contains(words, " old"+field) {
			return false
		}
	}
	return true
}

// usesKeyAndVersion reports whether a trigger uses the table's key and its version.
func (in *inspector) usesKeyAndVersion(t Trigger) bool {
	return usesColumns(t.Body, in.version) && usesColumns(t.Body, in.key...)
}

// coversKeyChanges reports whether a row that gets another key by an update starts above that key's
// last version by the whole recreation gap. Otherwise no gap of more than 1 can be relied on.
func (in *inspector) coversKeyChanges() bool {
	return in.has("move") && in.usesKeyAndVersion(in.Triggers[in.find("move")])
}

// gapText matches the addition with which a trigger starts a new row above a deleted one.
var gapText = regexp.MustCompile(` (?:occ_last|\)) \+ (\d+) `)

// gapOf returns what a trigger adds to the last version of a deleted row, or 0.
func gapOf(t Trigger) (gap int64) {
	if m := gapText.FindStringSubmatch(t.Body); m != nil {
		gap, _ = strconv.ParseInt(m[1], 10, 64) // too many digits are no gap
	}
	return gap
}

// readDefault runs an engine's query for the version's default, and notes whether new rows start at the clock.
func (in *inspector) readDefault(ctx context.Context, query string) error {
	rows, err := in.query(ctx, query, in.schema, in.name, in.version)
	expression := strings.ToLower(strings.Join(slices.Concat(rows...), ""))
	isPostgresClock := strings.Contains(expression, "clock_timestamp()") && strings.Contains(expression, "1000000")
	isMySQLClock := strings.Contains(expression, "microsecond") && strings.Contains(expression, "utc_timestamp(6)")
	in.ClockDefault = isPostgresClock || isMySQLClock
	// Triggers that remember deleted rows show that the column is the user's own.
	in.StartsAtClock = in.ClockDefault && in.find("delete") < 0
	return err
}

func (in *inspector) reportRepeatingVersions() {
	in.reportOutdated("its version does not default to the clock and no trigger remembers deleted rows, so a row that is created again would repeat versions")
}

// laterOverwriter returns the name of a user's trigger that could undo the work of one of occ's, or "".
// That is one for the same event which assigns the version or the whole row, other than by adding
// to it. runsLater reports whether the trigger at an index fires after occ's.
func (in *inspector) laterOverwriter(event string, runsLater func(i int) bool) string {
	target := `new (?:\. ` + regexp.QuoteMeta(strings.ToLower(in.version)) + ` )?` // NEW.version, or all of NEW
	statementStart := ` (?:begin|then|else|loop|set|;|,) `
	assignment := statementStart + target + `(?:: )?= [^+;]*(?:;|$)` // with = or :=, and no +
	selectInto := ` into (?:strict )?` + target + `[^.]`
	overwrites := regexp.MustCompile(assignment + "|" + selectInto)

	for i, t := range in.Triggers {
		if t.IsOurs() || !strings.HasPrefix(t.Event, event) {
			continue
		}
		if runsLater(i) && overwrites.MatchString(t.Body) {
			return t.Name
		}
	}
	return ""
}

// bodyWords returns a trigger's body for comparing. Whether that ends with a semicolon
// depends on how it was sent.
func bodyWords(engine sqlscan.Engine, body string) string {
	return strings.TrimSuffix(sqlscan.Words(engine, body), "; ")
}
