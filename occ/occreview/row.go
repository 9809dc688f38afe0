package occreview

import (
	"slices"

	"github.com/occkit/occkit/occ"
)

// A rowName says which row is meant, and what the proposal does to it.
type rowName struct {
	Table, Key string
	Op         occ.Op
	KeyHidden  bool
}

func (all masks) rowName(table, key string, op occ.Op) rowName {
	if all.tables[table].hidesKey {
		return rowName{Table: table, Op: op, KeyHidden: true}
	}
	return rowName{Table: table, Key: key, Op: op}
}

// A row is an [occ.ReviewRow] as the page shows it.
type row struct {
	rowName
	Index                int // in [occ.Review.Rows]; links use it, so that no URL holds a key
	SeenVersion, Version int64
	Proposed             []string // the names of the columns that the proposal changes
	// Existed is set if the agent found the row, and Exists if it is there now. Neither goes
	// by the version, since a row of an adopted table may be at 0.
	Existed, Exists bool
	// Changed has the columns that the proposal or another writer changes, and Same the others.
	Changed, Same []column
}

// HasHistory reports whether the row can have been written before. One that is to be inserted cannot.
func (r row) HasHistory() bool { return r.Op != occ.OpInsert }

// CreatedOrDeleted reports whether another writer has created or deleted the row since the
// agent looked for it. No approval can get past that.
func (r row) CreatedOrDeleted() bool { return r.Existed != r.Exists }

// rows prepares a review's rows for the page, with those that are only read last.
func (all masks) rows(r occ.Review, self reviewURL) []row {
	var written, read []row
	for i, source := range r.Rows {
		shown := all.row(self, i, source)
		if shown.Op == occ.OpRead {
			read = append(read, shown)
		} else {
			written = append(written, shown)
		}
	}
	return append(written, read...)
}

func (all masks) row(self reviewURL, index int, source occ.ReviewRow) row {
	r := row{
		rowName:     all.rowName(source.Table, source.Key, source.Op),
		Index:       index,
		SeenVersion: source.SeenVersion,
		Version:     source.Version,
		Proposed:    source.Proposed,
		Existed:     slices.ContainsFunc(source.Columns, func(c occ.ReviewColumn) bool { return c.Key > 0 && c.Seen != nil }),
		Exists:      slices.ContainsFunc(source.Columns, func(c occ.ReviewColumn) bool { return c.Key > 0 && c.Current != nil }),
	}
	for _, sourceColumn := range source.Columns {
		c := all.tables[source.Table].column(self, r, sourceColumn)
		differs := c.Writes || c.Moved || c.Conflict
		switch {
		case differs || r.CreatedOrDeleted():
			r.Changed = append(r.Changed, c)
		case r.Existed:
			r.Same = append(r.Same, c)
		}
	}
	return r
}
