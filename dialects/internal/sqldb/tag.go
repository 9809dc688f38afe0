package sqldb

import (
	"context"
	"database/sql"
)

// withTag returns a DBTX that ends each statement with a tag from Engine.Tag.
func withTag(db DBTX, tag string) DBTX {
	if tag == "" {
		return db
	}
	return tagged{db, tag}
}

type tagged struct {
	DBTX
	tag string
}

func (t tagged) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return t.DBTX.ExecContext(ctx, query+t.tag, args...)
}

func (t tagged) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.DBTX.QueryContext(ctx, query+t.tag, args...)
}

func (t tagged) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return t.DBTX.QueryRowContext(ctx, query+t.tag, args...)
}
