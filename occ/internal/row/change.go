package row

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// An Op is what is done to a row. The names are stored.
type Op string

// The operations.
const (
	Insert Op = "insert"
	Update Op = "update"
	Delete Op = "delete"
	Touch  Op = "touch" // raises only the version
	Read   Op = "read"  // the row must stay as it was seen
	Exec   Op = "exec"  // the user's own statements, on no row of ours
)

// A Change is what a decision wants of one row.
type Change struct {
	Ref
	Op Op
	// Seen is the row as it was read. It is not valid if the row was absent, or is being inserted.
	Seen reflect.Value
	// ReadAt is a time just before that read was sent.
	ReadAt time.Time
	// Proposed is the row as the decision left it, and Columns lists those in which it differs from Seen.
	Proposed reflect.Value
	Columns  []int
	// Touches makes the version rise even if no column changes.
	Touches bool
	// Evicts marks the touch of an eviction, which no decision is merged with.
	Evicts bool
	// GuardsOthers is set by the commit if the write also stands for a change to other rows.
	GuardsOthers bool
	// Depends lists what the decision looked at. Nil is all that the table does not ignore.
	Depends []Dependency
	// Replaces lists the columns whose documents are stored as proposed, with nothing kept of the old ones.
	Replaces []int
	// Restore is set if the change is part of a revert. An insert then has no Run.
	Restore *Restore
	// PreviousHolders lists the actors whose leases on the row ran out before the writer's began.
	PreviousHolders []string

	// Basis says where Seen came from. With VersionOnly there is none, but a SeenVersion.
	Basis       Basis
	SeenVersion int64
	// WrittenAfter, unless it is zero, is when a read began that found an earlier version than Seen.
	WrittenAfter time.Time

	// Run is the user's code of an insert or of an exec.
	Run Code
	// Inserted, if set, is told of the new row in time for the changes that follow.
	Inserted func(reflect.Value)
}

// A Basis is what a decision knew of its row.
type Basis int

// The bases.
const (
	// Stored: the row was read from the database.
	Stored Basis = iota
	// Speculative: the row is what another call's write should leave, which had yet to commit.
	Speculative
	// VersionOnly: the decision was made elsewhere, and names the version that it saw.
	VersionOnly
	// Reviewed: the row was read from the database, and the decision has waited for a person since.
	// ReadAt and WrittenAfter are then by the database's clock.
	Reviewed
)

// Code is a function of the user's that runs in a commit, on sqlc's DBTX.
type Code func(ctx context.Context, tx any) (Output, error)

// An Output is what the user's code in a commit hands back.
type Output struct {
	// Key is that of the row which an insert has added.
	Key any
	// Reason, unless it is empty, replaces the reason that the decision gave.
	Reason string
}

// A Dependency is a column, or a member of the document in one.
type Dependency struct {
	Column int
	Path   jsondoc.Path // nil for the column as a whole
}

// Dependencies reads names such as "status" and "doc/summary". The result is not nil.
func (t *Table) Dependencies(names []string) ([]Dependency, error) {
	dependencies := make([]Dependency, len(names))
	for n, name := range names {
		dependency, err := t.dependency(t.cutPointer(name))
		if err != nil {
			return nil, failure.Invalid("DependsOn, on %s: %v", t.Name, err)
		}
		dependencies[n] = dependency
	}
	return dependencies, nil
}

// cutPointer splits "doc/summary" into a column and a JSON Pointer, unless all of it is a column's name.
func (t *Table) cutPointer(name string) (column, pointer string) {
	slash := strings.IndexByte(name, '/')
	if slash < 0 || slices.Contains(t.Spec.Columns, name) {
		return name, ""
	}
	return name[:slash], name[slash:]
}

// dependency returns a column, or the member at a JSON Pointer in its document.
func (t *Table) dependency(column, pointer string) (Dependency, error) {
	i, err := t.Index(column)
	if err != nil || pointer == "" {
		return Dependency{Column: i}, err
	}
	if !t.Columns[i].JSON {
		return Dependency{}, fmt.Errorf("column %q is not of a JSON type, so it can be named only as a whole", column)
	}
	path, err := jsondoc.ParsePath(pointer)
	if err != nil {
		return Dependency{}, err
	}
	path, err = jsondoc.Follow(t.Spec.Types[i], path)
	if err != nil {
		return Dependency{}, fmt.Errorf("column %q has the type %s, which has no member %q: "+
			"name one as its JSON spells it", column, t.Spec.Types[i], pointer)
	}
	return Dependency{i, path}, nil
}

// Replace makes the change store a column's document as proposed. That does away with all of
// the old document, so the change depends on all of it. Call it before [Change.Compare].
func (ch *Change) Replace(i int) {
	ch.Replaces = append(slices.Clip(ch.Replaces), i)
	if ch.Depends != nil {
		ch.Depends = append(slices.Clip(ch.Depends), Dependency{Column: i})
	}
}

// Compare finds out what the decision changed. An update of nothing becomes a read.
func (ch *Change) Compare() error {
	t := ch.Table
	if ch.Op == Delete || !ch.Seen.IsValid() {
		ch.Proposed = reflect.Value{}
		return nil
	}
	ch.Columns = t.Diff(ch.Seen, ch.Proposed)
	for _, i := range ch.Replaces {
		// The stored document may differ from the proposed one in what the Go type does not show.
		at, listed := slices.BinarySearch(ch.Columns, i)
		if !listed && t.IsPartialDocument(ch.Seen, i) {
			ch.Columns = slices.Insert(ch.Columns, at, i)
		}
	}
	if !t.SameVersion(ch.Seen, ch.Proposed) {
		ch.Columns = append(ch.Columns, t.Spec.Version)
	}
	for _, i := range ch.Columns {
		c := t.Columns[i]
		switch {
		case c.Key > 0 || c.Version || i == t.Tenant:
			return failure.Invalid("the decision changed %q of %s: a key, a version and a tenant must be left alone", c.Name, ch.Ref)
		case !c.Writable:
			return failure.Invalid("the decision changed %q of %s, which the table's update does not write", c.Name, ch.Ref)
		}
	}
	ch.SetColumns(ch.Columns)
	return nil
}

// SetColumns makes the change an update of some columns. With none it is a touch or a read.
func (ch *Change) SetColumns(columns []int) {
	ch.Columns = columns
	switch {
	case len(columns) > 0:
		ch.Op = Update
	case ch.Touches:
		ch.Op = Touch
	default:
		ch.Op = Read
	}
}

// Writes reports whether the change writes its row.
func (ch *Change) Writes() bool { return ch.Op != Read && ch.Op != Exec }

// SubjectToRules reports whether rules apply. A touch changes no value.
func (ch *Change) SubjectToRules() bool { return ch.Writes() && ch.Op != Touch }

// SurelyChanges reports whether the database will surely store another value in a column.
func (ch *Change) SurelyChanges(i int) bool {
	if ch.Restore != nil { // its Go values may not show the difference
		return true
	}
	return govalue.SurelyDiffer(ch.Seen.Field(i), ch.Proposed.Field(i), ch.Table.Catalog.Columns[i].Type)
}

// MayMerge reports whether the change may outlive a write by somebody else.
func (ch *Change) MayMerge() bool {
	return ch.Restore == nil && (ch.Depends != nil || len(ch.Table.Ignore) > 0)
}

// NeedsStoredText reports whether the commit has to read a column's stored text before it writes: to keep
// what the Go type lacks of it, or to find out whether replacing it changes anything.
func (ch *Change) NeedsStoredText(i int) bool {
	mergesOrReplaces := ch.Table.Generated() || slices.Contains(ch.Replaces, i)
	return mergesOrReplaces && ch.Restore == nil && ch.Table.IsPartialDocument(ch.Seen, i)
}

// Rebase moves the change onto a later state of its row.
func (ch *Change) Rebase(fresh reflect.Value) {
	ch.Seen = fresh
	if ch.Op == Delete {
		return
	}
	proposed := govalue.Addressable(fresh)
	for _, i := range ch.Columns {
		proposed.Field(i).Set(ch.Proposed.Field(i))
	}
	ch.Proposed = proposed
}
