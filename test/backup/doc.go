// Package backup tests what operators do to an adopted database: dumps, restores and
// online schema changes. It runs the occ command, the migration tools and each engine's
// own clients, as they would.
package backup
