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
	"github.com/occkit/occkit/occ/internal/projection"
)

// A Desk is an offer that has been checked. No row leaves it but through [Desk.Show].
type Desk[Row, Key, DBTX any] struct {
	// These are set from the offer, before [Desk.Check]. Zero durations then take their defaults.
	Table             *occ.Table[Row, Key, DBTX]
	Visible           func(context.Context, Row) bool
	Deletes           bool
	LeaseFor, MaxWait time.Duration

	*projection.View[Row, Key]
	Name       string // the table's
	Operations []*Operation[Row, Key, DBTX]

	columns []occ.Column
	tenant  string // the column, if there is one
	waiters waiters
}

// The defaults of an offer.
const (
	defaultLease      = 30 * time.Second
	defaultMaxWait    = 25 * time.Second
	defaultMaxWaiters = 1000
)

// Check checks the rest of an offer, and makes the desk ready for use.
func (d *Desk[Row, Key, DBTX]) Check(read, write []string, maxWaiters int, operations []Declared[Row, Key, DBTX]) (err error) {
	d.Name, d.columns = d.Table.Name(), d.Table.Columns()
	if err := d.setLimits(maxWaiters); err != nil {
		return err
	}
	for _, c := range d.columns {
		if c.Tenant {
			d.tenant = c.Name
		}
	}
	if d.View, err = projection.New[Row, Key](d.columns, read, write); err != nil {
		return err
	}
	for _, declared := range operations {
		if err := d.addOperation(declared); err != nil {
			return fmt.Errorf("operation %q: %w", declared.name, err)
		}
	}
	return nil
}

func (d *Desk[Row, Key, DBTX]) setLimits(maxWaiters int) error {
	d.LeaseFor = cmp.Or(d.LeaseFor, defaultLease)
	d.MaxWait = cmp.Or(d.MaxWait, defaultMaxWait)
	d.waiters = waiters{most: cmp.Or(maxWaiters, defaultMaxWaiters), by: map[caller]int{}}
	switch {
	case d.MaxWait < 0 || maxWaiters < 0:
		return errors.New("MaxWait and MaxWaiters must not be negative")
	case d.LeaseFor < 100*time.Millisecond || d.LeaseFor > time.Hour:
		return errors.New("LeaseFor must be from 100 ms to an hour")
	}
	return nil
}

var (
	nameSyntax = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	// builtIn has the names of the tools and routes that are not the service's own.
	builtIn = []string{"get", "update", "delete", "history", "wait", "create", "claim", "renew", "release", "review", "reviews"}
)

func (d *Desk[Row, Key, DBTX]) addOperation(declared Declared[Row, Key, DBTX]) error {
	namedByService := declared.kind == Find || declared.kind == Action
	nameIsFree := nameSyntax.MatchString(declared.name) && !slices.Contains(builtIn, declared.name)
	hasSameName := func(other *Operation[Row, Key, DBTX]) bool { return other.Name == declared.name }
	switch {
	case namedByService && !nameIsFree:
		return fmt.Errorf("name it with up to 32 small letters, digits, hyphens and underscores, and none of %q", builtIn)
	case slices.ContainsFunc(d.Operations, hasSameName):
		return errors.New("it was added twice")
	case declared.kind != Action && !d.ListsKey():
		return fmt.Errorf("callers could not tell which row they got: list the key, %q, in Read", projection.Names(d.Key))
	}
	op, err := d.operation(declared)
	if err == nil {
		d.Operations = append(d.Operations, op)
	}
	return err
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
func (d *Desk[Row, Key, DBTX]) Version(row *Row) int64 { return projection.Version(d.columns, row) }

func (d *Desk[Row, Key, DBTX]) sees(ctx context.Context, row *Row) bool {
	return d.Visible == nil || d.Visible(ctx, *row)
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
	row, err := d.Table.Get(ctx, key)
	if err != nil {
		return State{}, err
	}
	return d.Show(ctx, &row)
}
