package mysql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/dialects/mysql/internal/batching"
	"github.com/occkit/occkit/occ"
)

// Connect returns a DB on a pool of its own, which [occ.DB.Close] closes. There a batch of statements
// takes one round trip, so an update takes two, where it takes seven through [Open].
//
// The DSN is that of go-sql-driver/mysql. Use the one of the service's own pool, whose transactions
// can then be given to WithTx.
func Connect(ctx context.Context, dsn string, config occ.Config) (*occ.DB, error) {
	return ConnectWith(ctx, dsn, config, PoolConfig{})
}

// A PoolConfig adjusts the pool of [ConnectWith]. Each field may be nil.
type PoolConfig struct {
	// Driver is called with the parsed DSN. It can set what a DSN cannot, such as a TLS config,
	// a dialer, or the driver's option BeforeConnect.
	Driver func(*mysql.Config) error
	// WrapConnector returns the connector to use instead of the given one, as tracing libraries do.
	// The connections that it makes must pass ExecContext on with its context.
	WrapConnector func(sqldriver.Connector) sqldriver.Connector
	// Pool is called with the pool before its first use, to size it or to watch its statistics.
	// By then it is set to keep up to 10 connections, each for up to five minutes.
	Pool func(*sql.DB)
}

// The defaults of a pool.
const (
	poolSize = 10
	// connLifetime ends a connection before a server or a load balancer is likely to.
	connLifetime = 5 * time.Minute
)

// ConnectWith is [Connect] for a pool that needs more than a DSN.
func ConnectWith(ctx context.Context, dsn string, config occ.Config, poolConfig PoolConfig) (*occ.DB, error) {
	connector, err := poolConfig.connector(dsn)
	if err != nil {
		return nil, fmt.Errorf("occ: connect to MySQL: %w", err)
	}
	pool := poolConfig.open(connector)
	engine, err := batchingEngine(ctx, pool)
	if err != nil {
		_ = pool.Close()
		return nil, fmt.Errorf("occ: connect to MySQL: %w", err)
	}
	d := sqldb.New(pool, engine)
	d.OwnPool(connector)
	db, err := occ.Open(d, config)
	if err != nil {
		_ = d.Close()
		return nil, err
	}
	return db, nil
}

// errDSN takes the place of the driver's own error, which may quote a part of the password.
var errDSN = errors.New("the DSN is not valid: write user:password@tcp(host:3306)/name?parseTime=true, " +
	"with the parameters of go-sql-driver/mysql, and register a tls config before its name is used")

// connector returns one whose connections can run batches.
func (c PoolConfig) connector(dsn string) (sqldriver.Connector, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, errDSN
	}
	if c.Driver != nil {
		if err := c.Driver(config); err != nil {
			return nil, err
		}
	}
	turnAutocommitOn(config)
	connector, err := batching.NewConnector(config)
	if err != nil {
		return nil, err
	}
	if c.WrapConnector != nil {
		connector = c.WrapConnector(connector)
	}
	return connector, nil
}

// open returns the pool. It does not connect yet.
func (c PoolConfig) open(connector sqldriver.Connector) *sql.DB {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	pool.SetConnMaxLifetime(connLifetime)
	if c.Pool != nil {
		c.Pool(pool)
	}
	return pool
}

// turnAutocommitOn overrides the DSN and the server. occ begins each of its transactions itself.
func turnAutocommitOn(config *mysql.Config) {
	params := map[string]string{}
	maps.Copy(params, config.Params)
	maps.DeleteFunc(params, func(name, _ string) bool { return strings.EqualFold(name, "autocommit") })
	params["autocommit"] = "1"
	config.Params = params
}

// batchingEngine returns the engine for a pool from PoolConfig.open.
func batchingEngine(ctx context.Context, pool *sql.DB) (sqldb.Engine, error) {
	engine, s, err := newEngine(ctx, pool)
	if err != nil {
		return engine, err
	}
	engine.Traits.NoHooks = sqldb.Unhooked(ctx, pool, batching.PackagePath)
	// A Galera node can end a transaction between any two statements, with no error to stop a batch.
	// And where a hook has turned autocommit off, nothing shows whether a batch got as far as its COMMIT.
	if engine.Traits.MultiPrimary || s.noAutocommit {
		return engine, nil
	}
	engine.Pipeline = pipeline{}
	engine.Traits.Pipelines = true
	engine.Traits.ConditionalBatches = s.strict // otherwise an update's warnings must be read before it commits
	return engine, probeBatches(ctx, pool)
}
