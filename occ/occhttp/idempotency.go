package occhttp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
)

const replayedHeader = "Idempotent-Replayed"

// contentHeaders are always replayed. Any other may be a credential, or be about
// one exchange only.
var contentHeaders = []string{
	"Accept-Patch", "Allow", "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language",
	"Content-Location", "Content-Security-Policy", "Content-Type", "ETag", "Expires", "Last-Modified",
	"Link", "Location", "Preference-Applied", "Vary", "X-Content-Type-Options",
}

// The draft makes the header an Item of RFC 8941 whose value is a String. An Item
// may have parameters, which mean nothing here.
const (
	sfString    = `"((?:[ !#-\[\]-~]|\\["\\])*)"`
	sfParameter = `; *[a-z*][a-z0-9_.*-]*(?:=(?:` + sfString + `|[!#-+\--:<-~]+))?`
)

var (
	quotedKey = regexp.MustCompile(`^` + sfString + `(?:` + sfParameter + `)*$`)
	bareKey   = regexp.MustCompile(`^[!#-~][ -~]*$`)
	unescape  = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// parseKey reads an Idempotency-Key, quoted as in the draft or bare as Stripe's
// clients send it.
func parseKey(lines []string) (key string, err error) {
	if len(lines) != 1 || len(lines[0]) > maxHeader {
		return "", errBadKey
	}
	line := strings.Trim(lines[0], " \t")
	if m := quotedKey.FindStringSubmatch(line); m != nil {
		key = unescape.Replace(m[1])
	} else if bareKey.MatchString(line) {
		key = line
	}
	if key == "" || len(key) > 255 {
		return "", errBadKey
	}
	return key, nil
}

// fingerprint returns what makes two requests the same. It is a stored format. It
// has no host, since a retry may reach another replica.
func fingerprint(r *http.Request, body []byte) [][]byte {
	sum := sha256.Sum256(body)
	// http.StripPrefix cuts the URL, and leaves RequestURI whole.
	parts := [][]byte{[]byte(r.Method), []byte(cmp.Or(r.RequestURI, r.URL.RequestURI())), sum[:]}
	for _, name := range []string{"Content-Type", "If-Match", "If-None-Match"} {
		parts = append(parts, []byte(strings.Join(r.Header.Values(name), ", ")))
	}
	return parts
}

var errMayChange = errors.New("the answer may change")

// once answers a request that has a key.
func (m *Middleware) once(w http.ResponseWriter, r *http.Request, key string, next http.Handler) {
	body, err := m.readBody(w, r)
	if err != nil {
		WriteError(w, r, err)
		return
	}
	var rec *recorder
	stored, _, err := m.db.Once(r.Context(), key, fingerprint(r, body), func(ctx context.Context) ([]byte, error) {
		rec = newRecorder(w, m.config.MaxStored)
		inner := r.WithContext(ctx)
		inner.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(rec, inner)

		// A handler that was cancelled may have given up with any error, or with no
		// answer at all, which would pass for 200.
		gaveUp := ctx.Err() != nil && (rec.status == 0 || rec.status >= http.StatusBadRequest)
		rec.WriteHeader(http.StatusOK)
		if gaveUp || *passageOf(r).unstored || mayChange(rec.status) {
			return nil, errMayChange
		}
		return rec.response(m.replayed).encode()
	})
	switch {
	case rec != nil && !rec.released && errors.Is(err, occ.ErrInFlight):
		WriteError(w, r, err) // another run has taken over, and its answer is the one that counts
	case rec != nil:
		rec.finish() // only now, so that a client which has the answer finds it stored
	case err != nil:
		WriteError(w, r, err)
	default:
		replay(w, r, stored)
	}
}

func mayChange(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout,
		http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return status >= http.StatusInternalServerError
}

// A response is a stored format: one line of JSON, and then the body.
type response struct {
	Status   int         `json:"status"`
	Header   http.Header `json:"header,omitempty"`
	TooLarge bool        `json:"too_large,omitempty"` // the body was not kept
	body     []byte
}

func (res response) encode() ([]byte, error) {
	head, err := json.Marshal(res)
	return append(append(head, '\n'), res.body...), err
}

func replay(w http.ResponseWriter, r *http.Request, stored []byte) {
	var res response
	head, body, _ := bytes.Cut(stored, []byte("\n"))
	if json.Unmarshal(head, &res) != nil || res.Status < http.StatusOK {
		WriteError(w, r, errors.New("occhttp: the stored response of an idempotency key is damaged"))
		return
	}
	w.Header().Set(replayedHeader, "true")
	if res.TooLarge {
		if location := res.Header.Get("Location"); location != "" {
			w.Header().Set("Location", location)
		}
		WriteError(w, r, &problem{
			Status: http.StatusGone, Code: "response_not_stored", OriginalStatus: res.Status,
			Detail: "This request was carried out, and answered with " + strconv.Itoa(res.Status) +
				", but the response was too large to keep. Read the resource for the result.",
		})
		return
	}
	maps.Copy(w.Header(), res.Header)
	w.WriteHeader(res.Status)
	_, _ = w.Write(body) //nolint:gosec // the handler's own bytes, under its own Content-Type
}
