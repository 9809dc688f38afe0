package occreview

import (
	"errors"
	"fmt"
	"slices"

	"github.com/occkit/occkit/occ"
)

// A mask is what the page hides of one table. The zero value hides nothing.
type mask struct {
	// visible is nil if all columns are. It lists those rather than the hidden ones, since
	// the history may have a hidden column under an older name.
	visible map[string]bool
	// hidesKey is set if a hidden column is part of the primary key.
	hidesKey bool
	// hidesReasons is set if free text about the table is withheld, because it may quote
	// a hidden column.
	hidesReasons bool
}

// masks holds all that the page hides.
type masks struct {
	// tables has the mask of each table with hidden columns, by the table's name.
	tables map[string]mask
	// shownInput is [Config.ShowInput].
	shownInput map[string][]string
}

func newMasks(config Config) (masks, error) {
	all := masks{tables: map[string]mask{}, shownInput: map[string][]string{}}
	for table, hidden := range config.Hide {
		if table == nil {
			return masks{}, errors.New("occreview: a table in Config.Hide is nil: construct it first")
		}
		if len(hidden) == 0 {
			continue
		}
		m := all.tables[table.Name()] // two values of Table may have one name
		if err := m.hide(table, hidden); err != nil {
			return masks{}, fmt.Errorf("occreview: Config.Hide: %w", err)
		}
		m.hidesReasons = !config.ShowReasons
		all.tables[table.Name()] = m
	}
	for action, fields := range config.ShowInput {
		all.shownInput[action] = slices.Clone(fields)
	}
	return all, nil
}

// hide adds columns to the mask.
func (m *mask) hide(table Table, names []string) error {
	columns := table.Columns()
	if m.visible == nil {
		m.visible = map[string]bool{}
		for _, c := range columns {
			m.visible[c.Name] = true
		}
	}
	for _, name := range names {
		i := slices.IndexFunc(columns, func(c occ.Column) bool { return c.Name == name })
		if i < 0 {
			return fmt.Errorf("%s has no column %q: spell it as the database does", table.Name(), name)
		}
		if columns[i].Version {
			return fmt.Errorf("%q is the version of %s, which an approval needs: leave it out", name, table.Name())
		}
		delete(m.visible, name)
		if columns[i].Key > 0 {
			m.hidesKey = true
		}
	}
	return nil
}

func (m mask) hides(column string) bool { return m.visible != nil && !m.visible[column] }

// hideField reports whether a field of an action's input is hidden. Nothing says where an action
// puts a field, or what the agent took it from, so any hidden column may be in any field.
func (all masks) hideField(action, field string) bool {
	if shown, isListed := all.shownInput[action]; isListed {
		return !slices.Contains(shown, field)
	}
	return len(all.tables) > 0
}

// The values of hasAllRows. A review from a list has only its first row, and one that could not
// be loaded may lack some too.
const (
	withAllRows  = true
	withSomeRows = false
)

// hideReasonsOf reports whether free text about a review might quote a hidden column.
func (all masks) hideReasonsOf(r occ.Review, hasAllRows bool) bool {
	// Each run of an action may read other rows, and one that fails does not say which.
	mayHaveAnyTable := r.Op == occ.OpWork && (!hasAllRows || r.Action != "")
	for table, m := range all.tables {
		if m.hidesReasons && (mayHaveAnyTable || hasTable(r, table)) {
			return true
		}
	}
	return false
}

// hideAnyReason reports whether free text is withheld about any table.
func (all masks) hideAnyReason() bool {
	for _, m := range all.tables {
		if m.hidesReasons {
			return true
		}
	}
	return false
}

// hideAnyKey reports whether any table's key is hidden. An error of occ's may name an integer key.
func (all masks) hideAnyKey() bool {
	for _, m := range all.tables {
		if m.hidesKey {
			return true
		}
	}
	return false
}

func hasTable(r occ.Review, table string) bool {
	return r.Table == table || slices.ContainsFunc(r.Rows, func(row occ.ReviewRow) bool { return row.Table == table })
}
