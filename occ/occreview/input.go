package occreview

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ"
)

// maxOneLineBytes limits the text that is edited in a box of one line.
const maxOneLineBytes = 60

// A field is one field of an action's input, as the page shows it.
type field struct {
	Name   string
	Value  value   // as the agent gave it
	Editor *editor // nil if the reviewer cannot edit the field
}

// An editor is the box in which a field is edited.
type editor struct {
	Text      string
	Multiline bool
	Hint      string // what to type, unless that is plain text
	// Edited is the reviewer's value, if the preview is of that rather than the agent's.
	Edited *value
	// Unfit is set if Text is no value of the field.
	Unfit bool
}

// inputValue converts a field's value. Every value of an input reaches the page through here,
// so that none can get past the mask. The caller sets Text.
func (all masks) inputValue(action, name string, data json.RawMessage) value {
	if all.hideField(action, name) {
		return value{Label: labelHidden}
	}
	v := valueOfJSON(data)
	if isContainer(data) {
		v.content = indent(v.content)
	}
	return v
}

func isContainer(data json.RawMessage) bool {
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

// fields prepares the input of an open review for the page, without editors.
func (all masks) fields(r occ.Review, self reviewURL) []field {
	var fields []field
	for _, source := range r.Fields {
		v := all.inputValue(r.Action, source.Name, source.Value)
		v.Text = exactText(v.content, maxShownBytes)
		if v.Text.Truncated {
			v.Link = self.Link("field", source.Name)
		}
		fields = append(fields, field{Name: source.Name, Value: v})
	}
	return fields
}

// addEditors gives an editor to each field that the reviewer may edit, with what they have typed.
func (all masks) addEditors(fields []field, view reviewView) {
	editable := all.editableFields(view.original)
	edits := all.edits(view.Action, view.Edits)
	for i, f := range fields {
		original, ok := editable[f.Name]
		if !ok {
			continue
		}
		text, isTyped := view.typed[f.Name]
		if !isTyped {
			text = editorText(original)
		}
		e := &editor{
			Text:      text,
			Multiline: len(text) > maxOneLineBytes || strings.Contains(text, "\n"),
			Hint:      editorHint(original),
			Unfit:     slices.Contains(view.unfit, f.Name),
		}
		if at := slices.IndexFunc(edits, func(c change) bool { return c.Name == f.Name }); at >= 0 {
			e.Edited = edits[at].New
		}
		fields[i].Editor = e
	}
}

func editorHint(original json.RawMessage) string {
	if _, ok := plainText(original); ok {
		return ""
	}
	switch {
	case valueOfJSON(original).isNumber:
		return "A number"
	case string(original) == "true", string(original) == "false":
		return "true or false"
	}
	return `JSON, so text needs "quotes"`
}

// edits shows what a reviewer has changed in an action's input.
func (all masks) edits(action string, source []occ.Edit) []change {
	var changes []change
	for _, e := range source {
		from := all.inputValue(action, e.Field, e.From)
		to := all.inputValue(action, e.Field, e.To)
		changes = append(changes, changeOf(e.Field, from, to, maxBriefBytes))
	}
	return changes
}

// changeOf shows a change of value, with at most limit bytes of each side.
func changeOf(name string, from, to value, limit int) change {
	if to.Label == labelHidden {
		return change{Name: name, New: &to}
	}
	to.Difference = difference(from, to)
	from.Text = exactText(from.content, limit)
	to.Text = exactText(to.content, limit)
	return change{Name: name, Old: &from, New: &to}
}
