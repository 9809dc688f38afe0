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

// canDeceive reports whether the character at offset i could hide or reorder text.
//
// Emoji and many scripts need invisible characters. Those are let through where they can have
// that use, but never two in a row, since a series of them could spell a hidden message.
func (b *textBuilder) canDeceive(c rune, i, size int) bool {
	endsLine := c == '\n' || strings.HasPrefix(b.source[i:], "\r\n")
	if endsLine || c == '\t' || !hasNoGlyph(c) {
		return false
	}
	if c >= firstTag && c <= lastTag {
		return !b.isInTagFlag(i, size)
	}

	// An emoji's selector counts as part of the emoji, which a joiner may follow.
	head, followsSelector := strings.CutSuffix(b.source[:i], string(emojiSelector))
	before, _ := utf8.DecodeLastRuneInString(head)
	after, _ := utf8.DecodeRuneInString(b.source[i+size:])
	if hasNoGlyph(before) && before != '\n' {
		return true
	}

	switch c {
	case leftToRightMark, rightToLeftMark, arabicLetterMark:
		return !b.hasRightToLeft
	case zeroWidthSpace, zeroWidthNonJoiner, zeroWidthJoiner: // Thai, Persian and emoji need them
		return !canBeShaped(before) && !canBeShaped(after)
	case softHyphen:
		return false
	}
	if unicode.Is(unicode.Variation_Selector, c) {
		selectsGlyph := canBeShaped(before) || after == keycap
		return followsSelector || !selectsGlyph
	}
	return true
}

// isInTagFlag reports whether the tag character at offset i is part of a flag.
func (b *textBuilder) isInTagFlag(i, size int) bool {
	start := max(i+size-tagFlagBytes, 0)
	end := min(i+tagFlagBytes-size, len(b.source))
	match := tagFlag.FindStringIndex(b.source[start:end])
	return match != nil && start+match[1] > i
}

// hasNoGlyph reports whether a character is drawn as nothing, and is not a space.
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

// canBeShaped reports whether a joiner or a selector beside a character may change how it is drawn.
func canBeShaped(c rune) bool { return c >= utf8.RuneSelf && c != utf8.RuneError && !hasNoGlyph(c) }

func isRightToLeft(c rune) bool {
	return unicode.IsLetter(c) && unicode.In(c, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko, unicode.Adlam)
}
