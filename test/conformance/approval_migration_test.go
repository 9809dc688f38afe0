package conformance

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
)

// A sheet is a row of a table that is migrated while a review of it is open.
type sheet[V any] struct {
	K       int64
	N       int64
	Version int64
	V       V
}

// A bareSheet is a sheet from before it had its last column.
type bareSheet struct{ K, N, Version int64 }

// wireSheets starts a release of the service, which knows the table by some columns. It is wired by hand.
func wireSheets[Row any](w *world, columns []string, fields func(*Row) []any) (*service, *occ.Table[Row, int64, any]) {
	w.Helper()
	v := w.open(withReviews(setup{}))
	get := func(ctx context.Context, tx any, key int64) (r Row, err error) {
		err = w.queryRow(ctx, tx, "SELECT "+strings.Join(columns, ", ")+" FROM sheets WHERE k = ?", key)(fields(&r)...)
		return r, err
	}
	table, err := occ.NewTable(w.ctx, v.DB, occ.Spec[Row, int64, any]{
		Name: "sheets", Columns: columns, Key: []string{"k"}, Version: "version", Writes: []string{"n"}, Get: get,
		Update: func(ctx context.Context, tx any, r Row) (Row, error) {
			f := fields(&r)
			return r, w.execute(ctx, tx, "UPDATE sheets SET n = ?, version = version + 1 WHERE k = ? AND version = ?", f[1], f[0], f[2])
		},
	}, occ.TableConfig[Row]{})
	w.ok(err)
	return v, table
}

func sheetsWith[V any](w *world, column string) (*service, *occ.Table[sheet[V], int64, any]) {
	return wireSheets(w, []string{"k", "n", "version", column}, func(r *sheet[V]) []any { return []any{&r.K, &r.N, &r.Version, &r.V} })
}

// holdSheets holds a work that adds 1 to both sheets, so that any conflict is an obstacle.
func holdSheets[Row any](w *world, v *service, table *occ.Table[Row, int64, any], n func(*Row) *int64) string {
	w.Helper()
	return w.reviewID(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
		rows, err := table.In(work).GetMany(ctx, []int64{1, 2})
		for _, r := range rows {
			*n(r)++
		}
		occ.AskForApproval(ctx, "unsure")
		return err
	})))
}

func holdSheetsWith[V any](w *world, column string) string {
	v, table := sheetsWith[V](w, column)
	return holdSheets(w, v, table, func(r *sheet[V]) *int64 { return &r.N })
}

func TestAColumnThatIsAddedBesideARenamedOneDoesNotHideAChangeToThat(t *testing.T) {
	each(t, func(w *world) {
		w.sql("CREATE TABLE sheets (k bigint NOT NULL PRIMARY KEY, n bigint NOT NULL, version bigint NOT NULL, blocked bigint NOT NULL)",
			"INSERT INTO sheets VALUES (1, 0, 1, 0), (2, 0, 1, 0)")
		id := holdSheetsWith[int64](w, "blocked")
		w.sql("ALTER TABLE sheets RENAME COLUMN blocked TO suspended", "ALTER TABLE sheets ADD COLUMN vip bigint NOT NULL DEFAULT 0",
			"UPDATE sheets SET suspended = 1, version = version + 1")

		type widerSheet struct{ K, N, Version, Suspended, VIP int64 }
		v, _ := wireSheets(w, []string{"k", "n", "version", "suspended", "vip"}, func(r *widerSheet) []any {
			return []any{&r.K, &r.N, &r.Version, &r.Suspended, &r.VIP}
		})
		w.cannotApprove(v, id, occ.ObstacleRowsChanged)
	})
}

func TestAReviewOutlivesAMigrationOfAColumnThatItDoesNotWrite(t *testing.T) {
	each(t, func(w *world) {
		w.sql("CREATE TABLE sheets (k bigint NOT NULL PRIMARY KEY, n bigint NOT NULL, version bigint NOT NULL)",
			"INSERT INTO sheets VALUES (1, 0, 1), (2, 0, 1)")
		const backfill = "UPDATE sheets SET version = version + 1"

		w.Log("added")
		v, bare := wireSheets(w, []string{"k", "n", "version"}, func(r *bareSheet) []any { return []any{&r.K, &r.N, &r.Version} })
		id := holdSheets(w, v, bare, func(r *bareSheet) *int64 { return &r.N })
		w.sql("ALTER TABLE sheets ADD COLUMN credit bigint", backfill+", credit = 7")
		v, _ = sheetsWith[int64](w, "credit")
		w.approves(v, id)

		w.Log("renamed")
		id, overtaken := holdSheetsWith[int64](w, "credit"), holdSheetsWith[int64](w, "credit")
		w.sql("ALTER TABLE sheets RENAME COLUMN credit TO allowance", backfill)
		v, _ = sheetsWith[int64](w, "allowance")
		w.sql(backfill + ", allowance = 8")
		w.cannotApprove(v, overtaken, occ.ObstacleRowsChanged)
		w.sql(backfill + ", allowance = 7")
		w.approves(v, id)

		w.Log("made nullable, and then not")
		id, overtaken = holdSheetsWith[int64](w, "allowance"), holdSheetsWith[int64](w, "allowance")
		v, _ = sheetsWith[sql.NullInt64](w, "allowance")
		w.sql(backfill + ", allowance = NULL")
		w.cannotApprove(v, overtaken, occ.ObstacleRowsChanged)
		w.sql(backfill + ", allowance = 7")
		w.approves(v, id)
		id = holdSheetsWith[sql.NullInt64](w, "allowance")
		w.sql(backfill)
		v, _ = sheetsWith[int64](w, "allowance")
		w.approves(v, id)

		w.Log("empty text, made nullable")
		w.sql("ALTER TABLE sheets ADD COLUMN label varchar(9) DEFAULT ''")
		id = holdSheetsWith[string](w, "label")
		v, _ = sheetsWith[sql.NullString](w, "label")
		w.approves(v, id)
		id = holdSheetsWith[string](w, "label")
		v, _ = sheetsWith[*string](w, "label")
		w.approves(v, id)
		w.rows("sheets WHERE n = 6", 2)
	})
}
