// Package sqlite is what sqlc and occ generate for the conformance suite on one driver.
package sqlite

// The specs, for the suite to convert to its own types.
var (
	AccountSpec = occAccountSpec
	ItemSpec    = occItemSpec
)
