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
	// maxDiffBytes bounds the text that is compared word by word. More is marked whole.
	maxDiffBytes = 64 << 10
	// diffContextBytes is how much shared text goes into that comparison, so that it sees whole words.
	diffContextBytes = 64
)

// A token is a word, a number with its point, or any one character.
var token = regexp.MustCompile(`(?s)\d+\.\d+|[\pL\pN_]+|.`)

// diff returns the places in a and in b at which they differ.
func diff(a, b string) (inA, inB []span) {
	if a == b {
		return nil, nil
	}
	head, tail := sharedEnds(a, b)
	a = a[head : len(a)-tail]
	b = b[head : len(b)-tail]
	if len(a)+len(b) > maxDiffBytes {
		return []span{{head, head + len(a)}}, []span{{head, head + len(b)}}
	}
	tokensA, offsetsA := tokenize(a, head)
	tokensB, offsetsB := tokenize(b, head)
	for _, d := range lcs.DiffLines(tokensA, tokensB) {
		inA = append(inA, span{offsetsA[d.Start], offsetsA[d.End]})
		inB = append(inB, span{offsetsB[d.ReplStart], offsetsB[d.ReplEnd]})
	}
	return union(inA), union(inB)
}

// sharedEnds returns how many bytes at each end need no comparing. They are the same in a and b,
// but stop diffContextBytes short of the first and the last difference.
func sharedEnds(a, b string) (head, tail int) {
	n := min(len(a), len(b))
	for head < n && a[head] == b[head] {
		head++
	}
	for tail < n-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	head = runeStart(a, max(head-diffContextBytes, 0))
	if tail <= diffContextBytes {
		return head, 0
	}
	return head, len(a) - runeStart(a, len(a)-tail+diffContextBytes)
}

// runeStart moves an offset back to the start of its character. It leaves one that is in
// invalid UTF-8, or at the end of s.
func runeStart(s string, i int) int {
	if i >= len(s) {
		return i
	}
	earliest := max(i-utf8.UTFMax+1, 0)
	for start := i; start >= earliest; start-- {
		if utf8.RuneStart(s[start]) {
			return start
		}
	}
	return i
}

// tokenize returns the tokens of s, and the offset of each and of the end.
func tokenize(s string, offset int) (tokens []string, offsets []int) {
	tokens = token.FindAllString(s, -1)
	for _, t := range tokens {
		offsets = append(offsets, offset)
		offset += len(t)
	}
	return tokens, append(offsets, offset)
}

// union merges spans that overlap or are a byte apart, so that a phrase is one mark.
func union(lists ...[]span) (merged []span) {
	spans := slices.Concat(lists...)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		last := len(merged) - 1
		if last >= 0 && s.start <= merged[last].end+1 {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}
