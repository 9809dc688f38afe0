package batching

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
)

// The driver spends two round trips on a statement with arguments, unless that is kept prepared. So
// each connection keeps those that it has used last, the service's own included.

const (
	// cacheSize is the most statements that a connection keeps. MySQL allows 16,382 for the whole server.
	cacheSize = 48
	// shedFor is how long a pool keeps next to none, once the server has run out of them.
	shedFor = time.Minute
)

// The numbers of the server's errors.
const (
	unknownStatement  = 1243
	tooManyStatements = 1461
	needsReprepare    = 1615
)

func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// A driverStmt is a prepared statement of go-sql-driver/mysql.
type driverStmt interface {
	sqldriver.Stmt
	sqldriver.StmtExecContext
	sqldriver.StmtQueryContext
}

// A statementCache holds a connection's prepared statements, from the least recently used to the most.
type statementCache struct{ entries []cachedStatement }

type cachedStatement struct {
	query string
	stmt  driverStmt
}

// get returns a query's statement, or nil.
func (s *statementCache) get(query string) driverStmt {
	for at, e := range slices.Backward(s.entries) {
		if e.query == query {
			s.entries = append(slices.Delete(s.entries, at, at+1), e)
			return e.stmt
		}
	}
	return nil
}

// shrink closes the oldest statements, until at most so many are left. That takes no round trip.
func (s *statementCache) shrink(size int) {
	excess := max(len(s.entries)-size, 0)
	for _, e := range s.entries[:excess] {
		_ = e.stmt.Close() // it fails only on a connection that is gone
	}
	s.entries = slices.Delete(s.entries, 0, excess)
}

func (s *statementCache) clear() { s.shrink(0) }

// prepared returns the cached statement for a query that is given so many arguments.
func (c *conn) prepared(ctx context.Context, query string, args int) (driverStmt, error) {
	stmt := c.statements.get(query)
	if stmt == nil {
		room := cacheSize - 1
		if c.connector.isShedding() {
			room = 0
		}
		c.statements.shrink(room)

		var err error
		if stmt, err = c.prepare(ctx, query); err != nil {
			return nil, err
		}
		c.statements.entries = append(c.statements.entries, cachedStatement{query, stmt})
	}
	if stmt.NumInput() != args {
		return nil, fmt.Errorf("sql: expected %d arguments, got %d", stmt.NumInput(), args) // as database/sql says it
	}
	return stmt, nil
}

// prepare prepares a statement. If the server has run out of them, the pool gives up those that it keeps.
func (c *conn) prepare(ctx context.Context, query string) (driverStmt, error) {
	stmt, err := c.inner.PrepareContext(ctx, query)
	if number(err) == tooManyStatements {
		c.connector.shedUntil.Store(time.Now().Add(shedFor).UnixNano())
		c.statements.clear()
		stmt, err = c.inner.PrepareContext(ctx, query)
	}
	if err != nil {
		return nil, err
	}
	return stmt.(driverStmt), nil
}

// forgetIfStale empties the cache after an error which says that a statement has to be prepared again.
func (c *conn) forgetIfStale(err error) {
	if n := number(err); n == unknownStatement || n == needsReprepare {
		c.statements.clear()
	}
}
