package docs_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
)

func TestThePrivateSchemaKeepsTheOwnTablesOutOfPublic(t *testing.T) {
	h := newHost(t)
	h.followRecipe()
	h.sendRequest()

	var inPublic int
	h.ok(h.admin.QueryRowContext(h.Context(),
		`SELECT count(*) FROM pg_tables WHERE schemaname = 'public' AND tablename LIKE 'occ\_%'`).Scan(&inPublic))
	if inPublic != 0 {
		h.Errorf("public has %d of the occ_ tables", inPublic)
	}
}

func TestAKeyStillReplaysOnceItsTablesHaveMovedToThePrivateSchema(t *testing.T) {
	h := newHost(t)
	h.sendRequest()
	h.followRecipe()
	for _, table := range catalog.OwnTables {
		dbtest.Exec(h, h.admin, "ALTER TABLE "+table+" SET SCHEMA occkit")
	}
	if replayed := h.sendRequest(); !replayed {
		h.Error("the request was applied twice")
	}
}

func TestAServiceDoesNotStartWhileAnybodyCanReachTheOwnTables(t *testing.T) {
	h := newHost(t)
	if _, err := h.admin.ExecContext(h.Context(), "SELECT 'anon'::regrole"); err != nil {
		dbtest.Exec(t, h.admin, "CREATE ROLE anon")
		t.Cleanup(func() {
			_, err := h.admin.ExecContext(context.Background(), "DROP OWNED BY anon; DROP ROLE anon")
			h.ok(err)
		})
	}
	dbtest.Exec(t, h.admin, "ALTER DEFAULT PRIVILEGES FOR ROLE "+h.role+" IN SCHEMA public GRANT ALL ON TABLES TO anon")

	_, err := h.start()
	if err == nil {
		t.Fatal("the service started")
	}
	remedy := regexp.MustCompile("REVOKE .* FROM anon").FindString(err.Error())
	if remedy == "" {
		t.Fatalf("the error has no remedy: %v", err)
	}
	dbtest.Exec(t, h.admin, remedy)
	h.sendRequest()
}

// A host is a PostgreSQL database with a table in public, and a role for the service.
type host struct {
	*testing.T
	admin         *sql.DB
	role, roleURL string
}

func newHost(t *testing.T) *host {
	adminURL := dbtest.Postgres.NewURL(t)
	h := &host{T: t, admin: dbtest.Open(t, adminURL), role: "occ_test_" + strings.ToLower(rand.Text()[:12])}
	password := rand.Text()
	dbtest.Exec(t, h.admin,
		"CREATE ROLE "+h.role+" LOGIN PASSWORD '"+password+"'",
		"CREATE TABLE counters (id bigint PRIMARY KEY, version bigint NOT NULL, n bigint NOT NULL)",
		"INSERT INTO counters VALUES (1, 1, 0)",
		"GRANT ALL ON counters TO "+h.role,
		"GRANT ALL ON SCHEMA public TO "+h.role)
	t.Cleanup(func() {
		_, err := h.admin.ExecContext(context.Background(), "DROP OWNED BY "+h.role+"; DROP ROLE "+h.role)
		h.ok(err)
	})
	parsed, err := url.Parse(adminURL)
	h.ok(err)
	parsed.User = url.UserPassword(h.role, password)
	h.roleURL = parsed.String()
	return h
}

func (h *host) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// followRecipe runs the SQL of the page's section on a private schema.
func (h *host) followRecipe() {
	recipe := regexp.MustCompile("(?s)## A private schema\n.*?```sql\n(.*?)```").FindStringSubmatch(read(h.T, "operations.md"))
	dbtest.Exec(h, h.admin, strings.ReplaceAll(recipe[1], " app", " "+h.role))
}

type counter struct{ ID, Version, N int64 }

type dbtx interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// start starts the service, which runs until the test ends.
func (h *host) start() (*occ.Table[counter, int64, dbtx], error) {
	pool := dbtest.Open(h, h.roleURL)
	db, err := postgres.OpenSQL(h.Context(), pool, occ.Config{})
	h.ok(err)
	h.Cleanup(func() { h.ok(db.Close()) })
	h.ok(db.Migrate(h.Context()))

	return occ.NewTable(h.Context(), db, occ.Spec[counter, int64, dbtx]{
		Name: "counters", Key: []string{"id"}, Version: "version", Writes: []string{"n"},
		Columns: []string{"id", "version", "n"},
		Get: func(ctx context.Context, tx dbtx, id int64) (c counter, err error) {
			err = tx.QueryRowContext(ctx, "SELECT id, version, n FROM counters WHERE id = $1", id).Scan(&c.ID, &c.Version, &c.N)
			return c, err
		},
		Update: func(ctx context.Context, tx dbtx, c counter) (counter, error) {
			_, err := tx.ExecContext(ctx, "UPDATE counters SET n = $1, version = version + 1 WHERE id = $2", c.N, c.ID)
			return c, err
		},
	}, occ.TableConfig[counter]{})
}

// sendRequest starts a service, and sends it an update that always has the same key.
func (h *host) sendRequest() (replayed bool) {
	counters, err := h.start()
	h.ok(err)
	increment := func(_ context.Context, c *counter) error {
		c.N++
		return nil
	}
	res, err := counters.Update(h.Context(), 1, increment, occ.Idempotent("request-1", nil))
	h.ok(err)
	return res.Replayed
}
