package offer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/internal/offer"
)

func TestAPageOfALongHistoryGoesOnFromThePageBeforeButNotPastAnInsert(t *testing.T) {
	const newest = 551
	shop := fixture.Open(t, dbtest.SQLite)
	record := func(operation string, first, last int) {
		var rows []string
		for version := first; version <= last; version++ {
			rows = append(rows, fmt.Sprintf("(x'00', 'orders', '101', '%s', %d, %d, 'bob', '', '', 0, 1, x'', '[]', '', '', 1)", operation, version-1, version))
		}
		dbtest.Exec(t, shop.Pool, `INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model,
			reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at) VALUES `+strings.Join(rows, ", "),
			fmt.Sprint("UPDATE orders SET version = ", last))
	}
	record("update", 2, newest)
	orders := open(t, shop.Offer())
	read := func(cursor string) (versions []int64, next string) {
		history, err := orders.History(as(t, "alice"), 101, offer.Page{Cursor: cursor, Limit: 70})
		fixture.Must(t, err)
		for _, entry := range history.Entries {
			versions = append(versions, int64(entry.After))
		}
		return versions, history.Next
	}

	for range 2 { // the second time, the bookmark is past the first pages
		all, cursor := read("")
		for cursor != "" {
			var page []int64
			page, cursor = read(cursor)
			all = append(all, page...)
		}
		slices.Reverse(all)
		if len(all) != newest-1 || !slices.IsSorted(all) || len(slices.Compact(all)) != newest-1 {
			t.Fatal("the pages have the versions ", all)
		}
	}

	// A read from the top would end at this entry.
	dbtest.Exec(t, shop.Pool, "UPDATE occ_audit SET operation = 'delete' WHERE version_after = 300")
	if page, _ := read("20"); len(page) != 19 {
		t.Error("the entries before the bookmark were read again: ", page)
	}
	dbtest.Exec(t, shop.Pool, "UPDATE occ_audit SET operation = 'update'")

	record("insert", newest+1, newest+1)
	record("update", newest+2, newest+150)
	if page, _ := read("20"); len(page) != 0 {
		t.Error("the history of an earlier row is shown: ", page)
	}
}
