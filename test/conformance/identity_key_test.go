package conformance

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

func TestAWorkTellsApartTwoTimesWhoseZoneTheDatabaseDrops(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		flights := newCells(w, v, "timestamp", "bigint", occ.TableConfig[cell[time.Time, int64]]{})
		flights.plainly("INSERT INTO %s (k, v) VALUES ('2026-01-01 10:00', 5), ('2026-01-01 12:00', 5)")
		at := func(hour int) time.Time { return time.Date(2026, 1, 1, hour, 0, 0, 0, time.FixedZone("", 2*3600)) }
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			for _, hour := range []int{10, 12} {
				flight, err := flights.In(work).Get(ctx, at(hour))
				if err != nil {
					return err
				}
				flight.V--
			}
			return nil
		})))
		w.equal("the seats", []any{flights.get(at(10)).V, flights.get(at(12)).V}, []any{4, 4})
	}, "pgx", "pgx-stdlib", "libpq")
}

func TestAWorkTellsApartKeysThatOnlySQLiteDoes(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
		for sqlType, keys := range map[string][]any{"datetime": {noon, noon.In(time.FixedZone("EET", 2*3600))}, "": {int64(31), "31", []byte("1")}} {
			c := newCells(w, v, sqlType, "bigint", occ.TableConfig[cell[any, int64]]{})
			for _, key := range keys {
				c.plainly("INSERT INTO %s (k, v) VALUES (?, 0)", key)
			}
			w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				rows, err := c.In(work).GetMany(ctx, keys)
				for _, r := range rows {
					r.V++
				}
				return err
			})))
			w.rows(c.Name()+" WHERE v = 1", int64(len(keys)))
		}
	}, "sqlite")
}

func TestTwoSpellingsOfAKeyShareOneQueue(t *testing.T) {
	eachDriver(t, func(w *world) {
		type row = cell[string, int64]
		config, waits := patient()
		slow := newCells(w, w.open(setup{}), w.caseless(), "bigint", occ.TableConfig[row]{})
		fast := wireCells(w, w.open(setup{config: config}), slow.Name(), occ.TableConfig[row]{})
		slow.plainly("INSERT INTO %s (k, v) VALUES ('ANN', 0)")

		done := make(chan error, 1)
		res, err := slow.Update(w.ctx, "Ann", func(_ context.Context, r *row) error {
			// During each decision the fast writer either commits or has to wait.
			go func() { done <- failed(fast.update("ann", func(r *row) { r.N++ })) }()
			r.V++
			select {
			case err := <-done:
				return err
			case <-waits:
				return nil
			}
		})
		w.ok(err)
		w.ok(receive(w, done))
		w.equal("attempts, and the row", []any{res.Attempts, slow.get("ann")}, []any{2, row{"ANN", 1, 2, 4}})
	})
}

// caseless returns a type of text that compares without regard to case.
func (w *world) caseless() string {
	switch w.server.Engine {
	case dburl.Postgres:
		w.sql("CREATE EXTENSION IF NOT EXISTS citext")
		return "citext"
	case dburl.MySQL:
		return "varchar(10)"
	}
	return "text COLLATE NOCASE"
}

func TestARowHasOneIdentityHoweverItsKeyIsSpelled(t *testing.T) {
	eachDriver(t, func(w *world) {
		d, s := w.desk(setup{}), newSpeller()
		identify(d, "bigint", s.integers()[:3])
		identify(d, w.caseless(), s.words())
		identify(d, "char(6)", s.words())
		identify(d, "decimal(10,2)", s.decimals())
		identify(d, "double precision", s.floats()[:3])
		switch w.server.Engine {
		case dburl.Postgres:
			identify(d, "text", s.words())
			identify(d, "date", s.days())
			identify(d, "bytea", s.blobs()[:5])
			identify(d, "uuid", s.uuids())
			identify(d, "uuid", mapped(s.uuids(), uuid.MustParse))
			identify(d, "timestamp", s.times())
			identify(d, "timestamptz", s.times())
			identify(d, "jsonb", s.documents()[:5])
			if w.driver == "pgxpool" {
				identify(d, "numeric", parsed[pgtype.Numeric](w, "numeric", "1.1", "1.10", "11", "NaN"))
				identify(d, "timestamp", mapped(s.times(), func(t time.Time) pgtype.Timestamp { return pgtype.Timestamp{Time: t, Valid: true} }))
				identify(d, "interval", parsed[pgtype.Interval](w, "interval", "1 day", "24:00:00", "2 days"))
			}
		case dburl.MySQL:
			identify(d, "varchar(10) COLLATE utf8mb4_bin", s.words())
			identify(d, "date", s.days())
			identify(d, "binary(2)", s.blobs()[:4])
			identify(d, "enum('calm','cross')", []string{"calm", "CALM", "cross"})
			// With nanoseconds, MariaDB's SELECT finds a row that its UPDATE does not.
			identify(d, "datetime(6)", mapped(s.times(), func(t time.Time) time.Time { return t.Truncate(time.Microsecond) }))
		default:
			identify(d, "text COLLATE RTRIM", s.words())
			identify(d, "blob", s.blobs()[:4])
			identify(d, "datetime", mapped(s.times(), time.Time.UTC))
			identify(d, "numeric", []any{int64(1), 1.0, "1", "01", 1.5, []byte("1"), "a"})
			identify(d, "", []any{int64(1), 1.0, []byte("1"), "a"})
		}
	}, direct...)
}

// identify makes a row for each spelling that finds none, and asks the database which
// row each spelling finds. occ has to agree with it everywhere.
func identify[K any](d *desk, sqlType string, spellings []K) {
	d.part(fmt.Sprintf("%s as %s", sqlType, reflect.TypeFor[K]()), func(w *world) {
		type row = cell[K, int64]
		c := newCells(w, d.service, sqlType, "bigint", occ.TableConfig[row]{})
		for i, key := range spellings {
			// It fails for another spelling of a key that is there.
			_ = w.execute(w.ctx, d.pool, "INSERT INTO "+c.Name()+" (k, v) VALUES (?, ?)", key, i)
		}
		names := map[int64][]K{} // by the row's v
		for _, key := range spellings {
			var id int64
			if w.queryRow(w.ctx, d.pool, "SELECT v FROM "+c.Name()+" WHERE k = ?", key)(&id) == nil {
				names[id] = append(names[id], key)
			} else { // it was rounded when it was stored
				w.is(failed(c.Get(w.ctx, key)), occ.ErrNotFound)
			}
		}
		w.equal("there are rows to tell apart", len(names) > 1, true)

		w.ok(failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			for id, keys := range names {
				for _, key := range keys {
					r, err := c.In(work).Get(ctx, key)
					w.ok(err)
					w.equal(fmt.Sprint("the row that a work finds by ", key), r.V, id)
					r.N++
				}
			}
			many, err := c.In(work).GetMany(ctx, spellings)
			w.ok(err)
			for i, key := range spellings {
				one, err := c.In(work).Get(ctx, key)
				w.equal(fmt.Sprint("GetMany and Get agree on ", key), many[i] == one && (err == nil || errors.Is(err, occ.ErrNotFound)), true)
			}
			return nil
		})))

		var texts []string
		for id, keys := range names {
			first, last := keys[0], keys[len(keys)-1]
			w.equal(fmt.Sprint("what a work added by ", keys), c.text("n", first), strconv.Itoa(len(keys)))

			once := occ.Idempotent(fmt.Sprint(c.Name(), "-", id), nil)
			for i, key := range keys {
				res, err := c.update(key, func(r *row) { r.N++ }, once)
				w.ok(err)
				w.equal(fmt.Sprint("the replay and the row by ", key), []any{res.Replayed, res.Row.V}, []any{i > 0, id})
			}
			for other, keys := range names {
				if other != id {
					w.is(failed(c.update(keys[0], func(r *row) { r.N++ }, once)), occ.ErrKeyReused)
				}
			}

			review := c.propose(d, last, func(r *row) { r.N = -1 })
			w.ok(d.approve(review))
			w.equal(fmt.Sprint("what a review wrote by ", last), c.text("n", first), "-1")
			for _, key := range keys {
				entries := c.history(key)
				w.equal(fmt.Sprint("the history by ", key), steps(entries), "[update 4-5 outside 3-4 update 2-3 update 1-2]")
				for _, e := range entries {
					w.equal("an entry's key", e.Key, review.Key)
				}
			}
			w.equal("another row is called "+review.Key, slices.Contains(texts, review.Key), false)
			texts = append(texts, review.Key)
		}
	})
}
