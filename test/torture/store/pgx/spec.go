// Package pgx is what sqlc and occ generate for the torture test on one driver.
package pgx

// JobSpec is for the test to convert to its own types.
var JobSpec = occJobSpec
