package conformance

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

func TestEachKindOfCallTakesFewRoundTrips(t *testing.T) {
	eachDriver(t, func(w *world) {
		var values []string
		ids := []int64{1, 2, 3}
		for id := int64(4); id <= 1000; id++ {
			ids, values = append(ids, id), append(values, fmt.Sprintf("(%d, 'n%[1]d')", id))
		}
		w.sql("INSERT INTO accounts (id, name) VALUES " + strings.Join(values, ", "))
		// pgx prepares each new text, so its insert has one, as a query of sqlc's would.
		insert := map[string]string{"pgx": "INSERT INTO items (account_id, name, amount) VALUES (1, md5(random()::text), 1) RETURNING name"}[w.name]
		serial := 0
		update := func(v *service, key occ.Option) error { return failed(v.accounts.Update(w.ctx, 1, add(1), key)) }
		work := func(ids ...int64) func(*service, occ.Option) error {
			return func(v *service, key occ.Option) error {
				return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
					rows, err := v.accounts.In(work).GetMany(ctx, ids)
					for _, a := range rows {
						a.Balance++
					}
					return err
				}, key))
			}
		}
		judged := occ.TableConfig[account]{Rules: []occ.Rule[account]{solvent}, AuditValues: []string{"balance"}}
		for _, c := range []struct {
			name       string
			config     occ.TableConfig[account]
			pgx, mysql int64
			call       func(*service, occ.Option) error
		}{
			{"an update", occ.TableConfig[account]{}, 2, 7, update},
			{"a lone update of a table that shares commits", occ.TableConfig[account]{ShareCommits: true}, 2, 7, update},
			{"an update with rules and audited values", judged, 3, 7, update},
			{"an insert", occ.TableConfig[account]{}, 4, 9, func(v *service, key occ.Option) error {
				return failed(v.items.Insert(w.ctx, func(ctx context.Context, tx any) (key itemKey, err error) {
					if key.AccountID = 1; insert == "" {
						return newItem(1, fmt.Sprint(serial), 1)(ctx, tx)
					}
					err = scan(ctx, tx, insert, &key.Name)
					return key, err
				}, key))
			}},
			{"a transfer", judged, 4, 12, work(2, 1)},
			{"a work of 1,000 rows", judged, 10, 1100, work(ids...)},
		} {
			proxy := netfault.New(w, w.url)
			v := w.open(setup{url: proxy.URL, poolSize: 1, accounts: c.config})
			most := map[string]int64{"pgx": c.pgx, "mysql": c.mysql}[strings.Replace(w.name, "mariadb", "mysql", 1)]
			fewest := int64(1 << 30) // the first ones prepare, and a pool may ping an idle connection
			for tries := 0; tries < 4 && fewest > most; tries++ {
				serial++
				fewest = min(fewest, proxy.Measure(func() { w.ok(c.call(v, occ.Idempotent(fmt.Sprint(serial), nil))) }).Trips)
			}
			w.Logf("%s: %d", c.name, fewest)
			if fewest > most {
				w.Errorf("%s takes %d round trips, and should take %d at most", c.name, fewest, most)
			}
		}
	}, "pgx", "mysql")
}

func TestGetManyGivesRowsInTheKeysOrderAndChecksThemAll(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			first, err := v.accounts.In(work).Get(ctx, 3)
			w.ok(err)
			rows, err := v.accounts.In(work).GetMany(ctx, []int64{2, 77, 3, 1, 2})
			w.ok(err)
			w.equal("the rows", []any{rows[0].Name, rows[1] == nil, rows[2] == first, rows[3].Name, rows[4] == rows[0]}, []any{"two", true, true, "one", true})
			if rows[0].Balance += rows[3].Balance; occ.AttemptFrom(ctx).Number == 1 {
				w.interfere(1)
			}
			none, err := v.accounts.In(work).GetMany(ctx, nil)
			w.equal("no keys", len(none), 0)
			return err
		})
		w.ok(err)
		w.equal("attempts", res.Attempts, 2)
		w.holds(2, 201, 2)
	})
}
