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
	Event     string // such as "before update"; followed by " of" if it names columns
	Condition string // only PostgreSQL keeps it apart from the body
	Body      string
}

var ownName = regexp.MustCompile(`^occ_(.+)_(update|insert|delete|move|replace|displace|truncate)$`)

// Role returns the last word of the name of one of occ's triggers, or "". The
// middle says nothing, since a trigger keeps its name when the table gets another.
func (t Trigger) Role() string {
	if m := ownName.FindStringSubmatch(t.Name); m != nil {
		return m[2]
	}
	return ""
}

// Stem returns that middle, or "".
func (t Trigger) Stem() string {
	if m := ownName.FindStringSubmatch(t.Name); m != nil {
		return m[1]
	}
	return ""
}

// Guards is what Watch judges by.
type Guards struct {
	driver.Watch
	// Triggers are in the order in which they fire, where the engine has one.
	Triggers []Trigger
	// ClockDefault reports whether the version defaults to the clock.
	ClockDefault bool
	// Hidden reports whether this user's privileges hide the triggers.
	Hidden bool
	// Truncated names a partition or child table whose TRUNCATE goes unseen.
	Truncated string
	Cascades  []Cascade
}

// A Cascade is a foreign key whose action, such as "ON DELETE SET NULL", changes
// rows and fires no trigger.
type Cascade struct{ Name, Action string }

// Watch reads what keeps a table's version rising.
func (e Engine) Watch(ctx context.Context, query Query, schema, name string, key []string, version string) (driver.Watch, error) {
	g, err := e.Guards(ctx, query, schema, name, key, version)
	return g.Watch, err
}

// Guards is [Engine.Watch] with its evidence.
func (e Engine) Guards(ctx context.Context, query Query, schema, name string, key []string, version string) (Guards, error) {
	w := &watcher{query: query, schema: schema, name: name, key: key, version: version}
	err := e.watch(w, ctx)
	return w.Guards, err
}

// A watcher gathers the Guards of one table.
type watcher struct {
	Guards
	query                 Query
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

func (w *watcher) find(role string) int {
	return slices.IndexFunc(w.Triggers, func(t Trigger) bool { return t.Role() == role })
}

// need returns occ's trigger for a role and an event. If there is none, that is a gap.
func (w *watcher) need(role, event string) (Trigger, bool) {
	if i := w.find(role); i >= 0 && w.Triggers[i].Event == event {
		return w.Triggers[i], true
	}
	w.outdated("trigger %s is missing or disabled, so a write from outside occ could go unseen", OwnName(w.name, role))
	return Trigger{}, false
}

// expect records a gap unless a trigger is as it should be.
func (w *watcher) expect(t Trigger, ok bool) bool {
	if !ok {
		w.outdated("trigger %s does not fit the table's key %q and version %q, as after a rename", t.Name, w.key, w.version)
	}
	return ok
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
	w.ClockDefault = strings.Contains(expression, "clock_timestamp()") && strings.Contains(expression, "1000000") ||
		strings.Contains(expression, "microsecond") && strings.Contains(expression, "utc_timestamp(6)")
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
		if t.Role() == "" && strings.HasPrefix(t.Event, event) && after(i) && assignment.MatchString(t.Body) {
			return t.Name
		}
	}
	return ""
}

// read appends the triggers of a query: name, event, condition and body.
func (w *watcher) read(ctx context.Context, engine sqlscan.Engine, query string) error {
	rows, err := w.query(ctx, query, w.schema, w.name)
	for _, r := range rows {
		// Whether a body ends with a semicolon depends on how it was sent.
		body := strings.TrimSuffix(sqlscan.Words(engine, r[3]), "; ")
		w.Triggers = append(w.Triggers, Trigger{r[0], r[1], sqlscan.Words(engine, r[2]), body})
	}
	return err
}
