// Package combinations tests occkit's features together. Each has tests of its own, but most
// faults lie where two of them meet, and there are too many such places to list by hand.
//
// # Scripts
//
// A seed gives a script: a random set of features, and some thirty steps of a small banking
// service that uses them. A step is one call, such as a withdrawal, a claim or an approval, by one
// of four callers. Steps are interleaved by running some from inside the decision of another:
//
//	features: TenantColumn,Ignore,Guards
//	1. alice sets the total of account 1 to the sum of its items
//	   meanwhile:
//	      2. alice inserts item 2 of 30 under account 1
//
// Nothing sleeps, and one step runs at a time, so a script repeats exactly. The exception is a
// queue: its calls have a goroutine each, and are started one by one until each waits for its turn.
// Which of them then share a commit is up to occkit, and any serial order of them is accepted.
//
// # Checks
//
// Package model runs the same decisions on maps, one call at a time. It shares no code with occkit,
// and this package calls only occkit's public API. After each step:
//
//   - A call that wrote must have seen and stored what it would have if it had run alone at its end.
//   - A refusal, a replay or a work that only reads must be right for some moment during the call.
//   - A conflict must have a cause, and every other error must be the documented one.
//   - The approval of values must go by the table in model/approval.go.
//   - A preview must show what its action would write at that moment, and store nothing.
//   - The approval of an action must commit what the action does on the rows at that moment, and only
//     if that is what its reviewer was shown: see model/action.go.
//   - A replay must tell the rows and the edit of the commit, and a request that was sent back must
//     get the note.
//   - A plan must list the commits that its caller can see, and a revert must undo each that nobody has
//     built on, and no other: see model/revert.go.
//   - An eviction must touch a row that has a holder, and no other. Nothing that the holder has
//     decided may be stored afterwards: see model/evict.go.
//   - An erasure must leave its row's name in none of occkit's tables, and must spare the records that
//     its caller cannot see: see model/erase.go.
//   - The tables and the outbox must be as the model has them, and money must be conserved. The
//     outbox has one line for each review that has closed.
//   - Nobody may get anything of a row that they cannot read. Each row has a name that no other has,
//     even one that takes over its key, and all that a caller is given is searched for such names.
//   - History, reviews and leases must be shown to their row's readers, and belong to its tenant.
//
// Where the manual allows two answers, the model accepts both, and a comment there says so.
//
// # Running it
//
// The short run goes on until each pair of features has been used in one script, on each engine.
// A script that fails is shrunk, and printed with the command that repeats it.
//
//	go -C test test ./combinations -v                          # the short run
//	go -C test test ./combinations -timeout 0 -scripts 5000    # a long run, on MariaDB too
//	go -C test test ./combinations -run /pgx -seed 17          # one script
//	go -C test test ./combinations -without Gates,NoAudit      # past a known fault
//
// Covering a pair is not trying all of its interleavings. A fault that needs four features and one
// order of steps may show in one script of several hundred, so make a long run after a change to
// how decisions are validated or records are shown. A seed means the same script only as long as
// the features, the operations and the way of drawing stay as they are.
//
// # Adding a feature
//
// Give it a constant and a line in model/feature.go, which is enough to have it drawn, paired with
// every other feature and shrunk. Then say what it does, in the model and in the service:
//
//   - A setting goes into service_test.go.
//   - An option of a call goes into the list in model/option.go, and into call_test.go.
//   - A new decision goes into model/operation.go, and serves both.
package combinations
