// Package mysql is what sqlc and occ generate for the service's orders on one engine.
package mysql

// Spec lets package store choose among the engines.
var Spec = occOrderSpec
