// Package batching wraps the connections of go-sql-driver/mysql so that a batch of statements takes
// one round trip, and nothing else about them changes.
//
// The driver cannot pipeline. With its setting multiStatements, one text may hold several statements,
// but a text has no parameters. That brings two dangers, and each is ruled out by construction, so that
// no character set and no sql_mode matters to it.
//
// A value could become SQL. So the driver's own quoting is not used, and a value is written with
// digits alone. The text it's is
//
//	_utf8mb4 X'69742773'
//
// A statement of the service's could become several. So any text with a semicolon in it is prepared, and
// the server prepares only one statement at a time. Only a batch is sent with semicolons, and it is made
// here, of statements that have none.
//
// A statement whose arguments would not mean quite the same as literals, or which is too large, is
// prepared too. It then takes a round trip of its own, in its place in the batch.
package batching
