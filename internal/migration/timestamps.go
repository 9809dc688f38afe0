package migration

// A SQLite trigger cannot assign to NEW, so one that keeps updated_at runs a second UPDATE of its row.
// To occ's trigger that looks like a write which forgot the version. If the version is the user's
// own, old code counts on it rising by one, so this file picks those updates out.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/project"
)

// timestampColumns returns the columns that t's own triggers set to the time, each with the
// expressions that they use. It is empty unless the version was there before the adoption.
func timestampColumns(t project.Located) map[string][]string {
	if !t.Existing {
		return nil
	}
	times := map[string][]string{}
	for _, update := range t.Def.SelfUpdates(t.Column) {
		name := update.Column.Name
		if update.Time != "" && !slices.Contains(times[name], update.Time) {
			times[name] = append(times[name], update.Time)
			slices.Sort(times[name])
		}
	}
	return times
}

// assignable returns the columns that an UPDATE can set: either the timestamp columns, or all the others.
// They are sorted, since the files and a database may have them in different orders.
func (d templateData) assignable(stamped bool) (columns []string) {
	times := timestampColumns(d.Located)
	for _, c := range d.Def.Columns {
		_, isStamped := times[c.Name]
		if !c.Generated && isStamped == stamped {
			columns = append(columns, c.Name)
		}
	}
	slices.Sort(columns)
	return columns
}

// Stamped lists the columns that the user's triggers set to the time. It is empty if there are none.
func (d templateData) Stamped() string { return d.each(d.assignable(true), "%s", ", ") }

// Unstamped lists the other columns.
func (d templateData) Unstamped() string { return d.each(d.assignable(false), "%s", ", ") }

// SetsAnotherTime is the condition that an update gives a stamped column a value which the user's trigger
// would not. SQLite's clock stands still during a statement and its triggers. The value is taken from the
// stored row, since only there does the column's affinity apply to the comparison.
func (d templateData) SetsAnotherTime() string {
	times := timestampColumns(d.Located)
	var conditions []string
	for _, name := range d.assignable(true) {
		column := d.column(name)
		condition := fmt.Sprintf("NEW.%[1]s IS NOT OLD.%[1]s", column)
		for _, time := range times[name] {
			condition += fmt.Sprintf(" AND %s IS NOT (%s)", column, time)
		}
		conditions = append(conditions, condition)
	}
	return strings.Join(conditions, " OR ")
}
