// Package ent is ent's client for the benchmark's table.
package ent

//go:generate go tool ent generate ./schema
//go:generate rm -r enttest hook
