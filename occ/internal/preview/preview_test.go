package preview_test

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/row"
)

type ledger struct {
	ID       string
	Cents    int64
	Decimal  string
	Rate     float64
	Postcode string
	Doc      json.RawMessage
	Stamp    *time.Time
	Due      time.Time
	SeenAt   int64
	Version  int64
}

var table = func() *row.Table {
	t := &row.Table{Name: "ledgers", RowType: reflect.TypeFor[ledger](), KeyType: reflect.TypeFor[string]()}
	names := []string{"id", "cents", "decimal", "rate", "postcode", "doc", "stamp", "due", "seen_at", "version"}
	if err := t.MapColumns(names, names[:1], "version", names[1:9]); err != nil {
		panic(err)
	}
	for i, sqlType := range []string{"text", "bigint", "numeric(10,2)", "double precision", "text", "jsonb", "timestamptz", "date", "bigint", "bigint"} {
		t.Catalog.Columns = append(t.Catalog.Columns, driver.Column{Name: names[i], Type: sqlType})
		t.Columns[i].SQLType, t.Columns[i].JSON = sqlType, sqlType == "jsonb"
	}
	return t
}()

var (
	secret, input = []byte("secret"), []byte(`{"Payee":"ann"}`)
	noon          = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
)

func state(l ledger) reflect.Value { return reflect.ValueOf(&l).Elem() }

// update is a write to the row "a", which is at some version.
func update(version int64, before, after ledger) preview.Row {
	before.ID, before.Version = "a", version
	after.ID, after.Version = "a", version+1
	return preview.Row{Ref: table.Ref("a"), Op: row.Update, Before: state(before), After: state(after), ByAction: true}
}

func insert(l ledger) preview.Row {
	return preview.Row{Ref: table.Ref(l.ID), Op: row.Insert, After: state(l), ByAction: true}
}

func read(version int64, l ledger) preview.Row {
	l.ID, l.Version = "a", version
	return preview.Row{Ref: table.Ref("a"), Op: row.Read, Before: state(l), ByAction: true}
}

func remove(version int64, l ledger) preview.Row {
	r := read(version, l)
	r.Op = row.Delete
	return r
}

func run(rows ...preview.Row) preview.Run { return preview.Run{Rows: rows} }

func doc(text string) ledger { return ledger{Doc: json.RawMessage(text)} }

func matches(t *testing.T, shown, second preview.Run) bool {
	t.Helper()
	parsed, ok := preview.Parse(secret, input, preview.Token(secret, input, shown, 0))
	if !ok {
		t.Fatal("a token does not parse")
	}
	return parsed.Matches(second)
}

func TestASecondRunMatchesOnlyIfItDoesWhatTheFirstShowed(t *testing.T) {
	debit := update(1, ledger{Cents: 1000}, ledger{Cents: 200})
	exec := preview.Row{Op: row.Exec}
	later := noon.Add(time.Hour)
	for _, c := range []struct {
		name          string
		shown, second preview.Run
		want          bool
	}{
		{"moved by the same amount", run(debit), run(update(2, ledger{Cents: 950}, ledger{Cents: 150})), true},
		{"set to the same value", run(debit), run(update(2, ledger{Cents: 950}, ledger{Cents: 200})), true},
		{"neither", run(debit), run(update(2, ledger{Cents: 950}, ledger{Cents: 149})), false},
		{"another column too", run(debit), run(update(2, ledger{Cents: 1000}, ledger{Cents: 200, Postcode: "1"})), false},
		{"another row too", run(debit), run(update(2, ledger{Cents: 1000}, ledger{Cents: 200}), insert(ledger{ID: "b"})), false},
		{"an Exec too", run(debit), run(update(2, ledger{Cents: 1000}, ledger{Cents: 200}), exec), false},
		{"the same amount beside an Exec", run(debit, exec), run(update(2, ledger{Cents: 950}, ledger{Cents: 150}), exec), true},
		{"only the same value beside one", run(debit, exec), run(update(2, ledger{Cents: 50_000}, ledger{Cents: 200}), exec), false},
		{"no longer written", run(debit), run(read(2, ledger{Cents: 200})), false},
		{"anything, on unchanged rows", run(debit), run(update(1, ledger{Cents: 1000}, ledger{Cents: 7})), true},
		{"a change that left the version", run(debit), run(update(1, ledger{Cents: 999}, ledger{Cents: 7})), false},

		{"a decimal", run(update(1, ledger{Decimal: "10.50"}, ledger{Decimal: "10.00"})), run(update(2, ledger{Decimal: "3.00"}, ledger{Decimal: "2.50"})), true},
		{"a decimal, a cent off", run(update(1, ledger{Decimal: "10.50"}, ledger{Decimal: "10.00"})), run(update(2, ledger{Decimal: "3.00"}, ledger{Decimal: "2.49"})), false},
		{"a float with noise", run(update(1, ledger{Rate: 1}, ledger{Rate: 1.2})), run(update(2, ledger{Rate: 0.1}, ledger{Rate: 0.30000000000000004})), true},
		{"digits in text", run(update(1, ledger{Postcode: "100"}, ledger{Postcode: "101"})), run(update(2, ledger{Postcode: "200"}, ledger{Postcode: "201"})), false},

		{"members beside others'", run(update(1, doc(`{"n":5,"s":"a"}`), doc(`{"n":4,"s":"b"}`))), run(update(2, doc(`{"n":9,"s":"x","o":1}`), doc(`{"n":8,"s":"b","o":1}`))), true},
		{"another member's value", run(update(1, doc(`{"s":"a"}`), doc(`{"s":"b"}`))), run(update(2, doc(`{"s":"a"}`), doc(`{"s":"c"}`))), false},
		{"a member removed too", run(update(1, doc(`{"s":"a"}`), doc(`{"s":"b"}`))), run(update(2, doc(`{"s":"a","o":1}`), doc(`{"s":"b"}`))), false},

		{"a later timestamp", run(update(1, ledger{}, ledger{Stamp: &noon})), run(update(2, ledger{}, ledger{Stamp: &later})), true},
		{"a timestamp where none was shown", run(debit), run(update(2, ledger{Cents: 1000}, ledger{Cents: 200, Stamp: &noon})), false},
		{"a Unix time", run(update(1, ledger{}, ledger{SeenAt: noon.Unix()})), run(update(2, ledger{}, ledger{SeenAt: later.UnixMilli()})), true},
		{"an amount of that size", run(update(1, ledger{}, ledger{Cents: noon.Unix()})), run(update(2, ledger{}, ledger{Cents: later.Unix()})), false},
		{"a small number of that name", run(update(1, ledger{}, ledger{SeenAt: 5})), run(update(2, ledger{}, ledger{SeenAt: 6})), false},
		{"another date", run(update(1, ledger{}, ledger{Due: noon})), run(update(2, ledger{}, ledger{Due: noon.AddDate(0, 0, 1)})), false},

		{"a random key", run(read(1, ledger{}), insert(ledger{ID: "x1", Cents: 5})), run(read(2, ledger{}), insert(ledger{ID: "x2", Cents: 5})), true},
		{"a reference to it", run(update(1, ledger{}, ledger{Postcode: "x1"}), insert(ledger{ID: "x1"})), run(update(2, ledger{}, ledger{Postcode: "x2"}), insert(ledger{ID: "x2"})), true},
		{"a key from a row", run(read(1, ledger{Postcode: "x1"}), insert(ledger{ID: "x1"})), run(read(2, ledger{Postcode: "x2"}), insert(ledger{ID: "x2"})), false},
		{"another amount in a new row", run(read(1, ledger{}), insert(ledger{ID: "x", Cents: 5})), run(read(2, ledger{}), insert(ledger{ID: "x", Cents: 6})), false},

		{"a delete of the same values", run(remove(1, ledger{Cents: 5})), run(remove(2, ledger{Cents: 5})), true},
		{"a delete of others", run(remove(1, ledger{Cents: 5})), run(remove(2, ledger{Cents: 500})), false},

		{"a new gate", run(debit), preview.Run{Rows: []preview.Row{debit}, Gates: []string{"new"}}, false},
		{"a gate less", preview.Run{Rows: []preview.Row{debit}, Gates: []string{"old"}}, run(debit), true},
	} {
		if got := matches(t, c.shown, c.second); got != c.want {
			t.Errorf("%s: matches is %v, want %v", c.name, got, c.want)
		}
	}
}

func TestATokenFitsOnlyItsOwnReviewAndInput(t *testing.T) {
	debit := run(update(1, ledger{Cents: 1000}, ledger{Cents: 200}))
	token := preview.Token(secret, input, debit, 0)
	for name, other := range map[string][2][]byte{"secret": {[]byte("another"), input}, "input": {secret, []byte(`{"Payee":"bob"}`)}} {
		if shown, _ := preview.Parse(other[0], other[1], token); shown.Matches(debit) {
			t.Errorf("it matches with another %s", name)
		}
	}
	for _, text := range []string{"", "?", base64.RawURLEncoding.EncodeToString([]byte("[1]"))} {
		if _, ok := preview.Parse(secret, input, text); ok {
			t.Errorf("%q parses", text)
		}
	}
}

func TestATokenWhoseAlternativesHaveBeenAlteredMatchesNothingThatHasMoved(t *testing.T) {
	text, _ := base64.RawURLEncoding.DecodeString(preview.Token(secret, input, run(update(1, ledger{Cents: 1000}, ledger{Cents: 200})), 0))
	for _, index := range []string{`"i":-1`, `"i":99`} {
		altered := strings.Replace(string(text), `"i":2`, index, 1)
		if altered == string(text) {
			t.Fatalf("the token %s has no alternative at 2", text)
		}
		shown, _ := preview.Parse(secret, input, base64.RawURLEncoding.EncodeToString([]byte(altered)))
		if shown.Matches(run(update(2, ledger{Cents: 950}, ledger{Cents: 150}))) {
			t.Errorf("it matches with %s", index)
		}
	}
}
