package sqlite_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"path/filepath"
	"testing"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/occ"
)

func TestOpenWaitsForAWriterThoughThePoolHasNoTimeout(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	file := filepath.Join(t.TempDir(), "test.db")
	other, err := sql.Open("sqlite", file)
	must(err)
	defer other.Close()
	writer, err := other.Conn(t.Context())
	must(err)
	defer writer.Close()
	_, err = writer.ExecContext(t.Context(), "BEGIN EXCLUSIVE")
	must(err)

	// This pragma reads the file, so no connection opens until the writer is done.
	connector := &watchedConnector{driver: other.Driver(), dsn: file + "?_pragma=synchronous(off)"}
	wasBusy := false
	connector.onFailure = func() {
		wasBusy = true
		if _, err := writer.ExecContext(t.Context(), "COMMIT"); err != nil {
			t.Error(err)
		}
	}
	pool := sql.OpenDB(connector)
	defer pool.Close()

	db, err := sqlite.Open(t.Context(), pool, occ.Config{})
	must(err)
	must(db.Close())
	if !wasBusy {
		t.Error("the writer was never in the way")
	}
}

// A watchedConnector tells of each connection that fails to open.
type watchedConnector struct {
	driver    driver.Driver
	dsn       string
	onFailure func()
}

func (c *watchedConnector) Driver() driver.Driver { return c.driver }

func (c *watchedConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.dsn)
	if err != nil {
		c.onFailure()
	}
	return conn, err
}
