package revert

import (
	"context"
	"errors"
	"reflect"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// The reasons why a row's past is not known.
const (
	byPlainSQL    = "plain SQL has written it at a time that is not recorded"
	valuesNotKept = "the values that a later write replaced were not kept, have been erased, or no longer fit the table"
	noEarlyEntry  = "its history has no entry from before then"
	mayMissWrites = "its table can change with no new version, as by a foreign key's SET NULL on MySQL: `occ check` names the cause"
)

// A rewind takes a row back in time, by undoing its entries in memory.
type rewind struct {
	session session.Session
	filter  *tenancy.Filter
	ref     row.Ref
	// read is the row as it was read.
	read reflect.Value
	// overtaken says that the newest entries are of writes after that read, and have not been passed yet.
	overtaken bool

	// state is the row before the entries so far, at version. It is good only if doubt is empty.
	state   reflect.Value
	version int64
	doubt   string
	// passed counts the entries so far.
	passed int
}

// At returns a row as it was at a time, in microseconds. Current is the row, which has just been read.
// The session is that of its owner.
func At(ctx context.Context, s session.Session, filter *tenancy.Filter, ref row.Ref, current reflect.Value, time int64) (reflect.Value, error) {
	t := ref.Table
	if t.Catalog.Versioning.MayMissWrites {
		return reflect.Value{}, errUnknown(ref, mayMissWrites)
	}
	r := &rewind{session: s, filter: filter, ref: ref, read: current, state: t.Clone(current), version: t.Version(current)}
	search := auditlog.RowSearch(s, ref, 0)
	for size := firstPage; !search.Done(); size = entriesPerQuery {
		page, err := search.Next(ctx, size)
		if err != nil {
			return reflect.Value{}, err
		}
		floor := auditlog.LowestID(page)
		for i := range page {
			e := &page[i]
			shown, err := filter.ShowsEntry(ctx, e.ForFilter(), floor)
			if err != nil {
				return reflect.Value{}, err
			}
			if !shown {
				return r.beforeHistory(ctx, time)
			}
			followsOn, err := r.reach(ctx, e)
			if err != nil {
				return reflect.Value{}, err
			}
			if e.CreatedAt <= time {
				return r.after(e, followsOn)
			}
			r.undo(e)
		}
	}
	return r.beforeHistory(ctx, time)
}

// reach comes to an entry, and reports whether that left the row as the next write found it.
func (r *rewind) reach(ctx context.Context, e *auditlog.Entry) (followsOn bool, _ error) {
	t := r.ref.Table
	followsOn = e.VersionAfter == r.version
	if !followsOn {
		r.doubt = byPlainSQL
	}
	if !followsOn && r.passed == 0 {
		again, err := r.session.Get(ctx, r.ref, driver.Statement{})
		if err != nil {
			return false, err
		}
		r.overtaken = !t.SameVersion(r.read, again)
	}
	r.passed++
	switch {
	case r.overtaken && e.VersionAfter == t.Version(r.read):
		r.overtaken = false
		r.state, r.doubt = t.Clone(r.read), ""
	case r.overtaken:
		r.overtaken = e.VersionAfter > t.Version(r.read)
		r.doubt = "it is being written at this moment: ask again"
	}
	return followsOn, nil
}

// undo takes the row to before an entry.
func (r *rewind) undo(e *auditlog.Entry) {
	t := r.ref.Table
	r.version = e.VersionBefore
	values, isKept := decode(t, e)
	switch {
	case e.Operation == string(row.Insert):
		r.state, r.doubt = reflect.Value{}, ""
	case !isKept, e.Operation == string(row.Delete) && !hasEveryColumn(t, values):
		r.doubt = valuesNotKept
	case e.Operation == string(row.Delete): // it has all of the row, whatever came later
		r.state, r.doubt = wholeRow(t, e, values), ""
	case r.doubt == "":
		r.undoUpdate(e, values)
	}
}

func (r *rewind) undoUpdate(e *auditlog.Entry, values []value) {
	for _, v := range values {
		if !govalue.Same(r.state.Field(v.column), v.written) { // on a table without occ's triggers
			r.doubt = byPlainSQL
		}
		r.state.Field(v.column).Set(v.old)
	}
	r.state = r.ref.Table.WithVersion(r.state, e.VersionBefore)
}

// after returns the row as it was from an entry until the next.
func (r *rewind) after(e *auditlog.Entry, followsOn bool) (reflect.Value, error) {
	switch {
	case followsOn && e.Operation == string(row.Delete):
		return reflect.Value{}, r.ref.NotFound()
	case r.doubt != "":
		return reflect.Value{}, errUnknown(r.ref, r.doubt)
	case !r.session.Sees(r.ref.Table, r.state):
		return reflect.Value{}, r.ref.NotFound()
	}
	return r.state, nil
}

// beforeHistory answers for a time before all the entries that the caller can see. The row is then known only
// if the oldest is its insert.
func (r *rewind) beforeHistory(ctx context.Context, time int64) (reflect.Value, error) {
	prunedBefore, err := auditlog.PrunedBefore(ctx, r.session)
	switch {
	case err != nil:
		return reflect.Value{}, err
	case time < prunedBefore:
		return reflect.Value{}, errUnknown(r.ref, "the history has been pruned")
	case r.version != 0:
		return reflect.Value{}, errUnknown(r.ref, noEarlyEntry)
	case r.passed == 0:
		kind := errors.Join(failure.ErrNotFound, failure.ErrUnknownHistory)
		return reflect.Value{}, failure.New(kind, "%s was not found, and has no history", r.ref)
	}
	return reflect.Value{}, r.ref.NotFound()
}

func errUnknown(ref row.Ref, reason string) error {
	return failure.New(failure.ErrUnknownHistory, "what %s was at that time is not known: %s", ref, reason)
}
