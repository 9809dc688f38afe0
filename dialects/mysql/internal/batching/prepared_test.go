package batching

import (
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
)

func TestAConnectionKeepsTheStatementsThatItUsedLast(t *testing.T) {
	eachServer(t, func(t *testing.T, config *mysql.Config) {
		db := connect(t, config)
		counter := func(name string) (n int) {
			must(t, db.QueryRowContext(t.Context(), "SHOW SESSION STATUS LIKE '"+name+"'").Scan(&name, &n))
			return n
		}
		run := func(query string) {
			_, err := db.ExecContext(t.Context(), query, 1)
			must(t, err)
		}
		const others = 2 * cacheSize
		for n := range others {
			run("DO ?")
			run(fmt.Sprint("DO ? + ", n))
		}
		// The server also counts a statement that it prepares again by itself, as for another type of parameter.
		prepared := counter("Com_stmt_prepare") - counter("Com_stmt_reprepare")
		closed := counter("Com_stmt_close")
		if prepared != 1+others || prepared-closed != cacheSize {
			t.Errorf("%d statements were prepared, and %d closed", prepared, closed)
		}
	})
}

func TestAStatementIsNotKeptForAnotherDatabase(t *testing.T) {
	eachServer(t, func(t *testing.T, config *mysql.Config) {
		db := connect(t, config)
		exec(t, db, "CREATE TABLE only_here (id int)")
		const query = "DELETE FROM only_here WHERE id = ?"
		_, err := db.ExecContext(t.Context(), query, 1)
		must(t, err)
		exec(t, db, "/* for a tenant */ use information_schema")
		if _, err := db.ExecContext(t.Context(), query, 1); err == nil {
			t.Error("it ran in the database in which it was prepared")
		}
	})
}
