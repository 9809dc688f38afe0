package batching

import (
	"context"
	sqldriver "database/sql/driver"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/internal/sqllex"
)

// PackagePath is that of the connections' type, by which a pool can be seen to have no wrapper around them.
var PackagePath = reflect.TypeFor[conn]().PkgPath()

// A connector opens connections that can run batches.
type connector struct {
	sqldriver.Connector
	times timeFormat
	// maxPacket is the driver's own limit, or 0.
	maxPacket int
	// shedUntil is when connections may keep prepared statements again, in Unix nanoseconds.
	shedUntil atomic.Int64
}

// NewConnector returns a connector whose connections can [Run] batches.
func NewConnector(config *mysql.Config) (sqldriver.Connector, error) {
	config = config.Clone()
	config.MultiStatements = true
	config.InterpolateParams = false
	inner, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return &connector{Connector: inner, times: timeFormatOf(config), maxPacket: config.MaxAllowedPacket}, nil
}

func (c *connector) Connect(ctx context.Context) (sqldriver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	inner, ok := opened.(driverConn)
	if !ok {
		_ = opened.Close()
		return nil, fmt.Errorf("occ: this release of go-sql-driver/mysql has connections of an unknown kind, %T", opened)
	}
	return &conn{inner: inner, connector: c}, nil
}

func (c *connector) isShedding() bool {
	until := c.shedUntil.Load()
	return until != 0 && time.Now().UnixNano() < until
}

// A driverConn is a connection of go-sql-driver/mysql.
type driverConn interface {
	sqldriver.Conn
	sqldriver.ConnBeginTx
	sqldriver.ConnPrepareContext
	sqldriver.ExecerContext
	sqldriver.QueryerContext
	sqldriver.NamedValueChecker
	sqldriver.Pinger
	sqldriver.SessionResetter
	sqldriver.Validator
}

// A conn stands before a connection that takes several statements at once. It does not embed that,
// so that no text can reach it unseen.
type conn struct {
	inner      driverConn
	connector  *connector
	statements statementCache
	// session is nil until it is known, and again after any statement that may have changed it.
	session *session
}

var _ driverConn = (*conn)(nil)

func (c *conn) ExecContext(ctx context.Context, query string, args []sqldriver.NamedValue) (sqldriver.Result, error) {
	if r, isBatch := requestFor(ctx, query); isBatch {
		return sqldriver.ResultNoRows, c.runBatch(ctx, r.batch)
	}
	c.watch(query)
	return c.exec(ctx, query, args)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []sqldriver.NamedValue) (sqldriver.Rows, error) {
	c.watch(query)
	return c.query(ctx, query, args)
}

// exec runs one statement.
func (c *conn) exec(ctx context.Context, query string, args []sqldriver.NamedValue) (sqldriver.Result, error) {
	if len(args) == 0 && isSurelyOneStatement(query) {
		return c.inner.ExecContext(ctx, query, nil)
	}
	stmt, err := c.prepared(ctx, query, len(args))
	if err != nil {
		return nil, err
	}
	result, err := stmt.ExecContext(ctx, args)
	c.forgetIfStale(err)
	return result, err
}

// query runs one query.
func (c *conn) query(ctx context.Context, query string, args []sqldriver.NamedValue) (sqldriver.Rows, error) {
	if len(args) == 0 && isSurelyOneStatement(query) {
		return c.inner.QueryContext(ctx, query, nil)
	}
	stmt, err := c.prepared(ctx, query, len(args))
	if err != nil {
		return nil, err
	}
	rows, err := stmt.QueryContext(ctx, args)
	c.forgetIfStale(err)
	return rows, err
}

// isSurelyOneStatement reports whether a text has no semicolon but at its end. It does not ask what is
// in a string or a comment, since that depends on the character set and the sql_mode.
func isSurelyOneStatement(query string) bool {
	return !strings.Contains(strings.TrimRight(query, "; \t\r\n"), ";")
}

// watch forgets the session, and what was prepared in it, before a statement that may change it.
func (c *conn) watch(query string) {
	if !leavesSession(query) {
		c.session = nil
		c.statements.clear()
	}
}

// leavesSession reports whether a statement is of a kind that cannot change how later ones are read.
// It may call a stored function that does, but the server undoes that when the function returns.
func leavesSession(query string) bool {
	for query != "" {
		token := sqllex.MySQL.Next(query)
		if token.Kind != sqllex.Blank && token.Kind != sqllex.Comment {
			return harmlessVerbs[strings.ToUpper(token.Text)]
		}
		query = query[len(token.Text):]
	}
	return true
}

var harmlessVerbs = map[string]bool{
	"SELECT": true, "WITH": true, "(": true, "SHOW": true, "DO": true,
	"INSERT": true, "REPLACE": true, "UPDATE": true, "DELETE": true,
	"START": true, "SAVEPOINT": true, "RELEASE": true, "ROLLBACK": true, "COMMIT": true,
}

// PrepareContext returns a statement that is its caller's to close.
func (c *conn) PrepareContext(ctx context.Context, query string) (sqldriver.Stmt, error) {
	stmt, err := c.prepare(ctx, query)
	if err != nil || leavesSession(query) {
		return stmt, err
	}
	return &watchedStmt{stmt, c, query}, nil
}

func (c *conn) Prepare(query string) (sqldriver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// A watchedStmt is a prepared statement that may change the session whenever it runs.
type watchedStmt struct {
	driverStmt
	conn  *conn
	query string
}

func (s *watchedStmt) ExecContext(ctx context.Context, args []sqldriver.NamedValue) (sqldriver.Result, error) {
	s.conn.watch(s.query)
	return s.driverStmt.ExecContext(ctx, args)
}

func (s *watchedStmt) QueryContext(ctx context.Context, args []sqldriver.NamedValue) (sqldriver.Rows, error) {
	s.conn.watch(s.query)
	return s.driverStmt.QueryContext(ctx, args)
}

func (c *conn) ResetSession(ctx context.Context) error {
	if c.connector.isShedding() {
		c.statements.clear()
	}
	return c.inner.ResetSession(ctx)
}

func (c *conn) Begin() (sqldriver.Tx, error) {
	return c.BeginTx(context.Background(), sqldriver.TxOptions{})
}

func (c *conn) BeginTx(ctx context.Context, options sqldriver.TxOptions) (sqldriver.Tx, error) {
	return c.inner.BeginTx(ctx, options)
}

func (c *conn) CheckNamedValue(arg *sqldriver.NamedValue) error { return c.inner.CheckNamedValue(arg) }
func (c *conn) Ping(ctx context.Context) error                  { return c.inner.Ping(ctx) }
func (c *conn) IsValid() bool                                   { return c.inner.IsValid() }
func (c *conn) Close() error                                    { return c.inner.Close() }
