package offer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/view"
)

// A Desk is an offer that has been checked. No row leaves it but through [Desk.Show].
type Desk[Row, Key, DBTX any] struct {
	*view.View[Row, Key]
	Name       string // the table's
	Deletes    bool
	LeaseFor   time.Duration
	MaxWait    time.Duration
	Operations []*Operation[Row, Key, DBTX]

	table   *occ.Table[Row, Key, DBTX]
	columns []occ.Column
	tenant  string // the column, if there is one
	visible func(context.Context, Row) bool
	waiters waiters
}

// NewDesk checks an offer.
func NewDesk[Row, Key, DBTX any](o Terms[Row, Key, DBTX]) (*Desk[Row, Key, DBTX], error) {
	d, err := newDesk(o)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", o.Table.Name(), err)
	}
	return d, nil
}

var (
	nameSyntax = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	// builtIn has the names of the tools and routes that are not the service's own.
	builtIn = []string{"get", "update", "delete", "history", "wait", "create", "claim", "renew", "release", "review", "reviews"}
)

func newDesk[Row, Key, DBTX any](o Terms[Row, Key, DBTX]) (*Desk[Row, Key, DBTX], error) {
	switch {
	case o.MaxWait < 0 || o.MaxWaiters < 0:
		return nil, errors.New("MaxWait and MaxWaiters must not be negative")
	case o.LeaseFor != 0 && (o.LeaseFor < 100*time.Millisecond || o.LeaseFor > time.Hour):
		return nil, errors.New("LeaseFor must be from 100 ms to an hour")
	}
	d := &Desk[Row, Key, DBTX]{
		Name: o.Table.Name(), Deletes: o.Delete, LeaseFor: cmp.Or(o.LeaseFor, 30*time.Second), MaxWait: cmp.Or(o.MaxWait, 25*time.Second),
		table: o.Table, columns: o.Table.Columns(), visible: o.Visible,
		waiters: waiters{most: cmp.Or(o.MaxWaiters, 1000), by: map[caller]int{}},
	}
	for _, c := range d.columns {
		if c.Tenant {
			d.tenant = c.Name
		}
	}
	var err error
	if d.View, err = view.New[Row, Key](d.columns, o.Read, o.Write); err != nil {
		return nil, err
	}
	for _, decl := range o.Declared {
		op, err := d.operation(decl)
		switch own := decl.kind == Find || decl.kind == Action; {
		case own && (!nameSyntax.MatchString(decl.name) || slices.Contains(builtIn, decl.name)):
			err = fmt.Errorf("name it with up to 32 small letters, digits, hyphens and underscores, and none of %q", builtIn)
		case slices.ContainsFunc(d.Operations, func(other *Operation[Row, Key, DBTX]) bool { return other.Name == decl.name }):
			err = errors.New("it was added twice")
		case decl.kind != Action && !d.ListsKey():
			err = fmt.Errorf("callers could not tell which row they got: list the key, %q, in Read", view.Names(d.Key))
		}
		if err != nil {
			return nil, fmt.Errorf("operation %q: %w", decl.name, err)
		}
		d.Operations = append(d.Operations, op)
	}
	return d, nil
}

// Of returns the operations of a kind.
func (d *Desk[Row, Key, DBTX]) Of(kind Kind) []*Operation[Row, Key, DBTX] {
	return slices.DeleteFunc(slices.Clone(d.Operations), func(op *Operation[Row, Key, DBTX]) bool { return op.Kind != kind })
}

// A State is a row with its own version, which is the one to update it by. The zero
// State is no row.
type State struct {
	Version *int64          `json:"version,omitempty"`
	Row     json.RawMessage `json:"row,omitempty"`
}

// Version returns a row's version.
func (d *Desk[Row, Key, DBTX]) Version(row *Row) int64 { return view.Version(d.columns, row) }

func (d *Desk[Row, Key, DBTX]) sees(ctx context.Context, row *Row) bool {
	return d.visible == nil || d.visible(ctx, *row)
}

// Show returns what the caller may see of a row, or [occ.ErrNotFound].
func (d *Desk[Row, Key, DBTX]) Show(ctx context.Context, row *Row) (State, error) {
	if !d.sees(ctx, row) {
		return State{}, occ.ErrNotFound
	}
	data, err := d.View.Show(row)
	if err != nil {
		return State{}, fmt.Errorf("table %s: %w", d.Name, err)
	}
	return State{new(d.Version(row)), data}, nil
}

// Get reads a row.
func (d *Desk[Row, Key, DBTX]) Get(ctx context.Context, key Key) (State, error) {
	row, err := d.table.Get(ctx, key)
	if err != nil {
		return State{}, err
	}
	return d.Show(ctx, &row)
}
