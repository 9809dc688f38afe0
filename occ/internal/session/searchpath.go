package session

import (
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
)

// Use says that the work is about to use a table, or with nil, any of the user's. If the session
// sets a search path, it queues the check that the path does not lead to another tenant's rows.
func (t *Txn) Use(table *row.Table) {
	if !t.SetsSearchPath() {
		return
	}
	var name string
	if table != nil && table.Spec.Schema != "" {
		return
	} else if table != nil {
		name = table.Spec.Name
	}
	root := t.inside
	if root.pathChecked[name] {
		return
	}
	if root.pathChecked == nil {
		root.pathChecked = map[string]bool{}
	}
	root.pathChecked[name], root.pathChecked[""] = true, true
	t.Add(&driver.Step{CheckPath: &driver.PathCheck{Table: name}}, nil)
}
