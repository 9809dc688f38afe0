//go:build unix

package torture

import (
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/test/torture/history"
)

// causal is what occ requires of a connection to a Galera cluster.
const causal = "?wsrep_sync_wait=7"

// createDatabase starts the set-up's servers, and returns the leader's URL.
func (r *run) createDatabase(seed uint64) string {
	start := func(engine dburl.Engine, names ...string) {
		r.engine, r.servers = engine, startServers(r.T, names...)
		statement := "CREATE DATABASE mysql_torture"
		if engine == dburl.Postgres {
			statement = "ALTER DATABASE postgres SET deadlock_timeout = '50ms'" // or each stops the run for a second
		}
		r.must(r.administer(0, statement))
	}
	switch r.setUp {
	case "sqlite":
		r.engine, r.file = dburl.SQLite, "sqlite:"+filepath.Join(r.TempDir(), "torture.db")+
			"?_pragma=busy_timeout(5000)&_pragma=synchronous(off)&_pragma=journal_mode("+[]string{"delete", "wal"}[seed%2]+")"
		return r.file
	case "postgres":
		start(dburl.Postgres, "postgres")
	case "pgbouncer":
		start(dburl.Postgres, "postgres", "pgbouncer")
	case "standby":
		start(dburl.Postgres, "primary", "standby")
		r.SafeReplays = true
		return r.either(r.servers.urls...)
	case "mysql", "mariadb":
		start(dburl.MySQL, r.setUp)
		return r.servers.urls[0] + "_torture"
	case "galera":
		start(dburl.MySQL, "galera", "galera2")
		return r.servers.urls[0] + "_torture" + causal
	default:
		r.Fatalf("there is no engine %q: choose %s", r.setUp, setUps)
	}
	return r.servers.urls[0]
}

const setUps = "postgres, mysql, mariadb, sqlite, pgbouncer, galera or standby"

// connect gives the nth client its way to the database.
func (r *run) connect(c *client, n int) {
	through := func(server int) string {
		proxy := netfault.New(r, r.servers.urls[server])
		c.proxies = append(c.proxies, proxy)
		return proxy.URL
	}
	switch r.engine {
	case dburl.Postgres:
		c.Driver = []string{"pgxpool", "pgx", "pgxpool", "postgres"}[n]
	case dburl.MySQL:
		c.Driver = []string{ownMySQLPool, ownMySQLPool, ownMySQLPool, "mysql"}[n]
	}
	switch r.setUp {
	case "sqlite":
		c.URL = r.file
	case "postgres":
		c.URL = through(0)
	case "pgbouncer": // which keeps no prepared statements
		c.URL, c.Driver = through(1)+"&default_query_exec_mode="+[]string{"exec", "cache_describe"}[n/2], []string{"pgxpool", "pgx"}[n%2]
	case "standby":
		c.URL = r.either(through(0), through(1))
	case "galera":
		c.URL = through(n%2) + "_torture" + causal
	default:
		c.URL = through(0) + "_torture"
	}
}

// either returns the URL of whichever of two PostgreSQL servers is the primary.
func (r *run) either(urls ...string) string {
	var ports [2]string
	for i := range ports {
		u, err := url.Parse(urls[i])
		r.must(err)
		ports[i] = u.Port()
	}
	return fmt.Sprintf("postgres://postgres@/postgres?host=127.0.0.1,127.0.0.1&port=%s,%s&sslmode=disable&target_session_attrs=read-write", ports[0], ports[1])
}

func (r *run) administer(server int, statements ...string) error {
	admin := dbtest.Open(r, r.servers.urls[server])
	defer admin.Close()
	for _, statement := range statements {
		if _, err := admin.ExecContext(r.Context(), statement); err != nil {
			return err
		}
	}
	return nil
}

// killServer kills a server and starts it again. Of a cluster it is the node that the other
// can do without.
func (r *run) killServer(_ *client, length time.Duration) error {
	s := r.servers
	s.victim.Lock()
	defer s.victim.Unlock()
	start, victim := r.now(), 0
	switch r.setUp {
	case "standby":
		return r.failOver(length%2 == 0)
	case "galera":
		victim = 1
	case "pgbouncer":
		victim = int(length % 2)
	}
	if err := s.kill(r.Context(), victim); err != nil {
		return err
	}
	if r.setUp == "mysql" || r.setUp == "mariadb" {
		r.noteCrash(start)
	}
	return s.restart(victim)
}

func (r *run) noteCrash(start time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Crashes = append(r.Crashes, history.Span{Start: start, End: r.now()})
}

// failOver kills the primary, promotes the standby, and has the first follow the second. With
// cutOff, the primary has first been out of its standby's reach, and callers have given up on it.
func (r *run) failOver(cutOff bool) error {
	s, start := r.servers, r.now()
	old, next := s.primary, 1-s.primary
	if cutOff {
		if err := r.administer(next, "ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()"); err != nil {
			return err
		}
		for range 6 {
			r.sleep(300 * time.Millisecond)
			for _, c := range r.clients {
				c.process.Load().send(order{Cancel: true})
			}
		}
	}
	if err := s.kill(r.Context(), old); err != nil {
		return err
	}
	r.noteCrash(start)
	if err := r.administer(next, "SELECT pg_promote()"); err != nil {
		return err
	}
	s.primary = next
	return s.restart(old)
}
