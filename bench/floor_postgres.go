package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const postgresNow = "(date_part('epoch', statement_timestamp()) * 1e6)::bigint"

var (
	postgresRead    = postgres.spell(selectUncontested(postgresNow))
	postgresReadAll = postgres.spell(selectAccounts + "WHERE id <= ? ORDER BY id")
	postgresUpdate  = postgres.spell(updateAccount + " RETURNING " + accountColumns)
	postgresCommit  = postgres.spell(updateWithRecords())
)

// updateWithRecords returns the one statement that commits a lone update.
func updateWithRecords() string {
	query := "WITH stored AS (" + updateAccount + " RETURNING " + accountColumns + ")"
	for n, r := range records {
		query += fmt.Sprintf(", record%d AS (INSERT INTO %s SELECT %s FROM stored)", n, r.into, r.values+postgresNow)
	}
	return query + " SELECT * FROM stored"
}

type postgresFloor struct{ pool *pgxpool.Pool }

func (f postgresFloor) read(ctx context.Context, id int64) (account, error) {
	return readUncontested(ctx, f.pool, postgresRead, id)
}

func (f postgresFloor) readAll(ctx context.Context, n int) ([]account, error) {
	return readAccounts(ctx, f.pool, postgresReadAll, n)
}

func (f postgresFloor) commit(ctx context.Context, deposits []deposit) (last account, err error) {
	if len(deposits) == 1 {
		last, err = f.commitOne(ctx, deposits[0])
	} else {
		last, err = f.commitMany(ctx, deposits)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return last, errMoved
	}
	return last, err
}

func (f postgresFloor) commitOne(ctx context.Context, d deposit) (account, error) {
	args := d.updateArgs()
	for _, r := range records {
		args = append(args, r.args(d)...)
	}
	return scanPlainAccount(f.pool.QueryRow(ctx, postgresCommit, args...))
}

// commitMany takes two round trips, since occ judges the stored rows before it commits.
func (f postgresFloor) commitMany(ctx context.Context, deposits []deposit) (last account, _ error) {
	conn, err := f.pool.Acquire(ctx)
	if err != nil {
		return last, err
	}
	defer conn.Release()

	var writes pgx.Batch
	writes.Queue("BEGIN")
	for _, d := range deposits {
		writes.Queue(postgresUpdate, d.updateArgs()...).QueryRow(func(row pgx.Row) (err error) {
			last, err = scanPlainAccount(row)
			return err
		})
	}
	if err := conn.SendBatch(ctx, &writes).Close(); err != nil {
		return last, errors.Join(err, failure(conn.Exec(ctx, "ROLLBACK")))
	}

	var inserts pgx.Batch
	eachInsert(deposits, postgresNow, func(query string, args ...any) { inserts.Queue(postgres.spell(query), args...) })
	inserts.Queue("COMMIT")
	return last, conn.SendBatch(ctx, &inserts).Close()
}
