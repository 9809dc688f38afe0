package commit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A record is the query that inserts one row into an occ_ table: a key or an audit entry.
type record = func(driver.Store) error

// checkKey spares a lone insert, which has read nothing, from running for a key that is taken.
func (x *transaction) checkKey(t *session.Txn) {
	if x.Key == nil || x.IsWork || x.results[0].Op != row.Insert {
		return
	}
	getKey := func(store driver.Store) error {
		_, err := store.GetKey(x.ctx, x.Key.Stored)
		return err
	}
	t.Store(getKey, func(found bool) error {
		if found {
			return &Outcome{Verdict: KeyTaken}
		}
		return nil
	})
}

// recordAndCommit stores the keys and the audit entries of units, and commits. They come last: on
// InnoDB, duplicates that insert their key before they lock their row can deadlock.
func recordAndCommit(t *session.Txn, units []*transaction) error {
	var keys, entries []*driver.Step
	for _, x := range units {
		x.joinCallersTx()
		keyRecords, err := x.keyRecords()
		if err != nil {
			return err
		}
		keys = appendSteps(keys, keyRecords)
		entries = appendSteps(entries, x.auditRecords())
	}
	for _, step := range slices.Concat(keys, entries) {
		t.Add(step, nil)
	}

	err := t.Commit()
	if failure.FaultOf(err) != driver.Duplicate {
		return err
	}
	failed := func(step *driver.Step) bool { return step.Err != nil }
	switch {
	case slices.ContainsFunc(keys, failed):
		return &Outcome{Verdict: KeyTaken}
	case slices.ContainsFunc(entries, failed):
		return errAuditRefused(err)
	}
	return err
}

func appendSteps(steps []*driver.Step, records []record) []*driver.Step {
	for _, r := range records {
		steps = append(steps, &driver.Step{Store: r, Record: true})
	}
	return steps
}

// errAuditRefused reports a duplicate in occ_audit as the fault of the database that it is. As an
// ErrDuplicate it would have the caller look for it in their own values.
func errAuditRefused(err error) error {
	duplicate, _ := errors.AsType[*failure.DBError](err)
	return &failure.DBError{
		Fault: driver.Refused,
		Cause: duplicate.Cause,
		Text: "the table occ_audit refused the write's audit entry as a duplicate, so nothing was written: " +
			"its sequence may be behind, as after a restore or a cut-over; run `occ check`",
	}
}

// keyRecords returns the inserts of the job's key, if it has one.
func (x *transaction) keyRecords() (records []record, err error) {
	if x.key == nil {
		return nil, nil
	}
	own := driver.Key{IdemKey: x.key.Stored, Fingerprint: x.key.Fingerprint, OpID: x.id}
	if !x.IsWork {
		own.Version = x.results[0].Version()
	}
	if x.Key != nil { // nobody replays the commit's own key
		if own.RowKey, err = x.rowKey(); err != nil {
			return nil, err
		}
	}
	ctx, ttl := x.ctx, x.KeyTTL.Microseconds()
	if x.Key == nil {
		// The commit's own key must be there for as long as a lost reply is looked into.
		ttl = max(ttl, (2 * session.RetryFor).Microseconds())
	}
	for _, key := range x.key.Rows(own) {
		records = append(records, func(store driver.Store) error { return store.InsertKey(ctx, key, ttl) })
	}
	return records, nil
}

// auditRecords returns the inserts of the transaction's audit entries.
func (x *transaction) auditRecords() (records []record) {
	ctx := x.ctx
	add := func(e driver.Entry) {
		records = append(records, func(store driver.Store) error { return store.InsertEntry(ctx, e) })
	}
	mayQuote := x.mayQuoteReason()
	guardedWrites := x.countGuardedWrites()
	for n := range x.results {
		x.markTouch(&x.results[n], guardedWrites)
	}
	commit := x.describeCommit()
	var entry driver.Entry
	for n := range x.results {
		r := &x.results[n]
		if !x.isAudited(r) {
			continue
		}
		author := x.authorFor(r, mayQuote(r.row()))
		entry = auditlog.Record(x.session, &author, &r.Change, r.Stored, x.undoOf(n, commit))
		entry.OpID = x.id
		if x.key != nil {
			entry.IdemKey = []byte(x.key.Given)
		}
		add(entry)
		if notice, ok := auditlog.TouchNotice(x.session, &r.Change, r.Stored); ok {
			add(notice)
		}
	}
	if x.callersTx != nil {
		add(auditlog.CallMarker(entry, int(x.callersTx.entries.Load()), commit.Entries))
	}
	return records
}

func isGuardedWrite(r *Result) bool { return r.SubjectToRules() && r.Table.Guarded() }

func (x *transaction) countGuardedWrites() (count int) {
	for n := range x.results {
		if isGuardedWrite(&x.results[n]) {
			count++
		}
	}
	return count
}

// markTouch notes whether a write is also a touch of its row as a guard, and whether that stands for
// a write to another row than itself. GuardedWrites is from countGuardedWrites.
func (x *transaction) markTouch(r *Result, guardedWrites int) {
	otherGuardedWrites := guardedWrites
	if isGuardedWrite(r) {
		otherGuardedWrites--
	}
	askedFor := r.Touches || r.Op == row.Touch
	isGuard := x.guardsDone[r.ID]
	r.Touches = askedFor || isGuard
	r.GuardsOthers = askedFor || isGuard && otherGuardedWrites > 0
}

func (x *transaction) isAudited(r *Result) bool {
	if !r.Writes() {
		return false
	}
	// Where writes to ignored columns are passed over, only its entry tells a touch from one.
	mustShowTouch := r.Touches && len(r.Table.Ignore) > 0
	return r.Table.Audit || x.AlwaysAudit || mustShowTouch
}

// mayQuoteReason returns a function that says whether a row's audit entry may have the decision's reason.
// It goes by the author and not by the session, since an approval runs as its review's tenant.
func (x *transaction) mayQuoteReason() func(tenancy.Row) bool {
	if !x.Author.IsOperator {
		return func(tenancy.Row) bool { return true }
	}
	var rows []tenancy.Row
	for n := range x.results {
		if r := &x.results[n]; r.Op != row.Exec {
			rows = append(rows, r.row())
		}
	}
	return tenancy.MayShowOperatorsReason(rows)
}

func (r *Result) row() tenancy.Row {
	if r.Stored.IsValid() {
		return tenancy.Row{Table: r.Table, State: r.Stored}
	}
	return tenancy.Row{Table: r.Table, State: r.Seen}
}

// authorFor returns the author as a row's audit entry has it. Unless that entry may quote the
// decision's other rows, it has no edits, and only the reason that the operator gave for its context.
func (x *transaction) authorFor(r *Result, mayQuote bool) row.Author {
	author := x.Author
	author.Reason = x.reason
	if !mayQuote {
		author.Reason = x.Author.OperatorReason
		author.Edits = nil
	}
	if r.tookFrom != "" {
		takeover := fmt.Sprintf("took over from %q, whose lease ran out", r.tookFrom)
		author.Reason = strings.TrimSuffix(takeover+"; "+author.Reason, "; ")
	}
	return author
}
