package combinations

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/test/combinations/model"
)

// claimsKey is the context key of the labels of the claims that a call is made under.
type claimsKey struct{}

func claimsOf(ctx context.Context) []int {
	labels, _ := ctx.Value(claimsKey{}).([]int)
	return labels
}

func underClaim(ctx context.Context, claim model.Step) context.Context {
	return context.WithValue(ctx, claimsKey{}, append(slices.Clone(claimsOf(ctx)), claim.Label))
}

// evict frees an account. Its version shows whether anybody was evicted.
func (r *run) evict(ctx context.Context, step model.Step) {
	ref := r.state.Ref(step.Caller, model.Accounts, step.ID)
	before := r.database.versionOf(ref)
	err := r.tables[model.Accounts].Evict(ctx, step.ID)
	touched := r.database.versionOf(ref) != before
	r.stopAt(step, r.state.AcceptEviction(step, outcomeOf(err), touched))
	r.checkError(step, err)
}

// erase erases an account's records, and has the model search all that is left.
func (r *run) erase(ctx context.Context, step model.Step) {
	_, err := r.tables[model.Accounts].EraseRecords(ctx, step.ID)
	r.stopAt(step, r.state.AcceptErasure(model.Erasure{
		Step:      step,
		Got:       outcomeOf(err),
		StillOpen: r.database.openReviews(),
		Stored:    r.database.dump("occ_audit", "occ_reviews", "occ_keys", "occ_requests"),
	}))
	r.checkError(step, err)
}

// versionOf returns 0 if there is no such row.
func (d *database) versionOf(ref model.Ref) int64 {
	statement := fmt.Sprintf("SELECT COALESCE(MAX(version), 0) FROM %s WHERE id = %d", qualified(ref.Schema, ref.Table), ref.ID)
	versions, err := query(d.t.Context(), d.admin, statement, oneColumn[int64])
	d.must(err)
	return versions[0]
}

func (d *database) openReviews() (ids []string) {
	stored, err := query(d.t.Context(), d.admin, "SELECT id FROM occ_reviews WHERE state = 'open'", oneColumn[[]byte])
	d.must(err)
	for _, id := range stored {
		ids = append(ids, hex.EncodeToString(id))
	}
	return ids
}

// dump returns every cell of some tables, each on a line.
func (d *database) dump(tables ...string) string {
	var text strings.Builder
	for _, table := range tables {
		d.must(d.dumpTable(&text, table))
	}
	return text.String()
}

func (d *database) dumpTable(text *strings.Builder, table string) error {
	rows, err := d.admin.QueryContext(d.t.Context(), "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	cells := make([]any, len(columns))
	for i := range cells {
		cells[i] = new(sql.RawBytes)
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		for i, cell := range cells {
			fmt.Fprintf(text, "%s.%s: %s\n", table, columns[i], *cell.(*sql.RawBytes))
		}
	}
	return rows.Err()
}
