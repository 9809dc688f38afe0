package occreview

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/occkit/occkit/occ"
)

// inputPrefix and the name of a field make the name of its box in the form.
const inputPrefix = "input."

// A typedInput is the text in the boxes of an action's input, by the name of the field.
//
// An edit is stored nowhere until it is approved. It comes with each form, and goes to the next
// page in the flash. The box of a string holds the string itself, and any other holds JSON.
type typedInput map[string]string

func typedInputOf(form url.Values) typedInput {
	var typed typedInput
	for key := range form {
		name, ok := strings.CutPrefix(key, inputPrefix)
		if !ok {
			continue
		}
		if typed == nil {
			typed = typedInput{}
		}
		typed[name] = strings.ToValidUTF8(withUnixNewlines(form.Get(key)), string(utf8.RuneError))
	}
	return typed
}

// digest identifies an edit, and is empty for none. The form carries that of the edit whose
// preview is shown, which tells whether the reviewer has typed since.
func (typed typedInput) digest() string {
	if len(typed) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", map[string]string(typed))) // fmt sorts a map
	return fmt.Sprintf("%x", sum[:8])
}

// editableFields returns the values of the fields that a reviewer may edit here, by name.
// A hidden field is not among them, or a preview would tell whether a guess at it was right.
func (all masks) editableFields(r occ.Review) map[string]json.RawMessage {
	editable := map[string]json.RawMessage{}
	for _, f := range r.Fields {
		if f.Editable && !all.hideField(r.Action, f.Name) {
			editable[f.Name] = f.Value
		}
	}
	return editable
}

// changedFields returns the part of a typed input that changes an editable field, or nil.
func (all masks) changedFields(r occ.Review, typed typedInput) typedInput {
	changed := typedInput{}
	for name, original := range all.editableFields(r) {
		text, isTyped := typed[name]
		if isTyped && text != editorText(original) {
			changed[name] = text
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return changed
}

// editorText returns what the box of a field holds at first.
func editorText(data json.RawMessage) string {
	if s, ok := plainText(data); ok {
		return s
	}
	return unescapeHTML.Replace(string(data))
}

// plainText returns a JSON string's text, if that comes back from a browser as it was. A carriage
// return or a NUL does not, and would turn into an edit that nobody made.
func plainText(data json.RawMessage) (string, bool) {
	var s string
	isString := len(data) > 0 && data[0] == '"' && json.Unmarshal(data, &s) == nil
	return s, isString && !strings.ContainsAny(s, "\r\x00")
}

// typedJSON undoes editorText, for a field that had the original value.
func typedJSON(original json.RawMessage, text string) (json.RawMessage, bool) {
	if _, ok := plainText(original); ok {
		data, err := json.Marshal(text)
		return data, err == nil
	}
	return json.RawMessage(text), json.Valid([]byte(text))
}

// applyEdit returns a review with the preview of an edit, which is from changedFields. If some
// text is no value of its field, it returns the review as it was, and the names of those fields.
func (req *request) applyEdit(r occ.Review, typed typedInput) (_ occ.Review, unfit []string, _ error) {
	if len(typed) == 0 {
		return r, nil, nil
	}
	originals := req.masks.editableFields(r)
	members := map[string]json.RawMessage{}
	for name, text := range typed {
		member, ok := typedJSON(originals[name], text)
		if !ok {
			unfit = append(unfit, name)
		}
		members[name] = member
	}
	if unfit != nil {
		return r, unfit, nil
	}

	edited, err := req.reviewWith(r.ID, members)
	if errors.Is(err, occ.ErrInvalid) {
		return r, req.unfitFields(r.ID, members), nil
	}
	if err != nil {
		return r, nil, err
	}
	return edited, nil, nil
}

// unfitFields finds the members for which occ has refused an edit, by trying each alone. If none
// is refused alone, they are too large together, and it returns all.
func (req *request) unfitFields(id string, members map[string]json.RawMessage) []string {
	var unfit []string
	for name, member := range members {
		_, err := req.reviewWith(id, map[string]json.RawMessage{name: member})
		if errors.Is(err, occ.ErrInvalid) {
			unfit = append(unfit, name)
		}
	}
	if unfit == nil {
		return slices.Collect(maps.Keys(members))
	}
	return unfit
}

func (req *request) reviewWith(id string, members map[string]json.RawMessage) (_ occ.Review, err error) {
	defer func() {
		if recover() != nil {
			err = errPanicked(id)
		}
	}()
	patch, err := json.Marshal(members)
	if err != nil {
		return occ.Review{}, err
	}
	return req.db.ReviewWith(req.ctx(), id, json.RawMessage(patch))
}
