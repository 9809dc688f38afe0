package batching

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/internal/statement"
)

func TestNothingRunsAfterAStatementThatFails(t *testing.T) {
	const duplicate = 1062
	insert := func(id int, padding string, wants sqldb.Answer) sqldb.Statement {
		query := statement.Query{SQL: "INSERT INTO steps VALUES (?, ?)", Args: []any{id, padding}}
		return sqldb.Statement{Query: query, ColumnTypes: []string{"int", "text"}, Wants: wants}
	}
	eachServer(t, func(t *testing.T, config *mysql.Config) {
		config.MaxAllowedPacket = 4096
		db := connect(t, config)
		exec(t, db, "CREATE TABLE steps (id int PRIMARY KEY, padding text)")
		exec(t, db, "INSERT INTO steps VALUES (0, '')")

		// The batch is one text, is cut after every second statement, or has each of them prepared.
		for _, size := range []int{0, 900, 3000} {
			padding := strings.Repeat("x", size)
			for _, wants := range []sqldb.Answer{sqldb.NoAnswer, sqldb.AffectedRows} {
				for failing := range 4 {
					var batch sqldb.Batch
					for place := range 4 {
						batch.Statements = append(batch.Statements, insert(place+1, padding, wants))
					}
					batch.Statements[failing] = insert(0, padding, wants)
					batch.Statements = append(batch.Statements, sqldb.Statement{Query: statement.Query{SQL: "COMMIT"}})

					exec(t, db, "START TRANSACTION")
					err := Run(t.Context(), db, &batch)
					var inserted, committed int
					must(t, db.QueryRowContext(t.Context(), "SELECT COUNT(*) - 1 FROM steps").Scan(&inserted))
					exec(t, db, "ROLLBACK")
					must(t, db.QueryRowContext(t.Context(), "SELECT COUNT(*) - 1 FROM steps").Scan(&committed))

					where := fmt.Sprintf("size %d, answer %d, place %d", size, wants, failing)
					if number(err) != duplicate || inserted != failing || committed != 0 {
						t.Fatalf("%s: %v, with %d rows inserted and %d committed", where, err, inserted, committed)
					}
					if failing < batch.Answered || failing >= batch.Sent {
						t.Errorf("%s: it lies outside of %d answered and %d sent", where, batch.Answered, batch.Sent)
					}
				}
			}
		}
	})
}
