package row_test

import (
	"strings"
	"testing"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/row"
)

var seen = fake.Account{ID: 1, Owner: "a", Status: "new", Balance: 100, Version: 1}

func edited(change func(*fake.Account)) fake.Account {
	a := seen
	change(&a)
	return a
}

func change(t *row.Table, decide func(*fake.Account)) (row.Change, error) {
	ch := row.Change{Ref: t.Ref(seen.ID), Op: row.Update, Seen: fake.Row(seen), Proposed: fake.Row(edited(decide))}
	err := ch.Compare()
	return ch, err
}

func TestADecisionMayChangeNeitherKeyNorVersionNorTenant(t *testing.T) {
	table := fake.Table()
	table.Tenant, table.Columns[fake.Status].Writable = fake.Owner, false
	for _, decide := range []func(*fake.Account){
		func(a *fake.Account) { a.ID++ }, func(a *fake.Account) { a.Version++ }, func(a *fake.Account) { a.Owner = "b" }, func(a *fake.Account) { a.Status = "" },
	} {
		_, err := change(table, decide)
		fake.Is(t, err, failure.ErrInvalid)
	}
	ch, err := change(table, func(*fake.Account) {})
	fake.Equal(t, "a change of nothing", []any{ch.Op, ch.Writes(), err}, []any{row.Read, false, nil})
}

func TestAChangeThatIsRebasedKeepsItsOwnColumnsAndTakesTheRest(t *testing.T) {
	ch, _ := change(fake.Table(), func(a *fake.Account) { a.Balance = 7 })
	fresh := fake.Row(edited(func(a *fake.Account) { a.Status, a.Version = "held", 2 }))
	ch.Rebase(fresh)
	fake.Equal(t, "the proposal", ch.Proposed.Interface().(fake.Account), fake.Account{ID: 1, Owner: "a", Status: "held", Balance: 7, Version: 2})
	fake.Equal(t, "the fresh row's own balance", fresh.Field(fake.Balance).Int(), 100)
}

func TestOnlyAColumnOrAMemberOfADocumentCanBeDependedOn(t *testing.T) {
	table := fake.Table()
	table.Columns[fake.Status].JSON = true
	parts, err := table.Dependencies([]string{"balance", "status/a/b"})
	fake.Equal(t, "the parts", []any{parts[0], parts[1].Column, len(parts[1].Path), err}, []any{row.Dependency{Column: fake.Balance}, fake.Status, 2, nil})
	for _, name := range []string{"Balance", "balance/cents", "status/~2", ""} {
		_, err := table.Dependencies([]string{name})
		fake.Is(t, err, failure.ErrInvalid)
	}
}

func TestATableIsRefusedIfTheCatalogLacksWhatSafetyRestsOn(t *testing.T) {
	for want, spoil := range map[string]func(*driver.Table){
		"no such table":     func(c *driver.Table) { c.Columns = nil },
		"cannot roll back":  func(c *driver.Table) { c.Transactional = false },
		`no column "owner"`: func(c *driver.Table) { c.Columns[fake.Owner].Name = "other" },
		"can be NULL":       func(c *driver.Table) { c.Columns[fake.Version].Nullable = true },
		"computes column":   func(c *driver.Table) { c.Columns[fake.Balance].Generated = true },
		"is not unique":     func(c *driver.Table) { c.Unique = [][]string{{"id", "owner"}} },
	} {
		table, found := fake.Table(), driver.Table{Transactional: true, Unique: [][]string{{"id"}}}
		for _, name := range table.Spec.Columns {
			found.Columns = append(found.Columns, driver.Column{Name: name})
		}
		fake.Is(t, table.Verify(found), nil)
		spoil(&found)
		if err := table.Verify(found); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
