package offer

import (
	"context"
	"fmt"
	"reflect"
	"strconv"

	"github.com/occkit/occkit/occ/internal/projection"
)

// maxScan is the most rows, or audit entries, that one request reads in search of those to show.
const maxScan = 10_000

// A queryResult is what one run of the service's query gave.
type queryResult[Row any] struct {
	// all has every row, and tells how far the query got. It may have other tenants' rows.
	all []Row
	// ofTenant has those of the caller's tenant. The offer may still hide some of them.
	ofTenant []Row
}

// runQuery runs the query of a find or a claim once, for up to limit rows after a key. A nil key
// means from the start.
func (t *Table[Row, Key, DBTX]) runQuery(
	ctx context.Context, op *Operation[Row, Key, DBTX], params reflect.Value, after projection.KeyParts, limit int,
) (result queryResult[Row], err error) {
	if err := op.setPaging(params, after, limit); err != nil {
		return result, fmt.Errorf("table %s: %q: %w", t.Name, op.Name, err)
	}
	result.ofTenant, err = t.source.Find(ctx, func(ctx context.Context, tx DBTX) ([]Row, error) {
		rows, err := op.query(ctx, tx, params.Interface())
		result.all = rows
		return rows, err
	})
	return result, err
}

// setPaging fills in the parameters "after" and "limit". With no key to start after, an integer
// is set to the least that it can be. Any other type is left at its zero, which may mean NULL.
func (op *Operation[Row, Key, DBTX]) setPaging(params reflect.Value, after projection.KeyParts, limit int) error {
	for i, param := range op.after {
		if param == nil {
			continue
		}
		var err error
		switch {
		case after != nil:
			err = param.Set(params, after[i])
		case reflect.Zero(param.Type).CanInt():
			least := int64(-1) << (param.Type.Bits() - 1)
			err = param.Set(params, integerJSON(least))
		}
		if err != nil {
			return err
		}
	}
	return op.limit.Set(params, integerJSON(int64(limit)))
}

func integerJSON(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

func (t *Table[Row, Key, DBTX]) tooManyHidden(op *Operation[Row, Key, DBTX]) error {
	return fmt.Errorf("table %s: the query of %q gave some %d rows that the caller may not see: leave them out in its WHERE", t.Name, op.Name, maxScan)
}
