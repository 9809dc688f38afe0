package occhttp

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var tagCases = map[string]*tagList{
	``:                            {},
	` * `:                         {given: true, star: true},
	`"3"`:                         {given: true, versions: []int64{3}, tags: []string{`"3"`}},
	`"3-0123456789abcdef"`:        {given: true, versions: []int64{3}, tags: []string{`"3-0123456789abcdef"`}},
	`W/"3"`:                       {given: true, versions: []int64{3}, tags: []string{`"3"`}},
	",\"1\" ,,\tW/\"2\",\"3\"":    {given: true, versions: []int64{1, 2, 3}, tags: []string{`"1"`, `"2"`, `"3"`}},
	`"1,2", "03", "+3", "3-", ""`: {given: true},
	`"3-0123456789abcdef-br"`:     {given: true, versions: []int64{3}, tags: []string{`"3-0123456789abcdef"`}},
	`W/"3-5f3a", "3gzip"`:         {given: true},
	`"*"`:                         {given: true},
	`3`:                           nil,
	`"3`:                          nil,
	`w/"3"`:                       nil,
	`"3" "4"`:                     nil,
	`*, "3"`:                      nil,
	`"a b"`:                       nil,
}

func TestEntityTagsAreReadByRFC9110(t *testing.T) {
	for header, want := range tagCases {
		if got, ok := parseTags([]string{header}); ok != (want != nil) || ok && !reflect.DeepEqual(got, *want) {
			t.Errorf("%q gives %+v, %t; want %+v", header, got, ok, want)
		}
	}
	if _, ok := parseTags([]string{strings.Repeat(`"1",`, maxHeader)}); ok {
		t.Error("a list past the limit was read")
	}
}

// The parser is held to the grammar, written another way.
func FuzzParseTags(f *testing.F) {
	for header := range tagCases {
		f.Add(header, int64(3))
	}
	const tag = `(?:W/)?"[^\x00-\x20"\x7f]*"`
	tags := regexp.MustCompile(tag)
	afterVersion := regexp.MustCompile(`(-[0-9a-f]{16})?((--?|;)(gzip|br|zstd|deflate|compress))*"$`)
	grammar := regexp.MustCompile(`^[ \t]*(?:\*|(?:` + tag + `)?(?:[ \t]*,[ \t]*(?:` + tag + `)?)*)[ \t]*$`)
	f.Fuzz(func(t *testing.T, header string, version int64) {
		if len(header) > maxHeader {
			return
		}
		l, ok := parseTags([]string{header})
		if ok != grammar.MatchString(header) {
			t.Fatalf("%q: accepted is %t", header, ok)
		}
		isListed := l.star
		for _, found := range tags.FindAllString(header, -1) {
			found = afterVersion.ReplaceAllString(found, `"`)
			isListed = isListed || strings.TrimPrefix(found, "W/") == ETag(version)
		}
		if ok && l.matches(version) != isListed {
			t.Fatalf("%q against version %d gives %+v", header, version, l)
		}
	})
}

var keyCases = map[string]string{
	`"8e03978e-40d5"`:        "8e03978e-40d5",
	`8e03978e-40d5`:          "8e03978e-40d5",
	` order 7/retry `:        "order 7/retry",
	`"a\"b\\c"`:              `a"b\c`,
	`"a";v=1;note="x;y";on`:  "a",
	strings.Repeat("k", 255): strings.Repeat("k", 255),
	strings.Repeat("k", 256): "",
	``:                       "",
	`""`:                     "",
	`"a`:                     "",
	`"a\n"`:                  "",
	`"a", "b"`:               "",
	"clé":                    "",
	"a\x00":                  "",
}

func TestAKeyIsReadQuotedOrBare(t *testing.T) {
	for header, want := range keyCases {
		if got, err := parseKey([]string{header}); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", header, got, err, want)
		}
	}
	if _, err := parseKey([]string{"a", "b"}); err == nil {
		t.Error("one of two keys was chosen")
	}
}

func FuzzParseKey(f *testing.F) {
	for header := range keyCases {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		key, err := parseKey([]string{header})
		if err != nil {
			return
		}
		if key == "" || len(key) > 255 || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("%q gives the key %q", header, key)
		}
		// For printable ASCII, Go quotes as RFC 8941 does.
		quoted, line := strconv.Quote(key), strings.Trim(header, " \t")
		if again, _ := parseKey([]string{quoted}); again != key || line != key && !strings.HasPrefix(line, quoted) {
			t.Fatalf("%q gives the key %q, and that quoted gives %q", header, key, again)
		}
	})
}
