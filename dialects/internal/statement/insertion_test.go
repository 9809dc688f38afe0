package statement

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/occ/driver"
)

func watch(x *Syntax, sql string, args ...any) (Query, driver.Insertion) {
	in := driver.Insertion{Schema: "shop", Name: "orders"}
	return x.Watch(&in, Query{sql, args}), in
}

const plainInsert = "INSERT INTO orders (id) VALUES (1)"

var insertions = []struct {
	*Syntax
	given, sent       string // nothing is sent for what is given if that stays as it is
	inserted, unclear bool
}{
	{postgres, plainInsert, "", true, false},
	{postgres, plainInsert + " ON CONFLICT (id) DO UPDATE SET n = (1) RETURNING id", plainInsert + " RETURNING id", true, false},
	{postgres, `WITH o AS (insert into shop."orders" VALUES (1) on conflict do nothing) SELECT 1`, `WITH o AS (INSERT INTO shop."orders" VALUES (1) ) SELECT 1`, true, false},
	{postgres, "INSERT INTO other.orders VALUES (1) ON CONFLICT DO NOTHING", "", false, false},
	{postgres, "INSERT INTO lines VALUES (1) ON CONFLICT DO NOTHING", "", false, false},
	{postgres, "INSERT INTO orders SELECT 1 WHERE false", "", true, true},
	{postgres, "UPDATE ONLY orders SET n = 1", "", false, true},
	{postgres, "MERGE INTO orders USING lines ON true WHEN NOT MATCHED THEN INSERT VALUES (1)", "", false, true},
	{postgres, "SELECT 1 /* a /* b */ " + plainInsert + " */", "", false, false},
	{postgres, "SELECT $a$ $$ " + plainInsert + " ON CONFLICT DO NOTHING $a$", "", false, false},
	{postgres, "-- it\r" + plainInsert + " ON CONFLICT DO NOTHING", "-- it " + plainInsert, true, false},
	{mysql, "INSERT IGNORE orders (id) VALUES (1)", plainInsert, true, false},
	{mysql, "REPLACE INTO `orders` SET id = 1", "INSERT INTO `orders` SET id = 1", true, false},
	{mysql, plainInsert + " ON DUPLICATE KEY UPDATE id = id", plainInsert, true, false},
	{mysql, plainInsert + " /*!50100 ON DUPLICATE KEY UPDATE id = id */", "", false, true},
	{mysql, "INSERT /*M! IGNORE */ INTO orders (id) VALUES (1)", "", false, true},
	{mysql, `INSERT IGNORE INTO orders VALUES ('\')`, "", false, true}, // under NO_BACKSLASH_ESCAPES
	{mysql, "INSERT IGNORE INTO orders ($1) VALUES (1--1) # ?", "INSERT INTO orders ($1) VALUES (1--1) # ?", true, false},
	{sqlite, "INSERT OR REPLACE INTO orders (id) VALUES (1)", plainInsert, true, false},
	{sqlite, "INSERT OR IGNORE INTO [orders] ([it's]) VALUES (1)", "INSERT INTO [orders] ([it's]) VALUES (1)", true, false},
	{sqlite, `INSERT INTO orders (e) VALUES ((SELECT e'\')) ON CONFLICT DO NOTHING -- '`, `INSERT INTO orders (e) VALUES ((SELECT e'\')) -- '`, true, false},
	{sqlite, "SELECT 1 /* " + plainInsert, "", false, false},
}

func TestAnInsertIsMadePlainAndAnyOtherWriteIsUnclear(t *testing.T) {
	for _, c := range insertions {
		if c.sent == "" {
			c.sent = c.given
		}
		q, in := watch(c.Syntax, c.given)
		if sends(t, q, c.sent); in.Inserted != c.inserted || in.Unclear != c.unclear {
			t.Errorf("%s: got %+v", c.given, in)
		}
	}
}

func TestTheArgumentsOfAClauseGoWithIt(t *testing.T) {
	q, _ := watch(postgres, "INSERT INTO orders VALUES ($2, $2) ON CONFLICT (id) DO UPDATE SET n = $1 RETURNING $3", "a", "b", "c")
	sends(t, q, "INSERT INTO orders VALUES ($1, $1) RETURNING $2", "b", "c")
	q, _ = watch(sqlite, "INSERT INTO orders VALUES (?2, ?2) ON CONFLICT DO UPDATE SET n = ?1 RETURNING ?", "a", "b", "c")
	sends(t, q, "INSERT INTO orders VALUES (?, ?) RETURNING ?", "b", "b", "c")
	for x, sql := range map[*Syntax]string{
		mysql: "REPLACE orders VALUES (?, ?)", sqlite: "REPLACE INTO orders VALUES (:id)", postgres: "INSERT INTO orders VALUES (@id) ON CONFLICT DO NOTHING",
	} {
		q, in := watch(x, sql, "a")
		if sends(t, q, sql, "a"); !in.Unclear {
			t.Errorf("%s, whose arguments cannot be told apart, is taken for a plain insert", sql)
		}
	}
}

func FuzzAWatchedInsertIsPlainOrUnclear(f *testing.F) {
	for _, c := range insertions {
		f.Add(c.given)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, x := range syntaxes {
			var args []any
			for _, t := range x.tokens(sql) {
				args = make([]any, max(len(args), min(t.parameter, 100)))
			}
			q, first := watch(x, sql, args...)
			if !first.Inserted && q.SQL != sql {
				t.Errorf("it is no insert, but is sent as %s", q.SQL)
			}
			if again, second := watch(x, q.SQL, q.Args...); !first.Unclear && (again.SQL != q.SQL || second.Inserted != first.Inserted) {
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
				q, in := watch(x, want+"ON CONFLICT DO UPDATE SET n = "+spelling+" || "+spelled(x, "$2"), "a", "b")
				if strings.TrimSpace(strings.TrimPrefix(q.SQL, want)) != "" || len(q.Args) != 1 || !in.Inserted || in.Unclear {
					t.Errorf("%q is sent as %q %v, with %+v", want, q.SQL, q.Args, in)
				}
			}
		}
	})
}
