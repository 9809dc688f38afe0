package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/occkit/occkit/internal/dburl"
)

const poolSize = 10

// A client is what one process holds of a database.
type client struct {
	engine dburl.Engine
	// occ and the hand-written code share pgx on PostgreSQL, and sql on SQLite.
	pgx *pgxpool.Pool
	sql *sql.DB
	// orm is for GORM and ent, which need database/sql.
	orm *sql.DB
	// batches is for MySQL's floor, and takes several statements at once.
	batches *sql.DB
	// dsn and dial are for the pool that occ opens itself on MySQL.
	dsn  string
	dial func(ctx context.Context, network, address string) (net.Conn, error)

	size    int32
	closers []func() error
}

// A link is how a client reaches its server. The zero link is a usual pool on loopback.
type link struct {
	distance time.Duration // added to each round trip
	trips    *atomic.Int64 // counts them, unless it is nil
	pool     int32
}

// connect opens the pools.
func connect(ctx context.Context, url string, l link) (*client, error) {
	source, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	c := &client{engine: source.Engine, size: cmp.Or(l.pool, poolSize)}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil || l.trips == nil && l.distance == 0 {
			return conn, err
		}
		return &linkedConn{Conn: conn, link: l}, nil
	}

	switch source.Engine {
	case dburl.Postgres:
		config, err := pgxpool.ParseConfig(source.DSN)
		if err != nil {
			return nil, err
		}
		config.MaxConns, config.ConnConfig.DialFunc = c.size, dial
		if c.pgx, err = pgxpool.NewWithConfig(ctx, config); err != nil {
			return nil, err
		}
		c.closers = append(c.closers, func() error { c.pgx.Close(); return nil })
		c.orm = c.keep(stdlib.OpenDB(*config.ConnConfig))
	case dburl.MySQL:
		config, err := mysqldriver.ParseDSN(source.DSN)
		if err != nil {
			return nil, err
		}
		c.dsn, c.dial = source.DSN, dial
		config.DialFunc = dial
		plain, plainErr := mysqldriver.NewConnector(config)
		// GORM's docs advise this, and it halves the round trips of ent, which prepares nothing.
		config.InterpolateParams = true
		interpolating, interpolatingErr := mysqldriver.NewConnector(config)
		config.MultiStatements = true
		batching, batchingErr := mysqldriver.NewConnector(config)
		if err := errors.Join(plainErr, interpolatingErr, batchingErr); err != nil {
			return nil, err
		}
		c.batches = c.keep(sql.OpenDB(batching))
		c.sql, c.orm = c.keep(sql.OpenDB(plain)), c.keep(sql.OpenDB(interpolating))
	case dburl.SQLite:
		pool, err := source.Open()
		if err != nil {
			return nil, err
		}
		c.sql, c.orm = c.keep(pool), pool
	}
	return c, nil
}

func (c *client) keep(pool *sql.DB) *sql.DB {
	pool.SetMaxOpenConns(int(c.size))
	pool.SetMaxIdleConns(int(c.size))
	c.closers = append(c.closers, pool.Close)
	return pool
}

func (c *client) close() (err error) {
	for _, closer := range slices.Backward(c.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// A linkedConn sees a round trip whenever bytes arrive after some were sent.
// So a pipeline is one, and a message that has no reply is none.
type linkedConn struct {
	net.Conn
	link
	asked atomic.Bool
}

func (c *linkedConn) Write(p []byte) (int, error) {
	c.asked.Store(true)
	return c.Conn.Write(p)
}

func (c *linkedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.asked.Swap(false) {
		time.Sleep(c.distance)
		if c.trips != nil {
			c.trips.Add(1)
		}
	}
	return n, err
}
