package occ

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// A commit is one decision on its way into the database. Every write takes this
// path, whether it has one row or many. It may be sent more than once.
type commit struct {
	*call
	decision *decision
	decided  []change
	key      *receipt  // the call's, or one of the commit's own, or nil
	approves *approval // the review that it closes, or nil

	// careful is set if the rows are locked and checked before anything is
	// written. Otherwise the one write's own WHERE is the check.
	careful bool
	guards  []Ref // to lock with the rows

	last *send
}

// A send is one try at a commit, with its own copy of the changes to work on.
type send struct {
	*commit
	id      []byte
	began   time.Time
	changes []change
}

func (c *call) newCommit(d *decision, changes []change) *commit {
	m := &commit{call: c, decision: d, decided: changes, key: c.receipt}
	// Sending again is safe if the version that a write checks can never come back.
	// Any other write needs a key, to keep it from landing twice.
	needsKey := c.op == OpInsert || c.op == OpWork
	for i := range changes {
		if ch := &changes[i]; ch.writes() {
			needsKey = needsKey || c.depends != nil
			m.careful = m.careful || ch.table.guarded || !ch.table.generated
			m.guards = append(m.guards, ch.guards()...)
		}
	}
	if needsKey {
		m.careful = true
		m.ensureKey()
	}
	return m
}

func (m *commit) ensureKey() {
	if m.key == nil {
		m.key = &receipt{key: append([]byte{ownKey}, newID()...), fingerprint: []byte{}}
	}
}

// newID returns a unique id. Ids sort by time, which keeps an index of them compact.
func newID() []byte {
	id := make([]byte, 16)
	binary.BigEndian.PutUint64(id, uint64(time.Now().UnixMicro())<<8)
	_, _ = rand.Read(id[7:]) // it cannot fail
	return id
}

// send tries the commit once, in the cheapest way that is safe.
func (m *commit) send(ctx context.Context) error {
	s := m.newSend()
	if err := ctx.Err(); err != nil || s.idle() {
		return err
	}
	if s.fitsOneStatement() {
		err := m.db.run(ctx, driver.Write, func(conn driver.Conn) error { return s.applyOneStatement(ctx, conn) })
		if errors.Is(err, sql.ErrNoRows) {
			return s.stale(&s.changes[0], reflect.Value{})
		}
		return err
	}
	mode := driver.Atomic
	if m.careful {
		mode = driver.Isolated
	}
	return m.db.run(ctx, mode, func(conn driver.Conn) error { return s.apply(ctx, conn) })
}

func (m *commit) newSend() *send {
	m.last = &send{commit: m, id: newID(), began: time.Now(), changes: slices.Clone(m.decided)}
	return m.last
}

// idle reports whether there is nothing to send: no change means no write.
func (s *send) idle() bool {
	return !s.careful && s.key == nil && s.changes[0].op == opRead
}

// fitsOneStatement reports whether the stored row is needed for nothing but the result.
func (s *send) fitsOneStatement() bool {
	if s.careful || s.claim != nil {
		return false
	}
	t := s.changes[0].table
	return s.changes[0].op == OpUpdate && t.returning && len(t.rules) == 0 && len(t.auditValues) == 0 &&
		(t.recording || s.key == nil && !t.audit)
}

// settle takes the error of the first send to a final answer. It redoes the write
// after a deadlock or the like, and finds out about a write whose reply was lost.
func (m *commit) settle(ctx context.Context, err error) error {
	err = m.db.redo(ctx, err, func() error { return m.send(ctx) })
	if inDoubt(err) {
		err = m.resolve(ctx, err)
	}
	if own, ok := errors.AsType[*usersError](err); ok {
		return own.err
	} else if err != nil {
		return err
	}
	m.wrote = slices.ContainsFunc(m.last.changes, func(ch change) bool { return ch.op != opRead })
	if m.op != OpWork {
		ch := &m.last.changes[0]
		if m.row, m.rowVersion = ch.stored, ch.versionAfter(); ch.op == opRead || ch.op == OpDelete {
			m.row = ch.seen
		}
	}
	return nil
}
