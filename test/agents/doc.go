// Package agents tests the service example from outside Go: with a client on the official
// TypeScript MCP SDK, with one that is generated from its OpenAPI document, and with the manual's
// own curl commands.
package agents
