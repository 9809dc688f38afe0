package dburl

import (
	"context"
	"database/sql"

	"github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/occ"
)

// Connect opens the engine's dialect on a pool from Open.
func (s Source) Connect(ctx context.Context, pool *sql.DB, config occ.Config) (*occ.DB, error) {
	switch s.Engine {
	case Postgres:
		return postgres.OpenSQL(ctx, pool, config)
	case MySQL:
		return mysql.Open(ctx, pool, config)
	default:
		return sqlite.Open(ctx, pool, config)
	}
}
