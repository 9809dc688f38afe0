package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"

	mysqlstore "github.com/occkit/occkit/bench/store/mysql"
	mysqlbooks "github.com/occkit/occkit/gen/mysql"
)

const (
	mysqlNow = "(UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))"
	// mysqlCheck stops a batch with the error mysqlOverflow, unless an account is at a version.
	mysqlCheck    = "SELECT 18446744073709551615 + (COUNT(*) <> 1) FROM accounts WHERE id = ? AND version = ?"
	mysqlOverflow = 1690
)

var mysqlRead = selectUncontested(mysqlNow)

type mysqlHand = handwritten[mysqlstore.Account, mysqlbooks.OccKey, sqlDBTX]

type mysqlFloor struct {
	reads   sqlDBTX
	batches *sql.DB
}

func (f mysqlFloor) read(ctx context.Context, id int64) (account, error) {
	return readUncontested(ctx, f.reads, mysqlRead, id)
}

func (f mysqlFloor) readAll(ctx context.Context, n int) ([]account, error) {
	return readFirstAccounts(ctx, f.reads, n)
}

// commit takes one round trip for a lone update. Otherwise it takes two, since occ judges the stored
// rows before it commits.
func (f mysqlFloor) commit(ctx context.Context, deposits []deposit) (account, error) {
	conn, err := f.batches.Conn(ctx)
	if err != nil {
		return account{}, err
	}
	defer conn.Close()

	var b mysqlBatch
	b.add("START TRANSACTION")
	b.add(mysqlCheck+" FOR UPDATE", deposits[0].ID, deposits[0].Version)
	if isWork(deposits) {
		b.addCombinedUpdates(deposits)
	} else {
		b.addUpdates(deposits)
	}
	if len(deposits) == 1 {
		b.add(mysqlCheck, deposits[0].ID, deposits[0].Version+1)
	} else {
		err = b.send(ctx, conn)
	}
	if err == nil {
		eachInsert(deposits, mysqlNow, b.add)
		b.add("COMMIT")
		err = b.send(ctx, conn)
	}
	if err == nil {
		return b.last, nil
	}
	if e, ok := errors.AsType[*mysqldriver.MySQLError](err); ok && e.Number == mysqlOverflow {
		err = errMoved
	}
	return account{}, errors.Join(err, failure(conn.ExecContext(ctx, "ROLLBACK")))
}

// A mysqlBatch is statements that go as one text.
type mysqlBatch struct {
	statements []string
	args       []any
	// last is the last account that any of its statements has selected.
	last account
}

func (b *mysqlBatch) add(query string, args ...any) {
	b.statements = append(b.statements, query)
	b.args = append(b.args, args...)
}

func (b *mysqlBatch) addUpdates(deposits []deposit) {
	for _, d := range deposits {
		b.add(updateAccount, d.updateArgs()...)
		b.add(selectAccounts+"WHERE id = ?", d.ID)
	}
}

func (b *mysqlBatch) addCombinedUpdates(deposits []deposit) {
	for some := range slices.Chunk(deposits, rowsInStatement) {
		var cases, conditions []string
		for _, d := range some {
			cases = append(cases, fmt.Sprintf("WHEN %d THEN %d", d.ID, d.Balance+1))
			conditions = append(conditions, fmt.Sprintf("id = %d AND version = %d", d.ID, d.Version))
		}
		b.add("UPDATE accounts SET balance = CASE id " + strings.Join(cases, " ") + " END, version = version + 1 " +
			"WHERE " + strings.Join(conditions, " OR "))
	}
	b.add(selectAccounts+"WHERE id <= ?", len(deposits))
}

// send sends the statements that have been added since the last time, and reads all their results.
func (b *mysqlBatch) send(ctx context.Context, conn *sql.Conn) error {
	rows, err := conn.QueryContext(ctx, strings.Join(b.statements, ";"), b.args...)
	b.statements, b.args = nil, nil
	if err != nil {
		return err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		columns, _ := rows.Columns() // a failure shows in Err
		isCheck := len(columns) == 1
		for rows.Next() {
			if isCheck {
				continue
			}
			if b.last, err = scanPlainAccount(rows); err != nil {
				return err
			}
		}
	}
	return errors.Join(rows.Err(), rows.Close())
}
