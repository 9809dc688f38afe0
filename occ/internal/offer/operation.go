package offer

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// An Operation is a query or a decision of the service's own, which callers give
// parameters to.
type Operation[Row, Key, DBTX any] struct {
	Kind              Kind
	Name, Description string
	Params            *projection.Params

	Declared[Row, Key, DBTX]
	// The parameters that are never the caller's. Each may be nil.
	tenant, limit *projection.Param
	after         []*projection.Param // one for each column of the key
}

// reserved has the names that the front ends put beside a query's parameters.
var reserved = map[Kind][]string{Find: {"find", "cursor"}, Claim: {"wait", "wait_seconds", "idempotency_key"}}

func (d *Desk[Row, Key, DBTX]) operation(decl Declared[Row, Key, DBTX]) (*Operation[Row, Key, DBTX], error) {
	params, err := d.Params(decl.params)
	if err != nil {
		return nil, err
	}
	op := &Operation[Row, Key, DBTX]{Kind: decl.kind, Name: decl.name, Description: decl.description, Params: params, Declared: decl}
	if d.tenant != "" {
		op.tenant = params.Take(d.tenant)
	}
	if op.query != nil {
		params.OnlyCompared()
		if op.limit = params.Take("limit"); op.limit == nil {
			return nil, errors.New(`its query must be bounded: give it the parameter "limit", as in LIMIT sqlc.arg('limit')`)
		}
		// A claim may share the query of a find, and always starts from the top.
		for _, f := range d.Key {
			name := "after"
			if len(d.Key) > 1 {
				name += "_" + f.Name
			}
			after := params.Take(name)
			op.after = append(op.after, after)
			if after == nil && op.Kind == Find && f.Name != d.tenant {
				return nil, fmt.Errorf("its query must be paged: order it by the key, and give it the parameter %q for the key to start after", name)
			}
		}
	}
	for _, name := range reserved[op.Kind] {
		if slices.Contains(params.Names(), name) {
			return nil, fmt.Errorf("its parameter %q has a name that occ uses: rename it", name)
		}
	}
	return op, nil
}

// decode returns the operation's parameters, with the caller's tenant among them.
func (op *Operation[Row, Key, DBTX]) decode(ctx context.Context, given projection.Members) (reflect.Value, error) {
	params, err := op.Params.Decode(given)
	if err == nil && op.tenant != nil {
		if err = op.tenant.Set(params, spellTenant(occ.TenantFrom(ctx), op.tenant.Type)); err != nil {
			err = fmt.Errorf("the caller's tenant does not fit %q: %w", op.Name, err)
		}
	}
	return params, err
}

// spellTenant returns a tenant as the JSON of a type. In plain bytes, a UUID is its sixteen.
func spellTenant(tenant string, t reflect.Type) (data json.RawMessage) {
	var value any = tenant
	if t == reflect.TypeFor[[]byte]() {
		value = []byte(tenant)
		if id, err := hex.DecodeString(strings.ReplaceAll(tenant, "-", "")); err == nil && len(id) == 16 && len(tenant) == 36 {
			value = id
		}
	}
	data, _ = json.Marshal(value) // both always encode
	return data
}

// Decision returns an action's decision for a caller's input.
func (op *Operation[Row, Key, DBTX]) Decision(ctx context.Context, input projection.Members) (func(context.Context, *Row) error, error) {
	_, err := op.decode(ctx, input)
	return func(ctx context.Context, row *Row) error {
		// Afresh for each attempt, since the one before may have kept or changed a part.
		params, err := op.decode(ctx, input)
		if err != nil {
			return err
		}
		return op.decide(ctx, row, params.Interface())
	}, err
}

// Create inserts a row by the service's query.
func (d *Desk[Row, Key, DBTX]) Create(
	ctx context.Context, op *Operation[Row, Key, DBTX], given projection.Members, reason string, options ...occ.Option,
) (occ.Result[Row], error) {
	params, err := op.decode(ctx, given)
	if err != nil {
		return occ.Result[Row]{}, err
	}
	res, err := d.Table.Insert(ctx, func(ctx context.Context, tx DBTX) (Key, error) {
		occ.Explain(ctx, reason)
		return op.create(ctx, tx, params.Interface())
	}, options...)
	return res, d.nameColumns(err)
}
