package occreview

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxShown is the most bytes shown of a value, and maxBrief of one in a list.
	maxShown = 4096
	maxBrief = 200
	// A value longer than foldAbove keeps only so much context around its differences.
	foldAbove = 600
	around    = 80
)

// A text is a user's string, made fit for a person to judge: bounded, with its
// differences marked, and with a sign for each character that would not be seen.
type text struct {
	Runs []run
	// Cut is set if the end is left out, and Folded if unmarked stretches are.
	Cut, Folded bool
	size        int // the bytes shown
}

type run struct {
	Marked bool
	Parts  []part
}

// A part is literal text or, if it has a Class, a sign of the page's own.
type part struct{ Class, Text string }

// reveal shows at most limit bytes of s.
func reveal(s string, limit int) text {
	r := revealer{s: s, limit: limit}
	r.unmarked(0, len(s))
	return r.text
}

// revealMarked shows the differences in s, which are in order and apart.
func revealMarked(s string, marks []span) text {
	r := revealer{s: s, limit: maxShown, fold: len(s) > foldAbove}
	at := 0
	for _, m := range marks {
		r.unmarked(at, m.start)
		r.add(m.start, m.end, true)
		at = m.end
	}
	r.unmarked(at, len(s))
	return r.text
}

type revealer struct {
	text
	s     string
	limit int
	fold  bool

	prose, rightToLeft bool
}

func (r *revealer) unmarked(start, end int) {
	if r.fold && end-start > 3*around {
		from, to := runeStart(r.s, start+around), runeStart(r.s, end-around)
		r.add(start, from, false)
		if !r.Cut {
			r.Folded = true
			r.skip(from, to, "unchanged")
		}
		start = to
	}
	if start < end {
		r.add(start, end, false)
	}
}

func (r *revealer) add(start, end int, marked bool) {
	if r.Cut {
		return
	}
	if left := r.limit - r.size; end-start > left {
		r.Cut, end = true, max(runeStart(r.s, start+left), start)
	}
	r.size += end - start
	shown := run{Marked: marked}
	literal := start
	for i := start; i < end; {
		c, size := utf8.DecodeRuneInString(r.s[i:end])
		if sign := r.sign(c, i, size); sign.Class != "" {
			shown.Parts = append(shown.Parts, part{Text: r.s[literal:i]}, sign)
			literal = i + size
		}
		i += size
	}
	shown.Parts = append(shown.Parts, part{Text: r.s[literal:end]})
	r.Runs = append(r.Runs, shown)
	if r.Cut {
		r.skip(end, len(r.s), "more")
	}
}

func (r *revealer) skip(start, end int, what string) {
	sign := part{"skip", count(utf8.RuneCountInString(r.s[start:end]), what+" character")}
	r.Runs = append(r.Runs, run{Parts: []part{sign}})
}

// sign returns what stands for the character at offset i, if it cannot stand for itself.
func (r *revealer) sign(c rune, i, size int) part {
	switch {
	case c == utf8.RuneError && size == 1:
		return part{"code", fmt.Sprintf("0x%02X", r.s[i])}
	case r.prose && !r.deceives(c, i, size):
		return part{}
	case c == ' ' && (i == 0 || i == len(r.s)-1):
		return part{"blank", "␣"}
	case c == '\n' && (i == 0 || strings.HasPrefix(r.s[i:], "\n\n") || i == len(r.s)-1):
		return part{"blank", "↵\n"}
	case c == '\r' && strings.HasPrefix(r.s[i:], "\r\n"):
		return part{"blank", "␍"}
	case c == '\t':
		return part{"blank", "⇥"}
	case c != '\n' && invisible(c):
		return part{"code", fmt.Sprintf("U+%04X", c)}
	}
	return part{}
}

// invisible covers controls, formatting and bidi characters, every space but the
// plain one, and the letters and marks that are drawn as nothing.
func invisible(c rune) bool { return !unicode.IsPrint(c) || undrawn(c) }
