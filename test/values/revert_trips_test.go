package values

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/values/store/mysql"
	pgxstore "github.com/occkit/occkit/test/values/store/pgx"
)

// A driver that sends one statement at a time needs one more, to read the bytes that a Go value may not say.
func TestRevertibleAddsNoRoundTripForAnyColumnWhereTheDriverBatches(t *testing.T) {
	t.Parallel()
	for _, target := range targets {
		if target.name != "pgx" && target.name != "mysql" {
			continue
		}
		t.Run(target.name, func(t *testing.T) {
			s := newService(t, target)
			usual, revertible := s.tripsOfWrites(false), s.tripsOfWrites(true)
			for write, trips := range revertible {
				if trips != usual[write] {
					s.Errorf("%s takes %d round trips, and %d without Revertible", write, trips, usual[write])
				}
			}
		})
	}
}

// tripsOfWrites returns the round trips of an update of each column, and of a delete, on a table with a rule.
func (s *service) tripsOfWrites(revertible bool) map[string]int64 {
	proxy := netfault.New(s.T, s.url)
	db := s.connect(proxy.URL)
	defer func() { s.ok(db.Close()) }()
	if s.store == "pgx" {
		return countTrips(s, proxy, db, revertible, pgxstore.NewSampleTable)
	}
	return countTrips(s, proxy, db, revertible, mysqlstore.NewSampleTable)
}

func countTrips[Row, DBTX any](
	s *service, proxy *netfault.Proxy, db *occ.DB, revertible bool,
	newTable func(context.Context, *occ.DB, occ.TableConfig[Row]) (*occ.Table[Row, int64, DBTX], error),
) map[string]int64 {
	allowAll := occ.Check("anything", func(occ.Change[Row]) error { return nil })
	table, err := newTable(s.Context(), db, occ.TableConfig[Row]{Revertible: revertible, Rules: []occ.Rule[Row]{allowAll}})
	s.ok(err)
	fewestTrips := func(setUp func(), write func() (occ.Result[Row], error)) int64 {
		fewest := int64(math.MaxInt64)
		for range 3 { // the first ones prepare
			setUp()
			traffic := proxy.Measure(func() { _, err = write() })
			s.ok(err)
			fewest = min(fewest, traffic.Trips)
		}
		return fewest
	}

	trips := map[string]int64{}
	samples := s.reverter.samples()
	initial, err := table.Get(s.Context(), 1)
	s.ok(err)
	for i, column := range s.columns {
		if !column.Writable {
			continue
		}
		giveSample := func() { s.set(2, column.Name, samples[column.Name][0]) }
		trips[fmt.Sprint("an update of ", column.Name)] = fewestTrips(giveSample, func() (occ.Result[Row], error) {
			return table.Update(s.Context(), 2, func(_ context.Context, row *Row) error {
				reflect.ValueOf(row).Elem().Field(i).Set(reflect.ValueOf(initial).Field(i))
				return nil
			})
		})
	}
	insert := func() { s.exec("INSERT INTO samples (id) VALUES (3)") }
	trips["a delete"] = fewestTrips(insert, func() (occ.Result[Row], error) { return table.Delete(s.Context(), 3, nil) })
	return trips
}
