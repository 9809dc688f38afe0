package sqldb

import (
	"errors"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// A textLayout is a table's layout for the gets of a batch, whose rows come as text. Its AllNames
// selects each column so that no digit is lost.
type textLayout struct {
	driver.Layout
	// converters holds the functions from [Pipeline.SelectExactly], by column.
	converters map[int]func(any) any
}

// textLayout returns the textLayout of a table's layout.
func (d *Dialect) textLayout(l *driver.Layout) *textLayout {
	if known, ok := d.textLayouts.Load(l); ok {
		return known.(*textLayout)
	}
	layout := d.newTextLayout(*l)
	d.textLayouts.Store(l, layout)
	return layout
}

func (d *Dialect) newTextLayout(l driver.Layout) *textLayout {
	layout := &textLayout{Layout: l, converters: map[int]func(any) any{}}
	selected := slices.Clone(l.Names)
	for i, column := range l.Catalog {
		if expression, convert := d.engine.Pipeline.SelectExactly(column, l.Names[i]); expression != "" {
			selected[i] = expression
			layout.converters[i] = convert
		}
	}
	layout.AllNames = strings.Join(selected, ", ")
	return layout
}

// convert makes of a row's cells what a prepared get would have had to scan.
func (l *textLayout) convert(cells []any) []any {
	for i, convert := range l.converters {
		cells[i] = convert(cells[i])
	}
	return withRawJSON(&l.Layout, cells)
}

// errNewFloat is transient, since the next try selects the column exactly.
var errNewFloat = errors.New("a column has been altered to FLOAT, and has to be read again")

// noteNewFloats fails if a row that was read with a layout has a rounded cell. That is so of a column
// which has become a FLOAT since the table was described.
func (d *Dialect) noteNewFloats(described *driver.Layout, used *textLayout, cells []any) error {
	var catalog []driver.Column
	for i, cell := range cells {
		if _, isFloat := cell.(float32); !isFloat || used.converters[i] != nil {
			continue
		}
		if catalog == nil {
			catalog = slices.Clone(used.Catalog)
		}
		catalog[i].Type = "float"
	}
	if catalog == nil {
		return nil
	}
	altered := *described
	altered.Catalog = catalog
	d.textLayouts.Store(described, d.newTextLayout(altered))
	return errNewFloat
}
