package main

import (
	"context"
	"time"

	sqlitestore "github.com/occkit/occkit/bench/store/sqlite"
	sqlitebooks "github.com/occkit/occkit/gen/sqlite"
)

var sqliteRead = selectUncontested("CAST(unixepoch('subsec') * 1e6 AS INTEGER)")

type sqliteHand = handwritten[sqlitestore.Account, sqlitebooks.OccKey, sqlDBTX]

// A sqliteFloor sends its peer's statements, and reads each row back.
type sqliteFloor struct{ hand sqliteHand }

func (f sqliteFloor) read(ctx context.Context, id int64) (account, error) {
	return readUncontested(ctx, f.hand.pool, sqliteRead, id)
}

func (f sqliteFloor) readAll(ctx context.Context, n int) ([]account, error) {
	return readFirstAccounts(ctx, f.hand.pool, n)
}

func readFirstAccounts(ctx context.Context, db sqlDBTX, n int) ([]account, error) {
	return readAccounts(ctx, db, selectAccounts+"WHERE id <= ? ORDER BY id", n)
}

func (f sqliteFloor) commit(ctx context.Context, deposits []deposit) (last account, _ error) {
	err := f.hand.transact(ctx, func(tx sqlDBTX) error {
		for _, d := range deposits {
			if err := f.write(ctx, tx, d); err != nil {
				return err
			}
			if isWork(deposits) {
				continue
			}
			stored, err := f.hand.accounts(tx).GetAccount(ctx, d.ID)
			if err != nil {
				return err
			}
			last = account(stored)
		}
		if !isWork(deposits) {
			return nil
		}
		stored, err := readFirstAccounts(ctx, tx, len(deposits))
		if err == nil {
			last = stored[len(stored)-1]
		}
		return err
	})
	return last, err
}

func (f sqliteFloor) write(ctx context.Context, tx sqlDBTX, d deposit) error {
	if err := f.hand.deposit(ctx, tx, d.account, d.op, d.key[1:]); err != nil || !d.storesKey {
		return err
	}
	return f.hand.books(tx).InsertKey(ctx, d.key, d.key[1:], d.op, []byte{}, d.Version+1, (24 * time.Hour).Microseconds())
}
