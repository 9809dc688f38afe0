package occreview

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxShownBytes limits how much of a value is shown, and maxBriefBytes how much of one in a list.
	maxShownBytes = 4096
	maxBriefBytes = 200
	// In a value longer than foldAboveBytes, the unchanged stretches are folded away, except for
	// contextBytes at each of their ends.
	foldAboveBytes = 600
	contextBytes   = 80
)

// A text is a user's string, made fit for a person to judge: bounded, with its differences
// marked, and with a visible stand-in for each character that would not be seen. For example,
// "paid\u202e " is shown as "paid", the stand-in "U+202E" and the stand-in "␣".
type text struct {
	Runs      []run
	Truncated bool // the end is left out
	Folded    bool // unchanged stretches are left out
	size      int  // the bytes shown
}

// A run is a stretch of text that is either all marked as a difference, or not at all.
type run struct {
	Marked bool
	Parts  []part
}

// A part is the user's literal text or, if it has a CSS Class, a stand-in of the page's own.
type part struct{ Class, Text string }

// exactText shows at most limit bytes of a value in which every character counts.
func exactText(s string, limit int) text {
	b := textBuilder{source: s, limit: limit}
	b.addUnmarked(0, len(s))
	return b.text
}

// markedText is exactText with marks on the given spans, which are in order and apart.
func markedText(s string, marks []span) text {
	b := textBuilder{source: s, limit: maxShownBytes, folds: len(s) > foldAboveBytes}
	done := 0
	for _, mark := range marks {
		b.addUnmarked(done, mark.start)
		b.add(mark.start, mark.end, true)
		done = mark.end
	}
	b.addUnmarked(done, len(s))
	return b.text
}

// A textBuilder makes a text from ranges of its source, which are given in order.
type textBuilder struct {
	text
	source string
	limit  int  // on the bytes shown
	folds  bool // whether long unmarked ranges are folded away

	isProse        bool // see proseText
	hasRightToLeft bool // prose that has letters of a right-to-left script
}

// addUnmarked adds a range that has no differences, and folds its middle away if it is long.
func (b *textBuilder) addUnmarked(start, end int) {
	if b.folds && end-start > 3*contextBytes {
		foldStart := runeStart(b.source, start+contextBytes)
		foldEnd := runeStart(b.source, end-contextBytes)
		b.add(start, foldStart, false)
		if !b.Truncated {
			b.Folded = true
			b.addOmission(foldStart, foldEnd, "unchanged")
		}
		start = foldEnd
	}
	if start < end {
		b.add(start, end, false)
	}
}

// add adds a range as one run, or as much of it as the limit allows.
func (b *textBuilder) add(start, end int, marked bool) {
	if b.Truncated {
		return
	}
	room := b.limit - b.size
	if end-start > room {
		b.Truncated = true
		end = max(runeStart(b.source, start+room), start)
	}
	b.size += end - start
	b.Runs = append(b.Runs, run{Marked: marked, Parts: b.parts(start, end)})
	if b.Truncated {
		b.addOmission(end, len(b.source), "more")
	}
}

// parts splits a range at each character that needs a stand-in.
func (b *textBuilder) parts(start, end int) []part {
	var parts []part
	literalStart := start
	for i := start; i < end; {
		c, size := utf8.DecodeRuneInString(b.source[i:end])
		if standIn := b.standIn(c, i, size); standIn.Class != "" {
			parts = append(parts, part{Text: b.source[literalStart:i]}, standIn)
			literalStart = i + size
		}
		i += size
	}
	return append(parts, part{Text: b.source[literalStart:end]})
}

// addOmission stands in for a range that is left out, as in "120 unchanged characters".
func (b *textBuilder) addOmission(start, end int, adjective string) {
	omitted := utf8.RuneCountInString(b.source[start:end])
	standIn := part{Class: "skip", Text: count(omitted, adjective+" character")}
	b.Runs = append(b.Runs, run{Parts: []part{standIn}})
}

// standIn returns what is shown for the character at offset i, or the zero part if it can
// stand for itself.
func (b *textBuilder) standIn(c rune, i, size int) part {
	if c == utf8.RuneError && size == 1 { // a byte that is not UTF-8
		return part{Class: "code", Text: fmt.Sprintf("0x%02X", b.source[i])}
	}
	if b.isProse && !b.canDeceive(c, i, size) {
		return part{}
	}
	atEitherEnd := i == 0 || i == len(b.source)-1
	rest := b.source[i:]
	switch {
	case c == ' ' && atEitherEnd:
		return part{Class: "blank", Text: "␣"}
	case c == '\n' && (atEitherEnd || strings.HasPrefix(rest, "\n\n")):
		return part{Class: "blank", Text: "↵\n"}
	case strings.HasPrefix(rest, "\r\n"):
		return part{Class: "blank", Text: "␍"}
	case c == '\t':
		return part{Class: "blank", Text: "⇥"}
	case c != '\n' && isInvisible(c):
		return part{Class: "code", Text: fmt.Sprintf("U+%04X", c)}
	}
	return part{}
}

// isInvisible covers controls, formatting and bidi characters, every space but the
// plain one, and the letters and marks that are drawn as nothing.
func isInvisible(c rune) bool { return !unicode.IsPrint(c) || hasNoGlyph(c) }
