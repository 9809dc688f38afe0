package review

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/number"
)

// mergeMembers applies the change from seen to proposed to a document that others have changed
// too. Where both changed one member, the proposal's stands, and overwrites says so. Documents
// that cannot be merged are overwritten whole.
func mergeMembers(seen, proposed, current reflect.Value) (merged reflect.Value, overwrites bool) {
	var texts [3][]byte
	for n, v := range []reflect.Value{seen, proposed, current} {
		var err error
		if texts[n], _, err = jsondoc.Text(v); err != nil {
			return proposed, true
		}
	}
	base, ours, theirs := texts[0], texts[1], texts[2]

	overwrites = jsondoc.Collide(base, ours, theirs)
	if overwrites {
		if !number.IsContainer(base) || !number.IsContainer(ours) || !number.IsContainer(theirs) {
			return proposed, true
		}
		overlaid, err := json.Marshal(overlay(number.ParseJSON(base), number.ParseJSON(ours), number.ParseJSON(theirs)))
		if err != nil {
			return proposed, true
		}
		base, ours = theirs, overlaid
	}
	text, err := jsondoc.Apply(theirs, base, ours)
	if err != nil {
		return proposed, true
	}
	if merged, ok := documentValue(text, current.Type()); ok {
		return merged, overwrites
	}
	return proposed, true
}

// overlay returns theirs, with each member that ours has changed since base as ours has it.
func overlay(base, ours, theirs any) any {
	was, ok1 := base.(map[string]any)
	our, ok2 := ours.(map[string]any)
	their, ok3 := theirs.(map[string]any)
	allObjects := ok1 && ok2 && ok3
	if !allObjects || !sameID(was, our) || !sameID(was, their) {
		return ours
	}
	result := maps.Clone(their)
	for name := range was {
		if _, kept := our[name]; !kept {
			delete(result, name)
		}
	}
	for name, member := range our {
		old, existed := was[name]
		if !existed || !reflect.DeepEqual(old, member) {
			result[name] = overlay(old, member, their[name])
		}
	}
	return result
}

// sameID reports whether two objects stand for one thing. One with another "id" has replaced the other.
func sameID(a, b map[string]any) bool {
	id := func(object map[string]any) any {
		for name, member := range object {
			if strings.EqualFold(name, "id") {
				return member
			}
		}
		return nil
	}
	return reflect.DeepEqual(id(a), id(b))
}

// documentValue returns the value of a column's Go type that is written as a document, if there is one.
func documentValue(text []byte, t reflect.Type) (_ reflect.Value, ok bool) {
	if text == nil {
		return reflect.New(t).Elem(), true
	}
	isWrittenAsText := func(v reflect.Value) bool {
		written, _, err := jsondoc.Text(v)
		return err == nil && jsondoc.Same(written, text, nil)
	}
	if v, err := apijson.Unmarshal(text, t, true); err == nil && isWrittenAsText(v) {
		return v, true
	}
	v, err := govalue.FromJSON(text, t)
	return v, err == nil && isWrittenAsText(v)
}
