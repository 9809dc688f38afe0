package revert

import (
	"fmt"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A Source is a database as one caller sees it.
type Source struct {
	Session session.Session
	// Table finds a definition by its name, or nil.
	Table func(name string) *row.Table
	// NewFilter returns the caller's visibility filter.
	NewFilter func() *tenancy.Filter
}

// An Operation is one past commit.
type Operation struct {
	// Commit is its id, in hex.
	Commit string
	// Writes are what a revert has to undo, newest first.
	Writes []Write
	// Entries are those of its entries that the caller may see, newest first, without their kept values.
	Entries []auditlog.Entry
	// Caveats say what a revert would leave as it is.
	Caveats []string
	Verdict
}

// A Write names one entry of an operation.
type Write struct {
	Row row.Ref
	ID  int64
}

// A Status is the kind of a verdict. Package occ documents them.
type Status string

// The statuses.
const (
	Ready         Status = "ready"
	NeedsOverride Status = "needs_override"
	Done          Status = "reverted"
	AlreadyDone   Status = "already_reverted"
	Changed       Status = "changed"
	Recreated     Status = "recreated"
	Referenced    Status = "referenced"
	Pruned        Status = "pruned"
	NotKept       Status = "not_kept"
	Hidden        Status = "hidden"
	Refused       Status = "refused"
)

// IsPending reports whether a revert is to be tried.
func (s Status) IsPending() bool { return s == Ready || s == NeedsOverride }

// A Verdict says whether an operation can be reverted, or has been, and otherwise why not.
type Verdict struct {
	Status Status
	// Reason has no value or name of a column, and no key but an integer.
	Reason string
	// Blocker is the later write that is in the way, if there is one, and Columns are where.
	Blocker *auditlog.Entry
	Columns []string
	// Rules names those that need an override, or that have refused.
	Rules []string
	// Violations are the refusals of those rules, and Err is any other.
	Violations []commit.Violation
	Err        error
}

// verdict returns a verdict with its reason.
func verdict(status Status, format string, args ...any) *Verdict {
	return &Verdict{Status: status, Reason: fmt.Sprintf(format, args...)}
}

func pruned(ref row.Ref) *Verdict { return verdict(Pruned, "its entry for %s has been pruned", ref) }

// by names the write that is in the way, which may be nil.
func (v *Verdict) by(blocker *auditlog.Entry, columns ...string) *Verdict {
	v.Blocker = blocker
	v.Columns = columns
	return v
}

// changesValues reports whether an entry is of more than a touch. One that is logged as a touch may
// have written ignored columns too.
func changesValues(e *auditlog.Entry) bool {
	if e.Operation != string(row.Touch) {
		return true
	}
	if e.Kept == nil {
		return len(e.Columns) > 0
	}
	for _, column := range e.Kept.Columns {
		if !column.Derived {
			return true
		}
	}
	return false
}
