// Package session sends occ's statements to the database.
//
// The same code has to run on the pool, inside the caller's transaction and under row locks that
// are already held, and always for one caller, who must not see another tenant's rows. A [Session]
// is a small value that says where and for whom. A [Txn] is one use of a connection under it: a
// transaction or, if its driver.Mode needs none, statements that each commit by themselves.
//
// A Txn queues its statements, so that a driver which pipelines can send them in one round trip:
//
//	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
//		t.Read(order, driver.Statement{}, &found) // queued
//		t.Now(&now)                               // queued
//		return nil                                // both are sent, and the results filled in
//	})
//
// The package also decides what a failure means. It retries transient ones, tells a commit that
// failed from one whose outcome is unknown, and words errors so that they quote no column's value.
package session
