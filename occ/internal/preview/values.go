package preview

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/number"
	"github.com/occkit/occkit/occ/internal/row"
)

// A value is one thing that a run writes: an operation, a column, or a member of a JSON document.
type value struct {
	// name says where it is written, as in `"customers" "7" "credit"`.
	name string
	// exact is the name, and what is written there.
	exact string
	// relative, unless it is empty, is the name and another description that may stay the same when
	// the value does not, such as "moved by -800".
	relative string
}

// A collector lists the values of a run.
type collector struct {
	values []value
	// newKeys names each new row by the JSON of its generated key, to which other columns may refer.
	newKeys map[string]string
	// known holds the JSON of each value that the action was given or has read.
	known map[string]bool
	// hasExec reports that the run has statements which no preview shows.
	hasExec bool
}

// valuesOf returns all that a run writes, in an order that does not depend on the action's own.
func valuesOf(run Run, input []byte) []value {
	var existing, inserted []Row
	execs := 0
	for _, r := range run.Rows {
		touchedByOcc := r.Op == row.Touch && !r.ByAction
		switch {
		case r.Op == row.Exec:
			execs++
		case r.Op == row.Insert:
			inserted = append(inserted, r)
		case r.Op != row.Read && !touchedByOcc:
			existing = append(existing, r)
		}
	}
	slices.SortFunc(existing, func(a, b Row) int { return a.Compare(b.ID) })

	c := &collector{newKeys: map[string]string{}, known: map[string]bool{}, hasExec: execs > 0}
	if len(inserted) > 0 {
		c.noteKnown(run, input)
	}
	for n, r := range inserted {
		c.noteGeneratedKey(r, newRowName(r, n))
	}

	c.add("execs", fmt.Sprint(execs), "")
	for _, r := range existing {
		c.addExisting(r)
	}
	for n, r := range inserted {
		c.addInserted(r, newRowName(r, n))
	}
	return c.values
}

func newRowName(r Row, n int) string { return fmt.Sprintf("%q new row %d", r.Table.Name, n) }

func (c *collector) add(name, exact, relative string) {
	v := value{name: name, exact: name + " is " + exact}
	if relative != "" {
		v.relative = name + " is " + relative
	}
	c.values = append(c.values, v)
}

// noteKnown fills in c.known.
func (c *collector) noteKnown(run Run, input []byte) {
	c.noteLeaves(number.ParseJSON(input))
	for _, r := range run.Rows {
		if !r.Before.IsValid() {
			continue
		}
		for column := range r.Table.Columns {
			c.noteLeaves(columnTree(r.Table, r.Before, column))
		}
	}
}

func (c *collector) noteLeaves(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, member := range tree {
			c.noteLeaves(member)
		}
	case []any:
		for _, element := range tree {
			c.noteLeaves(element)
		}
	default:
		c.known[textOf(tree)] = true
	}
}

// noteGeneratedKey adds a new row's key to c.newKeys, as far as it is generated: by the database, or
// by the action, as a UUID is. One that the action was given or has read somewhere is not.
func (c *collector) noteGeneratedKey(r Row, name string) {
	for _, column := range r.Table.Spec.Key {
		key := textOf(columnTree(r.Table, r.After, column))
		isGenerated := r.KeyIsSerial || !c.known[key]
		if isGenerated && c.newKeys[key] == "" {
			c.newKeys[key] = "the key of " + name
		}
	}
}

// addExisting adds the values of an update, a touch or a delete.
func (c *collector) addExisting(r Row) {
	t := r.Table
	name := fmt.Sprintf("%q %q", t.Name, r.Text)
	c.add(name, string(r.Op), "")
	if r.Op != row.Delete {
		for _, column := range t.Diff(r.Before, r.After) {
			c.addChange(placeOf(t, column, name), columnTree(t, r.Before, column), columnTree(t, r.After, column))
		}
		return
	}
	// The reviewer has agreed to lose the values that were shown, and no others.
	for column := range t.Columns {
		if column != t.Spec.Version && !t.Ignores(column) {
			c.addChange(placeOf(t, column, name), nil, columnTree(t, r.Before, column))
		}
	}
}

// addInserted adds the values of a new row.
func (c *collector) addInserted(r Row, name string) {
	t := r.Table
	c.add(name, string(r.Op), "")
	for column, facts := range t.Columns {
		isSerialKey := facts.Key > 0 && r.KeyIsSerial
		if !facts.Version && !isSerialKey {
			c.addChange(placeOf(t, column, name), nil, columnTree(t, r.After, column))
		}
	}
}

// A place is a column of a row, or a member of the document there.
type place struct {
	name string
	// holdsNumbers reports that a string there may spell a number. In a column for text it does not.
	holdsNumbers bool
	isDate       bool
	// isNamedAsTime reports a column with a name such as created_at.
	isNamedAsTime bool
}

func placeOf(t *row.Table, column int, rowName string) place {
	facts := t.Columns[column]
	return place{
		name:          fmt.Sprintf("%s %q", rowName, facts.Name),
		holdsNumbers:  facts.JSON || number.IsColumn(t, column),
		isDate:        facts.SQLType == "date",
		isNamedAsTime: timeName.MatchString(facts.Name),
	}
}

// addChange adds what differs between two JSON values in a place. Before is nil in a new row.
func (c *collector) addChange(at place, before, after any) {
	if object, isObject := after.(map[string]any); isObject {
		c.addMembers(at, before, object)
		return
	}
	switch {
	case before != nil && reflect.DeepEqual(before, after):
	case !at.holdsTimestamp(after):
		c.addValue(at, before, after)
	case !at.holdsTimestamp(before): // that there is one at all may well matter, as in deleted_at
		c.add(at.name, "a timestamp", "")
	}
}

// addMembers is addChange for a JSON object, of which others may have written other members.
func (c *collector) addMembers(at place, before any, after map[string]any) {
	old, wasObject := before.(map[string]any)
	if !wasObject {
		c.add(at.name, "a new object", "")
	}
	member := func(name string) place {
		return place{name: fmt.Sprintf("%s %q", at.name, name), holdsNumbers: true}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, kept := after[name]; !kept {
			c.add(member(name).name, "removed", "")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		was, existed := old[name]
		staysNull := existed && was == nil && after[name] == nil
		if !staysNull {
			c.addChange(member(name), was, after[name])
		}
	}
}

// addValue adds a value that counts, with its other description if it has one.
func (c *collector) addValue(at place, before, after any) {
	amount, isMoved := at.amountMoved(before, after)
	switch {
	case isMoved && c.hasExec:
		// If a balance is set to 0, an Exec may well pay out what it was. So the amount must be the same.
		c.add(at.name, "moved by "+amount, "")
	case isMoved:
		c.add(at.name, textOf(after), "moved by "+amount)
	default:
		c.add(at.name, textOf(after), c.newKeys[textOf(after)])
	}
}

// amountMoved returns the difference of two values, if both are numbers.
func (at place) amountMoved(before, after any) (amount string, ok bool) {
	_, isNumber := after.(json.Number)
	if !isNumber && !at.holdsNumbers {
		return "", false
	}
	return number.Difference(number.InJSON(before), number.InJSON(after))
}

var (
	// timestampLayouts are those of Go's times, and of the text in which SQLite keeps its own.
	timestampLayouts = []string{time.RFC3339, time.DateTime, time.DateTime + "Z07:00", "2006-01-02T15:04:05"}
	// An integer is a timestamp only if both its column's name and its size say so: it must be a time
	// from 2001 to 2096, in seconds, milliseconds, microseconds or nanoseconds.
	timeName = regexp.MustCompile(`(_at|At|(?i:time|timestamp))$`)
	unixTime = regexp.MustCompile(`^[1-3]\d{9}(\d{3}){0,3}$`)
)

func (at place) holdsTimestamp(v any) bool {
	switch v := v.(type) {
	case json.Number:
		return at.isNamedAsTime && unixTime.MatchString(string(v))
	case string:
		return !at.isDate && slices.ContainsFunc(timestampLayouts, func(layout string) bool {
			_, err := time.Parse(layout, v)
			return err == nil
		})
	}
	return false
}

// columnJSON returns a column of a row as JSON. A value that has no such form equals no other.
func columnJSON(t *row.Table, state reflect.Value, column int) []byte {
	data, err := apijson.Marshal(state.Field(column).Interface(), t.Columns[column].JSON)
	if err != nil {
		return []byte(`"` + rand.Text() + `"`)
	}
	return data
}

func columnTree(t *row.Table, state reflect.Value, column int) any {
	return number.ParseJSON(columnJSON(t, state, column))
}

// textOf returns parsed JSON as text again, with the members of objects in order.
func textOf(tree any) string {
	text, _ := json.Marshal(tree) // it has come from JSON
	return string(text)
}
