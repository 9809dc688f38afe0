package conformance

import (
	"context"
	"crypto/tls"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/XSAM/otelsql"
	"github.com/go-sql-driver/mysql"

	occmysql "github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// These tests are about the pool that mysql.Connect opens. Those of its batches are in mysql_batch_test.go.

// eachOwnPool runs a test through mysql.Connect, on MySQL and on MariaDB.
func eachOwnPool(t *testing.T, test func(w *world)) { eachThat(t, test, target.ownsPool) }

// onMySQLsOwnPool is eachOwnPool without MariaDB.
func onMySQLsOwnPool(t *testing.T, test func(w *world)) {
	eachThat(t, test, func(t target) bool { return t.label() == "mysql" })
}

// connectWith returns the accounts of a DB from mysql.ConnectWith.
func (w *world) connectWith(url string, config occmysql.PoolConfig) (*occ.DB, *occ.Table[account, int64, any]) {
	w.Helper()
	db, err := occmysql.ConnectWith(w.ctx, w.dsn(url), occ.Config{}, config)
	w.ok(err)
	w.Cleanup(func() { w.ok(db.Close()) })
	w.ok(db.Migrate(w.ctx))
	accounts, err := occ.NewTable(w.ctx, db, w.accountSpec(), occ.TableConfig[account]{})
	w.ok(err)
	return db, accounts
}

func (w *world) dsn(url string) string {
	source, err := dburl.Parse(url)
	w.ok(err)
	return source.DSN
}

func TestConnectTakesATLSConfigAndTheDriversHooks(t *testing.T) {
	onMySQLsOwnPool(t, func(w *world) {
		var handshakes, hooks atomic.Int64
		wrongUser := strings.Replace(w.url, "//root@", "//nobody@", 1)
		_, accounts := w.connectWith(wrongUser, occmysql.PoolConfig{Driver: func(config *mysql.Config) error {
			config.TLS = &tls.Config{
				InsecureSkipVerify: true, // the server has made its own certificate
				VerifyConnection:   func(tls.ConnectionState) error { handshakes.Add(1); return nil },
			}
			return config.Apply(mysql.BeforeConnect(func(_ context.Context, config *mysql.Config) error {
				hooks.Add(1)
				config.User = "root"
				return nil
			}))
		}})
		w.ok(failed(accounts.Update(w.ctx, 1, add(1))))
		w.holds(1, 101, 2)
		w.equal("each connection has TLS, and went through the hook", hooks.Load() > 0 && handshakes.Load() == hooks.Load(), true)
	})
}

// otelConnector wraps the connections of a connector as otelsql does, and tells of each statement.
func otelConnector(sees func(query string)) func(sqldriver.Connector) sqldriver.Connector {
	filter := func(_ context.Context, _ otelsql.Method, query string, _ []sqldriver.NamedValue) bool {
		sees(query)
		return true
	}
	return func(inner sqldriver.Connector) sqldriver.Connector {
		wrapped := otelsql.WrapDriver(connectorDriver{inner}, otelsql.WithSpanOptions(otelsql.SpanOptions{SpanFilter: filter}))
		connector, _ := wrapped.(sqldriver.DriverContext).OpenConnector("")
		return connector
	}
}

// A connectorDriver is a driver that has one connector.
type connectorDriver struct{ connector sqldriver.Connector }

func (d connectorDriver) Open(string) (sqldriver.Conn, error) { return nil, errors.ErrUnsupported }

func (d connectorDriver) OpenConnector(string) (sqldriver.Connector, error) { return d.connector, nil }

func TestATracerSeesBatchesWithoutTheirValuesAndCostsNoRoundTrip(t *testing.T) {
	eachOwnPool(t, func(w *world) {
		var sawUpdate, sawValue atomic.Bool
		proxy := netfault.New(w, w.url)
		_, accounts := w.connectWith(proxy.URL, occmysql.PoolConfig{WrapConnector: otelConnector(func(query string) {
			if strings.Contains(query, "UPDATE accounts SET") {
				sawUpdate.Store(true)
			}
			if strings.Contains(query, "secret") || strings.Contains(query, "736563726574") {
				sawValue.Store(true)
			}
		})})
		update := func() error {
			return failed(accounts.Update(w.ctx, 1, set(func(a *account) {
				a.Status = "secret"
				a.Balance++
			})))
		}
		w.equal("round trips", w.fewestTrips(proxy, update), 2)
		w.equal("it saw the update, and a value", []bool{sawUpdate.Load(), sawValue.Load()}, []bool{true, false})
	})
}

// A hookedConnector's connections run a statement whenever they are taken from the pool.
type hookedConnector struct {
	sqldriver.Connector
	statement func() string
}

type fullConn interface {
	sqldriver.Conn
	sqldriver.ConnBeginTx
	sqldriver.ExecerContext
	sqldriver.QueryerContext
}

type hookedConn struct {
	fullConn
	statement func() string
}

func (c hookedConnector) Connect(ctx context.Context) (sqldriver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return hookedConn{conn.(fullConn), c.statement}, nil
}

func (c hookedConn) ResetSession(ctx context.Context) error {
	_, err := c.ExecContext(ctx, c.statement(), nil)
	return err
}

func TestAValueIsStoredAsThroughOpenAfterAHookHasChangedTheSession(t *testing.T) {
	eachOwnPool(t, func(w *world) {
		var setting atomic.Value
		setting.Store("DO 1")
		_, accounts := w.connectWith(w.url, occmysql.PoolConfig{
			Pool: func(pool *sql.DB) { pool.SetMaxOpenConns(1) },
			WrapConnector: func(inner sqldriver.Connector) sqldriver.Connector {
				return hookedConnector{inner, func() string { return setting.Load().(string) }}
			},
		})
		const tail = `', balance = 0 WHERE id = 2; -- \`
		for _, c := range []struct{ setting, value, stored string }{
			{"SET NAMES utf8mb4", `é\` + tail, `é\` + tail},
			{"SET sql_mode = 'TRADITIONAL,NO_BACKSLASH_ESCAPES'", `\` + tail, `\` + tail},
			{"SET NAMES gbk", "\xbf\x5c" + tail, "縗" + tail},
			{"SET NAMES latin1", "é" + tail, "Ã©" + tail},
		} {
			setting.Store(c.setting)
			res, err := accounts.Update(w.ctx, 1, status(c.value))
			w.ok(err)
			var stored string
			w.ok(w.raw.QueryRowContext(w.ctx, "SELECT status FROM accounts WHERE id = 1").Scan(&stored))
			w.equal("after "+c.setting, []string{res.Row.Status, stored}, []string{c.value, c.stored})
		}
		w.holds(2, 100, 1)
	})
}

func TestTheServicesOwnSQLStaysOneStatement(t *testing.T) {
	eachOwnPool(t, func(w *world) {
		v := w.open(setup{})
		const twoInOne = "UPDATE accounts SET balance = 0 WHERE id = 2; COMMIT"
		w.says(failed(v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
			return 0, exec(ctx, tx, twoInOne)
		})), "1064")
		w.says(failed(v.accounts.Find(w.ctx, func(ctx context.Context, tx any) ([]account, error) {
			return nil, scan(ctx, tx, "SELECT 1; "+twoInOne, new(int))
		})), "1064")
		w.holds(2, 100, 1)
	})
}

func TestCloseClosesThePoolOfConnect(t *testing.T) {
	onMySQLsOwnPool(t, func(w *world) {
		var pool *sql.DB
		keep := occmysql.PoolConfig{Pool: func(own *sql.DB) { pool = own }}
		db, accounts := w.connectWith(w.url, keep)
		w.ok(failed(accounts.Update(w.ctx, 1, add(1))))
		w.ok(db.Close())
		w.says(pool.PingContext(w.ctx), "closed")

		// So does a refusal, be it the dialect's or occ's.
		w.says(failed(occmysql.ConnectWith(w.ctx, w.dsn(w.with("completion_type", "1")), occ.Config{}, keep)), "completion_type")
		w.says(pool.PingContext(w.ctx), "closed")
		w.is(failed(occmysql.ConnectWith(w.ctx, w.dsn(w.url), occ.Config{KeyTTL: -time.Second}, keep)), occ.ErrInvalid)
		w.says(pool.PingContext(w.ctx), "closed")
	})
}

func TestConnectRefusesAPoolThatCannotRunBatches(t *testing.T) {
	onMySQLsOwnPool(t, func(w *world) {
		singleStatements := mysql.BeforeConnect(func(_ context.Context, config *mysql.Config) error {
			config.MultiStatements = false
			return nil
		})
		config := occmysql.PoolConfig{Driver: func(config *mysql.Config) error { return config.Apply(singleStatements) }}
		w.says(failed(occmysql.ConnectWith(w.ctx, w.dsn(w.url), occ.Config{}, config)), "cannot run batches", "mysql.Open")
	})
}

func TestTheErrorForADSNDoesNotQuoteIt(t *testing.T) {
	for _, dsn := range []string{"mysql://app:hunter2@127.0.0.1:1/shop", "app:hunter2@/shop?timeout=hunter2", "app:hunter2"} {
		_, err := occmysql.Connect(t.Context(), dsn, occ.Config{})
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "user:password@tcp(") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}
