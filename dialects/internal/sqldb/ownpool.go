package sqldb

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"sync"
)

// An ownPool is a pool that its dialect has to close. The calls that are under way then must still
// finish, and end their leases, as they do on a pool of the service's.
type ownPool struct {
	pool      *sql.DB
	connector sqldriver.Connector

	mu     sync.Mutex
	users  int
	closed bool
}

// OwnPool has Close close the dialect's pool too, which was opened with the given connector.
func (d *Dialect) OwnPool(connector sqldriver.Connector) {
	d.owned = &ownPool{pool: d.pool, connector: connector}
}

// use returns a pool that stays open until done is called. After close, that is one for this use alone.
func (o *ownPool) use() (pool *sql.DB, done func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		pool = sql.OpenDB(struct{ sqldriver.Connector }{o.connector}) // which hides any Close method
		return pool, func() { _ = pool.Close() }
	}
	o.users++
	return o.pool, o.release
}

func (o *ownPool) release() {
	o.mu.Lock()
	o.users--
	wasLast := o.closed && o.users == 0
	o.mu.Unlock()
	if wasLast {
		_ = o.pool.Close() // nobody is left to tell
	}
}

// close closes the pool, or leaves that to the last of its present users.
func (o *ownPool) close() error {
	o.mu.Lock()
	o.closed = true
	inUse := o.users > 0
	o.mu.Unlock()
	if inUse {
		return nil
	}
	return o.pool.Close()
}
