package occreview

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/occkit/occkit/occ"
)

// A cause is why the reviewer has to tick a box before approval. It picks the box's wording.
type cause string

const (
	// Another writer has changed the column, and approval would lose or ignore that change.
	causeWritten cause = "written" // the proposal writes the column too
	causeDeleted cause = "deleted" // the proposal deletes the row
	causeRead    cause = "read"    // the agent decided on the old value

	// Approval would write a value that the reviewer cannot see.
	causeHidden    cause = "hidden"
	causeTooLong   cause = "long"
	causeLooksSame cause = "alike" // the old and the new value differ, but are spelled alike
)

// maxRowsNamed limits the rows that the label of a checkbox names.
const maxRowsNamed = 3

// A checkbox must be ticked before approval. It covers one column in all the rows that need
// it, so that a unit of work with thousands of rows still fits a person and a form.
type checkbox struct {
	subject
	Value    string    // what the form sends when it is ticked
	Rows     []rowName // the first few that it covers
	MoreRows int
}

// A subject is what a checkbox is about. Rows with the same subject share one.
type subject struct {
	Field         string // the name in the form: "overwrite" or "unseen"
	Table, Column string
	Cause         cause
}

// checkboxes returns the boxes that the approval of a review with these rows needs.
func checkboxes(op occ.Op, rows []row) []*checkbox {
	var boxes []*checkbox
	bySubject := map[subject]*checkbox{}
	for _, r := range rows {
		for _, s := range subjectsOf(r) {
			if bySubject[s] == nil {
				bySubject[s] = newCheckbox(op, s)
				boxes = append(boxes, bySubject[s])
			}
			bySubject[s].addRow(r.rowName)
		}
	}
	return boxes
}

// subjectsOf returns all that the reviewer has to agree to in one row.
func subjectsOf(r row) []subject {
	var subjects []subject
	for _, c := range r.Changed {
		if c.Conflict {
			subjects = append(subjects, subject{Field: "overwrite", Table: r.Table, Column: c.Name, Cause: conflictCause(r, c)})
		}
		if c.Unseen != "" {
			subjects = append(subjects, subject{Field: "unseen", Table: r.Table, Column: c.Name, Cause: c.Unseen})
		}
	}
	return subjects
}

func conflictCause(r row, c column) cause {
	switch {
	case r.Op == occ.OpDelete:
		return causeDeleted
	case c.Writes:
		return causeWritten
	}
	return causeRead
}

func newCheckbox(op occ.Op, s subject) *checkbox {
	if op == occ.OpWork { // the column's name alone may not be unique
		return &checkbox{subject: s, Value: fmt.Sprintf("%s.%s %s", s.Table, s.Column, s.Cause)}
	}
	return &checkbox{subject: s, Value: s.Column}
}

func (b *checkbox) addRow(name rowName) {
	if len(b.Rows) == maxRowsNamed {
		b.MoreRows++
		return
	}
	b.Rows = append(b.Rows, name)
}

// allTicked reports whether a form has every one of the boxes ticked.
func allTicked(boxes []*checkbox, form url.Values) bool {
	for _, box := range boxes {
		if !slices.Contains(form[box.Field], box.Value) {
			return false
		}
	}
	return true
}
