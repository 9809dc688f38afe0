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
	// DefaultPage is how many items a caller gets at once, unless it asks for more.
	DefaultPage = 20
	// MaxPage is the most that it may ask for.
	MaxPage = 100

	// maxScan is the most rows or entries that one request reads and does not show.
	maxScan = 10_000
	// maxCursor is beyond the longest key that any engine indexes, in base64.
	maxCursor = 16 << 10
)

// A Page asks for part of a list.
type Page struct {
	Cursor string
	Limit  int64
}

var errCursor = projection.Refuse(`"cursor" must be the next_cursor of the page before`)

func (p Page) check() error {
	if p.Limit < 1 || p.Limit > MaxPage {
		return projection.Refuse(`"limit" must be from 1 to %d: follow next_cursor for more`, MaxPage)
	}
	if len(p.Cursor) > maxCursor {
		return errCursor
	}
	return nil
}

// A List is one page of rows.
type List struct {
	Rows []State `json:"rows"`
	Next string  `json:"next_cursor,omitempty"`
}

// Find lists rows by the service's query. It reads on past those that the caller may
// not see, so that a page is short only at the end, and a cursor holds no key but one
// that was shown.
func (d *Desk[Row, Key, DBTX]) Find(ctx context.Context, op *Operation[Row, Key, DBTX], given projection.Members, page Page) (List, error) {
	list := List{Rows: []State{}}
	if err := page.check(); err != nil {
		return list, err
	}
	params, err := op.decode(ctx, given)
	if err != nil {
		return list, err
	}
	after, err := d.readCursor(page.Cursor)
	if err != nil {
		return list, err
	}
	scanned := 0
	read := func(size int) (rows []Row, more bool, err error) {
		if scanned >= maxScan {
			return nil, false, d.tooManyHidden(op)
		}
		scanned += size
		rows, after, err = d.scan(ctx, op, params, after, size)
		return rows, after != nil, err
	}
	keep := func(r *Row) (bool, error) { return d.sees(ctx, r), nil }
	rows, next, err := paging.Fill(int(page.Limit), read, keep)
	if err != nil {
		return list, err
	}
	for i := range rows {
		state, err := d.Show(ctx, &rows[i])
		if err != nil {
			return list, err
		}
		list.Rows = append(list.Rows, state)
	}
	if next != nil {
		list.Next, err = d.cursor(&rows[len(rows)-1])
	}
	return list, err
}

func (d *Desk[Row, Key, DBTX]) tooManyHidden(op *Operation[Row, Key, DBTX]) error {
	return fmt.Errorf("table %s: the query of %q gave some %d rows that the caller may not see: leave them out in its WHERE", d.Name, op.Name, maxScan)
}

// scan runs a query once. It returns the tenant's rows and, if the query may have
// more, the key that it ended on.
func (d *Desk[Row, Key, DBTX]) scan(
	ctx context.Context, op *Operation[Row, Key, DBTX], params reflect.Value, after []json.RawMessage, limit int,
) (rows []Row, end []json.RawMessage, err error) {
	if err := op.setPage(params, after, limit); err != nil {
		return nil, nil, fmt.Errorf("table %s: %q: %w", d.Name, op.Name, err)
	}
	rows, err = d.Table.Find(ctx, func(ctx context.Context, tx DBTX) ([]Row, error) {
		all, err := op.query(ctx, tx, params.Interface())
		keys := make([][]json.RawMessage, len(all))
		for i := 0; i < len(all) && err == nil; i++ {
			keys[i], err = d.KeyOf(&all[i])
		}
		end = nil
		if len(all) >= limit {
			end = keys[len(all)-1]
		}
		if err == nil && !follow(after, keys) {
			err = fmt.Errorf("table %s: the pages of %q would miss or repeat rows: order its query by the key, and start past \"after\"", d.Name, op.Name)
		}
		return all, err
	})
	return rows, end, err
}

// follow reports whether keys can be those after one, up or down. Only of integers is
// the order known, since that of others is the database's to say.
func follow(after []json.RawMessage, keys [][]json.RawMessage) bool {
	if slices.ContainsFunc(keys, func(key []json.RawMessage) bool { return reflect.DeepEqual(key, after) }) {
		return false
	}
	var numbers []int64
	for _, key := range append([][]json.RawMessage{after}, keys...) {
		if len(key) == 1 {
			if n, err := strconv.ParseInt(string(key[0]), 10, 64); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	return slices.IsSorted(numbers) || slices.IsSortedFunc(numbers, func(a, b int64) int { return cmp.Compare(b, a) })
}

// setPage leaves "after" at NULL for the first page or, if it cannot be, at its least.
func (op *Operation[Row, Key, DBTX]) setPage(params reflect.Value, after []json.RawMessage, limit int) error {
	for i, param := range op.after {
		var err error
		switch {
		case param == nil:
		case after != nil:
			err = param.Set(params, after[i])
		case reflect.Zero(param.Type).CanInt():
			err = param.Set(params, strconv.AppendInt(nil, -1<<(param.Type.Bits()-1), 10))
		}
		if err != nil {
			return err
		}
	}
	return op.limit.Set(params, []byte(strconv.Itoa(limit)))
}

func (d *Desk[Row, Key, DBTX]) cursor(last *Row) (string, error) {
	parts, err := d.KeyOf(last)
	if err != nil {
		return "", err
	}
	data, err := apijson.Encode(parts)
	return base64.RawURLEncoding.EncodeToString(data), err
}

func (d *Desk[Row, Key, DBTX]) readCursor(cursor string) (parts []json.RawMessage, err error) {
	if cursor == "" {
		return nil, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(data, &parts) != nil || len(parts) != len(d.Key) || slices.ContainsFunc(parts, projection.IsNull) {
		return nil, errCursor
	}
	if _, err := d.KeyFromParts(parts); err != nil {
		return nil, errCursor
	}
	return parts, nil
}
