package commit

import (
	"reflect"

	"github.com/occkit/occkit/occ/internal/row"
)

// A Verdict is how a unit fared. Unless it is Committed or Unknown, nothing was written.
type Verdict int

// The verdicts.
const (
	Committed Verdict = iota
	Stale             // Conflicts says which rows had changed
	Refused           // by Violations, or else with Err
	Held              // rolled back for a person to see, by Rules or by the unit itself
	MustQueue         // other calls queue on Guards
	KeyTaken          // another commit has the key
	Unknown           // Err says why
	Panicked          // the user's code did not return: see Panic
)

// An Outcome is a unit's verdict, with what goes with it.
type Outcome struct { //nolint:errname // it is an error only on its way out of a transaction
	Verdict Verdict
	// Results are the unit's changes as they were committed or held, and then those to guards.
	Results    []Result
	Conflicts  []Conflict
	Violations []Violation
	Rules      []string
	Guards     []row.Change
	Err        error
	// Panic is the value that the user's code panicked with, or nil if it called runtime.Goexit.
	Panic any
}

// Error lets an Outcome end a transaction, which is then rolled back.
func (o *Outcome) Error() string { return "occ: the commit was rolled back" }

// outcomeIn returns the Outcome that err is, or nil. It does not unwrap, since an error of the
// user's code may come from another commit.
func outcomeIn(err error) *Outcome {
	o, _ := err.(*Outcome) //nolint:errorlint // see above
	return o
}

// A Result is a change that has been made.
type Result struct {
	row.Change
	// Stored is the row as the commit leaves it. There is none after a read or a delete.
	Stored reflect.Value

	// indirect marks what the commit's other writes did to the row, by a trigger or a cascade.
	indirect bool
	// keyIsSerial marks an insert whose key the database has generated.
	keyIsSerial bool
	// documents holds the JSON to store instead of what is proposed, by column.
	documents map[int][]byte
	// edited lists those of the documents that differ from what was stored, even if their Go type
	// rounds the difference away.
	edited []int
	// exact holds the exact values that the write replaces, by column, where those had to be read.
	exact map[int]any
	// tookFrom is the owner whose lease had run out, if a rule let the write take the row from one.
	tookFrom string
}

// Version returns the version that the commit leaves the row at.
func (r *Result) Version() int64 {
	switch r.Op {
	case row.Exec:
		return 0
	case row.Read:
		return r.Table.Version(r.Seen)
	}
	return r.Table.Version(r.Stored)
}

// A Conflict is a change whose row another writer has changed.
type Conflict struct {
	row.Change
	// Current is the row now, if that is known.
	Current reflect.Value
}

func stale(conflicts ...Conflict) error { return &Outcome{Verdict: Stale, Conflicts: conflicts} }

// A Violation is one rule that a write broke.
type Violation struct {
	Row  row.Ref
	Rule string
	Err  error
}
