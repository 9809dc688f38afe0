// Package deadline keeps a context's deadline where a driver does not. database/sql gives
// Commit and Rollback no context, and SQLite's wait for a lock cannot be interrupted.
package deadline

import (
	"context"
	"runtime"
	"time"
)

const (
	// Grace is how long a commit or a rollback is still waited for once its context has ended.
	// A healthy server answers within it, which tells the outcome and saves the connection.
	Grace = 250 * time.Millisecond
	// UndoLimit bounds a rollback whose context has not ended.
	UndoLimit = 5 * time.Second
)

// ForUndo returns the context for a rollback, which has to be sent even if ctx has ended.
func ForUndo(ctx context.Context) (context.Context, context.CancelFunc) {
	undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), UndoLimit)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(Grace, cancel) })
	return undo, func() {
		stop()
		cancel()
	}
}

// Await returns the error of fn, or that of ctx if fn is still running when ctx has been over
// for Grace. In that case fn goes on in the background, so the caller must not touch what it uses.
func Await(ctx context.Context, fn func() error) error {
	_, err := AwaitValue(ctx, func() (struct{}, error) { return struct{}{}, fn() }, func(struct{}) {})
	return err
}

// AwaitValue is Await for a function with a result. One that comes too late goes to discard.
func AwaitValue[T any](ctx context.Context, fn func() (T, error), discard func(T)) (T, error) {
	if ctx.Done() == nil {
		return fn()
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		growStack()
		value, err := fn()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
	}
	select {
	case r := <-done:
		return r.value, r.err
	case <-time.After(Grace):
	}
	go func() {
		if late := <-done; late.err == nil {
			discard(late.value)
		}
	}()
	var none T
	return none, ctx.Err()
}

// growStack gives a new goroutine the stack that a driver's call needs. Growing a stack costs time
// for each of its frames, so it is far cheaper now than deep inside the call. On MySQL that would be
// a tenth of the client's work for a whole update.
//
//go:noinline
func growStack() {
	var room [4 << 10]byte
	runtime.KeepAlive(&room)
}

// Cause returns the error of ctx if that has ended, and otherwise err. Drivers have errors of
// their own for a statement that was cancelled.
func Cause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
