package conformance

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ"
)

// Checks.

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("unexpected error: %v (%v)", err, errors.Unwrap(err))
	}
}

func (w *world) is(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("got error %v, want %v", err, want)
	}
}

func (w *world) says(err error, words ...string) {
	w.Helper()
	for _, want := range words {
		if err == nil || !strings.Contains(err.Error(), want) {
			w.Fatalf("got error %v, want one that says %q", err, want)
		}
	}
}

// equal is reflect.DeepEqual, except that an int in want, alone or in a []any, stands for
// an integer of any type, as an untyped constant would.
func (w *world) equal(what string, got, want any) {
	w.Helper()
	if !same(got, want) {
		w.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func same(got, want any) bool {
	switch want := want.(type) {
	case int:
		v := reflect.ValueOf(got)
		return v.CanInt() && v.Int() == int64(want)
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(got, want, same)
	}
	return reflect.DeepEqual(got, want)
}

func (w *world) holds(id, balance, version int64) {
	w.Helper()
	w.equal(fmt.Sprint("balance and version of account ", id), []int64{
		w.number(fmt.Sprint("SELECT balance FROM accounts WHERE id = ", id)),
		w.number(fmt.Sprint("SELECT version FROM accounts WHERE id = ", id)),
	}, []int64{balance, version})
}

func (w *world) rows(table string, want int64) {
	w.Helper()
	w.equal("rows in "+table, w.number("SELECT count(*) FROM "+table), want)
}

// failed drops a call's result.
func failed[T any](_ T, err error) error { return err }

// Decisions.

type decision = func(context.Context, *account) error

var errRefused = errors.New("refused")

func add(n int64) decision {
	return func(_ context.Context, a *account) error {
		a.Balance += n
		return nil
	}
}

func set(change func(*account)) decision {
	return func(_ context.Context, a *account) error {
		change(a)
		return nil
	}
}

func status(s string) decision { return set(func(a *account) { a.Status = s }) }

func (w *world) never(context.Context, *account) error {
	w.Error("a decision ran that should not have")
	return errRefused
}

// losing is decide, overtaken by an outside writer on its first n attempts.
func (w *world) losing(n int, decide decision) decision {
	return func(ctx context.Context, a *account) error {
		if occ.AttemptFrom(ctx).Number <= n {
			w.interfere(a.ID)
		}
		return decide(ctx, a)
	}
}

// slowly is decide, taking at least d. It is for what occ does about slow decisions, and
// never for the order of events.
func slowly(d time.Duration, decide decision) decision {
	return func(ctx context.Context, a *account) error {
		select {
		case <-time.After(d):
			return decide(ctx, a)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func as(id string) occ.Option { return occ.As(occ.Actor{ID: id}) }

func newAccount(name string) func(context.Context, any) (int64, error) {
	return func(ctx context.Context, tx any) (id int64, err error) {
		if err = exec(ctx, tx, "INSERT INTO accounts (name) VALUES ('"+name+"')"); err == nil {
			err = scan(ctx, tx, "SELECT id FROM accounts WHERE name = '"+name+"'", &id)
		}
		return id, err
	}
}

func newItem(account int64, name string, amount int64) func(context.Context, any) (itemKey, error) {
	return func(ctx context.Context, tx any) (itemKey, error) {
		return itemKey{AccountID: account, Name: name},
			exec(ctx, tx, fmt.Sprintf("INSERT INTO items (account_id, name, amount) VALUES (%d, '%s', %d)", account, name, amount))
	}
}

// Interleavings. No wait here outlasts patience.

var errHung = fmt.Errorf("a call has not returned after %v", patience)

// start makes a call on another goroutine. Wait returns its error, once.
func start(call func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() {
		err := errors.New("the call failed the test")
		defer func() { done <- err }()
		err = call()
	}()
	limit := time.After(patience)
	return func() error {
		select {
		case err := <-done:
			return err
		case <-limit:
			return errHung
		}
	}
}

// receive takes the next value from a channel.
func receive[T any](w *world, from <-chan T) (value T) {
	w.Helper()
	select {
	case value = <-from:
	case <-w.ctx.Done():
		w.Fatal("what the test was waiting for did not happen")
	}
	return value
}

// together runs n calls at once, and returns their errors.
func together(n int, call func(i int) error) []error {
	waits, errs := make([]func() error, n), make([]error, n)
	for i := range n {
		waits[i] = start(func() error { return call(i) })
	}
	for i, wait := range waits {
		errs[i] = wait()
	}
	return errs
}

// aside makes a call on another goroutine, so that it is not one from inside a decision.
func aside(call func() error) error { return start(call)() }

func count(errs []error, want error) (n int) {
	for _, err := range errs {
		if errors.Is(err, want) {
			n++
		}
	}
	return n
}

// barrier returns a function that blocks its first n callers until all have come. If they
// do not, it lets them go when the world has run out of time, which fails the test.
func barrier(n int) func() {
	var mu sync.Mutex
	open := make(chan struct{})
	return func() {
		mu.Lock()
		if n--; n == 0 {
			close(open)
		}
		mu.Unlock()
		select {
		case <-open:
		case <-time.After(patience):
		}
	}
}

// pause starts an update, and returns once it is deciding. Resume lets it finish.
func (w *world) pause(v *service, id int64, decide decision, options ...occ.Option) (resume func() error) {
	w.Helper()
	deciding, proceed := make(chan struct{}), make(chan struct{})
	started := sync.OnceFunc(func() { close(deciding) })
	wait := start(func() error {
		defer started()
		return failed(v.accounts.Update(w.ctx, id, func(ctx context.Context, a *account) error {
			started()
			select {
			case <-proceed:
			case <-ctx.Done():
			}
			return decide(ctx, a)
		}, options...))
	})
	receive(w, deciding)
	return func() error {
		close(proceed)
		return wait()
	}
}

// onSpan returns a config that calls fn at the start of each span of a kind.
func onSpan(kind occ.SpanKind, fn func()) occ.Config {
	return occ.Config{Trace: func(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
		if span.Kind == kind {
			fn()
		}
		return ctx, func(occ.Outcome) {}
	}}
}

// until polls the database for a state that another goroutine brings about.
func (w *world) until(query string, want int64) {
	w.Helper()
	w.poll(query, func(got int64) bool { return got == want })
}

// poll repeats a query until its answer is enough. The longer that takes, the less often it asks.
func (w *world) poll(query string, enough func(int64) bool) {
	w.Helper()
	shortest := 2 * time.Millisecond
	if strings.Contains(query, "innodb") {
		shortest = 150 * time.Millisecond // InnoDB refreshes its view of transactions only after 0.1 s without a read
	}
	began := time.Now()
	for got := w.number(query); !enough(got); got = w.number(query) {
		interval := max(shortest, min(time.Since(began)/8, 100*time.Millisecond))
		select {
		case <-time.After(interval):
		case <-w.ctx.Done():
			w.Fatalf("%s: still %d", query, got)
		}
	}
}

// awaitBlocked returns once n transactions are waiting for a lock.
func (w *world) awaitBlocked(n int64) {
	w.Helper()
	w.until(w.blocked(), n)
}

// overtake starts a call, and returns once that has ended or is waiting for a lock.
func (w *world) overtake(call func() error) (wait func() error) {
	w.Helper()
	var ended atomic.Bool
	wait = start(func() error {
		defer ended.Store(true)
		return call()
	})
	w.poll(w.blocked(), func(n int64) bool { return n > 0 || ended.Load() })
	return wait
}

// blocked returns the query that counts the transactions which are waiting for a lock.
func (w *world) blocked() string {
	switch w.name {
	case "mysql":
		return "SELECT count(*) FROM performance_schema.data_locks WHERE object_schema = DATABASE() AND lock_status = 'WAITING'"
	case "mariadb":
		return `SELECT count(*) FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id
			WHERE db = DATABASE() AND trx_state = 'LOCK WAIT'`
	}
	return "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
}
