package occreview

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/occkit/occkit/occ"
)

// A question is a box to tick before approval. It covers one column in all the rows that
// raise it, so that a work of thousands of rows still fits a person and a form.
type question struct {
	topic
	Value string // of its box
	Rows  []name // the first few
	More  int
}

type topic struct {
	Field         string // of the form: "overwrite" or "unseen"
	Table, Column string
	Case          string // picks the wording
}

func questions(op occ.Op, rows []row) []*question {
	var all []*question
	asked := map[topic]*question{}
	ask := func(r row, c column, field, why string) {
		t := topic{field, r.Table, c.Name, why}
		q := asked[t]
		if q == nil {
			if q = (&question{topic: t, Value: c.Name}); op == occ.OpWork {
				q.Value = fmt.Sprintf("%s.%s %s", r.Table, c.Name, why)
			}
			asked[t], all = q, append(all, q)
		}
		if len(q.Rows) < 3 {
			q.Rows = append(q.Rows, r.name)
		} else {
			q.More++
		}
	}
	for _, r := range rows {
		for _, c := range r.Changed {
			switch {
			case !c.Conflict:
			case r.Op == occ.OpDelete:
				ask(r, c, "overwrite", "deleted")
			case c.Writes:
				ask(r, c, "overwrite", "written")
			default:
				ask(r, c, "overwrite", "read")
			}
			if c.Unseen != "" {
				ask(r, c, "unseen", c.Unseen)
			}
		}
	}
	return all
}

// stamp stands in the form for the versions that were shown.
func stamp(r occ.Review) string {
	if r.Op != occ.OpWork {
		return strconv.FormatInt(r.Version, 10)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, versions(r))))
}

func versions(r occ.Review) []int64 {
	all := make([]int64, len(r.Rows))
	for i, row := range r.Rows {
		all[i] = row.Version
	}
	return all
}

// consent is the approval of a review whose questions have all been answered.
func consent(r occ.Review, reviewer string) occ.Approval {
	a := occ.Approval{Reviewer: reviewer, Version: r.Version}
	if r.Op == occ.OpWork {
		a.Versions = versions(r)
	}
	for _, row := range r.Rows {
		for _, c := range row.Columns {
			if c.Confirm != "" {
				a.Overwrite = append(a.Overwrite, c.Confirm)
			}
		}
	}
	return a
}
