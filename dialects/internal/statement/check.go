package statement

import "github.com/occkit/occkit/occ/driver"

// This file writes MySQL's checks. A batch there stops at its first error and at nothing else, so a
// check is a query that fails unless it finds exactly one row:
//
//	SELECT 18446744073709551615 + (COUNT(*) <> 1) FROM orders WHERE id = ? AND version = ?
//
// No integer is greater than that one, and an overflow is an error under every sql_mode.

// FailUnlessOne begins a check. The rest of it is a FROM clause.
const FailUnlessOne = "SELECT 18446744073709551615 + (COUNT(*) <> 1) "

// CheckVersion returns a check that locks the row of an update, if that is still at its version.
// Update is the generated query.
func (b *Builder) CheckVersion(l *driver.Layout, update Query, noWait bool) Query {
	b.text(FailUnlessOne, "FROM ", l.Table, " WHERE ")
	b.versioned(l, update.Args[len(l.Writes):])
	b.lock(&driver.Statement{Lock: driver.Exclusive, NoWait: noWait})
	return b.query()
}

// CheckRaised returns a check that an update has kept its row's key, and has raised its version by one.
func (b *Builder) CheckRaised(l *driver.Layout, update Query) Query {
	keyAndVersion := update.Args[len(l.Writes):]
	b.text(FailUnlessOne, "FROM ", l.Table, " WHERE ")
	b.key(l, keyAndVersion)
	b.text(" AND ", l.Names[l.Version], " = 1 + ")
	b.arg(keyAndVersion[len(l.Key)])
	return b.query()
}
