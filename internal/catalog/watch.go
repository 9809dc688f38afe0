package catalog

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

// Guards is a table's [driver.Watch], with the evidence for it.
type Guards struct {
	driver.Watch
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
	w := &watcher{query: query, prober: e.prober, schema: schema, name: name, key: key, version: version}
	err := e.watch(w, ctx)
	return w.Guards, err
}

// A watcher gathers the Guards of one table.
type watcher struct {
	Guards
	query                 Query
	prober                Querier // nil unless a write may be tried
	schema, name, version string
	key                   []string
}

// gap records a reason, unless there is one.
func (w *watcher) gap(format string, args ...any) {
	w.Gap = cmp.Or(w.Gap, fmt.Sprintf(format, args...))
}

// outdated records a reason that `occ upgrade` removes.
func (w *watcher) outdated(format string, args ...any) {
	w.gap("%s: finish the migration from `occ adopt`, or run `occ upgrade` and apply the one that it writes", fmt.Sprintf(format, args...))
}

// deletedTable matches the name of the table in which triggers keep the versions of deleted rows.
var deletedTable = regexp.MustCompile(` occ_(\w+)_deleted `)

// rememberingRoles gives the roles of the triggers that use that table, by their events.
var rememberingRoles = map[string]string{
	"after insert": "insert", "after update": "move", "after delete": "delete",
	"before insert": "replace", "before update": "displace", "before truncate": "truncate",
}

// rememberingRole returns the role of a trigger that uses the table of deleted rows, or "".
func rememberingRole(t Trigger) string {
	if !deletedTable.MatchString(t.Body) {
		return ""
	}
	return rememberingRoles[t.Event]
}

// setTriggers keeps triggers whose bodies have given them their roles. It finds their stem,
// and marks those that only have a name of occ's.
func (w *watcher) setTriggers(triggers []Trigger) {
	w.Triggers = triggers
	var stemInBodies, stemInNames string
	allNamedByRole := true
	for _, t := range triggers {
		if t.Role == "" {
			continue
		}
		if parts := deletedTable.FindStringSubmatch(t.Body); parts != nil {
			stemInBodies = parts[1]
		}
		stem, role := ParseName(t.Name)
		stemInNames = stem
		allNamedByRole = allNamedByRole && role == t.Role
	}
	if !allNamedByRole {
		stemInNames = "" // a tool has renamed them
	}
	w.Stem = cmp.Or(w.Stem, stemInBodies, stemInNames)

	for i, t := range triggers {
		stem, role := ParseName(t.Name)
		hasOurName := role != "" && (stem == w.Stem || stem == Stem(w.name))
		if t.Role == "" && hasOurName {
			triggers[i].Role = role
			triggers[i].Altered = true
		}
	}
}

// find returns the place of the trigger that has a role, or -1. Among several it prefers
// one that is unaltered, and then one that has the role's name too.
func (w *watcher) find(role string) int {
	best, bestScore := -1, -1
	for i, t := range w.Triggers {
		score := 0
		if !t.Altered {
			score += 2
		}
		if _, named := ParseName(t.Name); named == role {
			score++
		}
		if t.Role == role && score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// has reports whether the table has an unaltered trigger for a role.
func (w *watcher) has(role string) bool {
	i := w.find(role)
	return i >= 0 && !w.Triggers[i].Altered
}

// need returns occ's trigger for a role and an event. If there is none, that is a gap.
func (w *watcher) need(role, event string) (Trigger, bool) {
	if i := w.find(role); i >= 0 && w.Triggers[i].Event == event {
		return w.Triggers[i], true
	}
	w.missing(role)
	return Trigger{}, false
}

func (w *watcher) missing(role string) {
	w.outdated("trigger %s is missing or disabled, so a write from outside occ could go unseen", OwnName(w.name, role))
}

// expect records a gap unless a trigger is unaltered, and fits the table.
func (w *watcher) expect(t Trigger, fits bool) bool {
	if t.Altered || !fits {
		w.outdated("trigger %s does not fit the table's key %q and version %q, as after a rename or an edit", t.Name, w.key, w.version)
		return false
	}
	return true
}

// deleted returns the name of the table of deleted rows that the triggers use.
func (w *watcher) deleted() string { return "occ_" + w.Stem + "_deleted" }

func (w *watcher) lacksDeleted() {
	w.outdated("its triggers write to table %s, which is missing, so inserts and deletes fail", w.deleted())
}

// spell puts the version in the place of each @ of words.
func (w *watcher) spell(words string) string {
	return strings.ReplaceAll(words, "@", strings.ToLower(w.version))
}

// names reports whether words take each of the columns from NEW or OLD.
func names(words string, columns ...string) bool {
	return !slices.ContainsFunc(columns, func(c string) bool {
		field := " . " + strings.ToLower(c) + " "
		return !strings.Contains(words, " new"+field) && !strings.Contains(words, " old"+field)
	})
}

// namesRow reports whether a trigger uses the table's key and its version.
func (w *watcher) namesRow(t Trigger) bool {
	return names(t.Body, w.version) && names(t.Body, w.key...)
}

var leapText = regexp.MustCompile(` (?:occ_last|\)) \+ (\d+) `)

// leapOf returns what a trigger adds to the last version of a key.
func leapOf(t Trigger) (leap int64) {
	if m := leapText.FindStringSubmatch(t.Body); m != nil {
		leap, _ = strconv.ParseInt(m[1], 10, 64) // too many digits are no leap
	}
	return leap
}

// readDefault runs a query for the version's default.
func (w *watcher) readDefault(ctx context.Context, query string) error {
	rows, err := w.query(ctx, query, w.schema, w.name, w.version)
	expression := strings.ToLower(strings.Join(slices.Concat(rows...), ""))
	postgresClock := strings.Contains(expression, "clock_timestamp()") && strings.Contains(expression, "1000000")
	mysqlClock := strings.Contains(expression, "microsecond") && strings.Contains(expression, "utc_timestamp(6)")
	w.ClockDefault = postgresClock || mysqlClock
	// Triggers that remember deleted rows show that the column is the user's own.
	w.Clock = w.ClockDefault && w.find("delete") < 0
	return err
}

func (w *watcher) forgetful() {
	w.outdated("its version does not default to the clock and no trigger remembers deleted rows, so a row that is created again would repeat versions")
}

// undoer returns a trigger that runs on an event after occ's, and assigns the
// version or the whole row in a way that may not raise the version.
func (w *watcher) undoer(event string, after func(i int) bool) string {
	target := `new (?:\. ` + regexp.QuoteMeta(strings.ToLower(w.version)) + ` )?`
	assignment := regexp.MustCompile(` (?:begin|then|else|loop|set|;|,) ` + target + `(?:: )?= [^+;]*(?:;|$)| into (?:strict )?` + target + `[^.]`)
	for i, t := range w.Triggers {
		runsLater := strings.HasPrefix(t.Event, event) && after(i)
		if runsLater && !t.IsOurs() && assignment.MatchString(t.Body) {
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
