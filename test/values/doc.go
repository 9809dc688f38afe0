// Package values tests that a value of each column type arrives whole, through Go, HTTP and
// MCP. Its store is what sqlc and `occ adopt` make of one table with a column of every type.
package values
