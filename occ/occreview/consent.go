package occreview

import (
	"fmt"
	"strconv"
	"strings"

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
			q = &question{topic: t, Value: c.Name}
			if op == occ.OpWork {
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

// stamp spells the versions that are shown, for the form. Each row of a work has its distance
// from the version that was seen, which is short.
func stamp(r occ.Review) string {
	if r.Op != occ.OpWork {
		return strconv.FormatInt(r.Version, 10)
	}
	steps := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		steps[i] = strconv.FormatInt(row.Version-row.SeenVersion, 10)
	}
	return strings.Join(steps, ".")
}

// consent is the approval of a review whose questions have all been answered, on the versions
// of a stamp. Whether those still stand is for occ to say: a table may ignore a heartbeat.
func consent(r occ.Review, reviewer, stamp string) (a occ.Approval, ok bool) {
	a.Reviewer = reviewer
	steps := strings.Split(stamp, ".")
	if len(steps) != len(r.Rows) {
		return a, false
	}
	for i, step := range steps {
		n, err := strconv.ParseInt(step, 10, 64)
		switch {
		case err != nil:
			return a, false
		case r.Op == occ.OpWork:
			a.Versions = append(a.Versions, r.Rows[i].SeenVersion+n)
		default:
			a.Version = n
		}
	}
	for _, row := range r.Rows {
		for _, c := range row.Columns {
			if c.Confirm != "" {
				a.Overwrite = append(a.Overwrite, c.Confirm)
			}
		}
	}
	return a, true
}
