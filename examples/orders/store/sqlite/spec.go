// Package sqlite is what sqlc and occ generate for the examples' orders on one engine.
package sqlite

// Spec lets package store choose among the engines.
var Spec = occOrderSpec
