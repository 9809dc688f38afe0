// Package sqlite is what sqlc and occ generate for the review page's tests on one engine.
package sqlite

// The specs, for the tests to convert to their own types.
var (
	OrderSpec = occOrderSpec
	VaultSpec = occVaultSpec
)
