package session

import (
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/row"
)

// QueueOf returns the queue of a row. Calls of different kinds wait apart.
//
// All who can write a row share its queue, its tenant and an operator alike. Since neither knows
// whose the row is before reading it, the name has a tenant in it only where each has a table of
// their own.
func (s Session) QueueOf(ref row.Ref, kind string) ident.Queue {
	var scope ident.Scope
	if s.mayHaveOwnTable(ref.Table) {
		scope = s.Scope
	}
	return ident.Queue(ident.Digest(scope.Text(ref.Table.Name), ref.Text, kind))
}

// mayHaveOwnTable reports whether a key may stand for another row in another session.
func (s Session) mayHaveOwnTable(t *row.Table) bool {
	isSchemas := s.Scope != "" && s.Scope.Tenant() == ""
	switch {
	case !s.Traits.Settings:
		return false
	case isSchemas, t.Catalog.Namesakes:
		return true
	case t.Tenant >= 0, t.Catalog.Secured: // its rows are kept apart in another way
		return false
	}
	return s.setsPath() || !s.Traits.NoHooks
}

// MayHide reports whether a table may have rows that the session cannot see.
func (s Session) MayHide(t *row.Table) bool {
	return t.Tenant >= 0 && !s.Operator || t.Catalog.Secured
}
