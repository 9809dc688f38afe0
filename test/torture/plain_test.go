//go:build unix

package torture

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/test/torture/history"
)

// runPlain is a writer that has never heard of occ. It leaves a receipt in the same
// transaction, since the audit trail will not say whether it committed.
func (c *call) runPlain(ctx context.Context) error {
	tx, err := c.plain.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return callersError{err, history.Failed}
	}
	defer tx.Rollback()
	// Never cancelled: SQLite would end the transaction, and commit what follows.
	if err := c.writePlain(context.WithoutCancel(ctx), tx); err != nil {
		return callersError{err, history.Failed}
	}
	if err := tx.Commit(); err != nil {
		return callersError{err, history.Unknown}
	}
	return nil
}

func (c *call) writePlain(ctx context.Context, tx *sql.Tx) error {
	p := place{c.Bank, c.Slot}
	for _, statement := range c.plainStatements(p) {
		result, err := tx.ExecContext(ctx, statement)
		if err != nil {
			return err
		}
		if n, _ := result.RowsAffected(); n == 0 && c.Kind == history.PlainDelete {
			return errors.New("there is nothing to delete")
		}
	}
	receipt := history.Write{Call: c.id, Bank: c.Bank, Slot: c.Slot, Op: "plain"}
	if c.Kind != history.PlainDelete {
		row, err := readRow(ctx, tx, p)
		if err != nil {
			return err
		}
		receipt.After, receipt.Balance = row.Version, row.Balance
	}
	text, _ := json.Marshal(receipt)
	return execOn(ctx, tx, fmt.Sprintf("INSERT INTO outbox (message) VALUES ('%s')", text))
}

func (c *call) plainStatements(p place) []string {
	remove := "DELETE FROM " + p.table() + p.where()
	switch {
	case c.Kind == history.PlainAdd:
		set := fmt.Sprintf("UPDATE %s SET %s = %[2]s + %d", p.table(), p.balanceColumn(), c.Amount)
		if c.Number%4 == 0 {
			set += ", version = 1" // as a stale copy of the row would
		}
		return []string{set + p.where()}
	case c.Kind == history.PlainDelete:
		return []string{remove}
	case c.Kind == history.PlainRecreate:
		return []string{remove, "INSERT" + p.into(0)}
	case c.engine != dburl.Postgres:
		return []string{"REPLACE" + p.into(0)}
	case p.isHold():
		return []string{"INSERT" + p.into(0) + " ON CONFLICT (account_id, name) DO UPDATE SET amount = 0"}
	}
	return []string{"INSERT" + p.into(0) + " ON CONFLICT (id) DO UPDATE SET status = 'new', owner = ''"}
}
