package occreview

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// revealProse shows at most limit bytes of what someone has written to be read. Unlike
// a value, whose every byte counts, it has signs only for characters that can deceive.
func revealProse(s string, limit int) text {
	r := revealer{s: s, limit: limit, prose: true, rightToLeft: strings.ContainsFunc(s[:min(len(s), limit)], rightToLeft)}
	r.unmarked(0, len(s))
	return r.text
}

// The only emoji that are spelled with tag characters: the flags of England, Scotland and Wales.
var flag = regexp.MustCompile(`\x{1F3F4}\x{E0067}\x{E0062}(\x{E0065}\x{E006E}\x{E0067}|\x{E0073}\x{E0063}\x{E0074}|\x{E0077}\x{E006C}\x{E0073})\x{E007F}`)

// deceives reports whether the character at offset i could hide or reorder text. Those
// that writing needs are let through where it needs them, and never in a run, which
// could spell a message.
func (r *revealer) deceives(c rune, i, size int) bool {
	const softHyphen, emojiStyle, keycap, flagSize = '\u00ad', '\ufe0f', '\u20e3', 28
	endsLine := c == '\n' || strings.HasPrefix(r.s[i:], "\r\n")
	if endsLine || c == '\t' || !undrawn(c) {
		return false
	}
	before, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(r.s[:i], string(emojiStyle)))
	after, _ := utf8.DecodeRuneInString(r.s[i+size:])
	switch {
	case c >= 0xe0020 && c <= 0xe007f:
		from := max(i+size-flagSize, 0)
		at := flag.FindStringIndex(r.s[from:min(i+flagSize-size, len(r.s))])
		return at == nil || from+at[1] <= i
	case undrawn(before) && before != '\n':
		return true
	case c == '\u200e' || c == '\u200f' || c == '\u061c': // marks of direction
		return !r.rightToLeft
	case c == '\u200b' || c == '\u200c' || c == '\u200d': // breaks and joins, in Thai, Persian and emoji
		return !shaped(before) && !shaped(after)
	case unicode.Is(unicode.Variation_Selector, c):
		return strings.HasSuffix(r.s[:i], string(emojiStyle)) || !shaped(before) && after != keycap
	}
	return c != softHyphen
}

// undrawn reports whether a character takes no ink, and is not a space.
func undrawn(c rune) bool {
	const brailleBlank = 0x2800
	return c == brailleBlank || !unicode.Is(unicode.Prepended_Concatenation_Mark, c) && unicode.In(c,
		unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// shaped reports whether a joiner or a selector beside a character may change how it is drawn.
func shaped(c rune) bool { return c >= utf8.RuneSelf && c != utf8.RuneError && !undrawn(c) }

func rightToLeft(c rune) bool {
	return unicode.IsLetter(c) && unicode.In(c, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko, unicode.Adlam)
}
