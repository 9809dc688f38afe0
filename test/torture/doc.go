// Package torture runs occ under faults, and checks what happened. scripts/torture is
// the way to run it; go test alone runs a little of it on SQLite.
//
// The test's process leads. It draws requests from a seed (workload_test.go), hands
// them to client processes (client_test.go), breaks things meanwhile (fault_test.go),
// and records each call on its own clock. It then looks for leaks (leak_test.go),
// reads what the database holds (database_test.go), and has package history judge.
//
// A seed fixes the mix of requests and the plan of faults, but not how they interleave.
package torture
