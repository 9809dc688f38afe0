package offer

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/paging"
	"github.com/occkit/occkit/occ/internal/projection"
)

const (
	// DefaultPageSize is how many items a caller gets at once, unless it asks for another number.
	DefaultPageSize = 20
	// MaxPageSize is the most items that a caller may ask for at once.
	MaxPageSize = 100

	// maxCursorBytes limits a cursor. It is more than the longest key that any engine can index,
	// in base64.
	maxCursorBytes = 16 << 10
)

// A Page asks for part of a list.
type Page struct {
	Cursor string
	Limit  int64
}

var errBadCursor = projection.Refuse(`"cursor" must be the next_cursor of the page before`)

func (p Page) check() error {
	if p.Limit < 1 || p.Limit > MaxPageSize {
		return projection.Refuse(`"limit" must be from 1 to %d: follow next_cursor for more`, MaxPageSize)
	}
	if len(p.Cursor) > maxCursorBytes {
		return errBadCursor
	}
	return nil
}

// A List is one page of rows.
type List struct {
	Rows []ShownRow `json:"rows"`
	Next string     `json:"next_cursor,omitempty"`
}

// Find lists rows by the service's query. It reads on past the rows that the caller may not see.
// So a page is short only at the end of the list, and a cursor is always the key of a shown row.
func (t *Table[Row, Key, DBTX]) Find(ctx context.Context, op *Operation[Row, Key, DBTX], sent projection.Members, page Page) (List, error) {
	if err := page.check(); err != nil {
		return List{}, err
	}
	params, err := op.decode(ctx, sent)
	if err != nil {
		return List{}, err
	}
	after, err := t.decodeCursor(page.Cursor)
	if err != nil {
		return List{}, err
	}
	rows, hasMore, err := t.fillPage(ctx, op, params, after, int(page.Limit))
	if err != nil {
		return List{}, err
	}

	list := List{Rows: make([]ShownRow, len(rows))}
	for i := range rows {
		list.Rows[i], err = t.Show(ctx, &rows[i])
		if err != nil {
			return List{}, err
		}
	}
	if hasMore {
		list.Next, err = t.encodeCursor(&rows[len(rows)-1])
	}
	return list, err
}

// fillPage runs the query as often as it takes to find limit visible rows after a key.
func (t *Table[Row, Key, DBTX]) fillPage(
	ctx context.Context, op *Operation[Row, Key, DBTX], params reflect.Value, after projection.KeyParts, limit int,
) (rows []Row, hasMore bool, err error) {
	scanned := 0
	readBatch := func(size int) (batch []Row, more bool, err error) {
		if scanned >= maxScan {
			return nil, false, t.tooManyHidden(op)
		}
		scanned += size
		batch, after, err = t.readBatch(ctx, op, params, after, size)
		return batch, after != nil, err
	}
	isVisible := func(row *Row) (bool, error) { return t.isVisible(ctx, row), nil }

	rows, next, err := paging.Fill(limit, readBatch, isVisible)
	return rows, next != nil, err
}

// readBatch runs the query once, and checks that it pages correctly. It returns the tenant's rows
// and, if the query may have more, the key to go on after.
func (t *Table[Row, Key, DBTX]) readBatch(
	ctx context.Context, op *Operation[Row, Key, DBTX], params reflect.Value, after projection.KeyParts, size int,
) (rows []Row, last projection.KeyParts, err error) {
	result, err := t.runQuery(ctx, op, params, after, size)
	if err != nil {
		return nil, nil, err
	}
	keys := make([]projection.KeyParts, len(result.all))
	for i := range result.all {
		keys[i], err = t.View.KeyPartsOf(&result.all[i])
		if err != nil {
			return nil, nil, err
		}
	}
	if !keysFollow(after, keys) {
		return nil, nil, fmt.Errorf(`table %s: the pages of %q would miss or repeat rows: order its query by the key, and start past "after"`, t.Name, op.Name)
	}
	if len(keys) < size {
		return result.ofTenant, nil, nil
	}
	return result.ofTenant, keys[len(keys)-1], nil
}

// keysFollow reports whether keys can be the ones that come after a key, in ascending or
// descending order. It knows the order only of single integers: that of other keys depends on the
// database's collation.
func keysFollow(after projection.KeyParts, keys []projection.KeyParts) bool {
	var integers []int64
	if n, ok := integerKey(after); ok {
		integers = append(integers, n)
	}
	for _, key := range keys {
		if reflect.DeepEqual(key, after) {
			return false
		}
		if n, ok := integerKey(key); ok {
			integers = append(integers, n)
		}
	}
	descending := func(a, b int64) int { return cmp.Compare(b, a) }
	return slices.IsSorted(integers) || slices.IsSortedFunc(integers, descending)
}

func integerKey(key projection.KeyParts) (int64, bool) {
	if len(key) != 1 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(key[0]), 10, 64)
	return n, err == nil
}

// encodeCursor returns the cursor for the rows after one. It is the row's key as a JSON array, in
// base64.
func (t *Table[Row, Key, DBTX]) encodeCursor(last *Row) (string, error) {
	key, err := t.View.KeyPartsOf(last)
	if err != nil {
		return "", err
	}
	data, err := apijson.Encode(key)
	if err != nil {
		return "", err
	}
	return base64.RawURLEncoding.EncodeToString(data), nil
}

// decodeCursor returns the key in a cursor, or nil for an empty cursor.
func (t *Table[Row, Key, DBTX]) decodeCursor(cursor string) (projection.KeyParts, error) {
	if cursor == "" {
		return nil, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return nil, errBadCursor
	}
	var key projection.KeyParts
	if err := json.Unmarshal(data, &key); err != nil {
		return nil, errBadCursor
	}
	if len(key) != len(t.View.Key) || slices.ContainsFunc(key, projection.IsNull) {
		return nil, errBadCursor
	}
	if _, err := t.View.KeyFromParts(key); err != nil {
		return nil, errBadCursor
	}
	return key, nil
}
