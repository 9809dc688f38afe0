package occreview

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ"
)

const (
	// A summary needs a review's rows, and for an action a run in a transaction that is rolled
	// back. summaryTimeout limits that for one review, and summariesTimeout for a page of them.
	summaryTimeout   = 2 * time.Second
	summariesTimeout = 5 * time.Second

	// A summary names so many rows, so many columns of each, and so many fields of an input.
	maxSummaryRows    = 3
	maxSummaryColumns = 3
	maxSummaryFields  = 4
	// maxSummaryBytes limits the values that a summary spells out.
	maxSummaryBytes = 60
)

// A summary is what the list says of an open review's proposal, such as "total 950 → 760".
type summary struct {
	Input    []change // each has only a new value
	Rows     []rowSummary
	MoreRows int
	// Stale is set if a row has changed since the agent read it, and Blocked if approval is ruled out.
	Stale, Blocked bool
}

type rowSummary struct {
	rowName
	Changes     []change
	MoreColumns int
}

// trySummary returns the summary of an open review, or nil if that fails or takes too long,
// which must not fail the list. The review's own page reports and logs the error.
func (req *request) trySummary(ctx context.Context, id string) *summary {
	if ctx.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
	defer cancel()
	r, err := req.readReview(ctx, id)
	if err != nil || r.State != occ.ReviewOpen {
		return nil
	}
	return req.masks.summary(r)
}

func (all masks) summary(r occ.Review) *summary {
	s := &summary{Stale: r.Stale, Blocked: r.Obstacle != ""}
	for _, f := range r.Fields {
		v := all.inputValue(r.Action, f.Name, f.Value)
		isShown := v.Label != labelHidden && fitsSummary(v)
		if isShown && len(s.Input) < maxSummaryFields {
			v.Text = exactText(v.content, maxSummaryBytes)
			s.Input = append(s.Input, change{Name: f.Name, New: &v})
		}
	}
	for _, row := range r.Rows {
		switch {
		case row.Op == occ.OpRead, row.Op == occ.OpTouch:
		case len(s.Rows) == maxSummaryRows:
			s.MoreRows++
		default:
			s.Rows = append(s.Rows, all.rowSummary(row))
		}
	}
	return s
}

func (all masks) rowSummary(row occ.ReviewRow) rowSummary {
	s := rowSummary{rowName: all.rowName(row.Table, row.Key, row.Op)}
	if row.Op != occ.OpUpdate { // an insert or a delete writes every column
		return s
	}
	m := all.tables[row.Table]
	for _, c := range row.Columns {
		if !c.Writes {
			continue
		}
		if len(s.Changes) == maxSummaryColumns {
			s.MoreColumns++
			continue
		}
		seen := m.value(c.Column, c.Seen)
		proposed := m.value(c.Column, c.Proposed)
		if fitsSummary(seen) && fitsSummary(proposed) {
			s.Changes = append(s.Changes, changeOf(c.Name, seen, proposed, maxSummaryBytes))
		} else { // the start of a long value may not be where it changes
			s.Changes = append(s.Changes, change{Name: c.Name})
		}
	}
	return s
}

func fitsSummary(v value) bool { return len(v.content) <= maxSummaryBytes }
