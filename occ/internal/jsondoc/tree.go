// Package jsondoc compares, merges and patches the JSON text of a column.
//
// A column's Go type may know only a part of its document: another service has added a member,
// say. To write the type's own JSON would drop that member. So this package finds what a decision
// changed between two documents of the type's, and makes only that change in the stored text:
//
//	stored  {"title":"old","ledger":7}
//	base    {"title":"old"}
//	ours    {"title":"new"}
//	result  {"title":"new","ledger":7}
//
// Numbers stay exact, an array is one value, and nil is SQL's NULL. Text that is not JSON, or
// is nested more than 10,000 deep, is one value too. No error quotes a value.
package jsondoc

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

// A parser numbers the values that it meets, so that comparing any two takes one step.
type parser struct {
	// literalNumbers makes two spellings of a number two values.
	literalNumbers bool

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
		return &node{id: p.id("?" + string(data)), kind: notJSON, text: data}
	}
	p.data = data
	p.at = 0
	return p.value(nil)
}

// id returns the number of the value that has a canonical spelling.
func (p *parser) id(meaning string) int {
	id, ok := p.ids[meaning]
	if !ok {
		id = len(p.ids)
		p.ids[meaning] = id
	}
	return id
}

const space = " \t\r\n"

// value reads a value with the space around it. A member has its name in front.
func (p *parser) value(parent *node) *node {
	n := &node{parent: parent}
	from := p.at
	p.skip(space)
	if parent.is('{') {
		n.name = p.string()
		p.skip(":" + space)
	}
	n.offset = p.at
	n.kind = p.data[p.at]
	switch n.kind {
	case '{', '[':
		p.children(n)
		n.id = p.id(containerMeaning(n))
	case '"':
		n.id = p.id(`"` + p.string())
	default:
		n.id = p.id(p.literal())
	}
	end := p.at
	p.skip(space)
	n.before = p.data[from:n.offset]
	n.text = p.data[n.offset:end]
	n.after = p.data[end:p.at]
	return n
}

// literal reads a number, true, false or null.
func (p *parser) literal() string {
	start := p.at
	p.skip("0123456789+-.Etruefalsn")
	text := string(p.data[start:p.at])
	if p.literalNumbers {
		return text
	}
	return scalar(text)
}

// children reads an object or an array, with its brackets.
func (p *parser) children(n *node) {
	p.at++
	first := p.at
	p.skip(space)
	if next := p.data[p.at]; next == '}' || next == ']' {
		p.at++
		return
	}
	p.at = first
	for more := true; more; p.at++ {
		n.children = append(n.children, p.value(n))
		more = p.data[p.at] == ','
	}
}

// containerMeaning spells equal objects or arrays alike, whatever the order of members.
func containerMeaning(n *node) string {
	ordered := n.children
	if n.is('{') {
		ordered = slices.Clone(ordered)
		slices.SortStableFunc(ordered, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	}
	meaning := []byte{n.kind}
	for _, child := range ordered {
		meaning = binary.AppendVarint(meaning, int64(len(child.name)))
		meaning = append(meaning, child.name...)
		meaning = binary.AppendVarint(meaning, int64(child.id))
	}
	return string(meaning)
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
	const escapeLen = len(`\u0000`)
	unit := func(at int) rune { // the UTF-16 code unit that is escaped at an offset, or 0
		if !bytes.HasPrefix(data[at:], []byte(`\u`)) {
			return 0
		}
		n, _ := strconv.ParseInt(string(data[at+2:at+escapeLen]), 16, 32)
		return rune(n)
	}
	for i := 0; i < len(data); i++ {
		switch {
		case data[i] != '\\':
		case !utf16.IsSurrogate(unit(i)):
			i++ // past the escaped character, which may be a backslash
		case utf16.DecodeRune(unit(i), unit(i+escapeLen)) == utf8.RuneError:
			return false
		default:
			i += 2*escapeLen - 1 // past a whole pair
		}
	}
	return utf8.Valid(data)
}

// scalar gives each number one spelling: its significant digits and an exponent.
func scalar(text string) string {
	if text[0] > '9' { // true, false or null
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
