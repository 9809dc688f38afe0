package commit

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// An insert is the user's own function, and the rules and the audit trail find the new row by the
// key that it returns. If that were another row's key, they would judge the wrong row.
//
// Usually the function's INSERT shows the new key: in its arguments, in RETURNING, or as the id
// that the engine generated. Otherwise occ probes. It undoes the writes to a savepoint, makes sure
// that no row has the key now, and runs the function once more.

// An insertRun is what one run of an insert's function came to.
type insertRun struct {
	// key is the one that it returned.
	key row.Ref
	// rows is the number that its statements are known to have inserted.
	rows int
}

// insert runs the function of the nth change, and reads the row that it has added. If the function's
// key is not yet proven to be that of a new row, it leaves a restart pending, and is called again for the probe.
func (x *transaction) insert(t *session.Txn, n int) error {
	r := &x.results[n]
	table := r.Table
	t.Use(table)

	earlier, probing := x.known.unproven[n]
	earlierKeyTaken := false
	if probing {
		var err error
		if earlierKeyTaken, err = x.exists(t, earlier.key); err != nil {
			return err
		}
	}

	insertion := x.newInsertion(t, table) // which the dialect fills in as the function's statements pass
	key, err := x.runUsersCode(t, r, insertion)
	if insertion.SavepointSet {
		x.noteSavepoint(n)
	}
	if err != nil {
		return err
	}
	r.Ref = table.Ref(key)
	r.keyIsSerial = insertion.Serial && !insertion.KeyGiven

	// On a table that ignores conflicts, as by SQLite's ON CONFLICT IGNORE, an INSERT may
	// show the key of a row that was there before.
	statementShowedKey := !table.Catalog.IgnoresConflicts && r.HasKey(insertion.NewKey)
	passedProbe := probing && !earlierKeyTaken
	switch {
	case insertion.Rows > 1:
		return failure.Invalid("the function of an insert added %d rows to %s, of which the rules would judge only one: "+
			"use one Insert for each row, in a Work", insertion.Rows, table.Name)
	case statementShowedKey: // so the key is proven
	case earlierKeyTaken && earlier.key.ID == r.ID: // it has twice returned the key of a row that the rollback did not remove
		return errNotInserted(r.Ref)
	case passedProbe && insertion.Rows < earlier.rows: // it has inserted nothing this time, so another transaction has made the row
		return errNotInserted(r.Ref)
	case passedProbe: // the last run's row went with the rollback, so the function does return its own row's key
	default: // it needs a probe: this is the first run, or another transaction has taken the key since the rollback
		x.known.noteUnproven(n, insertRun{key: r.Ref, rows: insertion.Rows})
		x.pending = unprovenInsert
	}
	x.readNewRow(t, r)
	return nil
}

// A checkpoint is a savepoint between two of a unit's changes.
type checkpoint struct {
	// first is the first change after it, and results are those from there on, as they then were.
	first   int
	results []Result
}

// noteSavepoint notes that the nth change has set the savepoint ahead of its own statements.
func (x *transaction) noteSavepoint(n int) {
	if n == 0 {
		x.hasSavepoint = true
		return
	}
	x.probeFrom = &checkpoint{first: n, results: slices.Clone(x.results[n:])}
}

// probeLaterInserts is the restart for unproven inserts that all come after a checkpoint. It keeps
// the locks and the earlier changes, and makes only the rest again.
func (x *transaction) probeLaterInserts(t *session.Txn) error {
	from := x.probeFrom
	if from == nil {
		return nil
	}
	for probes := 0; x.pending == unprovenInsert && probes < maxRestarts; probes++ {
		if err := t.RollBackTo(writesSavepoint); err != nil {
			return err
		}
		x.pending = 0
		copy(x.results[from.first:], from.results)
		if err := x.writeFrom(t, from.first); err != nil {
			return err
		}
	}
	return nil
}

// checkInsertsAreDistinct refuses two inserts that have returned one key. A probe cannot tell that one
// of them has returned the other's, since the rollback removes that row too.
func (x *transaction) checkInsertsAreDistinct() error {
	inserted := map[row.ID]bool{}
	for n := range x.results {
		r := &x.results[n]
		if r.Op != row.Insert {
			continue
		}
		if inserted[r.ID] {
			return errNotInserted(r.Ref)
		}
		inserted[r.ID] = true
	}
	return nil
}

func errNotInserted(ref row.Ref) error {
	return failure.New(failure.ErrDuplicate, "the function of an insert returned the key of %s, which it did not insert: "+
		"return the new row's key or, to change a row that exists, use Update", ref)
}

// exists reports whether a row of any tenant has a key.
func (x *transaction) exists(t *session.Txn, key row.Ref) (bool, error) {
	if err := t.Flush(); err != nil {
		return false, err
	}
	anyTenant := t.Session
	anyTenant.Operator = true
	found, err := anyTenant.Get(x.ctx, key, driver.Statement{})
	if err == nil && !found.IsValid() && t.Joined { // whose snapshot may hide it
		found, err = anyTenant.Get(x.ctx, key, driver.Statement{Lock: driver.Shared})
	}
	return found.IsValid(), err
}

// newInsertion returns what the dialect needs to watch the statements of an insert.
func (x *transaction) newInsertion(t *session.Txn, table *row.Table) *driver.Insertion {
	insertion := &driver.Insertion{
		Schema: table.Spec.Schema,
		Name:   table.Spec.Name,
		Serial: table.HasSerialKey(),
	}
	for _, column := range table.Spec.Key {
		insertion.Key = append(insertion.Key, table.Catalog.Columns[column].Name)
	}
	if table.Spec.Schema == "" && !t.SchemaMayVary(table) {
		insertion.DefaultSchema = table.Catalog.Schema
	}
	// Once an insert is unproven, a savepoint would come too late to undo it.
	if !x.hasSavepoint && x.probeFrom == nil && x.pending == 0 {
		insertion.Savepoint = writesSavepoint
	}
	return insertion
}

// readNewRow queues the read of an inserted row, in time for the user's code that comes after it.
func (x *transaction) readNewRow(t *session.Txn, r *Result) {
	var stored reflect.Value
	t.Read(r.Ref, driver.Statement{}, &stored)
	t.Then(func() error {
		if !stored.IsValid() {
			return failure.Invalid("the function of an insert into %s returned a key that is not in the table, or that of another tenant's row: "+
				"have it insert one row, and return that row's key", r.Table.Name)
		}
		r.Ref = r.WithStoredKey(stored)
		r.Stored, r.Proposed = stored, stored
		if r.Inserted != nil {
			r.Inserted(stored)
		}
		return nil
	})
}
