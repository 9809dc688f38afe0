//go:build unix

package torture

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
	"github.com/occkit/occkit/test/torture/history"
)

type table struct {
	project.Table
	ddl string
}

// The tables before adoption, with the columns of the conformance suite's, whose generated
// code the clients use. `occ adopt` guards a version column that it adds in one way and
// one that exists in another, so there is a table of each kind.
var tables = []table{
	{project.Table{Name: "accounts", Key: []string{"id"}, Column: "version"}, `CREATE TABLE accounts (
		id BIGINT NOT NULL PRIMARY KEY,
		name VARCHAR(100) NOT NULL UNIQUE,
		status VARCHAR(100) NOT NULL DEFAULT 'new',
		owner VARCHAR(100) NOT NULL DEFAULT '',
		balance BIGINT NOT NULL,
		beat BIGINT NOT NULL DEFAULT 0,
		note VARCHAR(100)
	);`},
	{project.Table{Name: "items", Key: []string{"account_id", "name"}, Column: "version", Existing: true}, `CREATE TABLE items (
		account_id BIGINT NOT NULL,
		name VARCHAR(100) NOT NULL,
		amount BIGINT NOT NULL,
		version BIGINT NOT NULL DEFAULT 1,
		PRIMARY KEY (account_id, name)
	);`},
}

// The jobs are the test's own. Their trigger stores something else than a decision proposes.
var (
	jobsTable = project.Table{Name: "jobs", Key: []string{"id"}, Column: "version", Existing: true}
	jobsDDL   = map[dburl.Engine]string{dburl.Postgres: "postgres.sql", dburl.MySQL: "mysql.sql", dburl.SQLite: "sqlite.sql"}
	jobsCap   = map[dburl.Engine]string{
		dburl.Postgres: `CREATE FUNCTION cap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.balance := least(NEW.balance, %d); RETURN NEW; END';
			CREATE TRIGGER cap BEFORE UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION cap()`,
		dburl.MySQL: "CREATE TRIGGER cap BEFORE UPDATE ON jobs FOR EACH ROW SET NEW.balance = LEAST(NEW.balance, %d)",
		dburl.SQLite: `CREATE TRIGGER cap AFTER UPDATE ON jobs WHEN NEW.balance > %d
			BEGIN UPDATE jobs SET balance = %[1]d WHERE id = NEW.id; END`,
	}
)

// createBanks makes the tables, and adopts them with the migration of `occ adopt`.
func (r *run) createBanks(n int) {
	ddl, err := os.ReadFile(filepath.Join("store", "schema", jobsDDL[r.engine]))
	r.must(err)
	for _, table := range append([]table{{jobsTable, string(ddl)}}, tables...) {
		schema := sqlscan.Schema{Engine: r.engine}
		schema.Read("schema.sql", table.ddl)
		script, err := migration.NewScript(project.Located{Table: table.Table, Def: schema.Tables[0]}, false)
		r.must(err)
		dbtest.Exec(r, r.db, table.ddl)
		dbtest.Exec(r, r.db, script.Column...)
		dbtest.Exec(r, r.db, script.Guards...)
	}
	dbtest.Exec(r, r.db, fmt.Sprintf(jobsCap[r.engine], history.JobLimit), "CREATE TABLE outbox (message VARCHAR(400) NOT NULL)",
		"CREATE TABLE closings (review VARCHAR(32) NOT NULL, state VARCHAR(20) NOT NULL)",
		fmt.Sprintf("INSERT INTO accounts (id, name, balance) VALUES (0, '%s', 0)", takenName))
	for bank := range n {
		for slot, balance := range map[int]int64{0: 100, 1: 100, 2: 100, history.Spare: 0, history.FirstHold: 30, history.Job: 180} {
			dbtest.Exec(r, r.db, "INSERT"+place{bank, slot}.into(balance))
		}
	}
	r.Initial = r.readBanks(n)
}

func (r *run) readBanks(n int) []history.Bank {
	banks := make([]history.Bank, n)
	for bank := range banks {
		for slot := range history.Slots {
			row, err := readRow(r.Context(), r.db, place{bank, slot})
			r.must(err)
			banks[bank][slot] = row
		}
	}
	return banks
}

func readRow(ctx context.Context, db interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}, p place,
) (row history.Row, err error) {
	var doc []byte
	err = db.QueryRowContext(ctx, p.query()).Scan(&row.Version, &row.Balance, &row.Status, &row.Label, &row.Beat, &row.Runs, &doc)
	if row.Doc = members(doc); errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return row, err
}

// readOutcome completes the history with plain SQL, so that occ is no witness for itself
// beyond what it stored.
func (r *run) readOutcome() {
	r.Final = r.readBanks(len(r.Initial))

	places := map[string]place{}
	for bank := range r.Initial {
		for slot := range history.Slots {
			p := place{bank, slot}
			places[p.table()+" "+p.auditKey()] = p
		}
	}
	var (
		w                           history.Write
		table, key, model, reviewer string
	)
	// A tenant's touch of a guard leaves a notice beside its entry. That has no commit's id, and is no write.
	const isEntry = "length(op_id) > 4"
	r.each("SELECT table_name, row_key, operation, version_before, version_after, model, reviewer FROM occ_audit WHERE "+isEntry, func() {
		w.Tenant = ""
		if scoped, ok := strings.CutPrefix(table, "\x1ft"); ok {
			w.Tenant, table, _ = strings.Cut(scoped, "\x1f")
		}
		p, known := places[table+" "+key]
		id, err := strconv.Atoi(cmp.Or(reviewer, model))
		if w.Call, w.Bank, w.Slot = id, p.bank, p.slot; !known || err != nil {
			w.Call = -1
		}
		r.Writes = append(r.Writes, w)
	}, &table, &key, &w.Op, &w.Before, &w.After, &model, &reviewer)

	var data []byte
	r.each("SELECT message FROM outbox", func() {
		r.must(json.Unmarshal(data, &w))
		r.Writes = append(r.Writes, w)
	}, &data)

	var state string
	r.Reviews = map[string]string{}
	r.each("SELECT id, state FROM occ_reviews", func() { r.Reviews[hex.EncodeToString(data)] = state }, &data, &state)

	var id string
	r.Closings = map[string][]string{}
	r.each("SELECT review, state FROM closings", func() { r.Closings[id] = append(r.Closings[id], state) }, &id, &state)
}

// each calls fn after it has scanned each row of a query.
func (r *run) each(query string, fn func(), into ...any) {
	rows, err := r.db.QueryContext(r.Context(), query)
	r.must(err)
	defer rows.Close()
	for rows.Next() {
		r.must(rows.Scan(into...))
		fn()
	}
	r.must(rows.Err())
}

// withWriteLock runs fn while it holds SQLite's one write lock.
func (r *run) withWriteLock(fn func()) error {
	tx, err := r.db.BeginTx(r.Context(), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err = tx.ExecContext(r.Context(), "DELETE FROM outbox WHERE 0"); err == nil {
		fn()
	}
	return err
}
