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
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
)

const (
	idempotencyKeyHeader = "Idempotency-Key"
	replayedHeader       = "Idempotent-Replayed"
	// maxKeyLength is the most characters in an Idempotency-Key, less its quotes and escapes.
	maxKeyLength = 255
)

// contentHeaders are the response headers that are always stored and replayed. Any other may
// hold a credential, or be about one exchange only.
var contentHeaders = []string{
	"Accept-Patch", "Allow", "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language",
	"Content-Location", "Content-Security-Policy", "Content-Type", "ETag", "Expires", "Last-Modified",
	"Link", "Location", "Preference-Applied", "Vary", "X-Content-Type-Options",
	editedHeader, editedByHeader,
}

// The IETF's draft of Idempotency-Key makes it a structured field (RFC 8941): a string in quotes,
// which may be followed by parameters. Those mean nothing here, and are skipped.
const (
	sfString    = `"((?:[ !#-\[\]-~]|\\["\\])*)"`
	sfParameter = `; *[a-z*][a-z0-9_.*-]*(?:=(?:` + sfString + `|[!#-+\--:<-~]+))?`
)

var (
	quotedKey = regexp.MustCompile(`^` + sfString + `(?:` + sfParameter + `)*$`)
	bareKey   = regexp.MustCompile(`^[!#-~][ -~]*$`)
	unescape  = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// isUnsafeToRepeat reports whether a second request with a method could change more than the first.
func isUnsafeToRepeat(method string) bool {
	return method == http.MethodPost || method == http.MethodPatch
}

// parseKey reads an Idempotency-Key, quoted as in the draft or bare as Stripe's
// clients send it.
func parseKey(lines []string) (key string, err error) {
	if len(lines) != 1 || len(lines[0]) > maxHeader {
		return "", errBadKey
	}
	line := strings.Trim(lines[0], " \t")
	quoted := quotedKey.FindStringSubmatch(line)
	switch {
	case quoted != nil:
		key = unescape.Replace(quoted[1])
	case bareKey.MatchString(line):
		key = line
	}
	if key == "" || len(key) > maxKeyLength {
		return "", errBadKey
	}
	return key, nil
}

// fingerprint returns what makes two requests the same. It is a stored format. It
// has no host, since a retry may reach another replica.
func fingerprint(r *http.Request, body []byte) [][]byte {
	bodyDigest := sha256.Sum256(body)
	uri := cmp.Or(r.RequestURI, r.URL.RequestURI()) // http.StripPrefix cuts the URL, and leaves RequestURI whole
	parts := [][]byte{[]byte(r.Method), []byte(uri), bodyDigest[:]}
	for _, name := range []string{"Content-Type", "If-Match", "If-None-Match"} {
		parts = append(parts, []byte(strings.Join(r.Header.Values(name), ", ")))
	}
	return parts
}

// errNotFinal tells [occ.DB.Once] to store no response, so that a repeat runs the handler again.
var errNotFinal = errors.New("occhttp: the response is not final")

// serveOnce answers a request that has an idempotency key. It runs the handler and stores the
// response, unless a response is stored already, which it then replays.
func (m *Middleware) serveOnce(w http.ResponseWriter, r *http.Request, key string, next http.Handler) {
	body, err := m.readBody(w, r)
	if err != nil {
		WriteError(w, r, err)
		return
	}
	var rec *recorder // nil unless the handler runs
	stored, _, err := m.db.Once(r.Context(), key, fingerprint(r, body), func(ctx context.Context) ([]byte, error) {
		rec = newRecorder(w, m.config.MaxStored)
		inner := r.WithContext(ctx)
		inner.Body = io.NopCloser(bytes.NewReader(body))
		return m.record(rec, inner, next)
	})

	if rec == nil {
		if err != nil {
			WriteError(w, r, err)
			return
		}
		replay(w, r, stored)
		return
	}
	// If another run has taken the key over, its response is the one that counts.
	wasTakenOver := errors.Is(err, occ.ErrInFlight)
	if wasTakenOver && !rec.streaming {
		WriteError(w, r, err)
		return
	}
	// The response is sent only now, so that a client which has it can rely on its being stored.
	rec.finish()
}

// record runs the handler, and returns its response as it is to be stored, or [errNotFinal].
func (m *Middleware) record(rec *recorder, r *http.Request, next http.Handler) ([]byte, error) {
	next.ServeHTTP(rec, r)

	// A handler that was cancelled may have given up with any error, or with no answer at all,
	// which would pass for 200.
	succeeded := rec.status != 0 && rec.status < http.StatusBadRequest
	gaveUp := r.Context().Err() != nil && !succeeded
	rec.WriteHeader(http.StatusOK) // as net/http does for a handler that wrote nothing
	if gaveUp || *stateOf(r).skipStore || mayChange(rec.status) {
		return nil, errNotFinal
	}
	return rec.storedResponse(m.replayedHeaders).encode()
}

// mayChange reports whether the same request could get another status later.
func mayChange(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout,
		http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return status >= http.StatusInternalServerError
}

// A storedResponse is kept under an idempotency key. Its encoding is a stored format: the exported
// fields as one line of JSON, and then the body.
type storedResponse struct {
	Status   int         `json:"status"`
	Header   http.Header `json:"header,omitempty"`
	TooLarge bool        `json:"too_large,omitempty"` // the body was not kept
	body     []byte
}

func (res storedResponse) encode() ([]byte, error) {
	head, err := json.Marshal(res)
	if err != nil {
		return nil, err
	}
	return slices.Concat(head, []byte("\n"), res.body), nil
}

func decodeResponse(stored []byte) (storedResponse, error) {
	head, body, _ := bytes.Cut(stored, []byte("\n"))
	res := storedResponse{body: body}
	err := json.Unmarshal(head, &res)
	if err != nil || res.Status < http.StatusOK {
		return storedResponse{}, errors.New("occhttp: the stored response of an idempotency key is damaged: see the table occ_requests")
	}
	return res, nil
}

// replay answers a request with the response that an earlier run of it stored.
func replay(w http.ResponseWriter, r *http.Request, stored []byte) {
	res, err := decodeResponse(stored)
	if err != nil {
		WriteError(w, r, err)
		return
	}
	w.Header().Set(replayedHeader, "true")
	if res.TooLarge {
		replayWithoutBody(w, r, res)
		return
	}
	maps.Copy(w.Header(), res.Header)
	w.WriteHeader(res.Status)
	_, _ = w.Write(res.body) // it fails only if the client has left
}

func replayWithoutBody(w http.ResponseWriter, r *http.Request, res storedResponse) {
	if location := res.Header.Get("Location"); location != "" {
		w.Header().Set("Location", location)
	}
	p := newProblem(codeResponseNotStored, "This request was carried out, and answered with "+strconv.Itoa(res.Status)+
		", but the response was too large to keep. Read the resource for the result.")
	p.OriginalStatus = res.Status
	WriteError(w, r, p)
}
