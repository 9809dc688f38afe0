package occ

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/contention"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
	"github.com/occkit/occkit/occ/internal/turns"
)

// Config holds the settings of a [DB]. Its zero value suits production.
type Config struct {
	// OnReview turns human review on. It is called, before the call returns, when
	// a write is held for a person or has used up its attempts: see [Review].
	OnReview func(context.Context, Review)
	// OnReviewClose runs the service's own queries in the transaction that closes a review,
	// however it closes. Make it with [EffectOnClose].
	OnReviewClose ReviewEffect
	// ReviewTTL is how long a review stays open. The default is 7 days.
	ReviewTTL time.Duration

	// KeyTTL is the least time for which an idempotency key is kept. The default
	// is 24 hours.
	KeyTTL time.Duration

	// MaxWait is the longest that one call waits for turns, after which it goes on
	// without. The default is 10 minutes.
	MaxWait time.Duration
	// MaxHold is the longest that a call which hangs can keep its turn, its claim, or
	// the key of [DB.Once] from others. The default is 5 minutes.
	MaxHold time.Duration

	// Settings gives the PostgreSQL settings for a call, such as "role" and those that
	// row security reads. They hold for each of its reads and commits, and for your own
	// queries inside those, and never outlive one. "occ.role" takes the place of "role" for
	// occ's own statements, so that "role" needs no right to the occ_ tables.
	Settings func(context.Context) map[string]string
	// InheritRecords has a tenant honour the keys, answers, history and reviews that were
	// stored with no tenant. It is for a live service that turns tenants on.
	InheritRecords bool

	// Logger gets conflicts at level Debug, reviews at Info, failures of housekeeping
	// and a [Lifecycle] that does not fit its enum at Warn, and unknown outcomes at Error.
	// The default is [slog.Default].
	Logger *slog.Logger
	// ShowDriverMessages adds the driver's own message to the text of each error from the
	// database. It is for development: such a message may quote the values of columns, which
	// then reach your logs and spans.
	ShowDriverMessages bool
	// Trace is called at the start of each [Span]. It returns the context for the
	// span's work, and a function that is called at its end.
	Trace func(context.Context, Span) (context.Context, func(Outcome))
}

func (config *Config) validate(traits driver.Traits) error {
	if min(config.ReviewTTL, config.KeyTTL, config.MaxWait, config.MaxHold) < 0 {
		return failure.Invalid("a duration in Config is negative; zero takes the default")
	}
	if config.Settings != nil && !traits.Settings {
		return failure.Invalid("only PostgreSQL has Config.Settings: keep tenants apart with TableConfig.TenantColumn")
	}
	if config.OnReviewClose != nil && config.OnReviewClose.isNil() {
		return failure.Invalid("the function of Config.OnReviewClose is nil")
	}
	return nil
}

func (config *Config) setDefaults() {
	config.ReviewTTL = cmp.Or(config.ReviewTTL, 7*24*time.Hour)
	config.KeyTTL = cmp.Or(config.KeyTTL, 24*time.Hour)
	config.MaxWait = cmp.Or(config.MaxWait, 10*time.Minute)
	config.MaxHold = cmp.Or(config.MaxHold, 5*time.Minute)
	config.Logger = cmp.Or(config.Logger, slog.Default())
}

// reviewedKeyTTL is how long a key lasts whose sender has been told to wait for a review.
func (config *Config) reviewedKeyTTL() time.Duration {
	return lease.Sum(config.ReviewTTL, config.KeyTTL)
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
	traits  driver.Traits
	config  Config
	ready   atomic.Bool // the occ_ tables are known to be there

	poller     *poll.Poller
	requests   *idempotency.Service
	claims     *claims.Service
	turns      *turns.Service
	contention *contention.Reporter
	watches
	sweeps sweeps

	tenants tenancy.Resolver

	mu     sync.Mutex
	tables map[string]*row.Table
	// actions holds an *actionDefinition for each name.
	actions sync.Map
	// hasGuards reports that one of the tables has a Guarded rule.
	hasGuards atomic.Bool

	reporting *session.Reporting
}

// Open is for dialects. Services call the Open function of their engine's package.
func Open(dialect driver.Dialect, config Config) (*DB, error) {
	traits := dialect.Traits()
	if err := config.validate(traits); err != nil {
		return nil, err
	}
	config.setDefaults()

	db := &DB{shared: &shared{
		dialect: dialect,
		traits:  traits,
		config:  config,
		poller:  poll.New(),
		tables:  map[string]*row.Table{},
	}}
	db.reporting = &session.Reporting{ShowDriverMessages: config.ShowDriverMessages, Tables: db.catalogOf}
	db.tenants = tenancy.Resolver{Settings: orKeptSettings(config.Settings), InheritRecords: config.InheritRecords, Traits: traits}
	renewer := lease.NewRenewer(db.poller, db.warn)
	db.requests = idempotency.NewService(idempotency.Config{
		KeyTTL:         config.KeyTTL,
		ReviewedKeyTTL: config.reviewedKeyTTL(),
		MaxHold:        config.MaxHold,
		Poller:         db.poller,
		Renewer:        renewer,
	})
	db.claims = claims.NewService(db.poller, renewer)
	db.turns = turns.NewService(db.poller, renewer, config.MaxWait, config.MaxHold)
	db.contention = contention.NewReporter(db.poller, db.turns.Lines(), traits, db.warn)
	db.rowPolls.Poller = db.poller
	db.reviewPolls.Poller = db.poller
	return db, nil
}

// Close stops the DB's housekeeping, ends its waits and frees its prepared statements.
// It leaves the pool open, unless that is the DB's own, as from mysql.Connect.
func (db *DB) Close() error {
	db.poller.Close()
	db.contention.Flush(context.Background())
	return db.dialect.Close()
}

// WithTx returns a view of the DB that works inside the caller's transaction,
// which is a pgx.Tx or a *sql.Tx to match the pool. See [Table.WithTx].
func (db *DB) WithTx(tx any) *DB {
	return &DB{shared: db.shared, tx: tx, joined: true}
}

// pooled returns the view that works on the pool.
func (db *DB) pooled() *DB { return &DB{shared: db.shared} }

// Tables returns the names of the tables that are defined on the DB, in order.
func (db *DB) Tables() []string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return slices.Sorted(maps.Keys(db.tables))
}

// table returns the definition of a table, or nil.
func (db *DB) table(name string) *row.Table {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.tables[name]
}

// catalogOf implements driver.Tables. It knows neither of two tables that share a name.
func (db *DB) catalogOf(name string) *driver.Table {
	db.mu.Lock()
	defer db.mu.Unlock()
	var found []*driver.Table
	for _, t := range db.tables {
		if strings.EqualFold(t.Spec.Name, name) {
			found = append(found, &t.Catalog)
		}
	}
	if len(found) != 1 {
		return &driver.Table{}
	}
	return found[0]
}
