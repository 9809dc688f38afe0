package session

import (
	"reflect"

	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/row"
)

// QueueOf returns the queue of a row, which is its tenant's. Found is the row, if it has been read.
// Calls of different kinds wait apart.
func (s Session) QueueOf(ref row.Ref, found reflect.Value, kind string) ident.Queue {
	scope := s.Owning(ref.Table, found).Scope
	return ident.Queue(ident.Digest(scope.Text(ref.Table.Name), ref.Text, kind))
}
