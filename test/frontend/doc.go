// Package frontend tests HTTP and MCP together, on generated tables: across tenants,
// across replicas, and for their round trips.
package frontend
