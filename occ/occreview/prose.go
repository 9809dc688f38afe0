package occreview

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	softHyphen         = '\u00ad'
	arabicLetterMark   = '\u061c'
	zeroWidthSpace     = '\u200b'
	zeroWidthNonJoiner = '\u200c'
	zeroWidthJoiner    = '\u200d'
	leftToRightMark    = '\u200e'
	rightToLeftMark    = '\u200f'
	keycap             = '\u20e3'
	brailleBlank       = '\u2800'
	textSelector       = '\ufe0e' // draws the character before it as plain text
	emojiSelector      = '\ufe0f' // draws the character before it as an emoji

	// Tag characters are invisible copies of ASCII.
	firstTag = '\U000e0020'
	lastTag  = '\U000e007f'
)

// tagFlag matches the only emoji that are spelled with tag characters: the flags of England,
// Scotland and Wales. Each is tagFlagBytes long.
var tagFlag = regexp.MustCompile(`\x{1F3F4}\x{E0067}\x{E0062}(\x{E0065}\x{E006E}\x{E0067}|\x{E0073}\x{E0063}\x{E0074}|\x{E0077}\x{E006C}\x{E0073})\x{E007F}`)

const tagFlagBytes = 28

// proseText shows at most limit bytes of what someone has written to be read. Unlike
// exactText, it has stand-ins only for the characters that can deceive.
func proseText(s string, limit int) text {
	shown := s[:min(len(s), limit)]
	b := textBuilder{source: s, limit: limit, isProse: true, hasRightToLeft: strings.ContainsFunc(shown, isRightToLeft)}
	b.addUnmarked(0, len(s))
	return b.text
}

// canDeceive reports whether the character c, which is the size bytes at offset i, could hide
// or reorder text.
//
// Emoji and many scripts need invisible characters. Those are let through where they can have
// that use. A series of them could spell a hidden message, so the only pair that passes is an
// emoji's selector and the joiner after it.
func (b *textBuilder) canDeceive(c rune, i, size int) bool {
	if isLayout(c) || strings.HasPrefix(b.source[i:], "\r\n") || !hasNoGlyph(c) {
		return false
	}
	if c >= firstTag && c <= lastTag {
		return !b.isInTagFlag(i, size)
	}

	preceding := b.source[:i]
	if c == zeroWidthJoiner {
		preceding = strings.TrimSuffix(preceding, string(emojiSelector))
	}
	previous, _ := utf8.DecodeLastRuneInString(preceding)
	next, _ := utf8.DecodeRuneInString(b.source[i+size:])
	if hasNoGlyph(previous) && !isLayout(previous) {
		return true
	}

	switch c {
	case leftToRightMark, rightToLeftMark, arabicLetterMark:
		return !b.hasRightToLeft
	case zeroWidthSpace, zeroWidthNonJoiner, zeroWidthJoiner: // Thai, Persian and emoji need them
		return !isVisibleNonASCII(previous) && !isVisibleNonASCII(next)
	case softHyphen:
		return false
	case textSelector, emojiSelector:
		return !canBeEmoji(previous) && next != keycap
	}
	if unicode.Is(unicode.Variation_Selector, c) {
		return !hasVariants(previous)
	}
	return true
}

func isLayout(c rune) bool { return c == '\n' || c == '\t' }

// canBeEmoji errs towards yes, so that emoji which are newer than Go's tables pass.
func canBeEmoji(c rune) bool {
	return c == 'ℹ' || isVisibleNonASCII(c) && !unicode.In(c, unicode.Letter, unicode.Mark)
}

// hasVariants reports whether a character is of a script whose glyphs a variation selector chooses among.
func hasVariants(c rune) bool {
	return isVisibleNonASCII(c) && unicode.In(c, unicode.Han, unicode.Mongolian, unicode.Myanmar, unicode.Phags_Pa, unicode.Sm)
}

// isInTagFlag reports whether the tag character at offset i is part of a flag.
func (b *textBuilder) isInTagFlag(i, size int) bool {
	start := max(i+size-tagFlagBytes, 0)
	end := min(i+tagFlagBytes-size, len(b.source))
	match := tagFlag.FindStringIndex(b.source[start:end])
	return match != nil && start+match[1] > i
}

// hasNoGlyph reports whether a character is a control, such as a tab, or is drawn as nothing.
// Spaces do not count.
func hasNoGlyph(c rune) bool {
	if c == brailleBlank {
		return true
	}
	if unicode.Is(unicode.Prepended_Concatenation_Mark, c) { // format characters that are drawn
		return false
	}
	return unicode.In(c, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func isVisibleNonASCII(c rune) bool {
	return c >= utf8.RuneSelf && c != utf8.RuneError && !hasNoGlyph(c)
}

func isRightToLeft(c rune) bool {
	return unicode.IsLetter(c) && unicode.In(c, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko, unicode.Adlam)
}
