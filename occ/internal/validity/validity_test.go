package validity

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/row"
)

func TestADecisionIsValidWhileWhatItReadsAndWritesIsAsItWasSeen(t *testing.T) {
	status, balance := func(a *fake.Account) { a.Status = "held" }, func(a *fake.Account) { a.Balance++ }
	nothing := func(*fake.Account) {}
	for name, c := range map[string]struct {
		ignore  []int
		depends []string
		rival   func(*fake.Account)
		logged  []string
		want    Verdict
	}{
		"by default":                       {rival: status},
		"by default, with the same values": {rival: nothing},
		"an ignored column":                {ignore: []int{fake.Status}, rival: status, want: Mergeable},
		"an ignored column that it writes": {ignore: []int{fake.Balance}, rival: balance},
		"an ignored column that it names":  {ignore: []int{fake.Status}, depends: []string{"status"}, rival: status},
		"a column that it does not name":   {depends: []string{"owner"}, rival: status, want: Mergeable},
		"one that it writes all the same":  {depends: []string{"owner"}, rival: balance},
		"a touch":                          {ignore: []int{fake.Status}, rival: nothing, logged: []string{"touch 1 2"}},
		"a touch that it does not name":    {depends: []string{"owner"}, rival: nothing, logged: []string{"touch 1 2"}, want: Mergeable},
		"a new row under its key":          {depends: []string{"owner"}, rival: nothing, logged: []string{"delete 1 0", "insert 0 2"}},
	} {
		db, _ := fake.New()
		table := fake.Table()
		table.Ignore = c.ignore
		ch := db.Decide(table, 1, func(a *fake.Account) { a.Balance = 7 })
		if c.depends != nil {
			ch.Depends, _ = table.Dependencies(c.depends)
		}
		db.Write(1, c.rival)
		log := fake.History(c.logged...)
		answer, err := Check(t.Context(), &log, &ch, fake.Row(db.Data().Accounts[1]))
		fake.Equal(t, name, []any{answer.Verdict, err}, []any{c.want, nil})
	}
}

func TestTheVersionOfASpeculativeRowProvesNothing(t *testing.T) {
	db, _ := fake.New()
	ch := db.Decide(fake.Table(), 1, func(a *fake.Account) { a.Balance = 7 })
	other := db.Data().Accounts[1]
	other.Status = "another write's"
	for basis, want := range map[row.Basis]Verdict{row.Stored: Unchanged, row.Speculative: Stale} {
		ch.Basis = basis
		answer, err := Check(t.Context(), nil, &ch, fake.Row(other))
		fake.Equal(t, "the verdict", []any{answer.Verdict, err}, []any{want, nil})
	}
}

func TestWritesArePassedOverOnlyIfAllAreKnownToBeOfIgnoredColumns(t *testing.T) {
	table := fake.Table()
	table.Ignore = []int{fake.Status}
	for entries, want := range map[string]bool{
		"update 1 2 status; update 2 3 status":                     true,
		"update 1 2 status; update 2 3 status; update 3 4 balance": true,
		"update 1 2 status; update 2 3 status,balance":             false,
		"update 1 2 status; touch 2 3":                             false,
		"update 1 2 status; update 2 3 dropped":                    false,
		"update 1 2 status":                                        false,
		"update 2 3 status":                                        false,
	} {
		log := fake.History(strings.Split(entries, "; ")...)
		decided := row.Change{Ref: table.Ref(int64(1)), Basis: row.VersionOnly, SeenVersion: 1}
		answer, err := Check(t.Context(), &log, &decided, fake.Row(fake.Account{ID: 1, Version: 3}))
		fake.Equal(t, entries, []any{answer.Valid(), err}, []any{want, nil})
	}
}
