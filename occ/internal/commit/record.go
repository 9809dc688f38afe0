package commit

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/trail"
)

// checkKey spares a lone insert, which has read nothing, from running for a key that is taken.
func (s *send) checkKey(t *session.Txn) error {
	if s.Key != nil && !s.Whole && s.changes[0].Op == row.Insert {
		t.Store(func(store driver.Store) error {
			_, err := store.GetKey(s.Context, s.Key.Stored)
			return err
		}, func(found bool) error {
			if found {
				return &Outcome{Verdict: KeyTaken}
			}
			return nil
		})
	}
	return nil
}

// record commits, with what must commit together with the rows. That comes last: on InnoDB,
// duplicates that insert their key before they lock their row can deadlock.
func record(t *session.Txn, sends []*send) error {
	var keys, entries []*driver.Step
	for _, s := range sends {
		own, trail, err := s.records()
		if err != nil {
			return err
		}
		for _, key := range own {
			keys = append(keys, &driver.Step{Store: key, Record: true})
		}
		for _, entry := range trail {
			entries = append(entries, &driver.Step{Store: entry, Record: true})
		}
	}
	for _, step := range slices.Concat(keys, entries) {
		t.Add(step, nil)
	}
	err := t.Commit()
	if failure.FaultOf(err) == driver.Duplicate && slices.ContainsFunc(keys, func(key *driver.Step) bool { return key.Err != nil }) {
		return &Outcome{Verdict: KeyTaken}
	}
	return err
}

// An insert is the query that stores one record.
type insert = func(driver.Store) error

// records returns the inserts of a send's key, if it has one, and of its audit entries.
func (s *send) records() (keys, entries []insert, err error) {
	ctx := s.Context
	if s.key != nil {
		k := driver.Key{IdemKey: s.key.Stored, Fingerprint: s.key.Fingerprint, OpID: s.id, RowKey: s.key.Alias}
		if !s.Whole {
			k.Version = s.changes[0].Version()
		}
		if !s.Whole && s.Key != nil && s.changes[0].Op == row.Insert { // any other replay is told its row
			if k.RowKey, err = s.changes[0].Encode(); err != nil {
				return nil, nil, err
			}
		}
		for _, k := range s.key.Rows(k) {
			keys = append(keys, func(store driver.Store) error { return store.InsertKey(ctx, k, s.KeyTTL.Microseconds()) })
		}
	}
	for i := range s.changes {
		ch := &s.changes[i]
		// Where heartbeats are passed over, only its entry tells a touch from one.
		ch.Touches = ch.Touches || ch.Op == row.Touch || s.done[ch.ID]
		if !ch.Writes() || !ch.Table.Audit && !s.Audited && (!ch.Touches || len(ch.Table.Ignore) == 0) {
			continue
		}
		author := s.Author
		author.Reason = s.Reason()
		if ch.tookFrom != "" {
			author.Reason = strings.TrimSuffix(fmt.Sprintf("took over from %q, whose lease ran out; %s", ch.tookFrom, author.Reason), "; ")
		}
		e := trail.Record(s.session, &author, &ch.Change, ch.Stored)
		if e.OpID = s.id; s.key != nil {
			e.IdemKey = []byte(s.key.Given)
		}
		entries = append(entries, func(store driver.Store) error { return store.InsertEntry(ctx, e) })
	}
	return keys, entries, nil
}

// fitsOneStatement reports whether the stored row is needed for nothing but the result.
func (s *send) fitsOneStatement() bool {
	if !s.session.Traits.Records || s.locksFirst || s.Whole || s.asks() || len(s.Fences) > 0 {
		return false
	}
	ch := &s.changes[0]
	t := ch.Table
	return ch.Op == row.Update && trustsReturning(t) && len(t.AuditValues) == 0 && !t.Surprising.Load() &&
		(len(t.Ignore) == 0 || !t.Catalog.Triggers) && !slices.ContainsFunc(ch.Columns, func(i int) bool { return !ch.Apart(i) })
}

// sendOneStatement sends a lone update that carries its key and audit entry.
func (s *send) sendOneStatement(ctx context.Context) error {
	ch := &s.changes[0]
	table := ch.Table
	ch.Stored = table.At(ch.Proposed, table.Version(ch.Seen)+1)
	keys, entries, err := s.records()
	with := append(append([]insert{}, entries...), keys...)
	if ch.Stored = (reflect.Value{}); err != nil {
		return err
	}
	err = s.session.Try(ctx, driver.Write, func(t *session.Txn) error {
		t.Write(&ch.Change, driver.Statement{With: with}, func(returned reflect.Value, found bool) error {
			if found {
				ch.Stored = returned
			}
			return nil
		})
		return nil
	})
	switch {
	case failure.FaultOf(err) == driver.Rejected: // by the database, or by the statement's own check
		s.wary = true
		if err = s.send(ctx); err == nil {
			table.Surprising.Store(true)
		}
		return err
	case err != nil || ch.Stored.IsValid():
		return err
	case ch.Merges() || table.Catalog.Secured:
		return s.surprise()
	}
	return stale(Loss{Change: ch.Change})
}
