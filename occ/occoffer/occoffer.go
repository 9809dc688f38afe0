// Package occoffer says what remote callers may do with a table: which columns they see
// and set, which rows, and which of the service's queries and decisions they run. One
// [Offer] serves both HTTP, by occhttp.Mount, and MCP, by occmcp.AddOffer.
package occoffer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// An Offer says what callers may do with a table. Table and Read are required, and [New] sets
// them. Finish it, with any [AddFind], [AddCreate], [AddAction] and [AddClaim], before it is
// served or used. After that a change to a field has no effect, and an addition panics.
type Offer[Row, Key, DBTX any] struct {
	Table *occ.Table[Row, Key, DBTX]

	// Read names the columns that callers see. No other is ever shown or named.
	Read []string
	// Write names those of them that callers may set. With none, rows change only by actions.
	Write []string
	// Delete lets callers delete rows.
	Delete bool

	// Visible says whether the caller on ctx may see a row. If not, the row is not
	// found, and so cannot be written or claimed either. Nil shows all of a tenant's rows.
	Visible func(ctx context.Context, row Row) bool

	// LeaseFor is how long a claim lasts, and how long a renewal. The default is 30 seconds.
	LeaseFor time.Duration
	// MaxWait is the longest that one request waits. Keep it below the timeouts of the
	// server, its proxies and its clients. The default is 25 seconds.
	MaxWait time.Duration
	// MaxWaiters is the most requests that wait at once in this process. One caller
	// may have a tenth of them. The default is 1,000.
	MaxWaiters int

	operations []offer.Declaration[Row, Key, DBTX]

	// The offer is checked when it is first used. These hold the result.
	openOnce sync.Once
	opened   *offer.Table[Row, Key, DBTX]
	openErr  error
}

// New returns an offer that lets callers read some columns of a table and their history, and wait for
// a row to change. To allow more, set its other fields or add to it.
func New[Row, Key, DBTX any](table *occ.Table[Row, Key, DBTX], read ...string) *Offer[Row, Key, DBTX] {
	return &Offer[Row, Key, DBTX]{Table: table, Read: read}
}

// Encode returns a row's listed columns as a JSON object, for a handler or a tool of
// your own. A row that the caller on ctx may not see is [occ.ErrNotFound].
func (o *Offer[Row, Key, DBTX]) Encode(ctx context.Context, row Row) (json.RawMessage, error) {
	table, err := offer.Open[Row, Key, DBTX](o)
	if err != nil {
		return nil, err
	}
	shown, err := table.Show(ctx, &row)
	return shown.Row, err
}

// AddFind lets callers list rows by a query of the service's own, which is ordered by
// the table's key.
//
// Params is a struct, usually sqlc's. occkit sets its fields Limit and After, the key to
// start after (for a composite key, After and each column's name), and the one for the
// table's tenant column. Callers give the others, by their JSON tags or else in snake_case.
// One that can be NULL, or is tagged omitempty, is optional, and the tag jsonschema
// describes it to a model.
func AddFind[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], name, description string, query func(ctx context.Context, tx DBTX, params Params) ([]Row, error),
) {
	o.add(offer.DeclareQuery[Key](offer.KindFind, name, description, query))
}

// AddCreate lets callers make rows. Create is as for [occ.Table.Insert], and Params as
// for [AddFind], with no Limit or After.
func AddCreate[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], description string, create func(ctx context.Context, tx DBTX, params Params) (Key, error),
) {
	o.add(offer.DeclareCreate[Row](description, create))
}

// AddAction lets callers change a row by a decision of the service's own, which may
// set any column. Input is as the Params of [AddCreate]. To say no, return [Refuse].
//
// Once the offer is served, the action is an [occ.RowAction] named "TABLE.NAME". If it is held
// for a person, a reviewer may change the fields of Input that are tagged occ:"editable", and
// approval runs decide again on the row as it is then. Its context then has the caller's actor,
// tenant and roles, but no other value of the caller's request. So serve the offer in each
// process that approves reviews, and let the name mean the same in all of them.
//
// A review stores the proposed values instead, as that of an update does, if its input would not
// come back whole from encoding/json, or if two offers of the table have an action of this name.
func AddAction[Input, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], name, description string, decide func(ctx context.Context, row *Row, input Input) error,
) {
	o.add(offer.DeclareAction[Key, DBTX](name, description, decide))
}

// AddClaim lets callers claim rows, and renew and release their leases. The query
// lists the rows that need work, the most urgent first. Params is as for [AddFind],
// with a Limit but no After.
func AddClaim[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], description string, query func(ctx context.Context, tx DBTX, params Params) ([]Row, error),
) {
	o.add(offer.DeclareQuery[Key](offer.KindClaim, string(offer.KindClaim), description, query))
}

// Refuse returns an error whose text goes to the caller, with the code "invalid". The
// text of any other error is kept from it.
func Refuse(format string, args ...any) error { return projection.Refuse(format, args...) }

func (o *Offer[Row, Key, DBTX]) add(operation offer.Declaration[Row, Key, DBTX]) {
	if o.opened != nil {
		panic("occ: the offer of " + o.Table.Name() + " is in use: add to it before it is served")
	}
	o.operations = append(o.operations, operation)
}

// An AnyOffer is a pointer to an [Offer] of any table. An action of many rows is served with the
// offers of its tables, by occhttp.MountAction and occmcp.AddAction.
type AnyOffer interface {
	open() (offer.AnyTable, error)
}

var errNoTable = errors.New("there is no table to offer")

func init() {
	offer.OpenAny = func(o any) (offer.AnyTable, error) {
		if o == nil {
			return nil, errNoTable
		}
		return o.(AnyOffer).open()
	}
}

// open checks the offer. It gives the same table each time, so that front ends share its limits.
func (o *Offer[Row, Key, DBTX]) open() (offer.AnyTable, error) {
	if o == nil || o.Table == nil {
		return nil, errNoTable
	}
	o.openOnce.Do(func() {
		o.opened, o.openErr = offer.NewTable(offer.Config[Row, Key, DBTX]{
			Table:      o.Table,
			Read:       o.Read,
			Write:      o.Write,
			Delete:     o.Delete,
			Visible:    o.Visible,
			LeaseFor:   o.LeaseFor,
			MaxWait:    o.MaxWait,
			MaxWaiters: o.MaxWaiters,
			Operations: o.operations,
		})
	})
	if o.openErr != nil {
		return nil, fmt.Errorf("table %s: %w", o.Table.Name(), o.openErr)
	}
	return o.opened, nil
}
