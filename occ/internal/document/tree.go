// Package document compares and merges the JSON text of a column. Numbers stay exact,
// an array is one value, and nil is SQL's NULL. Text that is not JSON, or is nested
// more than 10,000 deep, is one value too. No error quotes a value.
package document

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A node is a value in a document. A nil node is one that is absent.
type node struct {
	id       int    // equal for equal values from one parser
	kind     byte   // the first byte of JSON, or 0 for other text
	name     string // of a member
	children []*node

	// Together, all the text between the commas or brackets around the value.
	before, text, after []byte
}

func same(a, b *node) bool { return a == b || a != nil && b != nil && a.id == b.id }

func (n *node) is(kind byte) bool { return n != nil && n.kind == kind }

// members returns an object's members. Of two with one name, Go reads the last.
func (n *node) members() map[string]*node {
	if !n.is('{') {
		return nil
	}
	members := make(map[string]*node, len(n.children))
	for _, m := range n.children {
		members[m.name] = m
	}
	return members
}

// A parser numbers the values that it meets, so that comparing any two takes one step.
type parser struct {
	ids  map[string]int
	data []byte
	at   int
}

func (p *parser) parse(data []byte) *node {
	if data == nil {
		return nil
	}
	if p.ids == nil {
		p.ids = map[string]int{}
	}
	if !json.Valid(data) { // which also bounds the depth
		return &node{id: p.id("?" + string(data)), text: data}
	}
	p.data, p.at = data, 0
	return p.value(false)
}

func (p *parser) id(meaning string) int {
	id, ok := p.ids[meaning]
	if !ok {
		id = len(p.ids)
		p.ids[meaning] = id
	}
	return id
}

func (p *parser) value(named bool) *node {
	n, from := &node{}, p.at
	if p.skip(" \t\r\n"); named {
		n.name = p.string()
		p.skip(": \t\r\n")
	}
	start := p.at
	switch n.kind = p.data[start]; n.kind {
	case '{', '[':
		p.children(n)
	case '"':
		n.id = p.id(`"` + p.string())
	default:
		p.skip("0123456789+-.Etruefalsn")
		n.id = p.id(scalar(string(p.data[start:p.at])))
	}
	end := p.at
	p.skip(" \t\r\n")
	n.before, n.text, n.after = p.data[from:start], p.data[start:end], p.data[end:p.at]
	return n
}

func (p *parser) children(n *node) {
	open := p.at
	p.at++
	if p.skip(" \t\r\n"); p.data[p.at] != '}' && p.data[p.at] != ']' {
		for p.at = open; p.at == open || p.data[p.at] == ','; {
			p.at++
			n.children = append(n.children, p.value(n.kind == '{'))
		}
	}
	p.at++

	ordered := n.children
	if n.kind == '{' {
		ordered = slices.Clone(ordered)
		slices.SortStableFunc(ordered, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	}
	meaning := []byte{n.kind}
	for _, child := range ordered {
		meaning = append(binary.AppendVarint(meaning, int64(len(child.name))), child.name...)
		meaning = binary.AppendVarint(meaning, int64(child.id))
	}
	n.id = p.id(string(meaning))
}

func (p *parser) skip(set string) {
	for p.at < len(p.data) && strings.IndexByte(set, p.data[p.at]) >= 0 {
		p.at++
	}
}

// string reads a string. One that is not Unicode is known by its spelling, since
// decoding would make it equal to others.
func (p *parser) string() string {
	start := p.at
	for p.at++; p.data[p.at] != '"'; p.at++ {
		if p.data[p.at] == '\\' {
			p.at++
		}
	}
	p.at++
	quoted := p.data[start:p.at]
	s := string(quoted[1 : len(quoted)-1])
	if !strings.Contains(s, `\`) {
		return s
	}
	if !IsUnicode(quoted) || json.Unmarshal(quoted, &s) != nil {
		return "\xff" + string(quoted)
	}
	return s
}

// IsUnicode reports whether valid JSON has only strings that decode exactly.
// encoding/json puts U+FFFD in the place of bad UTF-8, and of half a surrogate pair.
func IsUnicode(data []byte) bool {
	unit := func(at int) rune {
		if !bytes.HasPrefix(data[at:], []byte(`\u`)) {
			return 0
		}
		n, _ := strconv.ParseInt(string(data[at+2:at+6]), 16, 32)
		return rune(n)
	}
	for i := 0; i < len(data); i++ {
		switch {
		case data[i] != '\\':
		case !utf16.IsSurrogate(unit(i)):
			i++
		case utf16.DecodeRune(unit(i), unit(i+6)) == utf8.RuneError:
			return false
		default:
			i += 11
		}
	}
	return utf8.Valid(data)
}

// scalar gives each number one spelling: its significant digits and an exponent.
func scalar(text string) string {
	if text[0] > '9' {
		return text
	}
	unsigned := strings.TrimPrefix(text, "-")
	mantissa, power, scaled := strings.Cut(strings.ToLower(unsigned), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent := int64(len(digits) - len(significant) - len(fraction))
	if scaled {
		n, err := strconv.ParseInt(power, 10, 62)
		if err != nil {
			return "?" + text
		}
		exponent += n
	}
	return text[:len(text)-len(unsigned)] + significant + "e" + strconv.FormatInt(exponent, 10)
}
