// Package agents tests the service example from outside Go: with a client on the
// official TypeScript MCP SDK, and with the manual's own curl commands.
package agents
