package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/occ"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	pool, err := sql.Open("sqlite", filepath.Join(dir, "shop.db")+"?_pragma=journal_mode(WAL)")
	if err != nil {
		panic(err)
	}
	defer pool.Close()

	db, err := sqlite.Open(ctx, pool, occ.Config{})
	if err != nil {
		panic(err)
	}
	defer db.Close()

	fmt.Println(db.Migrate(ctx))
	// Output: <nil>
}
