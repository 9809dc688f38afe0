package catalog

// A MySQL user without the TRIGGER privilege cannot read triggers, and most services have such
// a user. The defaults and comments that the migration leaves prove nothing, since a dump keeps
// them when it leaves the triggers out. So this file makes an update, and rolls it back.

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A verdict is what an update has shown about the trigger that should raise the version.
type verdict int

const (
	untested verdict = iota // there was no row to try, or the server would not update it
	raised
	notRaised
	definerMissing
)

// checkMySQLHidden judges triggers that this user may not read. Whatever stays unproven sets
// MayMissWrites, so that occ compares rows and does not rely on the version alone.
func (in *inspector) checkMySQLHidden(ctx context.Context) error {
	if err := in.checkMySQLLastStep(ctx); err != nil || in.Problem != "" {
		return err
	}
	result, err := in.tryUpdate(ctx)
	if err != nil {
		return err
	}
	hasUsualNames, err := in.mysqlHasName(ctx, "update")
	if err != nil {
		return err
	}
	switch {
	case result == definerMissing:
		in.reportProblem("one of its triggers runs as an account that no longer exists, so writes fail: %s", recreateAsLastingUser)
	case result == notRaised:
		in.reportOutdated("an update did not raise its version, so its triggers are missing, as after a dump without them")
	case result == untested && !hasUsualNames:
		in.reportOutdated("this user sees no triggers, and there is none called %s (if it has another name, grant TRIGGER)", OwnName(in.name, "update"))
	case !in.StartsAtClock && hasUsualNames:
		err = in.checkMySQLHiddenRecreation(ctx)
	}
	remembersDeleted := in.StartsAtClock || hasUsualNames
	in.MayMissWrites = in.Problem == "" && (result != raised || !remembersDeleted)
	return err
}

// checkMySQLLastStep reads what the migration does after it has made the triggers: it sets the
// clock default, or the comment of the table of deleted rows, which holds the gap.
func (in *inspector) checkMySQLLastStep(ctx context.Context) error {
	if in.StartsAtClock {
		return nil
	}
	deleted := OwnName(in.name, "deleted")
	rows, err := in.query(ctx, `SELECT table_comment FROM information_schema.tables WHERE `+mysqlTable, in.schema, deleted)
	if err != nil {
		return err
	}
	comment := strings.Join(slices.Concat(rows...), "")
	if len(rows) > 0 && comment == "" { // from before that step existed
		in.RecreationGap = 1
		return nil
	}
	if _, err := fmt.Sscanf(comment, "occ: leap %d", &in.RecreationGap); err != nil {
		in.reportOutdated("this user sees no triggers, and no sign that their migration came to its end (the clock default, or a table %s that it may read)", deleted)
	}
	return nil
}

// checkMySQLHiddenRecreation looks for the triggers that remember deleted rows.
func (in *inspector) checkMySQLHiddenRecreation(ctx context.Context) error {
	for _, role := range []string{"delete", "insert", "replace", "move"} {
		exists, err := in.mysqlHasName(ctx, role)
		switch {
		case err != nil:
			return err
		case !exists && role == "move":
			in.RecreationGap = min(in.RecreationGap, 1)
		case !exists:
			in.reportMissing(role)
		}
	}
	return nil
}

// mysqlHasName reports whether a trigger has the name that occ gives to a role. The server
// says that there is no such trigger before it asks for a privilege.
func (in *inspector) mysqlHasName(ctx context.Context, role string) (bool, error) {
	refusal, err := mysqlRefusal(ctx, in.query, "SHOW CREATE TRIGGER "+mysqlName(in.schema, OwnName(in.name, role)))
	return refusal != mysqlNoTrigger, err
}

// tryUpdate sets the version of some row to itself, sees whether it rises, and rolls back.
func (in *inspector) tryUpdate(ctx context.Context) (verdict, error) {
	tx, rollBack, err := beginProbe(ctx, in.prober)
	if tx == nil {
		return untested, err
	}
	result, err := in.updateAnyRow(ctx, SQL(tx))
	refusal := mysqlErrorNumber(err)
	switch {
	case refusal == mysqlNoDefiner:
		return definerMissing, rollBack()
	case refusal != 0: // such as a read-only server, or a trigger of the user's that forbids it
		return untested, rollBack()
	}
	return result, errors.Join(err, rollBack())
}

// beginProbe begins a transaction on q, or a savepoint if q is one. It returns nil if it can do neither.
func beginProbe(ctx context.Context, q Querier) (tx *sql.Tx, rollBack func() error, err error) {
	switch q := q.(type) {
	case *sql.Tx:
		if _, err := q.ExecContext(ctx, "SAVEPOINT occ_probe"); err != nil {
			return nil, nil, err
		}
		return q, func() error {
			_, err := q.ExecContext(context.WithoutCancel(ctx), "ROLLBACK TO SAVEPOINT occ_probe")
			return err
		}, nil
	case interface {
		BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
	}:
		// At this level a locking read leaves the gaps around its row free.
		tx, err := q.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return nil, nil, err
		}
		return tx, tx.Rollback, nil
	}
	return nil, nil, nil
}

// updateAnyRow is the update of tryUpdate. It passes over rows that others have locked.
func (in *inspector) updateAnyRow(ctx context.Context, query Query) (verdict, error) {
	table, version := mysqlName(in.schema, in.name), mysqlName("", in.version)
	var keyColumns []string
	for _, column := range in.key {
		keyColumns = append(keyColumns, mysqlName("", column))
	}
	rows, err := query(ctx, fmt.Sprintf("SELECT %s, %s FROM %s LIMIT 1 FOR UPDATE SKIP LOCKED", version, strings.Join(keyColumns, ", "), table))
	if err != nil || len(rows) == 0 {
		return untested, err
	}
	before := rows[0][0]
	var key []any
	for _, part := range rows[0][1:] {
		key = append(key, part)
	}
	where := " WHERE " + strings.Join(keyColumns, " = ? AND ") + " = ?"

	// A key of some types, such as FLOAT, does not find its row again as text.
	read := "SELECT " + version + " FROM " + table + where + " FOR UPDATE SKIP LOCKED"
	rows, err = query(ctx, read, key...)
	if err != nil || len(rows) != 1 || rows[0][0] != before {
		return untested, err
	}
	if _, err := query(ctx, "UPDATE "+table+" SET "+version+" = "+version+where, key...); err != nil {
		return untested, err
	}
	rows, err = query(ctx, read, key...)
	switch {
	case err != nil || len(rows) != 1:
		return untested, err
	case rows[0][0] == before:
		return notRaised, nil
	}
	return raised, nil
}
