package sqlscan

import (
	"slices"
	"strings"
	"unicode"
)

// A SelfUpdate is an assignment with which a SQLite trigger changes the row that fired it.
// Such a trigger cannot assign to NEW, so it runs a second UPDATE.
type SelfUpdate struct {
	Trigger Trigger
	Column  Column
	// Time is the assigned expression if that only reads the clock, and otherwise empty.
	Time string
}

// SelfUpdates returns what t's triggers assign to their own row after an insert or an update. occ's
// own trigger would take such a second UPDATE for another write, and raise the version twice. It can be
// told to pass over a time stamp, and the adoption has to refuse any other.
//
// A statement that sets the version column itself is left out, since occ's trigger does not fire for it.
func (t *Table) SelfUpdates(versionColumn string) []SelfUpdate {
	if t.Engine != SQLite {
		return nil
	}
	var all []SelfUpdate
	for _, trigger := range t.Triggers {
		if !trigger.Has("AFTER UPDATE") && !trigger.Has("AFTER INSERT") {
			continue
		}
		for _, statement := range trigger.body() {
			if statement.Assigns(versionColumn) {
				continue
			}
			for _, assignment := range t.ownRowAssignments(statement.tokens) {
				all = append(all, t.selfUpdatesIn(assignment, trigger)...)
			}
		}
	}
	return all
}

// selfUpdatesIn takes apart one item of a SET list: a = x, or (a, b) = (x, y).
func (t *Table) selfUpdatesIn(assignment tokens, trigger Trigger) (updates []SelfUpdate) {
	equals := assignment.outerIndex("=")
	if equals < 0 {
		return nil
	}
	targets := assignment[:equals]
	var clock string
	if len(targets) == 1 {
		clock = assignment[equals+1:].clockExpression()
	}
	for _, target := range targets {
		if column, isColumn := t.Column(target.Name); isColumn {
			updates = append(updates, SelfUpdate{Trigger: trigger, Column: column, Time: clock})
		}
	}
	return updates
}

// ownRowAssignments returns the SET list of a trigger's statement, if that updates the trigger's own row of t.
func (t *Table) ownRowAssignments(ts tokens) []tokens {
	if !ts.eat("UPDATE") {
		return nil
	}
	if ts.eat("OR") {
		ts.next() // such as IGNORE
	}
	if !strings.EqualFold(ts.next().Name, t.Name.Name) || !ts.eat("SET") {
		return nil
	}
	where := ts.outerIndex("WHERE")
	if where < 0 {
		return nil
	}
	condition := ts[where+1:]
	identifiesRow := func(columns []string) bool {
		return !slices.ContainsFunc(columns, func(column string) bool { return !condition.comparesWithOwnRow(column) })
	}
	rowIDs := [][]string{{"rowid"}, {"_rowid_"}, {"oid"}}
	if !slices.ContainsFunc(slices.Concat(t.Unique, rowIDs), identifiesRow) {
		return nil
	}
	return ts[:where].list()
}

// outerIndex returns where a keyword first stands outside brackets, or -1.
func (ts tokens) outerIndex(keyword string) int {
	depth := 0
	for i, t := range ts {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case t.is(keyword) && depth == 0:
			return i
		}
	}
	return -1
}

// comparesWithOwnRow reports whether a condition has a term such as id = NEW.id, either way round.
func (ts tokens) comparesWithOwnRow(column string) bool {
	ts = slices.DeleteFunc(slices.Clone(ts), func(t token) bool { return t.is("=", "IS") })
	isColumn := func(i int) bool { return strings.EqualFold(ts.at(i).Name, column) }
	for i, t := range ts {
		isOwnValue := t.is("NEW", "OLD") && ts.at(i+1).is(".") && isColumn(i+2)
		if !isOwnValue {
			continue
		}
		next := i + 3
		if ts.at(next + 1).is(".") {
			next += 2 // past the table's name
		}
		if isColumn(i-1) || isColumn(next) {
			return true
		}
	}
	return false
}

var (
	clockWords      = []string{"CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "date", "time", "datetime", "julianday", "strftime", "unixepoch"}
	conversionWords = []string{"CAST", "AS", "INT", "INTEGER", "BIGINT", "REAL", "TEXT", "round", "substr", "replace", "SELECT"}
)

// clockExpression returns the text of an expression that reads the clock and no column, or "".
func (ts tokens) clockExpression() string {
	var text strings.Builder
	readsClock := false
	for i, t := range ts {
		isConstant := t.Name == "" || unicode.IsDigit(rune(t.SQL[0]))
		switch {
		case t.is(clockWords...) && !ts.at(i-1).is("."):
			isBareName := !strings.HasPrefix(strings.ToUpper(t.SQL), "CURRENT_") && !ts.at(i+1).is("(")
			if isBareName {
				return "" // a column called date or time
			}
			readsClock = true
		case !isConstant && !t.is(conversionWords...):
			return ""
		}
		if i > 0 && ts[i-1].end() < t.offset {
			text.WriteByte(' ')
		}
		text.WriteString(t.SQL)
	}
	if !readsClock {
		return ""
	}
	return text.String()
}
