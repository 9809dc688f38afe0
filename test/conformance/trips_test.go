package conformance

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
	mysqlstore "github.com/occkit/occkit/test/conformance/store/mysql"
)

func TestEachKindOfCallTakesItsNumberOfRoundTrips(t *testing.T) {
	eachDriver(t, func(w *world) {
		var values []string
		ids := []int64{1, 2, 3}
		for id := int64(4); id <= 1000; id++ {
			ids, values = append(ids, id), append(values, fmt.Sprintf("(%d, 'n%[1]d')", id))
		}
		w.sql("INSERT INTO accounts (id, name) VALUES " + strings.Join(values, ", "))
		// Each new text is prepared, so an insert has only one, as a query of sqlc's would.
		const pgxInsert = "INSERT INTO items (account_id, name, amount) VALUES (1, md5(random()::text), 1) RETURNING name"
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
		insert := func(v *service, key occ.Option) error {
			return failed(v.items.Insert(w.ctx, func(ctx context.Context, tx any) (itemKey, error) {
				added := itemKey{AccountID: 1, Name: fmt.Sprint(serial)}
				if w.name == "pgx" {
					err := scan(ctx, tx, pgxInsert, &added.Name)
					return added, err
				}
				_, err := tx.(mysqlstore.DBTX).ExecContext(ctx, "INSERT INTO items (account_id, name, amount) VALUES (1, ?, 1)", added.Name)
				return added, err
			}, key))
		}
		claim := func(v *service, _ occ.Option) error { return v.accounts.Claim(w.ctx, openTasks, idle) }
		plain, sharing := occ.TableConfig[account]{}, occ.TableConfig[account]{ShareCommits: true}
		judged := occ.TableConfig[account]{Rules: []occ.Rule[account]{solvent}, AuditValues: []string{"balance"}}
		for _, c := range []struct {
			name   string
			config occ.TableConfig[account]
			call   func(*service, occ.Option) error
			// The round trips on pgx, by mysql.Connect and by mysql.Open.
			pgx, connect, open int64
		}{
			{"an update", plain, update, 2, 2, 7},
			{"a lone update of a table that shares commits", sharing, update, 2, 2, 7},
			{"an update with rules and audited values", judged, update, 3, 3, 7},
			{"an insert", plain, insert, 4, 4, 9},
			{"a transfer", judged, work(2, 1), 4, 4, 12},
			{"a work of 1,000 rows", judged, work(ids...), 4, 4, 1032},
			{"a claim, without its function's writes", plain, claim, 4, 4, 7},
		} {
			want := c.open
			switch {
			case w.name == "pgx":
				want = c.pgx
			case w.ownsPool():
				want = c.connect
			}
			proxy := netfault.New(w, w.url)
			v := w.open(setup{url: proxy.URL, poolSize: 1, accounts: c.config})
			fewest := int64(1 << 30) // the first ones prepare, and any may meet a sweep or a ping
			for tries := 0; tries < 4 && fewest > want; tries++ {
				serial++
				fewest = min(fewest, proxy.Measure(func() { w.ok(c.call(v, occ.Idempotent(fmt.Sprint(serial), nil))) }).Trips)
			}
			if fewest != want {
				w.Errorf("%s takes %d round trips, not %d", c.name, fewest, want)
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
