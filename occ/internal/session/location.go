package session

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

// Location says where the session finds a table. With no name, it says only which schema comes first.
func (s Session) Location(ctx context.Context, schema, name string) (location driver.Location, err error) {
	if !s.Traits.Settings {
		return location, nil
	}
	if name == "" && s.savepoint.isUnused() {
		return s.locateAndKeepSavepoint(ctx)
	}
	err = s.Do(ctx, driver.Read, func(t *Txn) (err error) {
		location, err = t.conn.Location(ctx, schema, name)
		return s.conceal(ctx, err)
	})
	return location, err
}

// A Savepoint lets a call in the caller's transaction learn its schema with no round trip of its
// own. The query goes with the savepoint that the call's first Txn needs anyway, and that Txn then
// takes the savepoint over. So none of the caller's statements may come between the two.
// Its methods accept a nil receiver.
type Savepoint struct {
	conn  driver.Conn
	begun bool
}

// WithSavepoint returns a session that keeps the savepoint of its first Location in sp, where that saves
// round trips. The caller must close sp.
func (s Session) WithSavepoint(sp *Savepoint) Session {
	if s.Joined && s.Traits.Pipelines {
		s.savepoint = sp
	}
	return s
}

// CloseSavepoint closes the savepoint that was given to WithSavepoint, if any.
func (s Session) CloseSavepoint(ctx context.Context) { s.savepoint.Close(ctx) }

func (s Session) locateAndKeepSavepoint(ctx context.Context) (driver.Location, error) {
	access := s.access(ctx, driver.Read)
	access.Locate = true
	conn, err := s.Dialect.Begin(ctx, access)
	if err != nil {
		return driver.Location{}, s.Explain(ctx, err)
	}
	*s.savepoint = Savepoint{conn: conn, begun: true}
	return conn.Location(ctx, "", "")
}

func (sp *Savepoint) isUnused() bool { return sp != nil && !sp.begun }

func (sp *Savepoint) take() (conn driver.Conn) {
	if sp != nil && sp.conn != nil {
		conn, sp.conn = sp.conn, nil
	}
	return conn
}

// Close gives the savepoint up, unless a Txn has taken it over.
func (sp *Savepoint) Close(ctx context.Context) {
	if conn := sp.take(); conn != nil {
		conn.Close(ctx)
	}
}
