package page

import (
	"os"

	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dbtest/adopted"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/page/store/mysql"
	"github.com/occkit/occkit/test/page/store/postgres"
	"github.com/occkit/occkit/test/page/store/sqlite"
)

// What sqlc generates differs among the engines only in its package, and between the
// tables orders and vault only in its name.
type (
	Order = postgres.Order
	DBTX  = postgres.DBTX

	orderSpec = occ.Spec[Order, int64, DBTX]
)

// schema returns the statement that creates orders or vault.
func (s *shop) schema(table string) string {
	name := string(s.engine)
	if s.engine == dburl.Postgres {
		name = "postgres"
	}
	text, err := os.ReadFile("store/schema/" + name + "_" + table + ".sql")
	s.must(err)
	return string(text)
}

// create makes orders or vault, runs the inserts, and adopts the table as `occ adopt` does
// by default. The rows that were inserted stay at version 1.
func (s *shop) create(table string, inserts ...string) {
	s.Helper()
	s.sql(s.schema(table))
	s.sql(inserts...)
	s.sql(adopted.Triggers(s, s.engine, s.schema(table), table, "id")...)
}

func (s *shop) orderSpec() orderSpec {
	switch s.engine {
	case dburl.MySQL:
		return anyengine.Spec[Order, int64, DBTX](mysql.OrderSpec())
	case dburl.SQLite:
		return anyengine.Spec[Order, int64, DBTX](sqlite.OrderSpec())
	}
	return postgres.OrderSpec()
}

func (s *shop) vaultSpec() orderSpec {
	switch s.engine {
	case dburl.MySQL:
		return anyengine.Spec[Order, int64, DBTX](mysql.VaultSpec())
	case dburl.SQLite:
		return anyengine.Spec[Order, int64, DBTX](sqlite.VaultSpec())
	}
	return anyengine.Spec[Order, int64, DBTX](postgres.VaultSpec())
}
