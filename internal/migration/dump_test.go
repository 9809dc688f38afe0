package migration_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
)

// sendWhole sends statements to MySQL as one query, as golang-migrate and dbmate send a file.
func (a adopted) sendWhole(statements ...string) {
	a.Helper()
	pool := dbtest.Open(a.T, a.url+"?multiStatements=true")
	dbtest.Exec(a.T, pool, strings.Join(statements, "\n\n"))
}

// mysqldump puts a trigger in a comment that the server runs, where a last semicolon does not parse.
func TestMySQLStoresNoTriggerWithALastSemicolon(t *testing.T) {
	eachAdopted(t, func(a adopted) {
		if a.engine != dburl.MySQL {
			a.Skip("only MySQL stores the semicolon")
		}
		a.sendWhole(slices.Concat(a.script.Down, a.script.Column, a.script.Guards)...)
		rows, err := catalog.SQL(a.db)(a.Context(),
			"SELECT trigger_name, action_statement FROM information_schema.triggers WHERE trigger_schema = DATABASE()")
		if err != nil || len(rows) == 0 {
			a.Fatalf("got %d triggers and %v", len(rows), err)
		}
		for _, row := range rows {
			if strings.HasSuffix(row[1], ";") {
				a.Errorf("the body of %s ends in a semicolon", row[0])
			}
		}
		a.sees(a.watch(), a.whole())
	})
}

// A copy that is restored under another name must not write to the original.
func TestTheBodiesOfMySQLsTriggersNameNoDatabase(t *testing.T) {
	const ddl = "CREATE TABLE billing.items (id INTEGER PRIMARY KEY, version INTEGER NOT NULL)"
	table := project.Table{Schema: "billing", Name: "items", Key: []string{"id"}, Column: "version", Existing: true}
	for _, statement := range script(t, dburl.MySQL, ddl, table, false).Guards {
		_, body, _ := strings.Cut(statement, "FOR EACH ROW")
		if strings.Contains(body, "billing") {
			t.Errorf("a body names the database:\n%s", statement)
		}
	}
}
