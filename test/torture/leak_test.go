//go:build unix

package torture

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/test/torture/history"
)

func (r *run) leak(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaks = append(r.leaks, history.Finding{Property: history.Leaks, Evidence: fmt.Sprintf(format, args...)})
}

// What a server still has of the clients, by engine.
var (
	openTransactions = map[dburl.Engine]string{
		dburl.Postgres: `SELECT count(*) FROM pg_stat_activity
			WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() AND xact_start IS NOT NULL`,
		dburl.MySQL: "SELECT count(*) FROM information_schema.innodb_trx WHERE trx_mysql_thread_id <> 0",
	}
	connections = map[dburl.Engine]string{
		dburl.Postgres: "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
		dburl.MySQL:    "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()",
	}
)

// stopClients looks for what the clients hold while they are idle, since their end would
// hide it, and then for what is left of them. After it, no write is still on its way.
func (r *run) stopClients() {
	for _, c := range r.clients {
		if held := c.process.Load().ask(order{ID: inspectID, Inspect: true}).Error; held != "" {
			r.leak("an idle client: %s", held)
		}
	}
	if r.engine != dburl.SQLite {
		r.awaitNone("open transactions", func() string { return openTransactions[r.engine] })
	} else if err := eventually(func() error { return r.withWriteLock(func() {}) }); err != nil {
		r.leak("the write lock: %v", err)
	}
	// A dead client's lease runs out. One that does not is being renewed by nobody's call.
	r.awaitNone("live tickets", func() string {
		return fmt.Sprint("SELECT count(*) FROM occ_turns WHERE expires_at > ", time.Now().UnixMicro())
	})

	for _, c := range r.clients {
		r.must(c.process.Load().input.Close()) // it fails unless its goroutines all end
	}
	r.processes.Wait()
	if r.engine == dburl.SQLite {
		return
	}
	for _, c := range r.clients {
		for _, proxy := range c.proxies {
			proxy.Settle()
		}
	}
	left := connections
	if r.setUp == "pgbouncer" { // which keeps its own
		left = openTransactions
	}
	r.awaitNone("connections", func() string { return left[r.engine] })
}

func (r *run) awaitNone(what string, count func() string) {
	err := eventually(func() error {
		var n int
		if err := r.db.QueryRowContext(r.Context(), count()).Scan(&n); err != nil || n == 0 {
			return err
		}
		time.Sleep(150 * time.Millisecond) // InnoDB refreshes its list only if left alone for 100 ms
		return fmt.Errorf("%d %s", n, what)
	})
	if err != nil {
		r.leak("%v", err)
	}
}

// idle fails if a client with no calls has a connection out, or work going on.
func (s *service) idle() error {
	if n := s.pool.inUse(); n > 0 {
		return fmt.Errorf("%d connections are in use", n)
	}
	var busy []string
	for stack := range strings.SplitSeq(stacks(), "\n\n") {
		if strings.Contains(stack, "occkit/occ.") || strings.Contains(stack, "occkit/dialects/") {
			busy = append(busy, stack)
		}
	}
	if len(busy) > 1 { // the one that sweeps
		return fmt.Errorf("occ has %d goroutines:\n%s", len(busy), strings.Join(busy, "\n\n"))
	}
	return nil
}

func atMostGoroutines(n int) error {
	if runtime.NumGoroutine() > n {
		return fmt.Errorf("goroutines leak after Close:\n%s", stacks())
	}
	return nil
}

func stacks() string {
	text := make([]byte, 1<<20)
	return string(text[:runtime.Stack(text, true)])
}
