package store

import (
	"context"
	"errors"
	"time"

	"github.com/occkit/occkit/occ"
)

// ErrNoFunds means that a transfer is for more than its account has.
var ErrNoFunds = errors.New("the account has too little money")

// A TransferResult is a transfer, and the accounts as it has left them.
type TransferResult struct {
	Transfer Transfer
	From, To Account
}

// Transfer moves money between two accounts. It locks them, since Deposit writes them with plain SQL.
func (s *SQLStore) Transfer(ctx context.Context, arg CreateTransferParams) (TransferResult, error) {
	var from, to *Account
	var transfer Transfer
	_, err := s.occ.Work(ctx, func(ctx context.Context, w *occ.Work) error {
		accounts, err := s.accounts.In(w).GetMany(ctx, []int64{arg.FromID, arg.ToID})
		if err != nil {
			return err
		}
		from, to = accounts[0], accounts[1]
		if from == nil || to == nil {
			return occ.ErrNotFound
		}
		if from.Balance < arg.Cents {
			return ErrNoFunds
		}
		from.Balance -= arg.Cents
		to.Balance += arg.Cents
		occ.Exec(w, func(ctx context.Context, tx DBTX) (err error) {
			transfer, err = New(tx).CreateTransfer(ctx, arg)
			return err
		})
		return nil
	}, occ.Lock(5*time.Second))
	if err != nil {
		return TransferResult{}, err
	}
	return TransferResult{Transfer: transfer, From: *from, To: *to}, nil
}
