package tenancy

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
)

// This file says where in the occ_ tables a caller's records are to be looked for.

// ReviewScopes returns the values of occ_reviews.tenant under which to list the caller's reviews.
// A nil one stands for all.
func (c Caller) ReviewScopes() (tenants [][]byte) {
	if c.Operator {
		return [][]byte{nil}
	}
	for _, scope := range c.Scopes() {
		tenants = append(tenants, append([]byte{}, scope...))
	}
	return tenants
}

// LeaseNames returns the bounds of the names of the caller's leases, which lie strictly between them.
func (c Caller) LeaseNames() (low, high []byte) {
	low, high = c.Scope.Names()
	if c.Operator {
		return []byte{}, bytes.Repeat([]byte{0xff}, len(high))
	}
	return low, high
}

// HasLeaseName reports whether a name is within those bounds.
func (c Caller) HasLeaseName(name []byte) bool { return c.Operator || c.Scope.Has(name) }

// An EntryList reads audit entries in some form E.
type EntryList[E any] struct {
	// Read runs a query whose names are those of one scope.
	Read func(q driver.EntryQuery, inherited bool) ([]E, error)
	// IDs returns an entry's own id, and that of its commit.
	IDs func(E) (id int64, op []byte)
	// WithNotices keeps the entries that stand for one in another scope, which no history shows.
	WithNotices bool
}

// Merged returns the caller's own entries and those that it inherits as one list, newest first.
// Fewer than the query's limit are all that there are.
func (l EntryList[E]) Merged(c Caller, q driver.EntryQuery) (all []E, _ error) {
	for _, scope := range c.Scopes() {
		entries, err := l.inScope(c, scope, q)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	slices.SortFunc(all, func(a, b E) int {
		x, _ := l.IDs(a)
		y, _ := l.IDs(b)
		return cmp.Compare(y, x)
	})
	return all[:min(len(all), q.Limit)], nil
}

// inScope reads on in one scope until it has the query's limit of entries that the caller may read.
func (l EntryList[E]) inScope(c Caller, scope Scope, q driver.EntryQuery) (found []E, _ error) {
	q.Table = scope.Text(q.Table)
	q.Actor = scope.Text(q.Actor)
	for len(found) < q.Limit {
		entries, err := l.Read(q, scope != c.Scope)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			id, op := l.IDs(e)
			q.From = id - 1
			wanted := l.WithNotices || string(op) != dbformat.CopyOpID
			if wanted && c.MayRead(scope, op) {
				found = append(found, e)
			}
		}
		if len(entries) < q.Limit {
			break
		}
	}
	return found, nil
}
