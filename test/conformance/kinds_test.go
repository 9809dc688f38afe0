package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"testing"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
	pgxstore "github.com/occkit/occkit/test/conformance/store/pgx"
	pgstore "github.com/occkit/occkit/test/conformance/store/postgres"
	sqlitestore "github.com/occkit/occkit/test/conformance/store/sqlite"
)

// Each engine's row 1 has the values that suffer most from being read and written
// back, and its row 2 as many NULLs as it can.
const (
	postgresKinds = `INSERT INTO kinds (id, step, "order", fixed, small, big, single, double, exact, flag, bytes, day,
		naive, zoned, uid, doc, tree, tags, numbers, mood, secret) VALUES
		(1, 1, 'é''"', 'ab', -3, 9007199254740993, 0.1, 'NaN', 12345678901234567890.1230, true, '\x00ff', '2026-02-28',
		'2026-11-01 01:30:00.000001', '2026-11-01 01:30:00-05', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
		'{"b": 1,  "a": 9007199254740993}', '{"n": 1.10}', '{a,"b c"}', '{}', 'calm', 'two  words')`
	postgresNulls = `INSERT INTO kinds (id, step, doc, tree, secret) VALUES (2, 1, 'null', '[]', '')`
	pgxKinds      = `UPDATE kinds SET span = '1 mon -2 days 00:00:00.000003', clock = '23:59:59.999999', address = '2001:db8::1', during = '[1,5)'`

	mysqlKinds = "INSERT INTO kinds (id, step, `order`, fixed, small, big, single, `double`, exact, flag, bytes, bits, day, " +
		`naive, zoned, doc, mood, secret) VALUES
		(1, 1, 'é😀', 'ab', -3, 18446744073709551615, 1234567.89, 0.1, 12345678901234567890.123, true, x'00ff', b'101', '2026-02-28',
		'2026-11-01 01:30:00.000001', '2026-11-01 01:30:00', '{"b": 1,  "a": 9007199254740993}', 'calm', 'two  words')`
	mysqlNulls = `INSERT INTO kinds (id, step, big, bytes, doc, secret) VALUES (2, 1, 0, '', 'null', '')`

	sqliteKinds = `INSERT INTO kinds (id, step, "order", big, single, exact, flag, bytes, day, naive, doc, loose, secret) VALUES
		(1, 1, CAST(x'ff41' AS TEXT), 9007199254740993, 0.1, '1.10', 1, x'00ff', '2026-02-28', '2026-11-01T01:30:00.100',
		CAST('{"b": 1,  "a": 9007199254740993}' AS BLOB), x'01', 'two  words')`
	sqliteNulls = `INSERT INTO kinds (id, step, doc, loose, secret) VALUES (2, 1, CAST('null' AS BLOB), 2.5, '')`
)

func TestEveryColumnTypeSurvives(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.script(w.schemaName() + "_kinds")
		switch {
		case w.driver == "pgxpool":
			w.script("pgx_kinds")
			w.sql(postgresKinds, pgxKinds, postgresNulls)
			if w.name == "pgbouncer" { // without a type from the server, pgx would send JSON bytes as bytea
				w.url = w.pools()["cache_describe"]
			}
			survives(w, pgxstore.NewKindTable, "SELECT value FROM kinds, json_each_text(to_json(kinds))", map[string]func(*pgxstore.Kind){
				"exact":   func(k *pgxstore.Kind) { k.Exact.Int.Add(k.Exact.Int, big.NewInt(1)) },
				"secret":  func(k *pgxstore.Kind) { k.Secret.Replace(0, "more") },
				"tags":    func(k *pgxstore.Kind) { k.Tags[0] = "z" },
				"bytes":   func(k *pgxstore.Kind) { k.Bytes[0]++ },
				"single":  func(k *pgxstore.Kind) { k.Single.Float32 = float32(math.NaN()) },
				"numbers": func(k *pgxstore.Kind) { k.Numbers = nil },
			})
		case w.on(dburl.Postgres):
			w.sql(postgresKinds, postgresNulls)
			survives(w, pgstore.NewKindTable, "SELECT value FROM kinds, json_each_text(to_json(kinds))", map[string]func(*pgstore.Kind){
				"secret": func(k *pgstore.Kind) { k.Secret.Replace(0, "more") },
				"tags":   func(k *pgstore.Kind) { k.Tags[0] = "z" },
				"double": func(k *pgstore.Kind) { k.Double = sql.NullFloat64{} },
			})
		case w.on(dburl.MySQL):
			w.sql(mysqlKinds, mysqlNulls)
			survives(w, mysqlstore.NewKindTable, "SELECT id, step, twice, HEX(`order`), HEX(fixed), small, big, single + 0e0, `double`, "+
				"exact, flag, HEX(bytes), bits + 0, day, naive, zoned, touched, doc, mood, secret, version FROM kinds",
				map[string]func(*mysqlstore.Kind){
					"secret": func(k *mysqlstore.Kind) { k.Secret.Replace(0, "more") },
					"bytes":  func(k *mysqlstore.Kind) { k.Bytes[0]++ },
				})
		default:
			w.sql(sqliteKinds, sqliteNulls)
			survives(w, sqlitestore.NewKindTable, `SELECT id, step, twice, hex("order"), big, quote(single), quote(exact), quote(flag), `+
				"quote(bytes), quote(day), quote(naive), quote(doc), quote(loose), secret, version FROM kinds",
				map[string]func(*sqlitestore.Kind){
					"secret": func(k *sqlitestore.Kind) { k.Secret.Replace(0, "more") },
					"loose":  func(k *sqlitestore.Kind) { k.Loose.([]byte)[0]++ },
				})
		}
	})
}

// survives checks a table of all types. Dump selects each column as the engine
// holds it, and each of inPlace changes one column without assigning to the row.
func survives[Row, DBTX any](
	w *world, define func(context.Context, *occ.DB, occ.TableConfig[Row]) (*occ.Table[Row, int64, DBTX], error),
	dump string, inPlace map[string]func(*Row),
) {
	var review occ.Review
	v := w.open(setup{config: occ.Config{OnReview: func(_ context.Context, r occ.Review) { review = r }}})
	kinds, err := define(w.ctx, v.DB, occ.TableConfig[Row]{})
	w.ok(err)
	columns := kinds.Columns()
	changes := func(id int64, write func()) (names []string) {
		read := func() []string {
			rows, err := catalog.SQL(w.raw)(w.ctx, fmt.Sprint(dump, " WHERE id = ", id))
			w.ok(err)
			return slices.Concat(rows...)
		}
		before := read()
		write()
		for i, cell := range read() {
			if name := columns[i].Name; cell != before[i] && name != "version" && name != "touched" {
				names = append(names, name)
			}
		}
		return names
	}
	update := func(id int64, change func(*Row), options ...occ.Option) error {
		return failed(kinds.Update(w.ctx, id, func(_ context.Context, row *Row) error { change(row); return nil }, options...))
	}
	step := func(row *Row) { f := reflect.ValueOf(row).Elem().FieldByName("Step"); f.SetInt(f.Int() + 1) }

	for id := range int64(2) {
		w.ok(update(id+1, func(*Row) {}))
		w.rows("kinds WHERE version = 1", 2-id)
		w.equal("changed columns", changes(id+1, func() { w.ok(update(id+1, step)) }), []string{"step", "twice"})
	}
	if w.on(dburl.MySQL) {
		w.sql("UPDATE kinds SET touched = '2001-01-01'")
		w.ok(update(1, step))
		w.rows("kinds WHERE touched > '2002-01-01'", 1)
	}

	// A review gives every value back: propose row 1's values for row 2.
	source, err := kinds.Get(w.ctx, 1)
	w.ok(err)
	w.is(update(2, func(row *Row) {
		w.sql("UPDATE kinds SET version = version + 1 WHERE id = 2")
		for i, column := range columns {
			if column.Writable {
				reflect.ValueOf(row).Elem().Field(i).Set(reflect.ValueOf(source).Field(i))
			}
		}
	}, occ.MaxAttempts(1)), occ.ErrNeedsReview)
	w.ok(v.Approve(w.ctx, review.ID, occ.Approval{Reviewer: "r", Version: review.Version, Overwrite: []string{"touched"}}))
	copied, err := kinds.Get(w.ctx, 2)
	w.ok(err)
	for i, column := range columns {
		if column.Writable {
			w.equal(column.Name, printed(reflect.ValueOf(copied).Field(i)), printed(reflect.ValueOf(source).Field(i)))
		}
	}

	for name, change := range inPlace {
		w.equal("changed columns", changes(1, func() { w.ok(update(1, change)) }), []string{name})
	}
	w.says(update(1, func(row *Row) { reflect.ValueOf(row).Elem().FieldByName("Twice").SetZero() }), `"twice"`, "does not write")
}

func printed(v reflect.Value) string { return fmt.Sprintf("%+v", v.Interface()) }
