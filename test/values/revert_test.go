package values

import (
	"context"
	"fmt"
	"reflect"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A reverter writes row 2 of a revertible table as a new actor each time, and reverts that.
type reverter struct {
	*service
	db     *occ.DB
	writes int
	// copyColumn gives a column of row 2 the Go value that it has in row 1. It reports whether that was a change.
	copyColumn func(column int, by occ.Option) (bool, error)
	deleteRow  func(by occ.Option) error
}

func newReverter[Row, DBTX any](s *service, table *occ.Table[Row, int64, DBTX]) *reverter {
	return &reverter{
		service: s,
		db:      table.DB(),
		copyColumn: func(column int, by occ.Option) (bool, error) {
			source, err := table.Get(s.Context(), 1)
			if err != nil {
				return false, err
			}
			before := s.stored(2, "version")
			_, err = table.Update(s.Context(), 2, func(_ context.Context, row *Row) error {
				reflect.ValueOf(row).Elem().Field(column).Set(reflect.ValueOf(source).Field(column))
				return nil
			}, by)
			return s.stored(2, "version") != before, err
		},
		deleteRow: func(by occ.Option) error {
			_, err := table.Delete(s.Context(), 2, nil, by)
			return err
		},
	}
}

func (r *reverter) nextActor() occ.Option {
	r.writes++
	return occ.As(occ.Actor{ID: fmt.Sprint("bot", r.writes)})
}

func (r *reverter) revertLast(what string) {
	r.Helper()
	plan, err := r.db.PlanRevert(r.Context(), occ.HistoryQuery{Actor: fmt.Sprint("bot", r.writes)})
	r.ok(err)
	report, err := r.db.Revert(r.Context(), plan, occ.As(occ.Actor{ID: "boss"}))
	r.ok(err)
	if report.Count(occ.RevertDone) != 1 {
		op := report.Operations[0]
		r.Fatalf("%s is not reverted: %s, %s: %v", what, op.Status, op.Reason, op.Err)
	}
}

// respelled holds what a trip through Go would store as other bytes.
var respelled = map[dburl.Engine]map[string][]string{
	dburl.Postgres: {
		"a_json":         {`'{ "b": 1.50,  "a": 1e2, "a": 2 }'`},
		"a_numeric":      {"1.500"},
		"typed_document": {`'{"unknown": 9007199254740993.10}'`},
		"typed_text":     {`'{ "unknown" : 1.0 }'`},
		"bigints":        {"'[5:6]={1,2}'"},
	},
	dburl.MySQL: {
		"a_float":        {"1.2345678", "3.4028234e38", "1e-45"},
		"typed_document": {`'{"unknown": 9007199254740993}'`},
		"typed_text":     {`'{ "unknown" : 1.0 }'`},
	},
	dburl.SQLite: {
		"a_datetime":     {"'2026-01-31T09:30:00Z'", "'2026-01-31 09:30'", "'2026-01-31 09:30:00.500+02:00'"},
		"a_date":         {"'2026-01-31'"},
		"a_text":         {"x'6869'", "'a' || char(0) || 'b'"},
		"a_blob":         {"'text'", "x''"},
		"a_boolean":      {"'true'"},
		"a_decimal":      {"9007199254740993"},
		"required_json":  {`'{ "a": 1 }'`},
		"typed_document": {`'{ "unknown" : 1.0 }'`, `CAST('{"unknown":2}' AS BLOB)`},
	},
}

func (r *reverter) samples() map[string][]string {
	samples := newGenerator().samples(r.server.Engine)
	for column, literals := range respelled[r.server.Engine] {
		samples[column] = append(samples[column], literals...)
	}
	if r.store == "pgx" {
		for column, literals := range pgxOnly {
			samples[column] = append(samples[column], literals...)
		}
	}
	if r.store == "postgres" { // pq.Array reads only arrays that begin at 1
		samples["bigints"] = samples["bigints"][:len(samples["bigints"])-1]
	}
	return samples
}

func TestAWriteAndItsRevertLeaveTheStoredBytesAsTheyWere(t *testing.T) {
	each(t, func(s *service) {
		r := s.reverter
		samples := r.samples()
		for i, column := range s.columns {
			if !column.Writable {
				continue
			}
			reverted := 0
			for _, literal := range samples[column.Name] {
				s.set(2, column.Name, literal)
				if r.overwriteAndRevert(i) {
					reverted++
				}
			}
			s.set(2, column.Name, s.initial(column))
			s.set(1, column.Name, samples[column.Name][0])
			if !s.cannotWrite(column.Name) {
				r.overwriteAndRevert(i)
			}
			s.set(1, column.Name, s.initial(column))
			if reverted == 0 {
				s.Errorf("no write to %s has changed it", column.Name)
			}
		}
	})
}

// overwriteAndRevert gives a column of row 2 its value in row 1, and reverts that if it was a change.
func (r *reverter) overwriteAndRevert(i int) (changed bool) {
	column := r.columns[i].Name
	want := r.stored(2, column)
	changed, err := r.copyColumn(i, r.nextActor())
	if err != nil {
		r.Fatalf("%s holds %q, and cannot be written: %v", column, want, err)
	}
	if changed {
		r.revertLast(fmt.Sprintf("a write over %q in %s", want, column))
	}
	if got := r.stored(2, column); got != want {
		r.Errorf("%s held %q, and after a revert holds %q", column, want, got)
	}
	return changed
}

func TestADeleteAndItsRevertLeaveTheStoredBytesAsTheyWere(t *testing.T) {
	each(t, func(s *service) {
		r := s.reverter
		samples := r.samples()
		most := 0
		for _, literals := range samples {
			most = max(most, len(literals))
		}
		for round := -1; round < most; round++ { // the first has the row as new, with its NULLs
			want := map[string]string{}
			for _, column := range s.columns {
				if literals := samples[column.Name]; round >= 0 && round < len(literals) {
					s.set(2, column.Name, literals[round])
				}
				if !column.Version {
					want[column.Name] = s.stored(2, column.Name)
				}
			}
			s.ok(r.deleteRow(r.nextActor()))
			r.revertLast("a delete")
			for column, want := range want {
				if got := s.stored(2, column); got != want {
					s.Errorf("%s held %q, and after a revert holds %q", column, want, got)
				}
			}
		}
	})
}
