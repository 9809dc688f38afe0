package conformance

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// These tests are of values that a driver or a server would change on their way.

func TestARaggedArrayIsRefusedEvenAfterASquareOne(t *testing.T) {
	each(t, func(w *world) {
		w.underEachEncoding(func(d *desk, setting string) {
			if strings.HasSuffix(setting, "=exec") || strings.HasSuffix(setting, "=simple_protocol") {
				refusesRaggedUpdates(d) // a query of the service's own can send no such array in these modes
				return
			}
			square := [][]int32{{1, 2}, {3, 4}}
			for _, ragged := range [][][]int32{{{1}, {2, 3}}, {{1, 2}, {3}}, {{}, {1}}, {{}, {}}, {nil, nil}} {
				refuses(d, "integer[][]", square, ragged, columnV, "rows")
			}
			refuses(d, "text[][][]", [][][]string{{{"a"}}}, [][][]string{{{"a"}}, {{"b", "s3cret"}}}, columnV, "rows")
		})
	}, "pgx")
}

func refusesRaggedUpdates(d *desk) {
	type row = cell[int64, [][]int32]
	w := d.w
	c := newCells(w, d.service, "bigint", "integer[][]", occ.TableConfig[row]{})
	c.plainly("INSERT INTO %s (k) VALUES (1)")
	w.ok(failed(c.update(1, func(r *row) { r.V = [][]int32{{1, 2}, {3, 4}} })))
	for _, ragged := range [][][]int32{{{1}, {2, 3}}, {{1, 2}, {3}}} {
		err := failed(c.update(1, func(r *row) { r.V, r.N = ragged, 1 }))
		w.is(err, occ.ErrInvalid)
		w.says(err, columnV+": ", "rows")
	}
	w.equal("the array", c.text("v::text", 1), "{{1,2},{3,4}}")
}

func TestARaggedArrayIsRefusedInABatchAndInACopy(t *testing.T) {
	each(t, func(w *world) {
		c := newCells(w, w.open(setup{poolSize: 1}), "bigint", "integer[][]", occ.TableConfig[cell[int64, [][]int32]]{})
		square, ragged := [][]int32{{1}, {2}}, [][]int32{{1}, {2, 3}}
		type bulk interface {
			SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
			CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
		}
		for _, send := range []func(context.Context, bulk) error{
			func(ctx context.Context, tx bulk) error {
				var b pgx.Batch
				b.Queue("INSERT INTO "+c.Name()+" (k, v) VALUES (1, $1)", square)
				b.Queue("INSERT INTO "+c.Name()+" (k, v) VALUES (2, $1)", ragged)
				return tx.SendBatch(ctx, &b).Close()
			},
			func(ctx context.Context, tx bulk) error {
				return failed(tx.CopyFrom(ctx, pgx.Identifier{c.Name()}, []string{"k", "v"}, pgx.CopyFromRows([][]any{{1, square}, {2, ragged}})))
			},
		} {
			err := failed(c.v.Work(w.ctx, func(_ context.Context, work *occ.Work) error {
				occ.Exec(work, func(ctx context.Context, tx any) error { return send(ctx, tx.(bulk)) })
				return nil
			}))
			w.is(err, occ.ErrInvalid)
			w.says(err, columnV, "rows")
		}
		w.rows(c.Name(), 0)
	}, "pgx")
}

func TestRowsOfAnyLengthAreStoredWhereTheyAreNoArray(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		arrives(d, "jsonb", [][]int32{{1}, {2, 3}}, [][]int32{{}, nil})
		arrives(d, "jsonb[]", [][]int32{{1}, {2, 3}})
		arrives(d, "bytea[]", [][]byte{{1}, {2, 3}, {}})
	}, "pgx")
}

// arrives writes each value by an update and by an insert, and has to read the same back.
func arrives[V any](d *desk, sqlType string, values ...V) {
	d.part(sqlType, func(w *world) {
		type row = cell[int64, V]
		c := newCells(w, d.service, "bigint", sqlType, occ.TableConfig[row]{AuditValues: []string{"v"}})
		for i, value := range values {
			key := int64(i)
			inserted, err := c.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
				return key, w.execute(ctx, tx, "INSERT INTO "+c.Name()+" (k, v) VALUES (?, ?)", key, value)
			})
			w.ok(err)
			w.equal("what is inserted", spelled(inserted.Row.V), spelled(value))
			w.ok(failed(c.update(0, func(r *row) { r.V, r.N = value, r.N+1 })))
			w.equal("what is updated", spelled(c.get(0).V), spelled(value))
		}
	})
}

// spelled prints a value. Of a time it prints the instant.
func spelled(value any) string {
	if t, ok := value.(sql.NullTime); ok {
		value = t.Time
	}
	if t, ok := value.(time.Time); ok {
		return t.UTC().String()
	}
	return fmt.Sprintf("%#v", value)
}

func TestPostgreSQLCutsNoValueToFitItsType(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		refusesUpdate(d, "name", new(strings.Repeat("x", 64)))
		refusesUpdate(d, `"char"`, new("ab"))
		refusesUpdate(d, "real", new(1e300))
		refusesUpdate(d, "real", new(1e-300))
		if w.driver == "pgxpool" {
			distant := pgtype.Timestamptz{Time: time.Date(586600, 1, 1, 0, 0, 0, 0, time.UTC), Valid: true}
			refusesUpdate(d, "date", pgtype.Date{Time: time.Date(11761300, 1, 1, 0, 0, 0, 0, time.UTC), Valid: true})
			refusesUpdate(d, "timestamptz[]", []pgtype.Timestamptz{distant})
			refusesUpdate(d, "tstzrange", pgtype.Range[pgtype.Timestamptz]{Lower: distant, LowerType: pgtype.Inclusive, UpperType: pgtype.Unbounded, Valid: true})
		}
	}, "pgx", "libpq", "pgbouncer")
}

func refusesUpdate[V any](d *desk, sqlType string, bad V) {
	d.part(sqlType, func(w *world) {
		c := newCells(w, d.service, "bigint", sqlType, occ.TableConfig[cell[int64, V]]{})
		c.plainly("INSERT INTO %s (k) VALUES (1)")
		err := failed(c.update(1, func(r *cell[int64, V]) { r.V, r.N = bad, 1 }))
		w.is(err, occ.ErrInvalid)
		w.says(err, columnV+": ")
	})
}

func TestTextThatSQLiteKeepsAsItIsOrOnlyRoundsIsStored(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		arrives(d, "text", "007", "123e4567", "a\x00b")
		arrives(d, "string", "7", "-1.5", "7a")
		arrives(d, "decimal", "9223372036854775807", "1.5")
		c := newCells(w, d.service, "bigint", "decimal", occ.TableConfig[cell[int64, string]]{})
		c.plainly("INSERT INTO %s (k, v) VALUES (1, 0)")
		w.ok(failed(c.update(1, func(r *cell[int64, string]) { r.V = "33.33333333333333333333" })))
	}, "sqlite")
}

func TestATimeOfAnyZoneIsStoredOnSQLite(t *testing.T) {
	each(t, func(w *world) {
		parsed := found(w, func() (time.Time, error) { return time.Parse(time.RFC3339, "2027-03-01T10:00:00.5+02:00") })
		times := []time.Time{parsed, time.Now(), {}}
		for name, offset := range map[string]int{
			"": -19800, "+0530": 19800, "UTC+2": 7200, "Europe/Berlin": 3600, "UTC": 3600, "GMT+3": 7200, "m=": 0, "LMT": 3208, "far": 30 * 3600,
		} {
			times = append(times, parsed.In(time.FixedZone(name, offset)))
		}
		d := w.desk(setup{})
		arrives(d, "datetime", times...)
		arrives(d, "timestamp", sql.NullTime{Time: parsed, Valid: true})

		c := newCells(w, d.service, "datetime", "datetime", occ.TableConfig[cell[time.Time, time.Time]]{})
		inserted, err := c.Insert(w.ctx, func(ctx context.Context, tx any) (time.Time, error) {
			return parsed, w.execute(ctx, tx, "INSERT INTO "+c.Name()+" (k, v) VALUES (?, ?)", parsed, parsed)
		})
		w.ok(err)
		w.equal("the time with its offset", inserted.Row.V.Format(time.RFC3339Nano), "2027-03-01T10:00:00.5+02:00")
		w.ok(failed(c.update(parsed, func(r *cell[time.Time, time.Time]) { r.N++ })))
		w.ok(failed(c.Delete(w.ctx, inserted.Row.K, nil)))
	}, "sqlite", "mattn", "ncruces")
}

func TestATimeThatOtherCodeStoredUnreadablySaysHowToStoreIt(t *testing.T) {
	onModernc(t, func(w *world) {
		c := newCells(w, w.open(setup{}), "bigint", "datetime", occ.TableConfig[cell[int64, time.Time]]{})
		c.plainly("INSERT INTO %s (k, v) VALUES (1, '2027-03-01 10:00:00 +0200 +0200')")
		w.says(failed(c.Get(w.ctx, 1)), columnV, "_time_format=sqlite")
	})
}

func TestBytesThatAreNilOrEmptyStaySo(t *testing.T) {
	eachDriver(t, func(w *world) {
		sqlType := "blob"
		if w.on(dburl.Postgres) {
			sqlType = "bytea"
		}
		type row = cell[int64, []byte]
		c := newCells(w, w.open(setup{}), "bigint", sqlType, occ.TableConfig[row]{})
		c.plainly("INSERT INTO %s (k) VALUES (1)")
		for _, value := range [][]byte{{0}, nil, {}} {
			w.ok(failed(c.update(1, func(r *row) { r.V = value })))
			w.equal("it is NULL", c.text("length(v)", 1) == "NULL", value == nil)
		}
	})
}

func TestAValueThatNoColumnCanHoldIsStillABoundForASearch(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, float64]
		c := newCells(w, w.open(setup{}), "bigint", "real", occ.TableConfig[row]{})
		w.ok(failed(c.Find(w.ctx, func(ctx context.Context, tx any) ([]row, error) {
			var n int
			return nil, w.queryRow(ctx, tx, "SELECT count(*) FROM "+c.Name()+" WHERE v < ? OR v = ?", time.Unix(1<<40, 0), math.NaN())(&n)
		})))
	}, "sqlite")
}

func TestATimeKeyFindsItsRowOnSQLiteHoweverThatWasSpelled(t *testing.T) {
	each(t, func(w *world) {
		spellings := []string{
			"'2027-03-01'", "'2027-03-02 10:00'", "'2027-03-02 10:00:05'", "'2027-03-02T10:00:05.100'", "'2027-03-02T10:00:06Z'",
			"'2027-03-02 10:00:07.000+00:00'", "'2027-03-02T12:00:09+02:00'",
		}
		if isModernc := w.driver == "" || w.driver == "otelsql"; isModernc {
			spellings = append(spellings, "'2027-03-02 10:00:08.5 +0000 UTC m=+0.001'") // as it writes time.Now()
		} else {
			spellings = append(spellings, "1800000000")
		}
		d := w.desk(setup{})
		findsByWhatWasRead[time.Time](d, "date", spellings)
		findsByWhatWasRead[sql.NullTime](d, "datetime", spellings)
		findsByWhatWasRead[string](d, "timestamp", spellings[:7])
		findsByWhatWasRead(d, "date", spellings[:3], func(s *occ.Spec[cell[time.Time, int64], time.Time, any]) { s.Layout = 0 })
	}, "sqlite", "mattn", "ncruces")
}

// findsByWhatWasRead makes a row for each key in SQL, and uses the Go value of that key in each kind of call.
func findsByWhatWasRead[K any](d *desk, sqlType string, keys []string, edits ...cellEdit[K, int64]) {
	d.part(sqlType, func(w *world) {
		type row = cell[K, int64]
		c := newCells(w, d.service, sqlType, "bigint", occ.TableConfig[row]{}, edits...)
		for i, key := range keys {
			c.plainly(fmt.Sprintf("INSERT INTO %%s (k, v) VALUES (%s, %d)", key, i))
		}
		for i := range keys {
			var key K
			w.ok(w.queryRow(w.ctx, d.pool, "SELECT k FROM "+c.Name()+" WHERE v = ?", i)(&key))
			w.equal("the row of "+keys[i], c.get(key).V, i)
			w.ok(failed(c.update(key, func(r *row) { r.N++ })))
			w.ok(failed(c.update(key, func(r *row) { r.N++ }, occ.Lock(time.Minute))))
			w.ok(failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				found(w, func() ([]*row, error) { return c.In(work).GetMany(ctx, []K{key}) })[0].N++
				return nil
			})))
			w.rows(fmt.Sprintf("%s WHERE k = %s AND n = 3", c.Name(), keys[i]), 1)
			w.rows(c.Name()+" WHERE n > 0", 1)
			w.equal("the history", len(c.history(key)), 3)
			w.ok(failed(c.Delete(w.ctx, key, nil)))
			w.is(failed(c.Get(w.ctx, key)), occ.ErrNotFound)
		}
	})
}

func TestATimeKeyFindsNoRowOfAnotherTimeInTheDriversZone(t *testing.T) {
	onModernc(t, func(w *world) {
		c := newCells(w, w.open(setup{url: w.with("_timezone", "Etc/GMT-1")}), "datetime", "bigint", occ.TableConfig[cell[time.Time, int64]]{})
		c.plainly("INSERT INTO %s (k, v) VALUES ('2027-03-01 09:00:00', 9), ('2027-03-01 10:00:00', 10)")
		w.equal("the row", c.get(time.Date(2027, 3, 1, 10, 0, 0, 0, time.FixedZone("", 3600))).V, 10)
	})
}

func TestATimeKeyMayHaveNanoseconds(t *testing.T) {
	eachDriver(t, func(w *world) {
		type row = cell[time.Time, int64]
		sqlType, urls := "timestamptz", []string{w.url}
		switch {
		case w.name == "mariadb":
			sqlType, urls = "datetime(6)", append(urls, w.under("sql_mode='TRADITIONAL,TIME_ROUND_FRACTIONAL'"), w.under("interpolateParams=true"))
		case !w.on(dburl.Postgres):
			sqlType = map[dburl.Engine]string{dburl.MySQL: "datetime(6)", dburl.SQLite: "datetime"}[w.server.Engine]
		}
		for _, url := range urls {
			c := newCells(w, w.open(setup{url: url}), sqlType, "bigint", occ.TableConfig[row]{})
			for _, nanoseconds := range []int{123456289, 123456789, 999999999} {
				key := time.Date(2027, 3, 1, 10, 0, 0, nanoseconds, time.UTC)
				w.ok(failed(c.Insert(w.ctx, func(ctx context.Context, tx any) (time.Time, error) {
					return key, w.execute(ctx, tx, "INSERT INTO "+c.Name()+" (k, v) VALUES (?, 0)", key)
				})))
				w.ok(failed(c.update(key, func(r *row) { r.N++ }, occ.MaxAttempts(1))))
				w.ok(failed(c.update(key, func(r *row) { r.N++ }, occ.Lock(time.Minute))))
				w.equal("the row", c.get(key).N, 2)
				w.ok(failed(c.Delete(w.ctx, key, nil, occ.MaxAttempts(1))))
			}
			w.sql("DROP TABLE " + c.Name())
		}
	})
}

func TestBytesArriveInADomainAndInAnArrayThroughLibPQ(t *testing.T) {
	each(t, func(w *world) {
		w.sql("CREATE DOMAIN octets AS bytea")
		v := w.open(setup{})
		domain := newCells(w, v, "bigint", "octets", occ.TableConfig[cell[int64, any]]{})
		domain.plainly("INSERT INTO %s (k) VALUES (1)")
		w.ok(failed(domain.update(1, func(r *cell[int64, any]) { r.V = []byte(`\\`) })))
		w.equal("the bytes", domain.text("v::text", 1), `\x5c5c`)

		array := newCells(w, v, "bigint", "bytea[]", occ.TableConfig[cell[int64, pq.ByteaArray]]{})
		array.plainly("INSERT INTO %s (k) VALUES (1)")
		w.ok(failed(array.update(1, func(r *cell[int64, pq.ByteaArray]) { r.V = pq.ByteaArray{nil, {}, {1}} })))
		w.equal("the array", array.get(1).V, pq.ByteaArray{nil, {}, {1}})
	}, "libpq", "pgx-stdlib")
}

func TestMySQLRoundsNoNumberOfADocument(t *testing.T) {
	eachThat(t, func(w *world) {
		d := w.desk(setup{})
		for _, number := range []string{"18446744073709551616", "0.1000000000000000000001", "1e-400", "9007199254740993.0"} {
			refuses(d, "json", json.RawMessage("1"), json.RawMessage(`{"s3cret": [`+number+`]}`), columnV, "digits")
		}
		c := newCells(w, d.service, "bigint", "json", occ.TableConfig[cell[int64, string]]{})
		c.plainly("INSERT INTO %s (k, v) VALUES (1, '1')")
		w.ok(failed(c.update(1, func(r *cell[int64, string]) {
			r.V = `[18446744073709551615, -9223372036854775808, 0.30000000000000004, 0.10000000000000001, 1E+30, 0e0, -0.0, "1e-400"]`
		})))
	}, func(t target) bool { return t.name == "mysql" })
}

func TestANumberIsNotTakenForThePlaceOfALabel(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, string]
		v := w.open(setup{})
		for _, sqlType := range []string{"enum('calm','cross','7')", "set('calm','cross','7')"} {
			c := newCells(w, v, "bigint", sqlType, occ.TableConfig[row]{})
			c.plainly("INSERT INTO %s (k, v) VALUES (1, 'calm')")
			for _, err := range []error{
				failed(c.update(1, func(r *row) { r.V = "2" })),
				failed(c.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
					return 2, w.execute(ctx, tx, "INSERT INTO "+c.Name()+" (k, v) VALUES (2, ?)", "2")
				})),
			} {
				w.is(err, occ.ErrInvalid)
				w.says(err, columnV, "labels")
			}
			w.ok(failed(c.update(1, func(r *row) { r.V = "7" })))
			w.equal("the label", c.get(1).V, "7")
		}
	}, "mysql", "mariadb")
}

func TestWithoutAStrictModeAValueIsNotCutAndDefaultsStillWork(t *testing.T) {
	each(t, func(w *world) {
		w.sql("CREATE TRIGGER t AFTER UPDATE ON accounts FOR EACH ROW INSERT INTO outbox VALUES ('updated')")
		v := w.open(setup{url: w.under("sql_mode=''")})
		long := strings.Repeat("x", 401)
		w.says(failed(v.accounts.Update(w.ctx, 1, status(long))), `column "status"`)
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1))))
		w.ok(failed(v.items.Insert(w.ctx, func(ctx context.Context, tx any) (itemKey, error) {
			return itemKey{AccountID: 1, Name: "a"}, w.execute(ctx, tx, "INSERT INTO items (account_id, name) VALUES (1, 'a')")
		})))
		if w.name == "mariadb" {
			w.says(failed(v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (id int64, err error) {
				return id, w.queryRow(ctx, tx, "INSERT INTO accounts (name) VALUES (?) RETURNING id", long)(&id)
			})), `column "name"`)
		}
		w.rows("accounts WHERE status = 'new'", 3)
		w.says(w.refusal(w.under("sql_mode=''")+"&max_error_count=0"), "max_error_count")
	}, "mysql", "mariadb")
}

func TestAnAuditEntryOfHTMLIsNoLargerThanItsValues(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, string]
		c := newCells(w, w.open(setup{}), "bigint", "longtext", occ.TableConfig[row]{AuditValues: []string{"v"}})
		c.plainly("INSERT INTO %s (k, v) VALUES (1, '')")
		for _, tag := range []string{"<b>&", "<i>&"} {
			w.ok(failed(c.update(1, func(r *row) { r.V = strings.Repeat(tag, 1<<20) })))
		}
		entry := c.history(1)[0]
		w.equal("the sizes of the values", []any{len(entry.Old["v"]), len(entry.New["v"])}, []any{4<<20 + 2, 4<<20 + 2})
	}, "mariadb")
}

func TestWhatIsTooLargeForTheServerIsRefusedWithTheLimit(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, string]
		limit := int(w.number("SELECT @@max_allowed_packet"))
		text := func(letter string, share float64) string { return strings.Repeat(letter, int(share*float64(limit))) }
		refused := func(err error, words string) {
			w.Helper()
			w.is(err, occ.ErrInvalid)
			w.says(err, words, "max_allowed_packet", fmt.Sprint(limit))
			w.equal("it needs review", errors.Is(err, occ.ErrNeedsReview), false)
		}
		d := w.desk(setup{})
		c := newCells(w, d.service, "bigint", "longtext", occ.TableConfig[row]{AuditValues: []string{"v"}})
		c.plainly("INSERT INTO %s (k, v) VALUES (1, ?)", text("a", 0.55))

		tx, end := d.begin(0)
		refused(failed(c.WithTx(tx).Update(w.ctx, 1, func(_ context.Context, r *row) error { r.V = text("b", 1.01); return nil })), columnV)
		w.ok(end(true)) // the caller's transaction has survived

		refused(failed(c.update(1, func(r *row) { r.V = text("b", 0.55) })), "AuditValues")
		always := occ.RequireApproval("always", func(occ.Change[row]) bool { return true })
		gated := newCells(w, d.service, "bigint", "longtext", occ.TableConfig[row]{Rules: []occ.Rule[row]{always}})
		gated.plainly("INSERT INTO %s (k, v) VALUES (1, ?)", text("a", 0.55))
		refused(failed(gated.update(1, func(r *row) { r.V = text("b", 0.55) })), "review")
		refused(failed(c.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
			return 2, w.execute(ctx, tx, "INSERT INTO "+c.Name()+" (k, v) VALUES (2, COALESCE(?, ?))", text("b", 0.55), text("c", 0.55))
		})), columnV)
		refused(failedOnce(d.Once(occ.WithActor(w.ctx, occ.Actor{ID: "a"}), "k", nil, func(context.Context) ([]byte, error) {
			return []byte(text("b", 1.01)), nil
		})), "the answer of Once")
		w.rows(c.Name()+" WHERE LEFT(v, 1) = 'a'", 1)
		w.rows("occ_reviews", 0)
	}, "mariadb")
}

// onModernc runs a test on that driver alone, whose target has the name of its engine.
func onModernc(t *testing.T, test func(w *world)) {
	eachThat(t, test, func(t target) bool { return t.name == "sqlite" })
}

func TestATimeInARepeatedHourIsStoredAsItselfOrRefused(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, sql.NullTime]
		c := newCells(w, w.open(setup{url: w.with("loc", "Europe/Berlin")}), "bigint", "datetime(6)", occ.TableConfig[row]{})
		c.plainly("INSERT INTO %s (k) VALUES (1)")
		refused := 0
		for hour := range 2 { // both are half past two in Berlin
			at := time.Date(2026, 10, 25, hour, 30, 0, 0, time.UTC)
			err := failed(c.update(1, func(r *row) { r.V = sql.NullTime{Time: at, Valid: true} }))
			if err != nil {
				w.is(err, occ.ErrInvalid)
				w.says(err, columnV, "loc=UTC")
				refused++
				continue
			}
			w.equal("the time that is read back", c.get(1).V.Time.UTC(), at)
		}
		w.equal("the refusals", refused, 1)
	}, "mysql")
}
