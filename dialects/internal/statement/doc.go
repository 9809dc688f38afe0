// Package statement makes the SQL that goes to the database out of the SQL that sqlc sends.
//
// occ runs the user's own sqlc methods, so that their types and overrides apply. But a method has
// one fixed text, and occ needs variants: an update of only the changed columns, a get that locks,
// one get for many rows. So [Syntax.TakeApart] checks a table's generated queries once, and notes
// their names in a driver.Layout. For each use, a [Builder] takes the arguments that the method
// passes, and writes the variant. If only the total has changed,
//
//	UPDATE orders SET status = $1, total = $2, version = version + 1 WHERE id = $3 AND version = $4
//
// is sent as
//
//	UPDATE orders SET total = $1, version = version + 1 WHERE id = $2 AND version = $3
//
// The package also reads statements that the user has written. A [Watcher] finds the key of the
// row that an INSERT adds, and [Syntax.Arguments] finds the column that each argument is for.
package statement
