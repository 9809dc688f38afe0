package offer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/projection"
)

// Config is an occoffer.Offer as the service filled it in. The fields are documented there.
type Config[Row, Key, DBTX any] struct {
	Table             *occ.Table[Row, Key, DBTX]
	Read, Write       []string
	Delete            bool
	Visible           func(context.Context, Row) bool
	LeaseFor, MaxWait time.Duration
	MaxWaiters        int
	Operations        []Declaration[Row, Key, DBTX]
}

// The defaults of a [Config], and the bounds of its LeaseFor.
const (
	defaultLease      = 30 * time.Second
	defaultMaxWait    = 25 * time.Second
	defaultMaxWaiters = 1000

	minLease = 100 * time.Millisecond
	maxLease = time.Hour
)

// A Table is an [occ.Table] as an offer lets remote callers use it. Every row that it returns
// has passed through [Table.Show].
type Table[Row, Key, DBTX any] struct {
	Name       string
	View       *projection.View[Row, Key]
	Operations []*Operation[Row, Key, DBTX]
	// AllowsDelete says whether callers may use [Table.Delete].
	AllowsDelete bool
	// LeaseFor is how long a claim lasts.
	LeaseFor time.Duration
	// Waits limits the requests that wait for a row, a claim or a review.
	Waits *WaitLimiter

	source       *occ.Table[Row, Key, DBTX]
	columns      []occ.Column
	tenantColumn string                          // empty if the table has none
	visible      func(context.Context, Row) bool // nil if no row is hidden
	bookmarks    bookmarks
}

// NewTable checks an offer.
func NewTable[Row, Key, DBTX any](config Config[Row, Key, DBTX]) (*Table[Row, Key, DBTX], error) {
	if config.MaxWait < 0 || config.MaxWaiters < 0 {
		return nil, errors.New("MaxWait and MaxWaiters must not be negative")
	}
	leaseFor := cmp.Or(config.LeaseFor, defaultLease)
	if leaseFor < minLease || leaseFor > maxLease {
		return nil, errors.New("LeaseFor must be from 100 ms to an hour")
	}
	columns := config.Table.Columns()
	view, err := projection.New[Row, Key](columns, config.Read, config.Write)
	if err != nil {
		return nil, err
	}

	t := &Table[Row, Key, DBTX]{
		Name:         config.Table.Name(),
		View:         view,
		AllowsDelete: config.Delete,
		LeaseFor:     leaseFor,
		Waits:        newWaitLimiter(cmp.Or(config.MaxWait, defaultMaxWait), cmp.Or(config.MaxWaiters, defaultMaxWaiters)),
		source:       config.Table,
		columns:      columns,
		tenantColumn: tenantColumnOf(columns),
		visible:      config.Visible,
	}
	for _, declaration := range config.Operations {
		op, err := t.newOperation(declaration)
		if err != nil {
			return nil, fmt.Errorf("operation %q: %w", declaration.Name, err)
		}
		t.Operations = append(t.Operations, op)
	}
	// This comes last, so that an offer which is refused leaves nothing behind on the DB.
	for _, op := range t.OperationsOf(KindAction) {
		op.action = op.defineAction(t.source)
	}
	return t, nil
}

func tenantColumnOf(columns []occ.Column) string {
	for _, column := range columns {
		if column.Tenant {
			return column.Name
		}
	}
	return ""
}

// CheckTenant fails if the table has tenants and the request has none. That is a mistake in the
// service's set-up, so the caller is told only that the service failed.
func (t *Table[Row, Key, DBTX]) CheckTenant(ctx context.Context) error {
	if t.tenantColumn != "" && occ.TenantFrom(ctx) == "" {
		return fmt.Errorf("table %s has a tenant column: have Config.Authenticate return a tenant, or set Config.Tenant beside Config.Caller", t.Name)
	}
	return nil
}

// A ShownRow is a row's listed columns, with the version that they were read at. The zero
// ShownRow means that there is no row to show.
type ShownRow struct {
	Version *apijson.Int64  `json:"version,omitempty"`
	Row     json.RawMessage `json:"row,omitempty"`
}

// Version returns a row's version.
func (t *Table[Row, Key, DBTX]) Version(row *Row) int64 { return projection.Version(t.columns, row) }

func (t *Table[Row, Key, DBTX]) isVisible(ctx context.Context, row *Row) bool {
	return t.visible == nil || t.visible(ctx, *row)
}

// Show returns what the caller may see of a row, or [occ.ErrNotFound] if the row is hidden.
func (t *Table[Row, Key, DBTX]) Show(ctx context.Context, row *Row) (ShownRow, error) {
	if !t.isVisible(ctx, row) {
		return ShownRow{}, occ.ErrNotFound
	}
	data, err := t.View.Show(row)
	if err != nil {
		return ShownRow{}, fmt.Errorf("table %s: %w", t.Name, err)
	}
	return ShownRow{Version: new(apijson.Int64(t.Version(row))), Row: data}, nil
}

// Get reads a row.
func (t *Table[Row, Key, DBTX]) Get(ctx context.Context, key Key) (ShownRow, error) {
	row, err := t.source.Get(ctx, key)
	if err != nil {
		return ShownRow{}, err
	}
	return t.Show(ctx, &row)
}
