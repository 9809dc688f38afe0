package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/occ"
)

// ErrNotEmpty means that an account cannot be closed, since it has money in it.
var ErrNotEmpty = errors.New("the account is not empty")

// softDelete keeps every write away from an account that has been deleted, and keeps its row.
var softDelete = occ.Check("soft delete", func(c AccountChange) error {
	switch {
	case c.IsDelete():
		return errors.New("set deleted_at instead")
	case c.IsUpdate() && c.Old.DeletedAt.Valid:
		return occ.ErrNotFound
	}
	return nil
})

// OpenAccount creates an account, unless afterCreate fails. That runs once, so it may queue a message.
func (s *SQLStore) OpenAccount(ctx context.Context, owner string, afterCreate func(Account) error) (Account, error) {
	var account Account
	err := s.execTx(ctx, func(q *Queries) error {
		created, err := s.accounts.WithTx(q.db).Insert(ctx, AccountInsert((*Queries).CreateAccount).With(owner))
		if err != nil {
			return err
		}
		account = created.Row
		return afterCreate(account)
	})
	return account, err
}

// CloseAccount deletes an empty account.
func (s *SQLStore) CloseAccount(ctx context.Context, id int64) error {
	_, err := s.accounts.Update(ctx, id, func(_ context.Context, a *Account) error {
		if a.Balance != 0 {
			return ErrNotEmpty
		}
		a.DeletedAt = pgtype.Timestamptz{Time: time.Now(), Valid: true}
		return nil
	})
	return err
}
