package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// SQLite has no type for times, and compares them as the text or the numbers that they were
// stored as. A driver reads many spellings and writes one. So the time that it has read from
// "2027-03-01" does not find that row again, as it is sent as "2027-03-01 00:00:00 +0000 UTC".

// storedKey looks for the row whose key the driver reads as the given one, and returns that
// key as it is stored. It returns nil if the key has no time, if there is no such row, or if
// the driver's own spelling finds one.
func storedKey(ctx context.Context, tx sqldb.DBTX, l *driver.Layout, key []any) ([]any, error) {
	times := timesOf(l, key)
	if len(times) == 0 {
		return nil, nil
	}
	q := candidatesQuery(l, key, times)
	rows, err := tx.QueryContext(ctx, q.SQL, q.Args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	var found []any
	for rows.Next() {
		var exact bool
		stored := slices.Clone(key)
		read := make([]any, len(key))
		dest := []any{&exact}
		for _, t := range times {
			dest = append(dest, &stored[t.place], &read[t.place])
		}
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		if exact {
			return nil, nil
		}
		differs := func(t keyTime) bool { return !t.isReadAs(read[t.place]) }
		if found == nil && !slices.ContainsFunc(times, differs) {
			found = stored
		}
	}
	return found, rows.Err()
}

// A keyTime is a part of a key that is a time.
type keyTime struct {
	time.Time
	place int // in the key
}

func timesOf(l *driver.Layout, key []any) (times []keyTime) {
	for place, part := range key {
		switch value := statement.DriverValue(part).(type) {
		case time.Time:
			times = append(times, keyTime{value, place})
		case string: // which is how database/sql gives a time to a field for text
			if !slices.Contains(timeTypes, l.Catalog[l.Key[place]].Type) {
				continue
			}
			if t, err := time.Parse(time.RFC3339Nano, value); err == nil {
				times = append(times, keyTime{t, place})
			}
		}
	}
	return times
}

// timeTypes are the types of the columns from which every driver reads times.
var timeTypes = []string{"date", "datetime", "timestamp"}

// isReadAs reports whether a value from the driver is this time, with the same offset. Two
// rows whose times differ only in their offsets are two rows to SQLite.
func (t keyTime) isReadAs(value any) bool {
	read, ok := value.(time.Time)
	_, offset := t.Zone()
	_, readOffset := read.Zone()
	return ok && read.Equal(t.Time) && readOffset == offset
}

// candidatesQuery selects the rows whose key may be a spelling of the given one. Each says
// whether the driver's own spelling finds it, and has each time as it is stored and as it is read.
func candidatesQuery(l *driver.Layout, key []any, times []keyTime) statement.Query {
	args := slices.Clone(key)
	parameter := func(value any) string {
		args = append(args, value)
		return fmt.Sprint("?", len(args))
	}
	exact := make([]string, len(key))
	for place, column := range l.Key {
		exact[place] = fmt.Sprintf("%s = ?%d", l.Names[column], place+1)
	}
	selected := []string{strings.Join(exact, " AND ")}
	conditions := slices.Clone(exact)
	for n, t := range times {
		name := l.Names[l.Key[t.place]]
		selected = append(selected, "+"+name, name) // an expression has no declared type, so it is read as it is stored
		if n > 0 {
			conditions[t.place] = "(" + strings.Join(t.spellings(name, parameter), " OR ") + ")"
		}
	}
	// With a SELECT for each spelling of the first time, each is a search of the key's index.
	first := times[0]
	var selects []string
	for _, spelling := range first.spellings(l.Names[l.Key[first.place]], parameter) {
		conditions[first.place] = spelling
		selects = append(selects, "SELECT "+strings.Join(selected, ", ")+" FROM "+l.Table+" WHERE "+strings.Join(conditions, " AND "))
	}
	return statement.Query{SQL: strings.Join(selects, "\nUNION ALL "), Args: args}
}

// spellings returns conditions on a column, which between them find each usual spelling of the
// time, and a few other times. Parameter adds an argument to the statement, and returns its name.
func (t keyTime) spellings(column string, parameter func(any) string) []string {
	whole := []string{
		fmt.Sprint("?", t.place+1), // the driver's own
		parameter(t.Format(time.DateOnly)), parameter(t.UTC().Format(time.DateOnly)),
		parameter(t.Unix()), parameter(t.UnixMilli()), parameter(t.UnixMicro()), parameter(t.UnixNano()),
	}
	conditions := []string{column + " IN (" + strings.Join(whole, ", ") + ")"}

	// Any fraction and any zone may follow the clock, and seconds that are zero may be left out.
	clock := "15:04:05"
	if t.Second() == 0 && t.Nanosecond() == 0 {
		clock = "15:04"
	}
	for _, wall := range []time.Time{t.Time, t.UTC()} {
		for _, separator := range []string{" ", "T"} {
			prefix := wall.Format(time.DateOnly + separator + clock)
			conditions = append(conditions, column+" BETWEEN "+parameter(prefix)+" AND "+parameter(prefix+"~"))
		}
	}
	return conditions
}
