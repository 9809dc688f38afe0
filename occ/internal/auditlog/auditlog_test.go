package auditlog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

func TestAnEntryReadsBackWithOnlyTheAuditedValuesAndOnlyInItsScope(t *testing.T) {
	db, nobody := fake.New()
	table, s, author := fake.Table(), nobody, row.Author{Actor: strings.Repeat("x", 255)}
	table.AuditValues, s.Scope = []int{fake.Owner, fake.Balance}, tenancy.OfTenant("a")
	ch := db.Decide(table, 1, func(a *fake.Account) { a.Status, a.Balance = "secret", 7 })
	for n, writer := range []session.Session{nobody, s} {
		e := Record(writer, &author, &ch, table.WithVersion(ch.Proposed, 2), Undo{})
		e.ID, e.OpID = int64(n+1), dbformat.NewOpID()
		db.With(func(d *fake.Data) { d.Entries = append(d.Entries, e) })
	}
	list := func(s session.Session) []Entry {
		entries, err := Entries(t.Context(), s, driver.EntryQuery{Table: "accounts", RowKey: "1", From: Latest, Limit: 9})
		fake.Is(t, err, nil)
		return entries
	}
	e := list(s)[0]
	fake.Equal(t, "the entry", []any{e.TableName, e.Actor, e.VersionBefore, e.VersionAfter, e.Columns, marshal(e.Old), marshal(e.New)},
		[]any{"accounts", author.Actor, int64(1), int64(2), []string{"status", "balance"}, `{"balance":100}`, `{"balance":7}`})

	stranger, heir := s, s
	stranger.Scope, heir.Inherited = tenancy.OfTenant("b"), []tenancy.Scope{""}
	fake.Equal(t, "entries", []int{len(list(nobody)), len(list(s)), len(list(stranger)), len(list(heir))}, []int{1, 1, 0, 2})
	fake.Equal(t, "the older is inherited", list(heir)[1].Inherited, true)
}

func TestKinTellsARowFromOneThatHasTakenItsKey(t *testing.T) {
	now := time.Now().UnixMicro()
	for name, c := range map[string]struct {
		watch    driver.Versioning
		from, to int64
		entries  []string
		want     Identity
	}{
		"a version that has sunk":       {from: 5, to: 1, want: OtherRow},
		"less than a new row leaps":     {watch: driver.Versioning{RecreationGap: 1000}, from: 1, to: 9, want: SameRow},
		"as much as a new row leaps":    {watch: driver.Versioning{RecreationGap: 2}, from: 1, to: 3, want: Unknown},
		"as much, with every entry":     {watch: driver.Versioning{RecreationGap: 2}, from: 1, to: 3, entries: []string{"update 1 2", "update 2 3"}, want: SameRow},
		"as much, with a gap":           {watch: driver.Versioning{RecreationGap: 2}, from: 1, to: 4, entries: []string{"update 1 2", "update 3 4"}, want: Unknown},
		"a delete since the read":       {from: 1, to: 2, entries: []string{"delete 1 0", "insert 0 2"}, want: OtherRow},
		"the row's own insert":          {from: 1, to: 2, entries: []string{"insert 0 1", "update 1 2"}, want: SameRow},
		"a clock that is past the read": {watch: driver.Versioning{StartsAtClock: true}, from: now - 1e9, to: now, want: OtherRow},
		"a gap as fast as the clock":    {watch: driver.Versioning{StartsAtClock: true}, from: now - 1e9, to: now - 1e9 + 90_000, want: Unknown},
		"a few writes under a clock":    {watch: driver.Versioning{StartsAtClock: true}, from: now - 1e9, to: now - 1e9 + 3, want: SameRow},
		"a new row a millisecond on":    {watch: driver.Versioning{StartsAtClock: true}, from: now - 1e9, to: now - 1e9 + 1000, want: Unknown},
		"as many writes to an old row":  {watch: driver.Versioning{StartsAtClock: true}, from: now - 1e10, to: now - 1e10 + 1000, want: SameRow},
		"too far to follow":             {from: 1, to: maxVersionGap + 2, want: Unknown},
	} {
		table := fake.Table()
		table.Catalog.Versioning = c.watch
		identity, err := IdentityOf(t.Context(), fake.History(c.entries...), table.Ref(int64(1)), c.from, c.to, now-5e6)
		fake.Equal(t, name, []any{identity, err}, []any{c.want, nil})
	}
}

func TestARowsHistoryBeginsAfterThatOfTheRowWhichHadItsKey(t *testing.T) {
	ref := fake.Table().Ref(int64(1))
	for entries, want := range map[string]int64{
		"insert 0 1; update 1 2":                         1,
		"insert 0 1; delete 1 0; insert 0 1; update 1 2": 3,
		"insert 0 1; delete 1 0; update 1 2":             3,
		"update 4 5; update 1 2":                         2,
	} {
		first, err := FirstEntry(t.Context(), fake.History(strings.Split(entries, "; ")...), ref, 2, 0)
		fake.Equal(t, entries, []any{first, err}, []any{want, nil})
	}
}

func TestTheWinnerIsTheEntryThatMadeAVersion(t *testing.T) {
	s, ref := fake.History("update 1 2", "update 3 4", "update 4 5"), fake.Table().Ref(int64(1))
	for version, want := range map[int64]int64{2: 1, 3: 0, 5: 3, 6: 0} {
		e, err := Winner(t.Context(), s, ref, version)
		if e == nil {
			e = new(Entry)
		}
		fake.Equal(t, fmt.Sprint("version ", version), []any{e.ID, err}, []any{want, nil})
	}
}
