package main

import (
	"context"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	gormsqlite "gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/occkit/occkit/bench/ent"
	entaccount "github.com/occkit/occkit/bench/ent/account"
	"github.com/occkit/occkit/internal/dburl"
)

type gormAccount account

func (gormAccount) TableName() string { return "accounts" }

// withGORM follows https://gorm.io/docs/performance.html. It also spares GORM its
// logger, the ORDER BY of First, and the hooks of Updates.
func withGORM(db *database) contender {
	return contender{"GORM", db, 1, bare, func(_ context.Context, c *client) (operation, error) {
		dialector := map[dburl.Engine]gorm.Dialector{
			dburl.Postgres: gormpostgres.New(gormpostgres.Config{Conn: c.orm}),
			dburl.MySQL:    gormmysql.New(gormmysql.Config{Conn: c.orm}),
			dburl.SQLite:   gormsqlite.New(gormsqlite.Config{Conn: c.orm}),
		}[c.engine]
		orm, err := gorm.Open(dialector, &gorm.Config{SkipDefaultTransaction: true, PrepareStmt: true, Logger: logger.Discard})
		return func(ctx context.Context, id int64) error {
			session := orm.WithContext(ctx)
			var a gormAccount
			if err := session.Take(&a, id).Error; err != nil {
				return err
			}
			res := session.Model(&a).Where("version = ?", a.Version).
				UpdateColumns(map[string]any{"balance": a.Balance + 1, "version": a.Version + 1})
			return oneRow(res.RowsAffected, res.Error)
		}, err
	}}
}

// withEnt follows ent's article "Database Locking Techniques with Ent". Update with
// a predicate is one statement, where UpdateOne adds a transaction and a read.
func withEnt(db *database) contender {
	return contender{"ent", db, 1, bare, func(_ context.Context, c *client) (operation, error) {
		name := map[dburl.Engine]string{
			dburl.Postgres: dialect.Postgres, dburl.MySQL: dialect.MySQL, dburl.SQLite: dialect.SQLite,
		}[c.engine]
		accounts := ent.NewClient(ent.Driver(entsql.OpenDB(name, c.orm))).Account
		return func(ctx context.Context, id int64) error {
			a, err := accounts.Get(ctx, id)
			if err != nil {
				return err
			}
			n, err := accounts.Update().Where(entaccount.ID(id), entaccount.Version(a.Version)).
				SetBalance(a.Balance + 1).SetVersion(a.Version + 1).Save(ctx)
			return oneRow(int64(n), err)
		}, nil
	}}
}
