package occ

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/row"
)

// A Lifecycle is a [Rule] that makes a field a state machine: it lists the states, and the
// transitions between them. A write that leaves the state alone is not its concern, nor is a delete.
//
// If State is an [Enum], the table's constructor logs a warning of each value that the lifecycle
// leaves out, since no row can enter or leave that state, and of each state that is not a value.
type Lifecycle[Row any, State cmp.Ordered] struct {
	// Name names the rule in a refusal. The default is "lifecycle".
	Name string
	// State reads the state from a row: from a column, or from inside a document.
	State func(Row) State
	// Initial lists the states that a row may be inserted in.
	Initial []State
	// Next lists the states that may follow each state.
	Next map[State][]State
	// Terminal lists the states that none may follow.
	Terminal []State
}

func (l Lifecycle[Row, State]) compile(_ *Row, t *row.Table) (row.Rule, error) {
	r, _ := Check(cmp.Or(l.Name, "lifecycle"), l.check).compile(nil, t)
	r.Next = func(from reflect.Value) []string { return names(l.Next[l.State(rowOf[Row](from))]) }
	if l.State == nil || len(l.Initial) == 0 {
		return r, errors.New("it needs a State function and an Initial state")
	}
	for _, state := range l.states() {
		hasNext := len(l.Next[state]) > 0
		isTerminal := slices.Contains(l.Terminal, state)
		if hasNext == isTerminal {
			return r, fmt.Errorf("state %v must either have a Next state or be Terminal", state)
		}
	}
	r.Warnings = l.compareWithEnum()
	return r, nil
}

// compareWithEnum says how the states differ from the values of their type, if that is an [Enum].
func (l Lifecycle[Row, State]) compareWithEnum() (warnings []string) {
	var zero State
	enum, isEnum := any(zero).(Enum)
	if !isEnum || reflect.TypeFor[State]().Kind() != reflect.String {
		return nil
	}
	values := enum.EnumValues()
	var states []string
	for _, state := range l.states() {
		states = append(states, reflect.ValueOf(state).String()) // whatever a String method prints
	}
	for _, value := range values {
		if !slices.Contains(states, value) {
			warnings = append(warnings, fmt.Sprintf(
				"it lacks the value %q of %T, so no row can enter or leave that state: list it in Next or Terminal", value, zero))
		}
	}
	for _, state := range states {
		if !slices.Contains(values, state) {
			warnings = append(warnings, fmt.Sprintf(
				"its state %q is not a value of %T: correct it, or run `occ generate` if the enum has changed", state, zero))
		}
	}
	return warnings
}

// check refuses a transition that is not listed. Its errors name only declared states, and never the
// row's own, which is the value of a column.
func (l Lifecycle[Row, State]) check(c Change[Row]) error {
	if c.IsDelete() {
		return nil
	}
	to := l.State(*c.New)
	if c.IsInsert() {
		if slices.Contains(l.Initial, to) {
			return nil
		}
		return fmt.Errorf("a new row must start in %s", either(l.Initial))
	}
	from := l.State(*c.Old)
	switch {
	case from == to || slices.Contains(l.Next[from], to):
		return nil
	case slices.Contains(l.Terminal, from):
		return errors.New("its state is final, and cannot change")
	case len(l.Next[from]) == 0:
		return errors.New("its state is not one of the lifecycle's, so no move from it is allowed")
	default:
		return fmt.Errorf("from its current state it may only go to %s", either(l.Next[from]))
	}
}

func either[State any](states []State) string { return strings.Join(names(states), " or ") }

func names[State any](states []State) []string {
	all := make([]string, len(states))
	for i, state := range states {
		all[i] = fmt.Sprint(state)
	}
	return all
}

// states returns every state that is mentioned, in order.
func (l Lifecycle[Row, State]) states() []State {
	all := slices.Concat(l.Initial, l.Terminal)
	for from, next := range l.Next {
		all = append(all, from)
		all = append(all, next...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Mermaid returns the lifecycle as a Mermaid state diagram.
func (l Lifecycle[Row, State]) Mermaid() string {
	var b strings.Builder
	b.WriteString("stateDiagram-v2\n")
	// States go by numbers, so that no name can be taken for syntax.
	ids := map[State]int{}
	for i, state := range l.states() {
		ids[state] = i
		fmt.Fprintf(&b, "    state \"%s\" as s%d\n", mermaidText(fmt.Sprint(state)), i)
	}
	for _, state := range l.Initial {
		fmt.Fprintf(&b, "    [*] --> s%d\n", ids[state])
	}
	for _, from := range slices.Sorted(maps.Keys(l.Next)) {
		for _, to := range l.Next[from] {
			fmt.Fprintf(&b, "    s%d --> s%d\n", ids[from], ids[to])
		}
	}
	for _, state := range l.Terminal {
		fmt.Fprintf(&b, "    s%d --> [*]\n", ids[state])
	}
	return b.String()
}

// mermaidText escapes the characters that Mermaid would take for syntax.
func mermaidText(text string) string {
	var b strings.Builder
	for _, r := range cmp.Or(text, " ") {
		if r < ' ' || strings.ContainsRune("\"#%&<>`{}[];", r) {
			fmt.Fprintf(&b, "#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
