package schema_test

import (
	"fmt"
	"strings"

	"github.com/occkit/occkit/schema"
)

// A migration tool of your own applies those that follow the format which the database has.
func ExampleMigrations() {
	migrations, err := schema.Migrations("postgresql")
	if err != nil {
		panic(err)
	}
	const applied = 2
	next := migrations[applied]
	fmt.Println(strings.Contains(next, "INSERT INTO occ_migrations (version) VALUES (3)"))
	// Output: true
}
