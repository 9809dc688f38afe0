package conformance

import (
	"encoding/hex"
	"testing"

	"github.com/occkit/occkit/occ"
)

// These tests play a replica of format 2 beside this release, by sending that release's statements.
// They name only the columns that it knows.

// storeAsFormatTwo stores a copy of a review, under an id that sorts after it.
func (w *world) storeAsFormatTwo(original, name string) (id string) {
	const columns = "tenant, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, " +
		"heading, proposal, state, reviewer, note, created_at, expires_at"
	w.sql("INSERT INTO occ_reviews (id, request, " + columns + ") SELECT " + w.bytesOf(name) + ", " + w.bytesOf(name) + ", " + columns +
		" FROM occ_reviews WHERE " + w.hasID(original))
	return hex.EncodeToString([]byte(name))
}

func (w *world) rejectAsFormatTwo(id string) {
	w.sql("UPDATE occ_reviews SET state = 'rejected', reviewer = 'old', note = 'no', request = id, proposal = " + w.bytesOf("") +
		", closed_at = created_at WHERE " + w.hasID(id) + " AND state = 'open'")
}

// A release starts if occ_schema holds no format above its own. The fixture's inserts are that release's.
func TestAReleaseOfFormatTwoCanStartAndWriteOnFormatThree(t *testing.T) {
	eachDriver(t, func(w *world) {
		tables, data := w.dump("v2")
		w.sql(tables...)
		e := &estate{world: w}
		v, acme := e.serve(setup{}), e.as("acme")
		w.equal("the oldest format", w.number("SELECT max(version) FROM occ_schema"), 1)
		w.load(data)

		open := w.reviewIDs(acme, v, occ.ReviewOpen)
		for range 2 {
			w.lists(acme, v, occ.ReviewQuery{Table: "accounts", Key: "1"}, open[1], open[0])
			w.lists(acme, v, occ.ReviewQuery{Table: "accounts", Key: "3"}, open[0])
			w.indexReviews()
		}
	}, "pgx", "mysql", "mariadb", "sqlite")
}

func TestAReviewOfFormatOneIsFoundByItsRow(t *testing.T) {
	each(t, func(w *world) {
		w.restore("v1")
		v := w.open(withEffect(setup{}, postEnding))
		id := w.reviewIDs(w.ctx, v, occ.ReviewOpen)[0]
		w.indexReviews()
		w.lists(w.ctx, v, occ.ReviewQuery{Table: "accounts", Key: "1"}, id)
		w.ok(v.SendBack(w.ctx, id, "ann", "again"))
		w.ended(id, occ.ReviewSentBack)
		w.lists(w.ctx, v, occ.ReviewQuery{State: occ.ReviewSentBack, Table: "accounts", Key: "1"}, id)
	})
}

func TestListsStayRightWhileAReleaseOfFormatTwoStoresClosesAndDeletesReviews(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		ours := w.holdUpdate(v, 1, add(1))
		theirs := w.storeAsFormatTwo(ours, "from an old one.")
		lists := func(open, rejected []string) {
			w.Helper()
			for range 2 {
				w.lists(w.ctx, v, occ.ReviewQuery{Table: "accounts", Key: "1"}, open...)
				w.lists(w.ctx, v, occ.ReviewQuery{Table: "accounts", Key: "1", State: occ.ReviewRejected}, rejected...)
				w.indexReviews()
			}
		}
		lists([]string{ours, theirs}, nil)
		w.rejectAsFormatTwo(ours)
		lists([]string{theirs}, []string{ours})
		w.sql("DELETE FROM occ_reviews WHERE " + w.hasID(theirs))
		lists(nil, []string{ours})
	})
}

func TestARowWaitsForItsReviewWhateverAReleaseOfFormatTwoDoesToItsLease(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(withReviews(setup{}))
		id := w.reviewID(v.accounts.Claim(w.ctx, taskOne, holding(v)))

		// It knows of no reason to leave the row alone, and its claim fails.
		w.sql("UPDATE occ_leases SET holder = "+w.bytesOf("old")+", actor = 'old', claims = claims + 1, held_until = expires_at",
			"UPDATE occ_leases SET holder = "+w.bytesOf("")+", held_until = 0")
		w.waitsForAPerson(v)

		w.rejectAsFormatTwo(id)
		l := w.nextLease(v, nil)
		w.equal("the next lease", []any{l.Unfinished, l.Review}, []any{1, &occ.ClosedReview{ID: id, State: occ.ReviewRejected, Reviewer: "old", Note: "no"}})
	})
}
