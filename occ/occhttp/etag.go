package occhttp

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxHeader is the longest header that is parsed, in bytes.
const maxHeader = 4096

// ETag returns the strong entity tag of a row's version, such as "3" with its quotes. It is
// for a body of your own that depends on the version alone. [WriteRow] adds a digest of the body.
func ETag(version int64) string { return `"` + strconv.FormatInt(version, 10) + `"` }

// rowTag names a row's version, for If-Match, and its bytes, for If-None-Match: the
// same version looks different once the service lists another column.
func rowTag(version int64, body []byte) string {
	sum := sha256.Sum256(body)
	return fmt.Sprintf(`"%d-%x"`, version, sum[:8])
}

// tagSyntax is what is between the quotes of an [ETag] or a rowTag.
var tagSyntax = regexp.MustCompile(`^(0|-?[1-9][0-9]*)(?:-[0-9a-f]{16})?$`)

// A tagList is an If-Match or an If-None-Match. Tags that are not ours match no row,
// and are left out.
type tagList struct {
	given, star  bool
	strong, weak []int64  // versions
	tags         []string // whole, with their quotes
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
		isQuoted := opened && closed
		endsElement := rest == "" || rest[0] == ','
		hasControl := strings.ContainsFunc(opaque, func(r rune) bool { return r <= ' ' || r == 0x7f })
		if !isQuoted || !endsElement || hasControl {
			return tagList{}, false
		}
		l.given = true
		m := tagSyntax.FindStringSubmatch(opaque)
		if m == nil {
			continue
		}
		l.tags = append(l.tags, `"`+opaque+`"`)
		switch version, err := strconv.ParseInt(m[1], 10, 64); {
		case err != nil:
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
// version, 412 if If-Match does not, or 400 if either is malformed. It is for a body
// that depends on the version alone. [WriteRow] needs no such promise.
func NotModified(w http.ResponseWriter, r *http.Request, version int64) bool {
	return notModified(w, r, version, ETag(version))
}

func notModified(w http.ResponseWriter, r *http.Request, version int64, tag string) bool {
	match, noneMatch, err := preconditions(r)
	if err == nil && match.given && !match.matches(version) {
		err = errPrecondition
	}
	if err != nil {
		WriteError(w, r, err)
		return true
	}
	w.Header().Set("ETag", tag)
	if !noneMatch.star && !slices.Contains(noneMatch.tags, tag) {
		return false
	}
	w.WriteHeader(http.StatusNotModified)
	return true
}
