package occhttp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/view"
)

// An Offer says what callers may do with a table: which columns they see and set,
// which rows, and how long they claim and wait. It is the same type as occmcp.Offer,
// so one value serves both. [AddFind], [AddCreate], [AddAction] and [AddClaim] add to
// it, before [Mount] serves it.
//
// Table and Read are required. The manual's page on HTTP has more on each field:
//
//	Table      *occ.Table[Row, Key, DBTX]
//	Read       []string                        // the columns that callers see
//	Write      []string                        // those of them that they may set
//	Delete     bool                            // they may delete rows
//	Visible    func(context.Context, Row) bool // which rows they see; nil is all of the tenant's
//	LeaseFor   time.Duration                   // of a claim or a renewal; 30 s by default
//	MaxWait    time.Duration                   // of one request; 25 s by default
//	MaxWaiters int                             // in this process; 1,000 by default
//
// Its method Encode(ctx, row) returns a row's listed columns as JSON, or occ.ErrNotFound
// if the caller may not see the row.
type Offer[Row, Key, DBTX any] = offer.Offer[Row, Key, DBTX]

// AddFind lets callers list rows by a query of the service's own, which is ordered by
// the table's key.
//
// Params is a struct, usually sqlc's. Occ sets its fields Limit and After, the key to
// start after, and the one for the table's tenant column. Callers give the others, by
// their JSON or SQL names. One that can be NULL, or is tagged omitempty, is optional,
// and the tag jsonschema describes it to a model.
func AddFind[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], name, description string, query func(ctx context.Context, tx DBTX, params Params) ([]Row, error),
) {
	offer.AddQuery(o, offer.Find, name, description, query)
}

// AddCreate lets callers make rows. Create is as for occ's Table.Insert, and Params as
// for [AddFind], with no Limit or After.
func AddCreate[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], description string, create func(ctx context.Context, tx DBTX, params Params) (Key, error),
) {
	offer.AddCreate(o, description, create)
}

// AddAction lets callers change a row by a decision of the service's own, which may
// set any column. Input is as the Params of [AddCreate]. To say no, return [Refuse].
func AddAction[Input, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], name, description string, decide func(ctx context.Context, row *Row, input Input) error,
) {
	offer.AddAction(o, name, description, decide)
}

// AddClaim lets callers claim rows, and renew and release their leases. The query
// lists the rows that need work, the most urgent first. Params is as for [AddFind],
// with a Limit but no After.
func AddClaim[Params, Row, Key, DBTX any](
	o *Offer[Row, Key, DBTX], description string, query func(ctx context.Context, tx DBTX, params Params) ([]Row, error),
) {
	offer.AddQuery(o, offer.Claim, string(offer.Claim), description, query)
}

// Refuse returns an error whose text goes to the caller, with the code "invalid". The
// text of any other error is kept from it.
func Refuse(format string, args ...any) error { return view.Refuse(format, args...) }
