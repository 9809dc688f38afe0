// Package mysql is what sqlc and occ generate for the review page's tests on one engine.
package mysql

// The specs, for the tests to convert to their own types.
var (
	OrderSpec = occOrderSpec
	VaultSpec = occVaultSpec
)
