// Package offer is what remote callers can do with a table, whichever way they come.
// A service declares an [Offer]. HTTP and MCP each open it as a [Desk], and add only
// their own spelling of requests and answers.
package offer

import (
	"context"
	"encoding/json"
	"reflect"
	"sync"
	"time"

	"github.com/occkit/occkit/occ"
)

// An Offer says what callers may do with a table. Table and Read are required. Finish
// it, with any finds, actions, creation and claim, before it is served or used.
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

	declared []declared[Row, Key, DBTX]
	opening  sync.Once
	desk     *Desk[Row, Key, DBTX]
	err      error
}

// Encode returns a row's listed columns as a JSON object, for a handler or a tool of
// your own. A row that the caller on ctx may not see is [occ.ErrNotFound].
func (o *Offer[Row, Key, DBTX]) Encode(ctx context.Context, row Row) (json.RawMessage, error) {
	d, err := Open(o)
	if err != nil {
		return nil, err
	}
	state, err := d.Show(ctx, &row)
	return state.Row, err
}

// A Kind is a sort of [Operation].
type Kind string

// The kinds.
const (
	Find   Kind = "find"
	Create Kind = "create"
	Claim  Kind = "claim"
	Action Kind = "action"
)

// declared is an operation as the service added it. One of its functions is set, and
// takes a value of the type params.
type declared[Row, Key, DBTX any] struct {
	kind              Kind
	name, description string
	params            reflect.Type

	query  func(context.Context, DBTX, any) ([]Row, error)
	create func(context.Context, DBTX, any) (Key, error)
	decide func(context.Context, *Row, any) error
}

func declare[Params, Row, Key, DBTX any](o *Offer[Row, Key, DBTX], kind Kind, name, description string, d declared[Row, Key, DBTX]) {
	if o.desk != nil {
		panic("occ: the offer of " + o.Table.Name() + " is in use: add " + name + " before it is served")
	}
	d.kind, d.name, d.description, d.params = kind, name, description, reflect.TypeFor[Params]()
	o.declared = append(o.declared, d)
}

// AddQuery adds a [Find] or the [Claim].
func AddQuery[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], kind Kind, name, description string, query func(context.Context, DBTX, Params) ([]Row, error),
) {
	declare[Params](o, kind, name, description, declared[Row, Key, DBTX]{
		query: func(ctx context.Context, tx DBTX, p any) ([]Row, error) { return query(ctx, tx, p.(Params)) },
	})
}

// AddCreate adds the [Create].
func AddCreate[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], description string, create func(context.Context, DBTX, Params) (Key, error),
) {
	declare[Params](o, Create, string(Create), description, declared[Row, Key, DBTX]{
		create: func(ctx context.Context, tx DBTX, p any) (Key, error) { return create(ctx, tx, p.(Params)) },
	})
}

// AddAction adds an [Action].
func AddAction[Input, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], name, description string, decide func(context.Context, *Row, Input) error,
) {
	declare[Input](o, Action, name, description, declared[Row, Key, DBTX]{
		decide: func(ctx context.Context, row *Row, in any) error { return decide(ctx, row, in.(Input)) },
	})
}
