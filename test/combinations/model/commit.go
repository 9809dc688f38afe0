package model

import "slices"

// A commit is what one transaction has written, through occkit or round it.
type commit struct {
	step   Step
	writes []write
	paidIn int64
	// reason quotes the rows that its decision has read.
	reason string

	// id is occkit's name for it, once a plan has shown that.
	id string
	// reverts is the id of the commit that it has undone, if it is a revert.
	reverts string
}

// A write is one row of a commit.
type write struct {
	ref Ref
	// before and after are the row as it was stored, or the zero Row if there was none.
	before, after Row
	// assigned holds the fields that an update has set, even to the value that they had.
	assigned []field
	isTouch  bool
}

func (w write) inserts() bool { return w.before.Name == "" }
func (w write) deletes() bool { return w.after.Name == "" }

func (w write) isOfWholeRow() bool { return w.inserts() || w.deletes() }

func (w write) subject() subject {
	if w.deletes() {
		return subject{w.ref, w.before}
	}
	return subject{w.ref, w.after}
}

// changed returns the fields to which an update has given another value.
func (w write) changed() []field {
	return differences(w.before, w.after)
}

// beginCommit starts the commit that the next writes belong to.
func (s *State) beginCommit(d *Decision) {
	s.commits = append(s.commits, commit{step: d.step, paidIn: d.paidIn, reason: d.Saw, reverts: d.reverts})
}

// logWrite adds a write to the newest commit.
func (s *State) logWrite(w write) {
	newest := &s.commits[len(s.commits)-1]
	newest.writes = append(newest.writes, w)
}

// writeAndLog stores a change as part of the newest commit.
func (s *State) writeAndLog(c *Change) {
	before := s.rows[c.Ref].Row
	s.write(c)
	s.logWrite(write{ref: c.Ref, before: before, after: s.rows[c.Ref].Row, assigned: c.written()})
}

// CheckPast checks a row that a reader was given as it was at some time. Its key must have had that very row.
func (s *State) CheckPast(reader Caller, ref Ref, got Row) *Fault {
	if !s.canRead(reader, ref, got) {
		return faultf("At shows a row that its reader cannot read", "%s got %+v", reader.User, got)
	}
	hasIt := func(w write) bool { return w.ref == ref && (w.before == got || w.after == got) }
	if !slices.ContainsFunc(s.commits, func(c commit) bool { return slices.ContainsFunc(c.writes, hasIt) }) {
		return faultf("At shows a row that was never stored", "%s got %+v for %s", reader.User, got, ref)
	}
	return nil
}
