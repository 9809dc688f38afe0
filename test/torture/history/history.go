// Package history is the record of a torture run, and the checks on it. It knows
// nothing of occ or of any database.
package history

import "time"

// A History is all that a run did, and all that it left behind.
type History struct {
	Calls []Call
	// Initial and Final are the banks, as plain SQL read them before and after.
	Initial, Final []Bank
	// Writes is the audit trail, with the receipts of the plain SQL writers.
	Writes []Write
	// Reviews holds the final state of each review.
	Reviews map[string]string
	// Closings holds, by review, the state that each committed run of the close effect was given.
	Closings map[string][]string
	// Crashes says when the server was lost, if it is one that shows a commit to readers
	// before its log or its standby has it. See checker.shaky.
	Crashes []Span
	// SafeReplays says that even so no replay may rest on such a commit.
	SafeReplays bool
}

// A Span is a stretch of the run, on the one clock of the process that led it.
type Span struct{ Start, End time.Duration }

// A Call is one sending of a request. Its ID is its index in [History.Calls].
type Call struct {
	ID int
	Span
	Request
	Reply
}

// A Request says what to do, and how.
type Request struct {
	Number int // the same each time that it is sent
	Kind   Kind
	Bank   int
	Slot   int
	To     int // the account that a transfer pays, or the member that an edit counts up
	Watch  int // the account that a transfer only reads
	Amount int64
	Status string

	// Action sends an add or a transfer as an action, whose review holds the request and no values.
	Action bool
	// Receipt, unless it is 0, is the slot of a hold that a transfer inserts. Only an action has one.
	Receipt int
	// Half has a transfer move half of the account instead of Amount, and ask for a person. Its
	// effect changes whenever the balance does. Only an action has it.
	Half bool

	// Tenant is the caller's. If it is not [Request.Home], the call must find nothing.
	Tenant string
	Actor  string // who may own a job

	Mode      Mode
	IfVersion int64
	Key       string
	Attempts  int
	// Review makes this the approval of the request's proposal, or its rejection.
	Review string
	// Edited says that Amount is the reviewer's, and differs from the agent's.
	Edited bool

	Think   time.Duration // how long the decision takes
	Timeout time.Duration // after which the context is cancelled, unless it is 0
	// Stall is how long the holder of a lease does nothing, not even renew it, before it writes.
	Stall time.Duration
}

// A Kind is what a request does. [Request.Decide] defines each.
type Kind string

// The kinds of request.
const (
	Get      Kind = "get"
	Survey   Kind = "survey" // reads all of a bank's accounts in one Work
	Add      Kind = "add"
	Label    Kind = "label"
	Move     Kind = "move"
	Clash    Kind = "clash" // breaks a unique index, whose error quotes the value
	Transfer Kind = "transfer"
	Create   Kind = "create"
	Delete   Kind = "delete"
	Reject   Kind = "reject"

	Beat    Kind = "beat"    // writes a column that the table ignores
	Edit    Kind = "edit"    // writes one member of a document
	Own     Kind = "own"     // takes a free job, or frees one
	Await   Kind = "await"   // waits for a beat above Amount
	Claim   Kind = "claim"   // counts a run under a lease, which nobody does without one
	Acquire Kind = "acquire" // the same, by a token

	PlainAdd      Kind = "plain add"
	PlainDelete   Kind = "plain delete"
	PlainRecreate Kind = "plain delete and insert"
	PlainReplace  Kind = "plain replace"
)

// Plain reports whether the request is SQL that does not go through occ.
func (k Kind) Plain() bool {
	return k == PlainAdd || k == PlainDelete || k == PlainRecreate || k == PlainReplace
}

// Leased reports whether the request writes under a lease.
func (k Kind) Leased() bool { return k == Claim || k == Acquire }

// Looks reports whether the request only reads.
func (k Kind) Looks() bool { return k == Get || k == Survey || k == Await }

// A Mode is a way to make a call. None may change what the call means.
type Mode string

// The modes. The zero Mode is occ's default.
const (
	Lock      Mode = "Lock"
	TakeTurn  Mode = "TakeTurn"
	NoTurn    Mode = "NoTurn"
	DependsOn Mode = "DependsOn"
	WithTx    Mode = "WithTx"
	Once      Mode = "Once"
)

// A Reply is what the caller learned.
type Reply struct {
	Outcome Outcome
	Error   string
	// Seen holds the rows that the last decision was shown, or that a read or a replay
	// returned. Stored holds those that a write returned. Both go by slot.
	Seen, Stored map[int]Row
	Granted      Row // as it came with a lease
	Version      int64
	Opened       string // the ID of a review

	// Shown is the preview that the approval of an action consented to, by slot.
	Shown map[int]Change
	// Listed holds the versions of the rows that a unit of work, or its replay, says were written.
	Listed map[int]int64
	// EditedTo is the amount that a replay says a reviewer put in, or 0.
	EditedTo int64
}

// A Change is a write to a balance.
type Change struct{ From, To int64 }

// An Outcome is the class of a reply. Only OK, Unknown and Killed allow a write.
type Outcome string

// The outcomes.
const (
	OK       Outcome = "ok"
	Replayed Outcome = "replayed"
	Unknown  Outcome = "unknown"
	Killed   Outcome = "killed" // the client died before it answered

	Refused   Outcome = "refused" // by the decision
	Violation Outcome = "violation"
	NotFound  Outcome = "not found"
	Invalid   Outcome = "invalid"
	Conflict  Outcome = "conflict"
	KeyReused Outcome = "key reused"
	Closed    Outcome = "review closed"
	Held      Outcome = "held"
	Taken     Outcome = "nothing to claim"
	LeaseLost Outcome = "lease lost"
	Failed    Outcome = "failed" // by a fault, a lock or a cancellation

	Unexpected Outcome = "unexpected" // an error that nothing in the run accounts for
)

// A Write is the database's own record of one change to one row.
type Write struct {
	Call       int
	Bank, Slot int
	Op         string // as in the audit trail, or "plain"
	Tenant     string // in whose history it is
	// Before and After are versions. A plain write does not know its Before.
	Before, After int64
	Balance       int64 // after a plain write
}
