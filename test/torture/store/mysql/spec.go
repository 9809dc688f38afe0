// Package mysql is what sqlc and occ generate for the torture test on one driver.
package mysql

// JobSpec is for the test to convert to its own types.
var JobSpec = occJobSpec
