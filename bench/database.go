package main

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ"
)

// The table as a service had it, and the migration that `occ adopt` wrote.
//
//go:embed store/schema
var migrations embed.FS

// writes says what a commit stores beside the account, and whether occ may share it.
type writes struct{ key, audit, oldValues, shared bool }

var (
	bare         = writes{}
	withAudit    = writes{audit: true}
	withKeyAudit = writes{key: true, audit: true}
	sharing      = writes{key: true, audit: true, shared: true}
	revertible   = writes{audit: true, oldValues: true}
)

// A database belongs to one trial. Every update adds 1 to a balance, and is
// booked here, so that verify can tell whether one was lost, doubled or skimped.
type database struct {
	engine
	url    string
	remove func(context.Context) error

	admin  *sql.DB
	client *client // the pools that the contenders share

	updates, reverts, keys, entries atomic.Int64
}

func (db *database) setUp(ctx context.Context, accounts int) (err error) {
	if db.admin, err = openAdmin(db.url); err != nil {
		return err
	}
	files, err := fs.Glob(migrations, "store/schema/"+db.name+"/*.sql")
	if err != nil {
		return err
	}
	for _, file := range files {
		script, err := migrations.ReadFile(file)
		if err != nil {
			return err
		}
		if err := execute(ctx, db.admin, string(script)); err != nil {
			return err
		}
	}
	const batch = 5000
	for first := 1; first <= accounts; first += batch {
		var rows []string
		for id := first; id < first+batch && id <= accounts; id++ {
			rows = append(rows, fmt.Sprintf("(%d, 'customer-%d', 'open', 'Pays by invoice, within thirty days.', 0, 1)", id, id))
		}
		insert := "INSERT INTO accounts (id, owner, status, note, balance, version) VALUES " + strings.Join(rows, ", ")
		if err := execute(ctx, db.admin, insert); err != nil {
			return err
		}
	}
	if db.client, err = connect(ctx, db.url, link{}); err != nil {
		return err
	}
	o, err := db.client.openOcc(ctx, occ.Config{})
	if err != nil {
		return err
	}
	return errors.Join(o.Migrate(ctx), o.Close())
}

// book records that n updates were reported as committed.
func (db *database) book(n int, w writes) {
	db.updates.Add(int64(n))
	if w.key {
		db.keys.Add(int64(n))
	}
	if w.audit {
		db.entries.Add(int64(n))
	}
}

// bookReverts records that n updates were reported as reverted.
func (db *database) bookReverts(n int) {
	db.reverts.Add(int64(n))
	db.entries.Add(int64(n))
}

var errWrongSum = errors.New("wrong sum")

func (db *database) verify(ctx context.Context) (err error) {
	for query, booked := range map[string]int64{
		"SELECT SUM(balance) FROM accounts":     db.updates.Load() - db.reverts.Load(),
		"SELECT SUM(version - 1) FROM accounts": db.updates.Load() + db.reverts.Load(),
		"SELECT COUNT(*) FROM occ_keys":         db.keys.Load(),
		"SELECT COUNT(*) FROM occ_audit":        db.entries.Load(),
	} {
		var found int64
		if err := db.admin.QueryRowContext(ctx, query).Scan(&found); err != nil {
			return err
		}
		if found != booked {
			err = errors.Join(err, fmt.Errorf("%w: %s gives %d, but the commits make %d", errWrongSum, query, found, booked))
		}
	}
	return err
}

func (db *database) drop(ctx context.Context) (err error) {
	if db.client != nil {
		err = db.client.close()
	}
	if db.admin != nil {
		err = errors.Join(err, db.admin.Close())
	}
	return errors.Join(err, db.remove(ctx))
}

// The shape of a filled audit trail.
const (
	entriesPerRow = 10
	actors        = 10
)

// fill gives each of the accounts a past of entriesPerRow keyed updates. The keys
// cover the range of newKey evenly, so that new ones land all over the index, and
// their order has nothing to do with their age. The oldest is 12 hours old, so
// none expires.
func (db *database) fill(ctx context.Context, accounts int) error {
	return db.fillWith(ctx, accounts, withKeyAudit)
}

// fillHistory is fill without the keys.
func (db *database) fillHistory(ctx context.Context, accounts int) error {
	return db.fillWith(ctx, accounts, withAudit)
}

func (db *database) fillWith(ctx context.Context, accounts int, w writes) error {
	const span = 12 * int64(time.Hour/time.Microsecond)
	total := int64(accounts * entriesPerRow)
	oldest, step := time.Now().UnixMicro()-span, span/total
	rowKey := "CONCAT(id, '')"
	rowBytes := map[string]string{
		postgres.name: "convert_to(id::text, 'UTF8')", mysql.name: rowKey, sqlite.name: "CAST(id AS BLOB)",
	}[db.name]

	for pass := range entriesPerRow {
		n := fmt.Sprintf("(id - 1 + %d)", pass*accounts)
		key := fmt.Sprintf(db.key, fmt.Sprintf("%s * %d", n, 1<<32/total))
		keys := fmt.Sprintf(`INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
			SELECT %s, %s, %s, %s, %d, %d + %s * 7919 %% %d * %d FROM accounts ORDER BY id`,
			key, fmt.Sprintf(db.random, 32), fmt.Sprintf(db.random, 16), rowBytes, pass+2, oldest+2*span, n, total, step)
		entries := fmt.Sprintf(`INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after,
				actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
			SELECT %s, 'accounts', %s, 'update', %d, %d, CONCAT('agent-', id %% %d), '%s', '', FALSE, 1, %s, '["balance"]', '', '',
				%d + %s * %d FROM accounts ORDER BY id`,
			fmt.Sprintf(db.random, 16), rowKey, pass+1, pass+2, actors, actor.Model, key, oldest, n, step)
		statements := []string{entries}
		if w.key {
			statements = append(statements, keys)
			db.keys.Add(int64(accounts))
		}
		if err := execute(ctx, db.admin, statements...); err != nil {
			return err
		}
	}
	db.entries.Add(total)
	return execute(ctx, db.admin, db.settle("occ_keys, occ_audit")...)
}

// age brings the accounts to where the past that fill stores would have left them.
func (db *database) age(ctx context.Context, accounts int) error {
	db.book(accounts*entriesPerRow, bare)
	update := fmt.Sprintf("UPDATE accounts SET balance = balance + %[1]d, version = version + %[1]d", entriesPerRow)
	return execute(ctx, db.admin, append([]string{update}, db.settle("accounts")...)...)
}

func execute(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.60s: %w", statement, err)
		}
	}
	return nil
}
