// Package postgres is what sqlc and occ generate for the conformance suite on one driver.
package postgres

// The specs, for the suite to convert to its own types.
var (
	AccountSpec = occAccountSpec
	ItemSpec    = occItemSpec
)
