package conformance

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// direct is the targets whose driver asks the server for the types of parameters.
var direct = []string{"pgx", "pgx-stdlib", "libpq", "mysql", "sqlite"}

func TestAValueIsChangedOnlyIfWhatIsStoredDiffersAndAnyValueIsAuditedAndReviewed(t *testing.T) {
	eachDriver(t, func(w *world) {
		d, s := w.desk(setup{}), newSpeller()
		walk(d, "bigint", orNull(s.integers()...))
		walk(d, "boolean", orNull(true, false))
		walk(d, "text", pointers(s.words()...))
		walk(d, "varchar(4)", orNull(s.words()...))
		walk(d, "char(6)", orNull(s.words()...))
		walk(d, "decimal(10,2)", orNull(s.decimals()...))
		walk(d, "double precision", orNull(s.floats()...))
		walk(d, "date", orNull(s.times()...))
		switch w.server.Engine {
		case dburl.Postgres:
			postgresValues(d, s)
			if w.driver == "pgxpool" {
				pgxValues(d, s)
			}
		case dburl.MySQL:
			mysqlValues(d, s)
		default:
			sqliteValues(d, s)
		}
	}, direct...)
}

func postgresValues(d *desk, s speller) {
	d.w.sql("CREATE TYPE mood AS ENUM ('calm', 'Calm', 'cross')", "CREATE DOMAIN amount AS numeric(10,2)", "CREATE DOMAIN tree AS jsonb")
	walk(d, "mood", orNull("calm", "Calm", "cross"))
	walk(d, "amount", anything(s.decimals()...))
	walk(d, "numeric", orNull(append(s.decimals(), "NaN")...))
	walk(d, "real", orNull(append(s.floats(), math.NaN(), math.Inf(-1))...))
	walk(d, "bytea", s.blobs()[:5])
	walk(d, "uuid", orNull(s.uuids()...))
	walk(d, "json", orNull(s.documents()...))
	walk(d, "jsonb", rawMessages(s.documents()))
	walk(d, "tree", orNull(s.documents()...))
	walk(d, "timestamp", orNull(s.times()...))
	walk(d, "timestamp(3) with time zone", orNull(append(s.times(), time.Date(20000, 1, 1, 0, 0, 0, 0, time.UTC))...))
	walk(d, "money", orNull("1", "1.00", "1.004", "2"))
	if d.w.driver != "pgxpool" {
		walk(d, "uuid", mapped(s.uuids(), uuid.MustParse))
		walk(d, "interval", orNull("1 year", "12 mons", "1 day", "24 hours"))
		walk(d, "inet", orNull("::1", "0::1", "::1/128", "192.0.2.1"))
		walk(d, "char(2)[]", []pq.StringArray{{"a"}, {"a "}, {"a", "b"}, {}, nil})
	}
}

func pgxValues(d *desk, s speller) {
	w := d.w
	numerics := parsed[pgtype.Numeric](w, "numeric", "1.1", "1.10", "1.104", "1.105", "-1.1", "NaN")
	walk(d, "numeric(10,2)", append(numerics, pgtype.Numeric{}))
	if w.number("SHOW server_version_num") >= 14_0000 {
		numerics = append(numerics, pgtype.Numeric{InfinityModifier: pgtype.Infinity, Valid: true})
		walk(d, "nummultirange", parsed[pgtype.Multirange[pgtype.Range[pgtype.Numeric]]](w, "nummultirange", "{[1,3)}", "{[1,2),[2,3)}", "{}"))
	}
	walk(d, "numeric", numerics)
	walk(d, "timestamp(0)", mapped(s.times(), func(t time.Time) pgtype.Timestamp { return pgtype.Timestamp{Time: t, Valid: true} }))
	walk(d, "timestamptz", append(parsed[pgtype.Timestamptz](w, "timestamptz", "infinity", "1800-01-01 00:00:00-04:56:02", "0044-03-15 00:00:00+00 BC"),
		mapped(s.times(), func(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: true} })...))
	walk(d, "date", parsed[pgtype.Date](w, "date", "2026-01-01", "-infinity", "5874897-12-31"))
	walk(d, "time(0)", parsed[pgtype.Time](w, "time", "12:00:00", "12:00:00.3", "24:00:00"))
	walk(d, "interval", parsed[pgtype.Interval](w, "interval", "1 year", "12 mons", "1 day", "24:00:00", "-00:00:00.000001"))
	walk(d, "uuid", parsed[pgtype.UUID](w, "uuid", s.uuids()...))
	walk(d, "inet", pointers(netip.MustParseAddr("::1"), netip.MustParseAddr("192.0.2.1")))
	walk(d, "macaddr", parsed[net.HardwareAddr](w, "macaddr", "00:00:5e:00:53:01", "00:00:5e:00:53:02"))
	walk(d, "varbit", parsed[pgtype.Bits](w, "varbit", "1", "10", "01"))
	walk(d, "point", parsed[pgtype.Point](w, "point", "(1,2)", "(NaN,Infinity)"))
	walk(d, "int4range", parsed[pgtype.Range[pgtype.Int4]](w, "int4range", "[1,5)", "[1,4]", "(0,5)", "[1,1)", "empty", "(,)"))
	walk(d, "char(2)[]", [][]string{{"a"}, {"a "}, {"a", "b"}, {}, nil})
	walk(d, "float8[]", [][]float64{{1}, {math.NaN(), math.Inf(1)}})
	walk(d, "jsonb", []map[string]any{{"a": 1}, {"a": 1.0}, {"a": []int{1}}, {"a": nil}, {}, nil})

	// sqlc gives a domain the type any, into which pgx reads its own types.
	w.sql("CREATE DOMAIN id AS uuid", "CREATE DOMAIN span AS daterange", "CREATE DOMAIN host AS inet")
	walk(d, "id", anything(s.uuids()...))
	walk(d, "span", anything("[2026-01-01,2026-01-03)", "[2026-01-01,2026-01-02]", "[-infinity,20000-01-01)", "empty"))
	walk(d, "host", anything("::1", "0::1", "192.0.2.0/24"))
}

func mysqlValues(d *desk, s speller) {
	walk(d, "bigint unsigned", []uint64{math.MaxUint64, math.MaxUint64 - 1, 0})
	walk(d, "float", orNull(s.floats()...))
	walk(d, "decimal(40,10)", orNull("12345678901234567890.1", "12345678901234567890.10", "12345678901234567890.2"))
	walk(d, "binary(4)", s.blobs())
	walk(d, "blob", s.blobs())
	walk(d, "bit(16)", s.blobs())
	walk(d, "enum('calm','cross')", orNull("calm", "CALM", "calm ", "cross"))
	walk(d, "set('a','b')", orNull("a,b", "b,a", "A,b,a", "a", ""))
	walk(d, "year", orNull[int16](26, 2026, 2027))
	walk(d, "time", orNull("12:00:00", "12:00", "12:00:00.3", "-838:59:59"))
	walk(d, "datetime", orNull(s.times()...))
	walk(d, "timestamp(3) NULL", orNull(s.times()...))
	walk(d, "json", rawMessages(s.documents()))
	if d.w.name == "mariadb" {
		walk(d, "uuid", orNull(s.uuids()...))
		walk(d, "inet6", orNull("::1", "0::1", "::2"))
	}
}

func sqliteValues(d *desk, s speller) {
	walk(d, "text", orNull("\xff", "\xfe", "a"))
	walk(d, "blob", s.blobs())
	walk(d, "real", orNull(append(s.floats(), math.Inf(1))...))
	walk(d, "datetime", orNull(s.times()...))
	walk(d, "json", rawMessages(s.documents()))
	walk(d, "uuid", anything(s.uuids()...))
	for _, affinity := range []string{"", "numeric", "integer", "text"} {
		walk(d, affinity, []any{int64(1), 1.0, "1", "1.0", "01", []byte("1"), true, 1.5, "a", nil})
	}
}

// walk gives a column each value in turn, and again in another order, by each way of
// writing. A twin row is given the same without occ, and shows what has to be stored.
func walk[V any](d *desk, sqlType string, values []V) {
	d.part(fmt.Sprintf("%s as %s", sqlType, reflect.TypeFor[V]()), func(w *world) {
		type row = cell[int64, V]
		const ours, twin = 1, 2
		c := newCells(w, d.service, "bigint", sqlType, occ.TableConfig[row]{AuditValues: []string{"v"}})
		c.plainly("INSERT INTO %s (k, v) VALUES (1, ?), (2, ?)", values[0], values[0])
		dump := map[dburl.Engine]string{dburl.Postgres: "v::text", dburl.MySQL: "HEX(CAST(v AS BINARY))", dburl.SQLite: "typeof(v) || hex(v)"}[w.server.Engine]
		if w.on(dburl.MySQL) && sqlType == "float" {
			dump = "v + 0e0" // which shows all its digits
		}

		random, again := newSpeller(), slices.Clone(values)
		random.Shuffle(len(again), func(i, j int) { again[i], again[j] = again[j], again[i] })
		for step, value := range slices.Concat(values[1:], again) {
			before, was := c.get(ours), c.text(dump, ours)
			if reflect.DeepEqual(before.V, value) {
				continue // no decision can be told from one that left it alone
			}
			c.plainly("UPDATE %s SET v = ? WHERE k = 2", value)
			want := c.text(dump, twin)
			var columns []string
			if want != was {
				columns = append(columns, "v")
			}

			way := []string{"update", "work", "lock", "with another column", "review"}[(step+len(sqlType))%5]
			assign := func(r *row) { r.V = value }
			both := func(r *row) { r.V, r.N = value, r.N+1 }
			switch way {
			case "update":
				w.ok(failed(c.update(ours, assign)))
			case "lock":
				w.ok(failed(c.update(ours, assign, occ.Lock(time.Minute))))
			case "work":
				w.ok(failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
					r, err := c.In(work).Get(ctx, ours)
					if err == nil {
						assign(r)
					}
					return err
				})))
			case "with another column":
				w.ok(failed(c.update(ours, both)))
				columns = append(columns, "n")
			case "review":
				review := c.propose(d, ours, both)
				w.ok(d.approve(review))
				columns = append(columns, "n")
			}

			what := fmt.Sprintf("%s from %s to %v", way, was, value)
			w.equal(what+": what is stored", c.text(dump, ours), want)
			if w.equal(what+": the version moved", c.get(ours).Version != before.Version, columns != nil); columns == nil {
				continue
			}
			entry := c.history(ours)[0]
			w.equal(what+": the audited columns", entry.Columns, columns)
			for _, side := range []string{string(entry.Old["v"]), string(entry.New["v"])} {
				w.equal(what+": the entry has the value", side != "" && !strings.Contains(side, "no JSON form"), want != was)
			}
		}
	})
}
