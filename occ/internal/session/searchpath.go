package session

import (
	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
)

// Use says that the Txn is about to use a table, or with nil, any of the user's. If the session
// sets a search path, it queues the check that the path does not lead to another tenant's rows.
func (t *Txn) Use(table *row.Table) {
	if !t.SetsSearchPath() {
		return
	}
	var name string
	if table != nil {
		if table.Spec.Schema != "" { // its queries name the schema, and do not use the path
			return
		}
		name = table.Spec.Name
	}
	root := t.inside
	if root.pathChecked[name] {
		return
	}
	if root.pathChecked == nil {
		root.pathChecked = map[string]bool{}
	}
	root.pathChecked[name] = true
	root.pathChecked[""] = true // the check of any table includes that of the schema
	t.Add(&driver.Step{CheckPath: &driver.PathCheck{Table: name}}, nil)
}
