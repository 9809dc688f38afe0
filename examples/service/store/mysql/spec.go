// Package mysql is what sqlc and occ generate for the service's tables on one engine.
package mysql

// The specs let package store choose among the engines.
var (
	OrderSpec    = occOrderSpec
	CustomerSpec = occCustomerSpec
	TicketSpec   = occTicketSpec
	RefundSpec   = occRefundSpec
)
