package mysql_test

import (
	"context"
	"crypto/tls"
	"database/sql"
	"log"
	"os"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/occ"
)

// The DSN is one such as app:secret@tcp(db:3306)/shop?parseTime=true.
func ExampleConnect() {
	ctx := context.Background()
	db, err := mysql.Connect(ctx, os.Getenv("MYSQL_DSN"), occ.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close() // which closes its pool too

	if err := db.Migrate(ctx); err != nil {
		log.Print(err)
	}
}

// This pool has a TLS config, reads the password anew for each connection, and holds up to 25 of them.
func ExampleConnectWith() {
	readPassword := gomysql.BeforeConnect(func(_ context.Context, config *gomysql.Config) error {
		password, err := os.ReadFile("/run/secrets/mysql")
		config.Passwd = string(password)
		return err
	})
	db, err := mysql.ConnectWith(context.Background(), os.Getenv("MYSQL_DSN"), occ.Config{}, mysql.PoolConfig{
		Driver: func(config *gomysql.Config) error {
			config.TLS = &tls.Config{MinVersion: tls.VersionTLS13}
			return config.Apply(readPassword)
		},
		Pool: func(pool *sql.DB) {
			pool.SetMaxOpenConns(25)
			pool.SetMaxIdleConns(25)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
}
