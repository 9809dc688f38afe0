package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
)

// unfinished is what a service had under way in one table when the backup was taken.
type unfinished struct {
	table       string
	reviewID    string // holds a write to row 2
	keyed       int64  // the version of row 3 that an idempotency key committed
	leaseToken  string // holds row 4
	lastVersion int64  // of row 5, which has been deleted
}

var agent = occ.Actor{ID: "agent"}

func rowFour(context.Context, dbtx, int) ([]int64, error) { return []int64{4}, nil }

// beginWork leaves a review open, a key used, a lease held and a row deleted.
func (db database) beginWork(name string) unfinished {
	db.Helper()
	ctx := occ.WithActor(db.Context(), agent)
	t := db.table(name)
	work := unfinished{table: name}

	_, err := t.Update(ctx, 2, add(needsApproval))
	held, ok := errors.AsType[*occ.HeldError](err)
	if !ok {
		db.Fatalf("got %v, want a write that is held", err)
	}
	work.reviewID = held.ReviewID

	result, err := t.Update(ctx, 3, add(7), occ.Idempotent(name, nil))
	db.ok(err)
	work.keyed = result.Version

	_, lease, err := t.Acquire(ctx, rowFour, occ.LeaseFor(4*time.Minute))
	db.ok(err)
	work.leaseToken = lease.Token

	db.exec("INSERT INTO "+name+" (id, n) VALUES (5, 0)", "UPDATE "+name+" SET n = 1 WHERE id = 5")
	work.lastVersion = db.number("SELECT version FROM " + name + " WHERE id = 5")
	db.exec("DELETE FROM " + name + " WHERE id = 5")
	return work
}

// finishWork requires that a service can go on where beginWork left off.
func (db database) finishWork(work unfinished) {
	db.Helper()
	ctx := occ.WithActor(db.Context(), agent)
	t := db.table(work.table)

	review, err := t.DB().Review(ctx, work.reviewID)
	db.ok(err)
	db.ok(t.DB().Approve(db.Context(), work.reviewID, occ.Approval{Reviewer: "ann", Version: review.Version}))
	if n := db.number("SELECT n FROM " + work.table + " WHERE id = 2"); n != needsApproval {
		db.Errorf("the approved write left %d", n)
	}

	result, err := t.Update(ctx, 3, add(7), occ.Idempotent(work.table, nil))
	db.ok(err)
	if !result.Replayed || result.Version != work.keyed || result.Row.N != 7 {
		db.Errorf("the key gave %+v, want a replay of version %d", result, work.keyed)
	}
	history, err := t.History(ctx, 3, occ.Page{})
	db.ok(err)
	if len(history.Entries) == 0 || history.Entries[0].Actor.ID != agent.ID {
		db.Errorf("the history is %+v", history)
	}

	_, _, err = t.Acquire(occ.WithActor(ctx, occ.Actor{ID: "rival"}), rowFour)
	if !errors.Is(err, occ.ErrNothingToClaim) {
		db.Errorf("a rival's claim of the leased row gave %v", err)
	}
	_, err = t.DB().Renew(ctx, work.leaseToken)
	db.ok(err)

	db.exec("INSERT INTO " + work.table + " (id, n) VALUES (5, 0)")
	if version := db.number("SELECT version FROM " + work.table + " WHERE id = 5"); version <= work.lastVersion {
		db.Errorf("a key that was deleted at version %d starts again at %d", work.lastVersion, version)
	}
}

// copies returns a copy of the database from each of the engine's kinds of backup.
func (db database) copies() map[string]database {
	db.Helper()
	copies := map[string]database{"SQL": db.restored()}
	switch db.server {
	case dbtest.Postgres:
		target := db.newDatabase()
		db.must(db.dump("--format=custom"), db.client("pg_restore"), "--exit-on-error", "--dbname", target.url)
		copies["the custom format"] = target
	case dbtest.SQLite:
		for _, command := range []string{".backup '%s'", "VACUUM INTO '%s'"} {
			target := db.newDatabase()
			db.must("", db.client("sqlite3"), db.name(), fmt.Sprintf(command, target.name()))
			copies[command] = target
		}
	}
	return copies
}

func TestARestoredDatabaseGoesOnWithItsReviewsKeysLeasesAndTriggers(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, server dbtest.Server) {
		t.Parallel()
		for _, tool := range []migrator{goose, golangMigrate, dbmate} {
			t.Run(string(tool), func(t *testing.T) {
				_, source := adoptedProject(t, server, tool)
				works := []unfinished{source.beginWork("orders"), source.beginWork("items")}
				copies := source.copies()
				// A trigger that still reached into the original would now fail.
				source.exec("DROP TABLE items", "DROP TABLE occ_items_deleted")

				for kind, restored := range copies {
					t.Log("restored from", kind)
					for _, work := range works {
						restored.finishWork(work)
					}
					restored.works()
				}
			})
		}
	})
}

// releasedProject returns a project in which an earlier release adopted items, and its database.
// The column is "added" or "existing".
func releasedProject(t *testing.T, server dbtest.Server, tool migrator, release, column string) (project, database) {
	t.Helper()
	create := createItems
	if column == "added" {
		create = strings.Replace(createOrders, "orders", "items", 1)
	}
	p := newProject(t, server, tool, create)
	p.write("occ.yaml", fmt.Sprintf("version: 1\ntables:\n  - {name: items, existing: %t}\n", column == "existing"))

	text, err := os.ReadFile(fmt.Sprintf("../../internal/migration/testdata/%s/%s_%s.sql", release, server.Engine, column))
	p.ok(err)
	up, _, _ := strings.Cut(string(text), "\n-- down")
	p.addMigration("002_occ_items", up)

	db := p.newDatabase()
	p.migrate(db)
	p.ok(db.connect().Migrate(t.Context()))
	db.exec("INSERT INTO items (id, n) VALUES (1, 0)")
	return p, db
}

func TestTriggersOfAnEarlierReleaseThatSpoilABackupAreFoundAndMended(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool            migrator
		release, column string
	}{
		{golangMigrate, "v2", "added"}, {golangMigrate, "v2", "existing"},
		{dbmate, "v2", "added"}, {dbmate, "v1", "existing"},
	} {
		t.Run(fmt.Sprint(c.tool, "/", c.release, "/", c.column), func(t *testing.T) {
			p, db := releasedProject(t, dbtest.MySQL, c.tool, c.release, c.column)
			spoiled := db.dump()
			err := p.newDatabase().load(spoiled)
			if err == nil || !strings.Contains(err.Error(), "1064") {
				t.Fatalf("the restore gave %v, want the syntax error that this test is about", err)
			}
			p.ok(p.newDatabase().load(strings.ReplaceAll(spoiled, "; */;;", " */;;"))) // as the manual says
			p.says(p.occ(1, "check", "--db", db.url), "error: items: ", "cannot be restored", "occ upgrade")
			db.protects("items") // and so the service still starts

			p.upgrade(db)
			restored := db.restored()
			p.passes(restored)
			restored.protects("items")
		})
	}
}

func TestATriggerOfTheUsersThatSpoilsABackupIsNamed(t *testing.T) {
	p, db := adoptedProject(t, dbtest.MySQL, golangMigrate)
	p.addMigration("004_own", "-- migrate:down\nCREATE TRIGGER own AFTER DELETE ON orders FOR EACH ROW SET @n = 1;\nDO 1;\n")
	p.migrate(db)
	p.says(p.occ(1, "check", "--strict", "--db", db.url), "warning: orders: ", "trigger own", "BEGIN … END")
}

// clientAdvice matches the comment that gives a migration's flag for the mysql client.
var clientAdvice = regexp.MustCompile(`-- To run this file with the mysql client, pass it (\S+)`)

func TestTheMySQLClientRunsAMigrationAsItsCommentSays(t *testing.T) {
	onInnoDB(t, func(t *testing.T, server dbtest.Server) {
		p := newProject(t, server, golangMigrate, createOrders+createItems)
		p.occ(0, "adopt", "orders", "--no-generate")
		p.occ(0, "adopt", "items", "--existing", "--no-generate")
		db := p.newDatabase()
		p.ok(db.load(p.read("migrations/001_tables.up.sql")))
		for _, name := range []string{"002_occ_orders", "003_occ_items"} {
			script := p.read("migrations/" + name + ".up.sql")
			advice := clientAdvice.FindStringSubmatch(script)
			if advice == nil {
				t.Fatalf("%s does not say how to run it with the mysql client", name)
			}
			p.ok(db.load(script, advice[1]))
		}
		p.ok(db.load(p.occ(0, "schema")))
		p.passes(db.restored())
	})
}
