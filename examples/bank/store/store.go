// Package store is the usual store of a sqlc service, after the steps of docs/porting.md: an interface
// for handlers to mock, sqlc's queries, and execTx.
package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/occ"
)

// Store is all that handlers know of the database. It names no type of occ's.
type Store interface {
	Querier
	OpenAccount(ctx context.Context, owner string, afterCreate func(Account) error) (Account, error)
	Transfer(ctx context.Context, arg CreateTransferParams) (TransferResult, error)
	CloseAccount(ctx context.Context, id int64) error
}

// SQLStore is the Store on PostgreSQL.
type SQLStore struct {
	*Queries
	pool     *pgxpool.Pool
	occ      *occ.DB
	accounts *AccountTable
}

// NewStore returns a store on a pool whose database has been migrated. The caller must close it.
func NewStore(ctx context.Context, pool *pgxpool.Pool, config occ.Config) (*SQLStore, error) {
	db, err := postgres.Open(ctx, pool, config)
	if err != nil {
		return nil, err
	}
	s := &SQLStore{Queries: New(pool), pool: pool, occ: db}
	err = db.Migrate(ctx)
	if err == nil {
		s.accounts, err = NewAccountTable(ctx, db, AccountConfig{
			Rules:       []AccountRule{softDelete},
			AuditValues: []string{AccountColumns.Balance},
		})
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Close leaves the pool open.
func (s *SQLStore) Close() error { return s.occ.Close() }

// execTx runs fn in a transaction, and commits if it returns nil.
func (s *SQLStore) execTx(ctx context.Context, fn func(*Queries) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return fn(New(tx)) })
}
