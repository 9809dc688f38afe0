package conformance

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// createCards makes a table whose rows go with their account.
const createCards = "CREATE TABLE cards (account_id BIGINT NOT NULL, FOREIGN KEY (account_id) REFERENCES accounts (id) ON DELETE CASCADE)"

func (w *world) enforcingForeignKeys(s setup) setup {
	if w.on(dburl.SQLite) {
		s.url = w.with("_pragma", "foreign_keys(1)")
	}
	return s
}

// withCascade makes the table of cards, and opens a service.
func (w *world) withCascade() *service {
	w.sql(createCards)
	return w.open(w.enforcingForeignKeys(revertible()))
}

func TestARowThatOthersReferToIsNotDeletedAndACascadeIsReported(t *testing.T) {
	each(t, func(w *world) {
		v := w.withCascade()
		w.ok(failed(v.accounts.Delete(w.ctx, 1, nil, as("bot"))))
		for id := int64(7); id <= 9; id++ {
			w.ok(failed(v.accounts.Insert(w.ctx, ownAccount(id), as("bot"))))
		}
		w.ok(failed(v.items.Insert(w.ctx, newItem(9, "own", 1), as("bot"))))
		w.sql("INSERT INTO cards VALUES (7)")

		plan := w.planFor(v, "bot")
		w.equal("the plan", statuses(plan.Operations), "ready, ready, ready, referenced, ready")
		w.equal("the caveats of the delete", plan.Operations[4].Caveats, []string{"rows of cards that its delete cascaded to are not restored"})
		w.sql("INSERT INTO cards VALUES (8)")
		w.equal("the report", statuses(w.revert(v, plan).Operations), "reverted, reverted, referenced, referenced, reverted")
		w.rows("cards", 2)
	}, "postgresql", "mysql", "sqlite", "mariadb", "libpq")
}

func TestARowThatComesToReferDuringTheRevertIsNotLost(t *testing.T) {
	each(t, func(w *world) {
		v := w.withCascade()
		w.ok(failed(v.accounts.Insert(w.ctx, ownAccount(7), as("bot"))))
		plan := w.planFor(v, "bot")
		tx, end := v.begin(sql.LevelDefault)
		w.ok(exec(w.ctx, tx, "INSERT INTO cards VALUES (7)"))
		var report occ.RevertReport
		wait := w.overtake(func() (err error) {
			report, err = v.Revert(w.ctx, plan, as("boss"))
			return err
		})
		w.ok(end(true))
		w.ok(wait())
		w.equal("the report", statuses(report.Operations), "referenced")
		w.rows("cards", 1)
	}, servers...)
}

func TestARowIsNotRestoredIfTriggersWouldCountItsChildrenTwice(t *testing.T) {
	each(t, func(w *world) {
		w.alter(dialects{
			postgres: plpgsql("AFTER INSERT ON items", "UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.account_id; RETURN NULL"),
			sqlite: []string{"CREATE TRIGGER t AFTER INSERT ON items BEGIN " +
				"UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.account_id; END"},
		})
		v := w.open(revertible())
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 50))))
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			return errors.Join(v.items.In(work).Delete(ctx, itemKey{AccountID: 1, Name: "a"}), v.accounts.In(work).Delete(ctx, 1))
		}, as("bot"))))
		w.equal("the report", statuses(w.revert(v, w.planFor(v, "bot")).Operations), "refused balance")
		w.rows("accounts", 2)
	}, "postgresql", "sqlite")
}
