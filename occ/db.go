package occ

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// Config holds the settings of a [DB]. Its zero value suits production.
type Config struct {
	// OnReview turns human review on. It is called, before the call returns, when
	// a write has used up its attempts: see [Review].
	OnReview func(context.Context, Review)
	// ReviewTTL is how long a review stays open. The default is 7 days.
	ReviewTTL time.Duration

	// KeyTTL is the least time for which an idempotency key is kept. The default
	// is 24 hours.
	KeyTTL time.Duration

	// MaxWait is the longest that one call waits for turns, after which it goes on
	// without. The default is 10 minutes.
	MaxWait time.Duration
	// MaxHold is the longest that a call which hangs can keep its turn, or the
	// key of [DB.Once], from others. The default is 5 minutes.
	MaxHold time.Duration

	// Logger gets conflicts at level Debug, reviews at Info, failures of
	// housekeeping at Warn, and unknown outcomes at Error. The default is
	// [slog.Default].
	Logger *slog.Logger
	// Trace is called at the start of each [Span]. It returns the context for the
	// span's work, and a function that is called at its end.
	Trace func(context.Context, Span) (context.Context, func(Outcome))
}

// A DB is a database whose tables occ guards. It is safe for concurrent use.
type DB struct {
	*shared
	tx     any // the caller's transaction
	joined bool
}

// shared is what a DB has in common with its views from WithTx.
type shared struct {
	dialect driver.Dialect
	config  Config
	ready   atomic.Bool // the occ_ tables are known to be there
	writing atomic.Bool // this DB has been used to write, so it sweeps
	lines   lines

	mu     sync.Mutex
	tables map[string]*table

	alive      context.Context // ends on Close
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open is for dialects. Services call the Open function of their engine's package.
func Open(dialect driver.Dialect, config Config) (*DB, error) {
	if min(config.ReviewTTL, config.KeyTTL, config.MaxWait, config.MaxHold) < 0 {
		return nil, invalid("a duration in Config is negative; zero takes the default")
	}
	config.ReviewTTL = cmp.Or(config.ReviewTTL, 7*24*time.Hour)
	config.KeyTTL = cmp.Or(config.KeyTTL, 24*time.Hour)
	config.MaxWait = cmp.Or(config.MaxWait, 10*time.Minute)
	config.MaxHold = cmp.Or(config.MaxHold, 5*time.Minute)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	db := &DB{shared: &shared{dialect: dialect, config: config, tables: map[string]*table{}}}
	db.alive, db.stop = context.WithCancel(context.Background())
	db.spawn(db.sweepUntilClosed)
	return db, nil
}

// Close stops the DB's housekeeping and frees its prepared statements. It leaves
// the pool open.
func (db *DB) Close() error {
	db.mu.Lock()
	db.stop()
	db.mu.Unlock()
	db.background.Wait()
	return db.dialect.Close()
}

// spawn runs fn in the background, unless the DB is closed. Close waits for it.
func (db *DB) spawn(fn func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.alive.Err() == nil {
		db.background.Go(fn)
	}
}

// WithTx returns a view of the DB that works inside the caller's transaction,
// which is a pgx.Tx or a *sql.Tx to match the pool. See [Table.WithTx].
func (db *DB) WithTx(tx any) *DB {
	return &DB{shared: db.shared, tx: tx, joined: true}
}

// pooled returns the view that works on the pool.
func (db *DB) pooled() *DB { return &DB{shared: db.shared} }

// Migrate creates or upgrades the occ_ tables. Any number of processes may call it
// at once. If the tables are current it needs no right to change the schema.
func (db *DB) Migrate(ctx context.Context) error {
	db = db.pooled()
	err := db.persist(ctx, func() error {
		version, err := db.schemaVersion(ctx)
		if err != nil || version == driver.SchemaVersion {
			return err
		}
		return db.explain(ctx, db.dialect.Migrate(ctx, version))
	})
	if err != nil {
		return err
	}
	return db.prepare(ctx)
}

// prepare readies the DB for a write.
func (db *DB) prepare(ctx context.Context) error {
	if err := db.checkSchema(ctx); err != nil {
		return err
	}
	// A process that lives for less than sweepInterval does its share here.
	if !db.writing.Load() && !db.writing.Swap(true) && !db.joined {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		db.sweep(ctx)
	}
	return nil
}

// checkSchema checks, once, that the occ_ tables are the ones that this release knows.
func (db *DB) checkSchema(ctx context.Context) error {
	if db.alive.Err() != nil {
		return errors.New("occ: the DB is closed")
	}
	if db.ready.Load() {
		return nil
	}
	version, err := db.schemaVersion(ctx)
	if err == nil && version < driver.SchemaVersion {
		err = errors.New("occ: the occ_ tables are missing or out of date: " +
			"call DB.Migrate at start-up, or apply the SQL that `occ schema` prints")
	}
	if err == nil {
		db.ready.Store(true)
	}
	return err
}

func (db *DB) schemaVersion(ctx context.Context) (int64, error) {
	version, err := query(ctx, db, driver.Read, func(s driver.Store) (int64, error) { return s.SchemaVersion(ctx) })
	switch {
	case errors.Is(err, sql.ErrNoRows), faultOf(err) == driver.NoTable:
		return 0, nil
	case version > driver.SchemaVersion:
		return 0, fmt.Errorf("occ: a newer release of occkit has taken the occ_ tables to version %d, "+
			"and this one knows version %d: upgrade occkit", version, driver.SchemaVersion)
	}
	return version, err
}
