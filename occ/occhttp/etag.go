package occhttp

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxHeader is the most bytes in an If-Match, an If-None-Match or an Idempotency-Key.
const maxHeader = 4096

// ETag returns the strong entity tag of a row's version, such as "3" with its quotes. It is
// for a body of your own that depends on the version alone. [WriteRow] adds a digest of the body.
func ETag(version int64) string { return `"` + strconv.FormatInt(version, 10) + `"` }

// rowTag returns the entity tag of a shown row. If-Match needs only its version. If-None-Match
// also needs the digest, since a version looks different once the service lists another column.
func rowTag(version int64, body []byte) string {
	sum := sha256.Sum256(body)
	return fmt.Sprintf(`"%d-%x"`, version, sum[:8])
}

// tagSyntax matches what is between the quotes of an [ETag] or a [rowTag]. It captures that as this
// package wrote it, and within that the version.
//
// A proxy that compresses a response alters its tag. nginx makes it weak, and Apache, Caddy and Jetty
// append the name of the coding. RFC 9110 lets neither satisfy If-Match, which it means to compare bytes.
// Here If-Match compares versions, and the altered tag still says exactly which one the client has read.
var tagSyntax = regexp.MustCompile(`^((0|-?[1-9][0-9]*)(?:-[0-9a-f]{16})?)(?:(?:--?|;)(?:gzip|br|zstd|deflate|compress))*$`)

// A tagList is an If-Match or an If-None-Match header. Tags that this package did not make can
// match no row, and are left out.
type tagList struct {
	given    bool     // the header has "*" or at least one tag, ours or not
	star     bool     // the header is "*"
	versions []int64  // in the tags
	tags     []string // as this package wrote them, with their quotes
}

// matches reports whether the header names a version.
func (l tagList) matches(version int64) bool { return l.star || slices.Contains(l.versions, version) }

// newest returns the highest version among the tags or, with none, one that no row has.
func (l tagList) newest() int64 {
	if len(l.versions) == 0 {
		return math.MinInt64
	}
	return slices.Max(l.versions)
}

// parseTags reads the lines of a header that is "*" or a list of entity tags.
func parseTags(lines []string) (list tagList, ok bool) {
	rest := strings.Trim(strings.Join(lines, ","), " \t")
	if len(rest) > maxHeader {
		return tagList{}, false
	}
	if rest == "*" {
		return tagList{given: true, star: true}, true
	}
	for {
		rest = strings.TrimLeft(rest, ", \t")
		if rest == "" {
			return list, true
		}
		var tag string
		tag, rest, ok = cutTag(rest)
		if !ok {
			return tagList{}, false
		}
		list.add(tag)
	}
}

// cutTag returns what is between the quotes of the entity tag at the start of a list, and what
// follows the tag. It goes by quotes and not by commas, since a tag may contain a comma.
func cutTag(list string) (text, rest string, ok bool) {
	rest = strings.TrimPrefix(list, "W/")
	rest, opened := strings.CutPrefix(rest, `"`)
	text, rest, closed := strings.Cut(rest, `"`)
	rest = strings.TrimLeft(rest, " \t")

	isQuoted := opened && closed
	endsElement := rest == "" || rest[0] == ','
	hasControl := strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r == 0x7f })
	return text, rest, isQuoted && endsElement && !hasControl
}

func (l *tagList) add(text string) {
	l.given = true
	match := tagSyntax.FindStringSubmatch(text)
	if match == nil {
		return
	}
	original, digits := match[1], match[2]
	version, err := strconv.ParseInt(digits, 10, 64)
	if err != nil { // too large for a version
		return
	}
	l.tags = append(l.tags, `"`+original+`"`)
	l.versions = append(l.versions, version)
}

func parsePreconditions(r *http.Request) (ifMatch, ifNoneMatch tagList, err error) {
	ifMatch, ok := parseTags(r.Header.Values("If-Match"))
	if !ok {
		return tagList{}, tagList{}, badTags("If-Match")
	}
	ifNoneMatch, ok = parseTags(r.Header.Values("If-None-Match"))
	if !ok {
		return tagList{}, tagList{}, badTags("If-None-Match")
	}
	return ifMatch, ifNoneMatch, nil
}

// NotModified sets the ETag of a GET or HEAD response, and reports whether the
// request's preconditions have answered it: with 304 if If-None-Match names the
// version, 412 if If-Match does not, or 400 if either is malformed. It is for a body
// that depends on the version alone. [WriteRow] needs no such promise.
func NotModified(w http.ResponseWriter, r *http.Request, version int64) bool {
	return answerByPreconditions(w, r, version, ETag(version))
}

// answerByPreconditions is [NotModified] for a response with any entity tag.
func answerByPreconditions(w http.ResponseWriter, r *http.Request, version int64, tag string) (answered bool) {
	ifMatch, ifNoneMatch, err := parsePreconditions(r)
	if err != nil {
		WriteError(w, r, err)
		return true
	}
	if ifMatch.given && !ifMatch.matches(version) {
		WriteError(w, r, errPreconditionFailed)
		return true
	}
	w.Header().Set("ETag", tag)
	clientHasIt := ifNoneMatch.star || slices.Contains(ifNoneMatch.tags, tag)
	if clientHasIt {
		w.WriteHeader(http.StatusNotModified)
	}
	return clientHasIt
}
