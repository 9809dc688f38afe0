package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/occ/driver"
)

// A spare is a small pool with the settings and hooks of the service's, for
// [driver.Access.PoolWait]. It is made when it is first needed.
type spare struct {
	mu     sync.Mutex
	pool   *pgxpool.Pool
	closed bool
}

// get returns the spare pool, or nil if there is none to be had.
func (s *spare) get(like *pgxpool.Pool) *pgxpool.Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool == nil && !s.closed {
		config := like.Config()
		config.MinConns, config.MinIdleConns = 0, 0
		config.MaxConns = driver.SpareConns
		config.MaxConnIdleTime = driver.SpareIdleTime
		config.HealthCheckPeriod = driver.SpareIdleTime
		s.pool, _ = pgxpool.NewWithConfig(context.Background(), config) // only a size below 1 is an error
	}
	return s.pool
}

func (s *spare) close() {
	s.mu.Lock()
	pool := s.pool
	s.pool, s.closed = nil, true
	s.mu.Unlock()
	if pool != nil {
		pool.Close()
	}
}

// acquire takes a connection of the pool. If poolWait is set, and the pool stays full for that
// long, it takes a spare one.
func (d *dialect) acquire(ctx context.Context, poolWait time.Duration) (*pgxpool.Conn, error) {
	if poolWait == 0 || !d.poolIsFull() {
		return d.pool.Acquire(ctx)
	}
	briefly, cancel := context.WithTimeout(ctx, poolWait)
	defer cancel()
	if conn, err := d.pool.Acquire(briefly); err == nil {
		return conn, nil
	}
	if spare := d.spare.get(d.pool); spare != nil {
		if conn, err := spare.Acquire(ctx); err == nil {
			return conn, nil
		}
	}
	return d.pool.Acquire(ctx) // the server may allow no further connection
}

func (d *dialect) poolIsFull() bool {
	stat := d.pool.Stat()
	return stat.AcquiredConns()+stat.ConstructingConns() >= stat.MaxConns()
}
