package occreview

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// bracket spells a text with its marks in brackets.
func bracket(shown text) string {
	var b strings.Builder
	for _, r := range shown.Runs {
		var s strings.Builder
		for _, p := range r.Parts {
			s.WriteString(p.Text)
		}
		if r.Marked {
			b.WriteString("[" + s.String() + "]")
		} else {
			b.WriteString(s.String())
		}
	}
	return b.String()
}

func TestDifferencesAreMarkedByWholeWords(t *testing.T) {
	for _, c := range [][2]string{
		{"[100]", "[1000]"},
		{"[12.50]", "[12.75]"},
		{"[]5", "[-]5"},
		{"[pending]", "[paid]"},
		{"ship [today] by [road]", "ship [tomorrow] by [air]"},
		{"do[ not] ship", "do[] ship"},
		{"[été] chaud", "[ètè] chaud"},
	} {
		unmark := strings.NewReplacer("[", "", "]", "").Replace
		a, b := unmark(c[0]), unmark(c[1])
		inA, inB := diff(a, b)
		if got := [2]string{bracket(markedText(a, inA)), bracket(markedText(b, inB))}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}

func TestADeeplyNestedDocumentIsNotBlownUp(t *testing.T) {
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	if got := indent(deep); len(got) > len(deep) {
		t.Errorf("%d bytes became %d", len(deep), len(got))
	}
}

// What is not marked in a proposal may be folded away, so it has to be in the old value.
func FuzzEveryDifferenceIsMarkedAndNothingInvisibleGetsThrough(f *testing.F) {
	long := strings.Repeat("é世 ", 300)
	f.Add("pay 100 to A", "pay 900 to B")
	f.Add(long+"a"+long, long+"\u202e"+long)
	f.Add("\x80\x80", long+"\xe2\x80")
	f.Add(long, "")
	f.Fuzz(func(t *testing.T, a, b string) {
		inA, inB := diff(a, b)
		if (a == b) != (inB == nil) {
			t.Fatalf("the marks are %v", inB)
		}
		rest, at := a, 0
		for _, m := range append(inB, span{len(b), len(b)}) {
			var found bool
			if _, rest, found = strings.Cut(rest, b[at:m.start]); !found {
				t.Fatalf("%q is new, but not marked", b[at:m.start])
			}
			at = m.end
		}
		for _, shown := range []text{markedText(a, inA), markedText(b, inB), exactText(b, 50)} {
			s := bracket(shown)
			if !utf8.ValidString(s) || strings.ContainsFunc(s, func(c rune) bool { return c != '\n' && isInvisible(c) }) {
				t.Fatalf("shown as %q", s)
			}
		}
	})
}

func TestProseHasSignsOnlyForWhatCanDeceive(t *testing.T) {
	const scotland = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
	for _, honest := range []string{
		"👍🏽 ❤\ufe0f 👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 \U0001faea", scotland + scotland,
		"10\u00a0€, 5\u202f%, 全角\u3000空白", " two\tlines\r\n\n", "Rück\u00adgabe", "葛\U000e0100城",
		"می\u200cخواهم PDF\u200cها\u200f (۱۲)", "سلام\t\u200f12", "ℹ\ufe0f ☺\ufe0e", "ภาษา\u200bไทย", "क्\u200dष",
	} {
		if got := bracket(proseText(honest, maxShownBytes)); got != honest {
			t.Errorf("%q is shown as %q", honest, got)
		}
	}
	for deceitful, want := range map[string]string{
		"pay \u202e001":               "pay U+202E001",
		"سلام \u2067a":                "سلام U+2067a",
		"10\u200f 20":                 "10U+200F 20",
		"ad\u200bmin":                 "adU+200Bmin",
		"\u200d":                      "U+200D",
		"é\u200c\u200d\u200c":         "é\u200cU+200DU+200C",
		"❤\ufe0f\ufe0f\ufe01":         "❤\ufe0fU+FE0FU+FE01",
		"é\ufe0f я\U000e0141 👍\ufe01": "éU+FE0F яU+E0141 👍U+FE01",
		"❤\ufe0f\u200b":               "❤\ufe0fU+200B",
		"ok\U000e0041":                "okU+E0041",
		scotland + "\U000e0041":       scotland + "U+E0041",
		"\U000e0041" + scotland:       "U+E0041" + scotland,
		"a\x1b[2K\rb\xff\u3164":       "aU+001B[2KU+000Db0xFFU+3164",
	} {
		if got := bracket(proseText(deceitful, maxShownBytes)); got != want {
			t.Errorf("%q is shown as %q, want %q", deceitful, got, want)
		}
	}
}
