package statement

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ/driver"
)

var (
	postgres = &Syntax{Numbered: true, Shared: "FOR SHARE", Exclusive: "FOR UPDATE", NoWait: "NOWAIT", AsText: "::text"}
	mysql    = &Syntax{Backslashes: true, ForceIndex: true, Shared: "LOCK IN SHARE MODE", Exclusive: "FOR UPDATE"}
	sqlite   = &Syntax{}
	syntaxes = []*Syntax{postgres, mysql, sqlite}
)

// generated is the three queries of a table, as PostgreSQL has them.
var generated = [3]string{
	"-- name: Get :one\nSELECT id, \"Name\", cents, version FROM orders\nWHERE id = $1\n",
	"UPDATE orders SET \"Name\" = $1, cents = $2, version = version + 1 WHERE id = $3 AND version = $4 RETURNING id, \"Name\", cents, version",
	"delete /* it */ from ORDERS where id = $1 and version = $2;\r\n",
}

var arguments = [3][]any{{7}, {"name", 100, 7, 3}, {7, 3}}

func spelled(x *Syntax, query string) string {
	if x.Numbered {
		return query
	}
	return strings.NewReplacer("$1", "?", "$2", "?", "$3", "?", "$4", "?", `"`, "`").Replace(query)
}

func takeApart(x *Syntax, queries [3]string) driver.Table {
	spec := driver.Spec{Name: "orders", Columns: []string{"id", "name", "cents", "version"}, Key: []int{0}, Writes: []int{1, 2}, Version: 3}
	for verb := range queries {
		spec.Queries[verb] = func(tx any) error {
			*tx.(*Query) = Query{queries[verb], arguments[verb]}
			return nil
		}
	}
	t := driver.Table{Columns: []driver.Column{{Name: "id"}, {Name: "Name"}}, Unique: [][]string{{"Name"}, {"id"}}, Indexes: []string{"names", "PRIMARY"}}
	x.TakeApart(&t, spec, func(query func(any) error) (q Query) {
		_ = query(&q)
		return q
	})
	return t
}

func layout(t *testing.T, x *Syntax) *driver.Layout {
	t.Helper()
	table := takeApart(x, [3]string{spelled(x, generated[0]), spelled(x, generated[1]), spelled(x, generated[2])})
	if table.QueryError != nil {
		t.Fatal(table.QueryError)
	}
	return table.Layout
}

// sends compares a query with what is wanted, but for the kind of white space.
func sends(t *testing.T, q Query, sql string, args ...any) {
	t.Helper()
	if got := strings.Join(strings.Fields(q.SQL), " "); got != sql || !reflect.DeepEqual(q.Args, args) && len(q.Args)+len(args) > 0 {
		t.Errorf("\n got %s %v\nwant %s %v", got, q.Args, sql, args)
	}
}

func TestAQueryThatDiffersFromWhatIsGeneratedIsAMisfit(t *testing.T) {
	for _, edit := range []struct {
		verb     driver.Verb
		old, new string
	}{
		{driver.Get, "$1", "$1 AND NOT deleted"}, {driver.Get, `"Name", cents`, `cents, "Name"`}, {driver.Get, `"Name"`, `"name"`},
		{driver.Get, "orders", "orders_view"}, {driver.Get, "$1", "$0"}, {driver.Update, "+ 1", "+ 2"}, {driver.Update, " AND version = $4", ""},
		{driver.Update, "$1, cents = $2", "$2, cents = $1"}, {driver.Update, "RETURNING id,", "RETURNING"},
		{driver.Delete, "and", "or"}, {driver.Delete, ";", "; DELETE FROM lines"}, {driver.Delete, "where", "-- where"},
	} {
		queries := generated
		queries[edit.verb] = strings.Replace(queries[edit.verb], edit.old, edit.new, 1)
		if table := takeApart(postgres, queries); table.Layout != nil || !strings.Contains(fmt.Sprint(table.QueryError), "occ generate") {
			t.Errorf("%s: got %v", queries[edit.verb], table.QueryError)
		}
	}
}

func TestEachUseSendsOnlyWhatItNeeds(t *testing.T) {
	for _, x := range []*Syntax{postgres, mysql} {
		l := layout(t, x)
		rewrite := func(s driver.Statement) Query {
			s.Layout = l
			b := Builder{Syntax: x, Capture: func(func(driver.Store) error) Query {
				return Query{spelled(x, "-- name: Any :one\nSELECT 1 FROM occ_turns WHERE queue = $1\n"), []any{"queue"}}
			}}
			return b.Rewrite(&s, Query{Args: arguments[s.Verb]})
		}
		sends(t, rewrite(driver.Statement{Lock: driver.Shared, Unless: make([]func(driver.Store) error, 1)}), spelled(x,
			`-- name: Get :one SELECT id, "Name", cents, version FROM ORDERS WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM occ_turns WHERE queue = $2) `+x.Shared), 7, "queue")
		sends(t, rewrite(driver.Statement{Verb: driver.Update, Assign: []int{2}}), spelled(x,
			`UPDATE ORDERS SET cents = $1, version = version + 1 WHERE id = $2 AND version = $3 RETURNING id, "Name", cents, version`), 100, 7, 3)
		sends(t, rewrite(driver.Statement{Verb: driver.Delete}), spelled(x, `DELETE FROM ORDERS WHERE id = $1 AND version = $2`), 7, 3)
		if got := rewrite(driver.Statement{Verb: driver.Update, Assign: []int{1}, Documents: map[int][]byte{1: []byte("{}")}}).Args[0]; got != "{}" {
			t.Errorf("a document that stands for text is sent as %#v", got)
		}
	}
}

func TestManyGetsAreOneStatementOfFewShapes(t *testing.T) {
	gets := []Query{{Args: []any{1}}, {Args: []any{2}}, {Args: []any{3}}}
	sends(t, (&Builder{Syntax: mysql}).Many(&driver.Statement{Layout: layout(t, mysql), Lock: driver.Exclusive}, 3, gets),
		"-- name: Get :one SELECT CASE WHEN id = ? THEN 0 WHEN id = ? THEN 1 WHEN id = ? THEN 2 WHEN id = ? THEN 3 END, version "+
			"FROM ORDERS FORCE INDEX (`PRIMARY`) WHERE id = ? OR id = ? OR id = ? OR id = ? FOR UPDATE", 1, 2, 3, 3, 1, 2, 3, 3)
	sends(t, (&Builder{Syntax: postgres}).Many(&driver.Statement{Layout: layout(t, postgres), Lock: driver.Shared}, 2, gets[:1]),
		"-- name: Get :one SELECT CASE WHEN id = $1 THEN 0 END, cents::text FROM ORDERS WHERE id = $2 ORDER BY 1 FOR SHARE", 1, 1)
}

func TestRecordsOfOneTableAreOneInsertOfBoundedSize(t *testing.T) {
	records := func(table string, values ...string) (Query, int) {
		var (
			steps []*driver.Step
			sent  Query
		)
		for n, v := range values {
			steps = append(steps, &driver.Step{Record: true, Store: func(driver.Store) error {
				sent = Query{"INSERT INTO occ_" + table[n:n+1] + " (a, b) VALUES ($1, f($1))", []any{v}}
				return nil
			}})
		}
		b := Builder{Syntax: postgres, Capture: func(query func(driver.Store) error) Query { _ = query(nil); return sent }}
		first := b.Records(steps)[0]
		return first.Query, len(first.Steps)
	}
	q, taken := records("kkkt", "a", "b", "c", "d")
	sends(t, q, "INSERT INTO occ_k (a, b) VALUES ($1, f($2)), ($3, f($4))", "a", "a", "b", "b")
	if _, few := records("kk", "a", strings.Repeat("b", maxInsert+1)); taken != 2 || few != 1 {
		t.Errorf("it took %d and %d", taken, few)
	}
}

// What is put together from an update that fits must be that update again, token for token.
func FuzzAnUpdateThatFitsMeansWhatIsSentForIt(f *testing.F) {
	for n, x := range syntaxes {
		for _, seed := range []string{generated[1], strings.Replace(generated[1], "orders", "main.orders -- it\n", 1), `UPDATE "`, "UPDATE orders SET 'é"} {
			f.Add(uint(n), spelled(x, seed))
		}
	}
	f.Fuzz(func(t *testing.T, n uint, update string) {
		x := syntaxes[n%3]
		l := takeApart(x, [3]string{spelled(x, generated[0]), update, spelled(x, generated[2])}).Layout
		if l == nil {
			return
		}
		words := func(query string) (words []string) {
			for _, t := range x.tokens(query) {
				switch {
				case t.parameter > 0:
					words = append(words, "?")
				case strings.EqualFold(t.name(), "orders"):
					words = words[:1] // its schema is taken from the last query
				case !t.is(";"):
					words = append(words, t.name())
				}
			}
			return words
		}
		q := (&Builder{Syntax: x}).Rewrite(&driver.Statement{Layout: l, Verb: driver.Update, Assign: l.Writes}, Query{update, arguments[1]})
		if !strings.EqualFold(strings.Join(words(q.SQL), " "), strings.Join(words(update), " ")) || !reflect.DeepEqual(q.Args, arguments[1]) {
			t.Errorf("it sends %s %v", q.SQL, q.Args)
		}
	})
}
