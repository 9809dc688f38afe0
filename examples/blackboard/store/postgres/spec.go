// Package postgres is what sqlc and occ generate for the blackboard on one engine.
package postgres

// The specs let package store choose among the engines.
var (
	TaskSpec   = occTaskSpec
	BudgetSpec = occBudgetSpec
	LineSpec   = occLineSpec
)
