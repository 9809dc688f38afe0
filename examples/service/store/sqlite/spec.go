// Package sqlite is what sqlc and occ generate for the service's orders on one engine.
package sqlite

// Spec lets package store choose among the engines.
var Spec = occOrderSpec
