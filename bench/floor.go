package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/occkit/occkit/internal/dburl"
)

// A floor sends statements like occ's, written by hand, with none of occ's code around them.
// It shows how much of a gap to a target tuning that code could close.

// floorName is the name of each floor as a contender.
const floorName = "floor"

// groupSize is the number of updates in a shared commit: half of the workers decide while the others commit.
const groupSize = hotWorkers / 2

// A floor is one engine's statements.
type floor interface {
	// read reads an account outside any transaction, and looks for a key and a queue in the same statement.
	read(ctx context.Context, id int64) (account, error)
	// readAll reads accounts 1 to n.
	readAll(ctx context.Context, n int) ([]account, error)
	// commit makes deposits in one transaction. It reads each stored row back, since a trigger may have
	// changed it, and returns the last. It fails with errMoved if a row is at another version.
	commit(ctx context.Context, deposits []deposit) (account, error)
}

func (c *client) floor() floor {
	switch c.engine {
	case dburl.Postgres:
		return postgresFloor{c.pgx}
	case dburl.MySQL:
		return mysqlFloor{reads: c.hand(true).(mysqlHand).pool, batches: c.batches}
	default:
		return sqliteFloor{c.hand(true).(sqliteHand)}
	}
}

// A deposit adds 1 to an account, which is as it was read.
type deposit struct {
	account
	op, key []byte
	// storesKey is false for the rows of a work after its first.
	storesKey bool
}

func newDeposit(a account) deposit {
	op := random16()
	return deposit{account: a, op: op[:], key: []byte("k" + newKey()), storesKey: true}
}

// isWork reports whether deposits go into accounts 1 to n, and not all into one.
func isWork(deposits []deposit) bool { return deposits[0].ID != deposits[len(deposits)-1].ID }

// quietFloor reads a row, and commits an update of it.
func quietFloor(db *database) contender {
	return contender{floorName, db, 1, withKeyAudit, func(_ context.Context, c *client) (operation, error) {
		f := c.floor()
		return func(ctx context.Context, id int64) error {
			a, err := f.read(ctx, id)
			if err != nil {
				return err
			}
			return failure(f.commit(ctx, []deposit{newDeposit(a)}))
		}, nil
	}}
}

// hotFloor commits so many updates of one row at a time. It keeps the row between its commits, and
// reads it only if another contender has written it.
func hotFloor(db *database, updates int) contender {
	return contender{floorName, db, updates, withKeyAudit, func(ctx context.Context, c *client) (operation, error) {
		var (
			turn sync.Mutex
			kept account
		)
		f := c.floor()
		op := func(ctx context.Context, id int64) (err error) {
			turn.Lock()
			defer turn.Unlock()
			kept, err = f.commit(ctx, successive(kept, updates))
			if !errors.Is(err, errMoved) {
				return err
			}
			if kept, err = f.read(ctx, id); err != nil {
				return err
			}
			kept, err = f.commit(ctx, successive(kept, updates))
			return err
		}
		db.book(updates, withKeyAudit)
		return op, op(ctx, 1) // which prepares its statements
	}}
}

// successive returns deposits into one account, each of which starts from the one before.
func successive(a account, n int) []deposit {
	deposits := make([]deposit, n)
	for i := range deposits {
		deposits[i] = newDeposit(a)
		a.Balance++
		a.Version++
	}
	return deposits
}

// workFloor reads accounts 1 to n, and commits an update of each under one key.
func workFloor(db *database, n int) contender {
	return contender{floorName, db, n, withAudit, func(ctx context.Context, c *client) (operation, error) {
		f := c.floor()
		return warmed(ctx, db, n, func(ctx context.Context, rows int) error {
			accounts, err := f.readAll(ctx, rows)
			if err != nil {
				return err
			}
			first := newDeposit(accounts[0])
			deposits := []deposit{first}
			for _, a := range accounts[1:] {
				deposits = append(deposits, deposit{account: a, op: first.op, key: first.key})
			}
			return failure(f.commit(ctx, deposits))
		})
	}}
}

// The rest of this file is what the engines' floors share.

const (
	accountColumns = "id, owner, status, note, balance, version"
	selectAccounts = "SELECT " + accountColumns + " FROM accounts "
	updateAccount  = "UPDATE accounts SET balance = ?, version = version + 1 WHERE id = ? AND version = ?"
	// rowsInStatement is the most rows that occ puts into one statement.
	rowsInStatement = 128
)

// selectUncontested returns the query of floor.read. Now is the engine's clock in microseconds.
func selectUncontested(now string) string {
	return selectAccounts + `WHERE id = ? AND NOT EXISTS (SELECT 1 FROM occ_keys WHERE idem_key = ?)
		AND NOT EXISTS (SELECT 1 FROM occ_turns WHERE queue = ? AND expires_at >= ` + now + ")"
}

func readUncontested(ctx context.Context, db any, query string, id int64) (account, error) {
	key, queue := random16(), random16()
	return scanPlainAccount(queryRowOn(ctx, db, query, id, key[:], queue[:]))
}

func readAccounts(ctx context.Context, db any, query string, args ...any) (accounts []account, _ error) {
	err := queryOn(ctx, db, query, args, func(s scanner) error {
		a, err := scanPlainAccount(s)
		accounts = append(accounts, a)
		return err
	})
	return accounts, err
}

// scanPlainAccount is scanAccount without the cost of reflection.
func scanPlainAccount(s scanner) (a account, _ error) {
	err := s.Scan(&a.ID, &a.Owner, &a.Status, &a.Note, &a.Balance, &a.Version)
	return a, err
}

func (d deposit) updateArgs() []any { return []any{d.Balance + 1, d.ID, d.Version} }

// A record is a kind of row that a deposit inserts into one of occ's tables.
type record struct {
	into string
	// values has the parameters of one row, and ends where the clock is to follow.
	values string
	// args returns nil for a deposit that has no such row.
	args func(deposit) []any
}

var records = []record{
	{
		into:   "occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)",
		values: "?, ?, ?, '', ?, 86400000000 + ",
		args: func(d deposit) []any {
			if !d.storesKey {
				return nil
			}
			return []any{d.key, d.key[1:], d.op, d.Version + 1}
		},
	},
	{
		into: `occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model,
			reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)`,
		values: `?, 'accounts', ?, 'update', ?, ?, ?, ?, '', FALSE, 1, ?, '["balance"]', '', '', `,
		args: func(d deposit) []any {
			return []any{d.op, strconv.FormatInt(d.ID, 10), d.Version, d.Version + 1, actor.ID, actor.Model, d.key[1:]}
		},
	},
}

// eachInsert calls add with each statement that inserts the records of some deposits.
func eachInsert(deposits []deposit, now string, add func(query string, args ...any)) {
	for some := range slices.Chunk(deposits, rowsInStatement) {
		for _, r := range records {
			var (
				rows []string
				args []any
			)
			for _, d := range some {
				if own := r.args(d); own != nil {
					rows = append(rows, "("+r.values+now+")")
					args = append(args, own...)
				}
			}
			if len(rows) > 0 {
				add("INSERT INTO "+r.into+" VALUES "+strings.Join(rows, ", "), args...)
			}
		}
	}
}
