package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/dialects/mysql/internal/batching"
	"github.com/occkit/occkit/occ/driver"
)

// pipeline implements sqldb.Pipeline, for a pool that Connect has opened.
type pipeline struct{}

func (pipeline) Run(ctx context.Context, db sqldb.DBTX, batch *sqldb.Batch) error {
	return batching.Run(ctx, db, batch)
}

func (pipeline) Begin(level sql.IsolationLevel) []string {
	if level == sql.LevelDefault {
		return []string{"START TRANSACTION"}
	}
	return []string{"SET TRANSACTION ISOLATION LEVEL " + strings.ToUpper(level.String()), "START TRANSACTION"}
}

func (pipeline) IsFailedCheck(err error) bool { return number(err) == overflow }

// SelectExactly has the server spell a FLOAT, or a DOUBLE(10, 2), as a plain DOUBLE. It would round
// the first to six digits, and the second to two places.
func (pipeline) SelectExactly(column driver.Column, name string) (expression string, convert func(any) any) {
	switch {
	case strings.HasPrefix(column.Type, "float"):
		return name + " * 1e0", toFloat32
	case strings.HasPrefix(column.Type, "double("):
		return name + " * 1e0", func(value any) any { return value }
	}
	return "", nil
}

// toFloat32 leaves a number that it would change, whose column must have been widened meanwhile.
func toFloat32(value any) any {
	if double, ok := value.(float64); ok && float64(float32(double)) == double {
		return float32(double)
	}
	return value
}

// probeBatches makes sure that a pool runs a batch up to its first failed check, and no further.
func probeBatches(ctx context.Context, pool *sql.DB) error {
	check := func(rows string) sqldb.Statement {
		query := statement.FailUnlessOne + "FROM (" + rows + ") probe"
		return sqldb.Statement{Query: statement.Query{SQL: query}, Wants: sqldb.ResultRows}
	}
	passes, fails := check("SELECT 1"), check("SELECT 1 UNION SELECT 2")
	batch := sqldb.Batch{Statements: []sqldb.Statement{passes, fails, passes}}
	err := batching.Run(ctx, pool, &batch)
	switch {
	case number(err) == overflow && batch.Answered == 1:
		return nil
	case err == nil:
		err = errors.New("a batch went on after a failure")
	case ctx.Err() != nil:
		return err
	}
	return fmt.Errorf("the pool cannot run batches, perhaps for a proxy or a hook that does not let them through: "+
		"use mysql.Open instead: %w", err)
}
