package statement

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ/driver"
)

// watch sends a statement through a Watcher of shop.orders, whose key is id. If the watcher wants
// the result, that is one row, with 42 for whatever the engine generates.
func watch(x *Syntax, method Method, sql string, args ...any) (Query, driver.Insertion) {
	in := driver.Insertion{Name: "orders", Key: []string{"id"}, Serial: true, Savepoint: "s"}
	w := Watcher{
		Syntax:       x,
		Insertion:    &in,
		Query:        func(context.Context, string, ...any) ([][]string, error) { return [][]string{{"shop"}}, nil },
		SetSavepoint: func(context.Context, string) error { return nil },
	}
	s, _ := w.Watch(context.Background(), Query{sql, args}, method)
	if s.WantsResult() {
		s.Report(Result{Rows: 1, First: []any{int64(42), int64(43)}, LastInsertID: 42})
	}
	return s.Query, in
}

const plainInsert = "INSERT INTO orders (id) VALUES (1)"

var insertions = []struct {
	*Syntax
	given, sent string // nothing is sent for what is given if that stays as it is
	rows        int
	shown       bool // the key is known to be 1
}{
	{postgres, plainInsert, "", 1, true},
	{postgres, plainInsert + " ON CONFLICT (id) DO UPDATE SET n = (1) RETURNING id", plainInsert + " RETURNING id", 1, true},
	{postgres, `WITH o AS (insert into shop."orders" VALUES (1) on conflict do nothing) SELECT 1`, `WITH o AS (INSERT INTO shop."orders" VALUES (1) ) SELECT 1`, 1, false},
	{postgres, "INSERT INTO other.orders VALUES (1) ON CONFLICT DO NOTHING", "", 0, false},
	{postgres, `INSERT INTO "Orders" VALUES (1) ON CONFLICT DO NOTHING`, "", 0, false},
	{postgres, "INSERT INTO ORDERS AS o (n, ID) VALUES (ARRAY[2, 3], 1);", "", 1, true},
	{postgres, "INSERT INTO lines VALUES (1) ON CONFLICT DO NOTHING", "", 0, false},
	{postgres, "INSERT INTO orders (id) SELECT 1 WHERE false", "", 0, false},
	{postgres, "INSERT INTO orders (id) (SELECT 1)", "", 0, false},
	{postgres, "INSERT INTO orders (id) VALUES (1) UNION SELECT 2", "", 0, false},
	{postgres, "INSERT INTO orders (id) VALUES (1), (2)", "", 2, false},
	{postgres, "INSERT INTO orders (id) VALUES (1 + 1)", "", 1, false},
	{postgres, plainInsert + "; " + plainInsert, "", 2, false},
	{postgres, "UPDATE ONLY orders SET n = replace(n, 'a', 'b')", "", 0, false},
	{postgres, "MERGE INTO orders USING lines ON true WHEN NOT MATCHED THEN INSERT VALUES (1)", "", 0, false},
	{postgres, "SELECT 1 /* a /* b */ " + plainInsert + " */", "", 0, false},
	{postgres, "SELECT $a$ $$ " + plainInsert + " ON CONFLICT DO NOTHING $a$", "", 0, false},
	{postgres, "-- it\r" + plainInsert + " ON CONFLICT DO NOTHING", "-- it " + plainInsert, 1, true},
	{mysql, "INSERT IGNORE orders (id) VALUES (1)", plainInsert, 1, true},
	{mysql, "REPLACE INTO `orders` SET id = 1", "INSERT INTO `orders` SET id = 1", 1, true},
	{mysql, plainInsert + " ON DUPLICATE KEY UPDATE id = id", plainInsert, 1, true},
	{mysql, plainInsert + " /*!50100 ON DUPLICATE KEY UPDATE id = id */", "", 0, false},
	{mysql, "INSERT /*M! IGNORE */ INTO orders (id) VALUES (1)", "", 0, false},
	{mysql, `INSERT IGNORE INTO orders VALUES ('\')`, "", 0, false}, // under NO_BACKSLASH_ESCAPES
	{mysql, "INSERT IGNORE INTO orders ($1) VALUES (1--1) # ?", "INSERT INTO orders ($1) VALUES (1--1) # ?", 1, false},
	{sqlite, "INSERT OR REPLACE INTO orders (id) VALUES (1)", plainInsert, 1, true},
	{sqlite, "INSERT OR IGNORE INTO [orders] ([it's]) VALUES (1)", "INSERT INTO [orders] ([it's]) VALUES (1)", 1, false},
	{sqlite, `INSERT INTO orders (e) VALUES ((SELECT e'\')) ON CONFLICT DO NOTHING -- '`, `INSERT INTO orders (e) VALUES ((SELECT e'\')) -- '`, 1, false},
	{sqlite, "SELECT 1 /* " + plainInsert, "", 0, false},
}

func TestAnInsertIsMadePlainAndShowsItsRowsAndItsKey(t *testing.T) {
	for _, c := range insertions {
		q, in := watch(c.Syntax, Unseen, c.given)
		sends(t, q, cmp.Or(c.sent, c.given))
		if shown := slices.Equal(in.NewKey, []any{int64(1)}); in.Rows != c.rows || shown != c.shown {
			t.Errorf("%s: got %+v", c.given, in)
		}
	}
}

func TestAKeyThatTheEngineGeneratesIsTakenFromTheResult(t *testing.T) {
	const generating = "INSERT INTO orders (n) VALUES (1)"
	for _, c := range []struct {
		*Syntax
		method      Method
		given, sent string
		key         any // nil if a savepoint must be set instead
	}{
		{postgres, Exec, generating + "; -- it", generating + ` RETURNING "id"::text; -- it`, int64(42)},
		{postgres, Exec, "INSERT INTO orders DEFAULT VALUES", `INSERT INTO orders DEFAULT VALUES RETURNING "id"::text`, int64(42)},
		{postgres, QueryRow, "INSERT INTO orders SELECT 1 RETURNING f(a, b), orders.id", "", int64(43)},
		{postgres, QueryRow, generating + " RETURNING *, id", "", nil},
		{postgres, QueryRow, generating + " RETURNING n", "", nil},
		{postgres, Unseen, generating + " RETURNING id", "", nil},
		{mysql, Exec, generating, "", int64(42)},
		{mysql, Exec, "INSERT INTO orders (id) VALUES (0)", "", int64(42)},
		{mysql, Exec, "INSERT INTO orders (id) VALUES ('it''s')", "", "it's"},
		{mysql, Exec, "INSERT INTO orders VALUES (1)", "", nil},
		{sqlite, Exec, "INSERT INTO orders (n) SELECT 1", "", int64(42)},
		{sqlite, Exec, "SELECT 1", "", nil},
	} {
		q, in := watch(c.Syntax, c.method, c.given)
		sends(t, q, cmp.Or(c.sent, c.given))
		if in.SavepointSet != (c.key == nil) || c.key != nil && !slices.Equal(in.NewKey, []any{c.key}) {
			t.Errorf("%s: got %+v", c.given, in)
		}
	}
}

func TestAKeyThatTheInsertSuppliesIsToldFromOneThatTheEngineGenerates(t *testing.T) {
	const withKey = "INSERT INTO orders (id) VALUES (?)"
	for _, c := range []struct {
		*Syntax
		method Method
		query  string
		args   []any
		given  bool
	}{
		{postgres, Exec, plainInsert, nil, true},
		{postgres, QueryRow, "INSERT INTO orders (id) VALUES ($1) RETURNING id", []any{0}, true},
		{postgres, QueryRow, "INSERT INTO orders (id) VALUES (DEFAULT) RETURNING id", nil, false},
		{postgres, QueryRow, "INSERT INTO orders (id) VALUES (nextval('s')) RETURNING id", nil, false},
		{postgres, Exec, "INSERT INTO orders (n) VALUES (1)", nil, false},
		{mysql, Exec, withKey, []any{7}, true},
		{mysql, Exec, withKey, []any{0}, false},
		{mysql, Exec, withKey, []any{sql.NullInt64{Valid: true}}, false},
		{sqlite, Exec, withKey, []any{0}, true},
		{sqlite, Exec, withKey, []any{sql.NullInt64{}}, false},
		{sqlite, Exec, withKey, []any{(*int64)(nil)}, false},
		{sqlite, Exec, "INSERT INTO orders (id) VALUES (NULL)", nil, false},
	} {
		if _, in := watch(c.Syntax, c.method, c.query, c.args...); in.KeyGiven != c.given {
			t.Errorf("%s with %v: KeyGiven is %t", c.query, c.args, in.KeyGiven)
		}
	}
}

func TestTheArgumentsOfAClauseGoWithIt(t *testing.T) {
	q, _ := watch(postgres, Unseen, "INSERT INTO orders VALUES ($2, $2) ON CONFLICT (id) DO UPDATE SET n = $1 RETURNING $3", "a", "b", "c")
	sends(t, q, "INSERT INTO orders VALUES ($1, $1) RETURNING $2", "b", "c")
	q, _ = watch(sqlite, Unseen, "INSERT INTO orders VALUES (?2, ?2) ON CONFLICT DO UPDATE SET n = ?1 RETURNING ?", "a", "b", "c")
	sends(t, q, "INSERT INTO orders VALUES (?, ?) RETURNING ?", "b", "b", "c")
	for x, sql := range map[*Syntax]string{
		mysql:    "REPLACE orders (id, n) VALUES (?, ?)",
		sqlite:   "REPLACE INTO orders (id) VALUES (:id)",
		postgres: "INSERT INTO orders (id) VALUES (@id) ON CONFLICT DO NOTHING",
	} {
		q, in := watch(x, Exec, sql, "a")
		sends(t, q, sql, "a")
		if in.NewKey != nil {
			t.Errorf("%s, whose arguments cannot be told apart, is taken for a plain insert", sql)
		}
	}
}

func FuzzAWatchedInsertIsPlainOrShowsNoKey(f *testing.F) {
	for _, c := range insertions {
		f.Add(c.given)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, x := range syntaxes {
			var args []any
			for _, t := range x.tokens(sql) {
				args = make([]any, max(len(args), min(t.parameter, 100)))
			}
			q, first := watch(x, Unseen, sql, args...)
			if len(x.parseScript(sql).inserts) == 0 && q.SQL != sql {
				t.Errorf("it is no insert, but is sent as %s", q.SQL)
			}
			again, second := watch(x, Unseen, q.SQL, q.Args...)
			if first.NewKey != nil && (again.SQL != q.SQL || second.Rows != first.Rows) {
				t.Errorf("it is sent as %s, and that as %s", q.SQL, again.SQL)
			}
		}
	})
}

func FuzzTextInAnInsertStaysText(f *testing.F) {
	for _, seed := range []string{`it's \`, "$1 ? ?2 :a $$", "); " + plainInsert + " ON CONFLICT DO NOTHING --", "/* \x00\xff\n`\"]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := func(quote string, escapes ...string) string {
			return quote + strings.NewReplacer(append(escapes, quote, quote+quote)...).Replace(text) + quote
		}
		without := func(marks string) string {
			return strings.Map(func(r rune) rune {
				if strings.ContainsRune(marks, r) {
					return ' '
				}
				return r
			}, text)
		}
		comment := "1 /* " + without("*") + " */ -- " + without("\r\n") + "\n"
		for x, spellings := range map[*Syntax][]string{
			postgres: {quoted("'"), quoted(`"`), "E" + quoted("'", `\`, `\\`), "$text$" + without("t") + "$text$", comment},
			mysql:    {quoted("'", `\`, `\\`), quoted(`"`, `\`, `\\`), quoted("`"), comment},
			sqlite:   {quoted("'"), quoted(`"`), quoted("`"), "[" + without("]") + "]", comment},
		} {
			for _, spelling := range spellings {
				want := "INSERT INTO orders VALUES (" + spelling + ", " + spelled(x, "$1") + ") "
				q, in := watch(x, Unseen, want+"ON CONFLICT DO UPDATE SET n = "+spelling+" || "+spelled(x, "$2"), "a", "b")
				if strings.TrimSpace(strings.TrimPrefix(q.SQL, want)) != "" || len(q.Args) != 1 || in.Rows != 1 {
					t.Errorf("%q is sent as %q %v, with %+v", want, q.SQL, q.Args, in)
				}
			}
		}
	})
}
