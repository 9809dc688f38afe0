package occreview

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
)

// A column is an [occ.ReviewColumn] as the page shows it.
type column struct {
	Name                    string
	Seen, Proposed, Current value
	Writes, Moved           bool
	// Conflict is set if the column has moved in a way that bears on the proposal.
	Conflict bool
	// Merges is set if others have changed other members of a document that the proposal writes.
	Merges bool
	// Unseen says why, if approval would write something that the page does not show.
	Unseen string
}

// Long reports whether a value needs the whole width of the page.
func (c column) Long() bool {
	return max(c.Seen.Text.size, c.Proposed.Text.size, c.Current.Text.size) > foldAbove
}

// A value is one side of a column. It has either a Label or content.
type value struct {
	Label   string // stands for what is not text, such as NULL
	content string
	Text    text   // the content, as shown
	Link    string // to all of the content, if Text leaves some out
}

const (
	labelHidden     = "hidden"
	labelUnreadable = "cannot be shown"
)

func (m mask) compare(review string, r row, from occ.ReviewColumn) column {
	c := column{
		Name: from.Name, Writes: from.Writes, Moved: from.Moved, Conflict: from.Conflict,
		Seen: m.read(from.Column, from.Seen), Current: m.read(from.Column, from.Current),
	}
	if from.Seen == nil && !m.hides(c.Name) { // the column or the row may be newer than the review
		c.Seen.Label = "none"
	}
	if !r.Exists {
		c.Current.Label = "deleted"
	}
	assigns := c.Writes && r.Op != occ.OpDelete
	var removed, proposed, arrived []span
	if assigns {
		c.Proposed = m.read(from.Column, from.Proposed)
		removed, proposed = diff(c.Seen.content, c.Proposed.content)
		c.Merges = from.JSON && c.Moved && !c.Conflict
	}
	if c.Moved {
		var lost []span
		lost, arrived = diff(c.Seen.content, c.Current.content)
		removed = union(removed, lost)
	}
	mark := func(v *value, marks []span, side string) {
		if v.Text = revealMarked(v.content, marks); v.Text.Cut || v.Text.Folded {
			v.Link = filter{}.Link("review", review, "row", strconv.Itoa(r.Index), "column", c.Name, "side", side)
		}
	}
	mark(&c.Seen, removed, "seen")
	mark(&c.Proposed, proposed, "proposed")
	mark(&c.Current, arrived, "current")

	switch {
	case !assigns:
	case m.hides(c.Name):
		c.Unseen = "hidden"
	case c.Proposed.Text.Cut:
		c.Unseen = "long"
	case c.Proposed.Label == labelUnreadable, c.Proposed.Label == c.Seen.Label && c.Proposed.content == c.Seen.content:
		c.Unseen = "alike" // two values that differ may still be spelled alike
	}
	return c
}

// read is the one way from a row's field to the page.
func (m mask) read(c occ.Column, field any) value {
	if m.hides(c.Name) {
		return value{Label: labelHidden}
	}
	// JSON would replace the bytes that are not UTF-8.
	if s := reflect.Indirect(reflect.ValueOf(field)); s.Kind() == reflect.String && !c.JSON && s.Type().NumMethod() == 0 {
		return fromText(s.String())
	}
	data, err := apijson.Marshal(field, c.JSON)
	switch {
	case err != nil:
		return value{Label: labelUnreadable}
	case c.JSON && data[0] == '"': // "1" and 1 are different documents
		return value{content: unescapeHTML.Replace(string(data))}
	}
	v := fromJSON(data)
	v.content = indent(v.content, c.JSON)
	return v
}

// unescapeHTML undoes what encoding/json does to these three characters.
var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func fromJSON(data json.RawMessage) value {
	if string(data) == "null" {
		return value{Label: "NULL"}
	}
	var s string
	if json.Unmarshal(data, &s) == nil {
		return fromText(s)
	}
	return value{content: unescapeHTML.Replace(string(data))}
}

func fromText(s string) value {
	if s == "" {
		return value{Label: "empty"}
	}
	return value{content: s}
}

// indent lays a document out, unless it might be nested so deep that this would
// make it huge.
func indent(content string, document bool) string {
	var b bytes.Buffer
	depth := strings.Count(content, "{") + strings.Count(content, "[") // at most
	if !document || len(content) > 1<<22/(depth+1) || json.Indent(&b, []byte(content), "", "  ") != nil {
		return content
	}
	return b.String()
}
