package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/occ"
)

// The URL is one such as postgres://app:secret@db/shop.
func ExampleOpen() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		panic(err)
	}
	defer pool.Close()

	db, err := postgres.Open(ctx, pool, occ.Config{})
	if err != nil {
		panic(err)
	}
	defer db.Close()

	if err := db.Migrate(ctx); err != nil {
		log.Print(err)
	}
}
