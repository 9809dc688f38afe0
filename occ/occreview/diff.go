package occreview

import (
	"cmp"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A span is a range of bytes. An empty one is the place of text that only the other
// side has.
type span struct{ start, end int }

const (
	// maxDiffed bounds the text that is compared word by word. More is marked whole.
	maxDiffed = 64 << 10
	// margin is how much shared text goes into that comparison, so that it sees whole words.
	margin = 64
)

// A token is a word, a number with its point, or any one character.
var token = regexp.MustCompile(`(?s)\d+\.\d+|[\pL\pN_]+|.`)

// diff returns the places in a and in b at which they differ.
func diff(a, b string) (inA, inB []span) {
	if a == b {
		return nil, nil
	}
	head, tail := sharedEnds(a, b)
	a, b = a[head:len(a)-tail], b[head:len(b)-tail]
	if len(a)+len(b) > maxDiffed {
		return []span{{head, head + len(a)}}, []span{{head, head + len(b)}}
	}
	tokensA, atA := tokenize(a, head)
	tokensB, atB := tokenize(b, head)
	for _, d := range lcs.DiffLines(tokensA, tokensB) {
		inA = append(inA, span{atA[d.Start], atA[d.End]})
		inB = append(inB, span{atB[d.ReplStart], atB[d.ReplEnd]})
	}
	return union(inA), union(inB)
}

// sharedEnds returns how many bytes at each end need no comparing.
func sharedEnds(a, b string) (head, tail int) {
	n := min(len(a), len(b))
	for head < n && a[head] == b[head] {
		head++
	}
	for tail < n-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	head = runeStart(a, max(head-margin, 0))
	if tail <= margin {
		return head, 0
	}
	return head, len(a) - runeStart(a, len(a)-tail+margin)
}

// runeStart moves an offset back to the start of its character.
func runeStart(s string, i int) int {
	for back := 0; back < utf8.UTFMax && back <= i && i < len(s); back++ {
		if utf8.RuneStart(s[i-back]) {
			return i - back
		}
	}
	return i
}

// tokenize returns the tokens of s, and the offset of each and of the end.
func tokenize(s string, offset int) (tokens []string, at []int) {
	tokens = token.FindAllString(s, -1)
	for _, t := range tokens {
		at = append(at, offset)
		offset += len(t)
	}
	return tokens, append(at, offset)
}

// union merges spans that overlap or are a byte apart, so that a phrase is one mark.
func union(lists ...[]span) (merged []span) {
	spans := slices.Concat(lists...)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		if n := len(merged); n > 0 && s.start <= merged[n-1].end+1 {
			merged[n-1].end = max(merged[n-1].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}
