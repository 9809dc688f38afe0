package occhttp

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// maxHeader is the longest header that is parsed, in bytes.
const maxHeader = 4096

// ETag returns the strong entity tag of a row's version, such as "3" with its quotes.
func ETag(version int64) string { return `"` + strconv.FormatInt(version, 10) + `"` }

// A tagList is an If-Match or an If-None-Match. Tags that [ETag] cannot have made
// match no row, and are left out.
type tagList struct {
	given, star  bool
	strong, weak []int64
}

// matches is the strong comparison of RFC 9110, and matchesWeakly the weak one.
func (l tagList) matches(version int64) bool { return l.star || slices.Contains(l.strong, version) }

func (l tagList) matchesWeakly(version int64) bool {
	return l.matches(version) || slices.Contains(l.weak, version)
}

// parseTags reads "*" or a list of entity tags. It does not split at commas, which
// a tag may contain.
func parseTags(lines []string) (l tagList, ok bool) {
	rest := strings.Trim(strings.Join(lines, ","), " \t")
	if len(rest) > maxHeader {
		return tagList{}, false
	}
	if rest == "*" {
		return tagList{given: true, star: true}, true
	}
	for {
		if rest = strings.TrimLeft(rest, ", \t"); rest == "" {
			return l, true
		}
		var (
			opaque               string
			weak, opened, closed bool
		)
		rest, weak = strings.CutPrefix(rest, "W/")
		rest, opened = strings.CutPrefix(rest, `"`)
		opaque, rest, closed = strings.Cut(rest, `"`)
		rest = strings.TrimLeft(rest, " \t")
		if !opened || !closed || rest != "" && rest[0] != ',' ||
			strings.ContainsFunc(opaque, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
			return tagList{}, false
		}
		l.given = true
		switch version, err := strconv.ParseInt(opaque, 10, 64); {
		case err != nil || strconv.FormatInt(version, 10) != opaque:
		case weak:
			l.weak = append(l.weak, version)
		default:
			l.strong = append(l.strong, version)
		}
	}
}

func preconditions(r *http.Request) (match, noneMatch tagList, err error) {
	match, ok := parseTags(r.Header.Values("If-Match"))
	if !ok {
		return match, noneMatch, badTags("If-Match")
	}
	if noneMatch, ok = parseTags(r.Header.Values("If-None-Match")); !ok {
		return match, noneMatch, badTags("If-None-Match")
	}
	return match, noneMatch, nil
}

// NotModified sets the ETag of a GET or HEAD response, and reports whether the
// request's preconditions have answered it: with 304 if If-None-Match names the
// version, 412 if If-Match does not, or 400 if either is malformed.
func NotModified(w http.ResponseWriter, r *http.Request, version int64) bool {
	match, noneMatch, err := preconditions(r)
	if err == nil && match.given && !match.matches(version) {
		err = errPrecondition
	}
	if err != nil {
		WriteError(w, r, err)
		return true
	}
	w.Header().Set("ETag", ETag(version))
	if !noneMatch.matchesWeakly(version) {
		return false
	}
	w.WriteHeader(http.StatusNotModified)
	return true
}
