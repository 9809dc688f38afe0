package tenancy

import (
	"reflect"

	"github.com/occkit/occkit/occ/internal/row"
)

// This file says when a caller may be given something that it has not read for itself.

// MayHandOverRows reports whether a row that the caller has just stored may be given to the next
// caller with the same BatchKey, in place of that one's own read. A hook or row security might have
// hidden the row from that read.
func (c Caller) MayHandOverRows(t *row.Table) bool {
	return c.knownUnhooked && !t.Catalog.HasRowSecurity
}

// MayShowWinner reports whether a caller that has had a conflict may be told of the write that won.
// Current is the row as the caller now finds it. Under row security, a row that seems to be gone
// may have passed to another tenant, and the write may be that tenant's.
func (c Caller) MayShowWinner(t *row.Table, current reflect.Value) bool {
	return current.IsValid() || !t.Catalog.HasRowSecurity
}

// MayReplayWithoutRow reports whether a stored idempotency key may answer the caller although the
// caller cannot find the row that was written under it. An inherited key is from before tenants were
// kept apart, so only its row can show that it is this tenant's.
func (c Caller) MayReplayWithoutRow(keyIsInherited bool) bool {
	return !keyIsInherited || c.Scope.Tenant() == ""
}
