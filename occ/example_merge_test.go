package occ_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/examples/orders/store"
	"github.com/occkit/occkit/occ"
)

func ExampleTableConfig_ignore() {
	s := must(store.Open(ctx, "", occ.Config{}, store.OrderConfig{Ignore: []string{store.OrderColumns.UpdatedBy}}))
	defer s.Close()

	res := must(s.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		must(s.Orders.Update(ctx, 101, func(_ context.Context, o *store.Order) error {
			o.UpdatedBy = "heartbeat" // someone else gets there first
			return nil
		}))
		return approve(decision, o)
	}))
	fmt.Println(res.Attempts, res.Row.Status, res.Row.UpdatedBy)
	// Output: 1 approved heartbeat
}

func ExampleRows_DependsOn() {
	s := open(occ.Config{})
	defer s.Close()

	res := must(s.DB.Work(ctx, func(decision context.Context, w *occ.Work) error {
		o := must(s.Orders.In(w).Get(decision, 101))
		s.Orders.In(w).DependsOn(o, store.OrderColumns.Status)
		must(s.Orders.Update(ctx, 101, discount)) // someone else gets there first
		return approve(decision, o)
	}))
	o := must(s.Orders.Get(ctx, 101))
	fmt.Println(res.Attempts, o.Status, o.TotalCents)
	// Output: 1 approved 11500
}

func ExamplePrevious() {
	s := open(occ.Config{})
	defer s.Close()

	res := must(s.Orders.Update(ctx, 101, func(decision context.Context, o *store.Order) error {
		if seen, proposed := occ.Previous[store.Order](decision); proposed != nil {
			fmt.Println("repairing", proposed.Status, "for a total of", o.TotalCents, "instead of", seen.TotalCents)
			o.Status = proposed.Status
			return nil
		}
		must(s.Orders.Update(ctx, 101, discount)) // someone else gets there first
		return approve(decision, o)
	}))
	fmt.Println(res.Attempts, res.Row.Status)
	// Output:
	// repairing approved for a total of 11500 instead of 12000
	// 2 approved
}

func ExampleDependsOn_document() {
	reports, pool, done := openReports(`{"summary":"","risks":"","layout":7}`)
	defer done()

	res := must(reports.Update(ctx, 1, func(_ context.Context, r *Report) error {
		must(reports.Update(ctx, 1, func(_ context.Context, r *Report) error {
			r.Doc.Risks = "few" // someone else gets there first
			return nil
		}))
		r.Doc.Summary = "fine"
		return nil
	}, occ.DependsOn("doc/summary")))

	var stored string
	err := pool.QueryRowContext(ctx, "SELECT doc FROM reports").Scan(&stored)
	fmt.Println(res.Attempts, stored, err)
	// Output: 1 {"summary":"fine","risks":"few","layout":7} <nil>
}

func ExampleReplaceDocument() {
	reports, pool, done := openReports(`{"summary":"secret","risks":"","layout":7}`)
	defer done()

	must(reports.Update(ctx, 1, func(decision context.Context, r *Report) error {
		r.Doc = Doc{}
		occ.ReplaceDocument(decision, &r.Doc) // without this, "layout" would stay
		return nil
	}))

	var stored string
	err := pool.QueryRowContext(ctx, "SELECT doc FROM reports").Scan(&stored)
	fmt.Println(stored, err)
	// Output: {"summary":"","risks":""} <nil>
}

type Report struct {
	ID      int64
	Doc     Doc
	Version int64
}

// A Doc knows nothing of the member "layout".
type Doc struct {
	Summary string `json:"summary"`
	Risks   string `json:"risks"`
}

func (d Doc) Value() (driver.Value, error) { return json.Marshal(d) }
func (d *Doc) Scan(src any) error          { return json.Unmarshal(fmt.Appendf(nil, "%s", src), d) }

// openReports returns a new database in which report 1 holds a document. Its Spec is as
// `occ generate` would write it.
func openReports(doc string) (reports *occ.Table[Report, int64, store.DBTX], pool *sql.DB, done func()) {
	dir := must(os.MkdirTemp("", "reports"))
	pool = must(sql.Open("sqlite", filepath.Join(dir, "reports.db")))
	must(pool.ExecContext(ctx, "CREATE TABLE reports (id INTEGER PRIMARY KEY, doc JSON NOT NULL, version INTEGER NOT NULL)"))
	must(pool.ExecContext(ctx, "INSERT INTO reports VALUES (1, ?, 1)", doc))
	db := must(sqlite.Open(ctx, pool, occ.Config{Logger: slog.New(slog.DiscardHandler)}))
	must(db, db.Migrate(ctx))
	reports = must(occ.NewTable(ctx, db, occ.Spec[Report, int64, store.DBTX]{
		Name: "reports", Columns: []string{"id", "doc", "version"}, Key: []string{"id"}, Version: "version", Writes: []string{"doc"}, Layout: 1,
		Get: func(ctx context.Context, tx store.DBTX, id int64) (r Report, err error) {
			err = tx.QueryRowContext(ctx, "SELECT id, doc, version FROM reports WHERE id = ?", id).Scan(&r.ID, &r.Doc, &r.Version)
			return r, err
		},
		Update: func(ctx context.Context, tx store.DBTX, r Report) (Report, error) {
			err := tx.QueryRowContext(ctx, "UPDATE reports SET doc = ?, version = version + 1 WHERE id = ? AND version = ? RETURNING id, doc, version",
				r.Doc, r.ID, r.Version).Scan(&r.ID, &r.Doc, &r.Version)
			return r, err
		},
	}, occ.TableConfig[Report]{}))
	return reports, pool, func() { _, _, _ = db.Close(), pool.Close(), os.RemoveAll(dir) }
}
