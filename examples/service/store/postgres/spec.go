// Package postgres is what sqlc and occ generate for the service's orders on one engine.
package postgres

// Spec lets package store choose among the engines.
var Spec = occOrderSpec
