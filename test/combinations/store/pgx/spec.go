// Package pgx is what sqlc and occ generate for the test of combinations on one driver.
package pgx

// The specs are for the test to convert to the one row type that it uses on every driver.
var (
	AccountSpec = occAccountSpec
	ItemSpec    = occItemSpec
)
