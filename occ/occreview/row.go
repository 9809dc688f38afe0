package occreview

import (
	"slices"

	"github.com/occkit/occkit/occ"
)

// A name says which row is meant, and what the proposal does to it.
type name struct {
	Table, Key string
	Op         occ.Op
	KeyHidden  bool
}

func (m mask) name(table, key string, op occ.Op) name {
	if m.key {
		key = ""
	}
	return name{table, key, op, m.key}
}

// A row is an [occ.ReviewRow] as the page shows it.
type row struct {
	name
	Index                int
	SeenVersion, Version int64
	Proposed             []string
	// Seen is set if the agent found the row, and Exists if it is there now. Neither goes
	// by the version, since a row of an adopted table may be at 0.
	Seen, Exists bool
	// Changed has the columns that anyone has changed, and Same the others.
	Changed, Same []column
}

// rows returns a review's rows, with those that are only read last.
func (h *handler) rows(r occ.Review) []row {
	var written, read []row
	for i, from := range r.Rows {
		m := h.masks[from.Table]
		to := row{
			name: m.name(from.Table, from.Key, from.Op), Index: i,
			SeenVersion: from.SeenVersion, Version: from.Version, Proposed: from.Proposed,
			Seen:   slices.ContainsFunc(from.Columns, func(c occ.ReviewColumn) bool { return c.Key > 0 && c.Seen != nil }),
			Exists: slices.ContainsFunc(from.Columns, func(c occ.ReviewColumn) bool { return c.Key > 0 && c.Current != nil }),
		}
		for _, c := range from.Columns {
			shown := m.compare(r.ID, to, c)
			differs := c.Writes || c.Moved || shown.Conflict
			if differs || to.Lapsed() {
				to.Changed = append(to.Changed, shown)
			} else if to.Seen {
				to.Same = append(to.Same, shown)
			}
		}
		if to.Op == occ.OpRead {
			read = append(read, to)
		} else {
			written = append(written, to)
		}
	}
	return append(written, read...)
}

// Lapsed reports whether the row has gone or come since the agent looked, which no
// approval can get past.
func (r row) Lapsed() bool { return r.Seen != r.Exists }
