package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	pgstore "github.com/occkit/occkit/bench/store/postgres"
	sqlitestore "github.com/occkit/occkit/bench/store/sqlite"
	sqlitebooks "github.com/occkit/occkit/gen/sqlite"
)

// A floor sends only the statements that occ's guarantee needs, prepared, with none of its code
// around them. No tuning of occ can make it faster than its floor.

// groupSize is the number of updates in a shared commit: half of the workers decide while the others commit.
const groupSize = hotWorkers / 2

// floors races occ and its floor against the peer, in the loads whose targets it has trouble with.
func floors(ctx context.Context, t *trial) error {
	if t.server.name == mysql.name {
		return nil
	}
	oneRow := race{schedule: t.size.contended, workers: hotWorkers, rows: 1}
	if t.server.name == postgres.name {
		return t.raceFloor(ctx, "shared commits", oneRow, sharing, forUpdate, groupSize, postgresGroups)
	}
	quiet := race{schedule: t.size.serial, workers: 1, rows: quietRows}
	return errors.Join(
		t.raceFloor(ctx, "quiet", quiet, withKeyAudit, usual, 1, sqliteUpdates),
		t.raceFloor(ctx, "one row", oneRow, withKeyAudit, forUpdate, 1, sqliteGroups),
		t.raceFloor(ctx, "shared commits", oneRow, sharing, forUpdate, groupSize, sqliteGroups),
	)
}

// A floorFunc returns a floor's operation, which makes so many updates.
type floorFunc func(c *client, updates int) operation

func (t *trial) raceFloor(ctx context.Context, name string, r race, w writes, peer method, updates int, floor floorFunc) error {
	db, err := t.database(ctx, r.rows)
	if err != nil {
		return err
	}
	bare := contender{"floor", db, updates, withKeyAudit, func(ctx context.Context, c *client) (operation, error) {
		op := floor(c, updates)
		db.book(updates, withKeyAudit)
		return op, op(ctx, 1) // which prepares its statements
	}}
	scores, err := r.run(ctx, withOcc(db, w), bare, byHand("by hand", db, peer, withKeyAudit))
	if err != nil {
		return err
	}
	table := t.table("Load", "Contender", "Time for an update", "Speed over the peer")
	speeds := make([]sample, len(scores))
	for i, s := range scores {
		for round := range s.seconds {
			s.seconds[round] /= float64(s.updates)
		}
		speeds[i] = scores[2].seconds.over(s.seconds)
		table.add(name, s.name, duration(s.seconds.median()), speeds[i].String())
	}
	t.check(true, "%s %.2f, floor %.2f", name, speeds[0].median(), speeds[1].median())
	return nil
}

type sqliteHand = handwritten[sqlitestore.Account, sqlitebooks.OccKey, sqlDBTX]

// getUnlessContested reads a row outside any transaction, since no lock may be held while a decision runs.
const getUnlessContested = `SELECT id, owner, status, note, balance, version FROM accounts WHERE id = ?
	AND NOT EXISTS (SELECT 1 FROM occ_keys WHERE idem_key = ?)
	AND NOT EXISTS (SELECT 1 FROM occ_turns WHERE queue = ? AND expires_at >= CAST(unixepoch('subsec') * 1e6 AS INTEGER))`

// sqliteUpdates is the floor of a quiet update.
func sqliteUpdates(c *client, _ int) operation {
	h := c.hand(true).(sqliteHand)
	return func(ctx context.Context, id int64) error {
		var a account
		key, queue := random16(), random16()
		row := h.pool.QueryRowContext(ctx, getUnlessContested, id, key[:], queue[:])
		if err := row.Scan(&a.ID, &a.Owner, &a.Status, &a.Note, &a.Balance, &a.Version); err != nil {
			return err
		}
		return h.transact(ctx, func(tx sqlDBTX) error { return depositAndRead(ctx, h, tx, &a) })
	}
}

// sqliteGroups is the floor on one row. Each update starts from the row that the one before has read back.
func sqliteGroups(c *client, updates int) operation {
	h := c.hand(true).(sqliteHand)
	return inTurn(h.accounts(h.pool).GetAccount, func(ctx context.Context, a *account) error {
		return h.transact(ctx, func(tx sqlDBTX) error {
			for range updates {
				if err := depositAndRead(ctx, h, tx, a); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// depositAndRead writes an account with its audit entry and its key, and reads what is stored. A
// trigger may have changed that.
func depositAndRead(ctx context.Context, h sqliteHand, tx sqlDBTX, a *account) error {
	key, op := []byte("k"+newKey()), random16()
	if err := h.deposit(ctx, tx, *a, op[:], key[1:]); err != nil {
		return err
	}
	stored, err := h.accounts(tx).GetAccount(ctx, a.ID)
	if err != nil {
		return err
	}
	*a = account(stored)
	return h.books(tx).InsertKey(ctx, key, key[1:], op[:], []byte{}, a.Version, (24 * time.Hour).Microseconds())
}

// inTurn returns an operation whose calls commit one at a time. It keeps the row between them, and reads
// it only if another contender has written it.
func inTurn[Row ~account](get func(context.Context, int64) (Row, error), commit func(context.Context, *account) error) operation {
	var (
		turn sync.Mutex
		kept account
	)
	return func(ctx context.Context, id int64) error {
		turn.Lock()
		defer turn.Unlock()
		if err := commit(ctx, &kept); !errors.Is(err, errMoved) {
			return err
		}
		row, err := get(ctx, id)
		if err != nil {
			return err
		}
		kept = account(row)
		return commit(ctx, &kept)
	}
}

// postgresGroups is the floor of shared commits. A group takes two round trips, since its stored rows
// are judged before it commits.
func postgresGroups(c *client, updates int) operation {
	const now = "(date_part('epoch', statement_timestamp()) * 1e6)::bigint"
	keys := insertOf(updates, "occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)", "?, ?, ?, '', ?, "+now+" + 86400000000")
	entries := insertOf(updates, `occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model,
		reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)`,
		`?, 'accounts', ?, 'update', ?, ?, ?, ?, '', FALSE, 1, ?, '["balance"]', '', '', `+now)

	return inTurn(pgstore.New(c.pgx).GetAccount, func(ctx context.Context, a *account) error {
		conn, err := c.pgx.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()

		var writes, records pgx.Batch
		var keyArgs, entryArgs []any
		writes.Queue("BEGIN")
		for n := range int64(updates) {
			version, key, op := a.Version+n, []byte("k"+newKey()), random16()
			writes.Queue(updateReturning, a.Balance+n+1, a.ID, version).QueryRow(func(row pgx.Row) error {
				return row.Scan(&a.ID, &a.Owner, &a.Status, &a.Note, &a.Balance, &a.Version)
			})
			keyArgs = append(keyArgs, key, key[1:], op[:], version+1)
			entryArgs = append(entryArgs, op[:], strconv.FormatInt(a.ID, 10), version, version+1, actor.ID, actor.Model, key[1:])
		}
		err = conn.SendBatch(ctx, &writes).Close()
		if errors.Is(err, pgx.ErrNoRows) {
			_, err = conn.Exec(ctx, "ROLLBACK")
			return errors.Join(errMoved, err)
		}
		if err != nil {
			return err
		}
		records.Queue(keys, keyArgs...)
		records.Queue(entries, entryArgs...)
		records.Queue("COMMIT")
		return conn.SendBatch(ctx, &records).Close()
	})
}

const updateReturning = `UPDATE accounts SET balance = $1, version = version + 1 WHERE id = $2 AND version = $3
	RETURNING id, owner, status, note, balance, version`

// insertOf returns PostgreSQL's INSERT of so many rows.
func insertOf(rows int, into, values string) string {
	list := strings.Repeat("("+values+"), ", rows)
	return postgres.spell(fmt.Sprintf("INSERT INTO %s VALUES %s", into, strings.TrimSuffix(list, ", ")))
}
