package conformance

import (
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestAStatementTriggerOfTheUsersIsSeenThoughItIsNamedLikeOccs(t *testing.T) {
	each(t, func(w *world) {
		w.sql(`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF pg_trigger_depth() = 1 THEN UPDATE accounts SET status = 'stamped' WHERE id = 1; END IF; RETURN NULL; END $$`,
			"CREATE TRIGGER occ_stamp AFTER UPDATE ON accounts FOR EACH STATEMENT EXECUTE FUNCTION f()")
		res, err := w.open(setup{}).accounts.Update(w.ctx, 1, add(1))
		w.ok(err)
		w.equal("the status that it returns", res.Row.Status, "stamped")
	}, "pgx")
}

func TestAnInsertWhoseKeyATriggerReplacesIsNotTakenForTheRowThatHasIt(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.sql("CREATE TRIGGER renumber BEFORE INSERT ON accounts FOR EACH ROW SET NEW.id = NEW.id + 100")
		insert := insertClaiming(1, "INSERT INTO accounts (id, name) VALUES (1, 'renumbered')")
		w.is(failed(w.open(setup{}).accounts.Insert(w.ctx, insert)), occ.ErrInvalid)
		w.rows("accounts", 3)
		w.rows("occ_audit", 0)
	}, "mysql")
}
