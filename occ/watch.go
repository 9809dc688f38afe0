package occ

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file polls for all who wait on the rows of a table. Its answer is only a hint, after which a
// waiter reads its row itself. So callers may share a poll whatever they are allowed to see.

// A watchedRow is a row as a waiter last saw it.
type watchedRow struct {
	session.CallersRow
	seen reflect.Value
	// settings is the caller's settings hash.
	settings string
}

func watch(s session.Session, ref row.Ref, seen reflect.Value) watchedRow {
	return watchedRow{session.CallersRow{Caller: s.Caller, Ref: ref}, seen, string(s.SettingsHash())}
}

// anySettings is the batch key of a poll that applies each waiter's settings in turn.
const anySettings = "any settings"

// pollKey is the same for the waiters that one poll can serve.
func pollKey(s session.Session, t *row.Table) string {
	// In each schema, whole rows may have other types, and would need a statement of their own.
	oneStatementServes := versionTells(t) || t.Generated() && !s.SetsSearchPath()
	switch {
	case versionTells(t) && s.AnyCallerFinds(t):
		return t.Name
	case oneStatementServes && s.ReadsForOthers():
		return t.Name + "\x00" + anySettings
	}
	return t.Name + "\x00" + s.BatchKey
}

// versionTells reports whether a poll can make do with the version of a row.
func versionTells(t *row.Table) bool { return t.Generated() && !t.VersionMayMislead() }

// moved reports whether each of a table's rows has changed since it was seen.
func moved(ctx context.Context, s session.Session, watched []watchedRow) ([]bool, error) {
	t := watched[0].Table
	rows, places := distinctRows(watched)
	var (
		versions [][]byte
		current  = make([]reflect.Value, len(rows))
	)
	err := s.As(rows[0].Caller).Do(ctx, driver.Read, func(txn *session.Txn) (err error) {
		if versionTells(t) {
			versions, err = txn.ReadTextForEach(t.Spec.Version, rows)
			return err
		}
		for i, r := range rows {
			txn.SwitchTo(r.Caller)
			txn.Read(r.Ref, driver.Statement{}, &current[i])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	moved := make([]bool, len(watched))
	for i, w := range watched {
		at := places[w.name()]
		if versionTells(t) {
			moved[i] = string(versions[at]) != strconv.FormatInt(t.Version(w.seen), 10)
		} else {
			moved[i] = !t.IsUnchanged(w.seen, current[at])
		}
	}
	return moved, nil
}

// A watchedName tells apart the rows of a poll. Under other settings, a key may be of another row.
type watchedName struct {
	settings string
	id       row.ID
}

func (w watchedRow) name() watchedName { return watchedName{w.settings, w.ID} }

// distinctRows returns each row once, with those of the same settings together, and the place of each.
func distinctRows(watched []watchedRow) (rows []session.CallersRow, places map[watchedName]int) {
	sorted := slices.Clone(watched)
	slices.SortFunc(sorted, func(a, b watchedRow) int { return strings.Compare(a.settings, b.settings) })
	places = map[watchedName]int{}
	for _, w := range sorted {
		if _, listed := places[w.name()]; !listed {
			places[w.name()] = len(rows)
			rows = append(rows, w.CallersRow)
		}
	}
	return rows, places
}
