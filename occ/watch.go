package occ

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// This file says which waiters share a poll, and what a poll costs. A poll's answer is only a hint,
// after which a waiter reads for itself. So callers may share one whatever they are allowed to see.
//
// A poll that serves all callers is always sent on time. Any other is under the DB's limit on idle
// queries, since there may be one for each tenant, row or worker.

// The batch keys of the polls that serve all callers.
const (
	// anyCaller is for those whose connections are alike.
	anyCaller = "any caller"
	// anySettings is for a poll that applies each waiter's settings in turn, in one round trip.
	anySettings = "any settings"
)

// A watchedRow is a row as a waiter last saw it.
type watchedRow struct {
	row.Ref
	caller *tenancy.Caller
	// version is the row's. Seen is all of the row, if its version does not show a change.
	version int64
	seen    reflect.Value
	// settings is the caller's settings hash.
	settings string
}

// rowPoll returns the request that asks whether a row has changed since it was seen.
func rowPoll(s *session.Session, ref row.Ref, seen reflect.Value) poll.Request[*watchedRow, bool] {
	t := ref.Table
	watched := &watchedRow{Ref: ref, caller: &s.Caller, version: t.Version(seen), settings: string(s.SettingsHash())}
	if !versionShowsChange(t) {
		watched.seen = seen
	}
	request := poll.Request[*watchedRow, bool]{
		Item:   watched,
		Within: pollEvery,
		Query:  func(ctx context.Context, rows []*watchedRow) ([]bool, error) { return haveChanged(ctx, *s, rows) },
	}
	// In each schema, whole rows may have other types, and would need a statement of their own.
	oneStatementServes := versionShowsChange(t) || !s.SetsSearchPath()
	var sharedBy string
	switch {
	case !t.Generated(): // its query reads one row, and cannot be batched
		sharedBy = s.BatchKey + "\x00" + ref.Text
		request.Cost = poll.Cost{Group: "rows of " + t.Name, RoundTrips: userQueryTrips(*s)}
	case versionShowsChange(t) && s.AnyCallerFinds(t), s.ConnectionsAreAlike():
		sharedBy = anyCaller
	case oneStatementServes && s.ReadsForOthers():
		sharedBy = anySettings
	default:
		sharedBy = s.BatchKey
		request.Cost = costOfOwnPoll(*s, "rows of "+t.Name, 1)
	}
	request.BatchKey = t.Name + "\x00" + sharedBy
	return request
}

// reviewPoll returns the request that asks whether a review is closed.
func reviewPoll(s *session.Session, id []byte) poll.Request[review.Watched, bool] {
	request := poll.Request[review.Watched, bool]{
		Item:   review.Watched{Caller: s.Caller, ID: id},
		Within: pollEvery,
		Query:  func(ctx context.Context, all []review.Watched) ([]bool, error) { return review.Closed(ctx, *s, all) },
	}
	switch {
	case s.ConnectionsAreAlike():
		request.BatchKey = anyCaller
		request.Item.BatchKey = anyCaller // so that one statement finds the reviews of all
	case s.ReadsForOthers():
		request.BatchKey = anySettings
	default:
		request.BatchKey = s.BatchKey
		request.Cost = costOfOwnPoll(*s, "reviews", 2) // the reviews, and the time
	}
	return request
}

// costOfOwnPoll returns the cost of a poll that serves only the callers with the session's BatchKey.
// There is one such poll for all who have neither a scope nor settings, so that one is exempt.
func costOfOwnPoll(s session.Session, group string, statements int) poll.Cost {
	if s.Scope == "" && s.Settings == nil {
		return poll.Cost{}
	}
	return poll.Cost{Group: group, RoundTrips: ownQueryTrips(s, statements)}
}

// costOfSearch returns the cost of a search for a row to claim that finds none: the user's query, and
// a read of the time and of the leases on the rows that it lists.
func costOfSearch(s session.Session, t *row.Table) poll.Cost {
	trips := userQueryTrips(s) + ownQueryTrips(s, 2)
	if s.Operator { // it reads the rows too, to learn whose they are
		trips += ownQueryTrips(s, 1)
	}
	return poll.Cost{Group: "claims on " + t.Name, RoundTrips: trips}
}

// ownQueryTrips returns the round trips that some of occ's own reads take when they are sent together.
func ownQueryTrips(s session.Session, statements int) int {
	switch {
	case s.Traits.Pipelines:
		return 1
	case s.Settings == nil:
		return statements
	}
	return statements + 3 // BEGIN, the settings and COMMIT
}

// userQueryTrips returns the round trips that a query of the user's takes, which is never pipelined.
func userQueryTrips(s session.Session) int {
	if s.Traits.Pipelines && s.Settings != nil {
		return 3 // BEGIN with the settings, the query, and COMMIT
	}
	return ownQueryTrips(s, 1)
}

// versionShowsChange reports whether a poll need read only the version of a row.
func versionShowsChange(t *row.Table) bool { return t.Generated() && !t.VersionMayMislead() }

// maxRowsPerRead limits the memory that a poll of very many rows takes at one time.
const maxRowsPerRead = 4096

// haveChanged reports, for each of some rows of one table, whether it has changed since it was seen.
func haveChanged(ctx context.Context, s session.Session, watched []*watchedRow) ([]bool, error) {
	t := watched[0].Table
	rows, indexOf := distinctRows(watched)
	byVersion := versionShowsChange(t)
	states := make([]rowState, 0, len(rows))
	for some := range slices.Chunk(rows, maxRowsPerRead) {
		found, err := readStates(ctx, s, some, byVersion)
		if err != nil {
			return nil, err
		}
		states = append(states, found...)
	}
	changed := make([]bool, len(watched))
	for i, w := range watched {
		state := states[indexOf[w.name()]]
		if byVersion {
			changed[i] = string(state.version) != strconv.FormatInt(w.version, 10)
		} else {
			// A waiter that has kept no row came before the table's version could mislead. It looks again.
			changed[i] = !w.seen.IsValid() || !t.IsUnchanged(w.seen, state.row)
		}
	}
	return changed, nil
}

// A rowState is what a poll has read of a row: its version as text, or all of it.
type rowState struct {
	version []byte
	row     reflect.Value
}

// readStates reads some rows of one table together, each for its own caller.
func readStates(ctx context.Context, s session.Session, watched []*watchedRow, byVersion bool) ([]rowState, error) {
	rows := make([]session.CallersRow, len(watched))
	for i, w := range watched {
		rows[i] = session.CallersRow{Caller: *w.caller, Ref: w.Ref}
	}
	states := make([]rowState, len(rows))
	return states, s.As(rows[0].Caller).Do(ctx, driver.Read, func(txn *session.Txn) error {
		if byVersion {
			versions, err := txn.ReadTextForEach(rows[0].Table.Spec.Version, rows)
			for i, version := range versions {
				states[i].version = version
			}
			return err
		}
		for i, r := range rows {
			txn.SwitchTo(r.Caller)
			txn.Read(r.Ref, driver.Statement{}, &states[i].row)
		}
		return nil
	})
}

// A watchedName tells apart the rows of a poll. Under other settings, a key may be of another row.
type watchedName struct {
	settings string
	id       row.ID
}

func (w *watchedRow) name() watchedName { return watchedName{w.settings, w.ID} }

// distinctRows returns each row once, with those of the same settings together, and the index of each.
func distinctRows(watched []*watchedRow) (rows []*watchedRow, indexOf map[watchedName]int) {
	sorted := slices.Clone(watched)
	slices.SortFunc(sorted, func(a, b *watchedRow) int { return strings.Compare(a.settings, b.settings) })
	indexOf = make(map[watchedName]int, len(watched))
	for _, w := range sorted {
		if _, listed := indexOf[w.name()]; !listed {
			indexOf[w.name()] = len(rows)
			rows = append(rows, w)
		}
	}
	return rows, indexOf
}
