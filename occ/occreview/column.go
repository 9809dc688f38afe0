package occreview

import (
	"strconv"

	"github.com/occkit/occkit/occ"
)

// A column is an [occ.ReviewColumn] as the page shows it.
type column struct {
	Name string
	// Seen is what the agent read, Proposed what it wants to write, and Current what the row holds now.
	Seen, Proposed, Current value
	// Writes is set if approval would write the column, and Moved if Current differs from Seen.
	Writes, Moved bool
	// Conflict is set if the column has changed in a way that bears on the proposal.
	Conflict bool
	// Merges is set if others have changed other members of a document that the proposal writes.
	Merges bool
	// Unseen is not empty if approval would write something that the page does not show.
	Unseen cause
}

// Long reports whether a value needs the whole width of the page.
func (c column) Long() bool {
	return max(c.Seen.Text.size, c.Proposed.Text.size, c.Current.Text.size) > foldAboveBytes
}

// column prepares one column of a row for the page.
func (m mask) column(self reviewURL, r row, source occ.ReviewColumn) column {
	c := column{
		Name:     source.Name,
		Seen:     m.value(source.Column, source.Seen),
		Current:  m.value(source.Column, source.Current),
		Writes:   source.Writes,
		Moved:    source.Moved,
		Conflict: source.Conflict,
	}
	if source.Seen == nil && !m.hides(c.Name) { // the column or the row is newer than the review
		c.Seen.Label = "none"
	}
	if !r.Exists {
		c.Current.Label = "deleted"
	}
	hasProposed := c.Writes && r.Op != occ.OpDelete
	if hasProposed {
		c.Proposed = m.value(source.Column, source.Proposed)
		c.Proposed.Difference = difference(c.Seen, c.Proposed)
		c.Merges = source.JSON && c.Moved && !c.Conflict
	}
	c.Current.Difference = difference(c.Seen, c.Current)
	c.markDifferences(hasProposed)
	c.linkDownloads(self, r.Index)
	if hasProposed {
		c.Unseen = c.whyUnseen()
	}
	return c
}

// markDifferences sets the Text of the three values. Proposed and Current have marks where they
// differ from Seen, and Seen has marks where it differs from either.
func (c *column) markDifferences(hasProposed bool) {
	var replacedByAgent, replacedByOthers, inProposed, inCurrent []span
	if hasProposed {
		replacedByAgent, inProposed = diff(c.Seen.content, c.Proposed.content)
	}
	if c.Moved {
		replacedByOthers, inCurrent = diff(c.Seen.content, c.Current.content)
	}
	c.Seen.Text = markedText(c.Seen.content, union(replacedByAgent, replacedByOthers))
	c.Proposed.Text = markedText(c.Proposed.content, inProposed)
	c.Current.Text = markedText(c.Current.content, inCurrent)
}

// linkDownloads gives a link to each value that the page shows only in part.
func (c *column) linkDownloads(self reviewURL, rowIndex int) {
	for side, v := range map[string]*value{"seen": &c.Seen, "proposed": &c.Proposed, "current": &c.Current} {
		if v.Text.Truncated || v.Text.Folded {
			v.Link = self.Link("row", strconv.Itoa(rowIndex), "column", c.Name, "side", side)
		}
	}
}

// whyUnseen says why a reviewer cannot see the proposed change, or returns "" if they can.
func (c column) whyUnseen() cause {
	switch {
	case c.Proposed.Label == labelHidden:
		return causeHidden
	case c.Proposed.Text.Truncated:
		return causeTooLong
	case c.Proposed.Label == labelUnreadable, c.Proposed.sameAs(c.Seen):
		return causeLooksSame
	}
	return ""
}
