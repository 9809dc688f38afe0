// Package idempotency applies a request once, however often it is sent.
//
// A caller gives a key. The key is inserted in the same transaction as the write, with a
// fingerprint of what was asked for, so of two sends at most one commits. Any other fails in some
// way: on the key, on the version, or in a decision that finds its work done. It then looks the key
// up, and answers with the first one's result. That is a replay.
//
// A call meets this package three times: it looks its key up before it decides ([Request.Check]),
// attaches it to its unit ([Request.Attach]), and after a failure asks for a replay
// ([Request.AfterFailure]). [Service.Once] does the same for a whole function, whose writes each get
// a key of their own.
package idempotency
