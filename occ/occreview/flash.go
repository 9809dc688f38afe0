package occreview

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ"
)

const (
	// flashCookiePrefix and a flash's ID make the name of its cookie.
	flashCookiePrefix = "occreview-"
	flashIDLength     = 8
	flashSeconds      = 15 * 60
	// maxCookieBytes keeps a response's headers within the 4 KiB that nginx allows by default.
	maxCookieBytes = 3000
	// maxCookies and maxAllCookiesBytes limit the flashes that a browser holds at once. It sends
	// them all in one header, of which nginx takes 8 KiB.
	maxCookies         = 6
	maxAllCookiesBytes = 5000
	// maxFlashBytes limits what a cookie may decompress to.
	maxFlashBytes = 4 * maxFormBytes
)

// A flash is the free text that has to outlive the redirect after a form. It is a cookie,
// since a URL would put it in logs, and the next request may reach another replica.
//
// Each has a cookie of its own, whose ID is in the URL, so a form in one tab does not
// replace the flash of another.
type flash struct {
	// Recipient is a hash of the review, the reviewer and their tenant.
	Recipient []byte
	// Draft is the note that the reviewer had typed. DraftTruncated is set if its end did not fit.
	Draft          string `json:",omitzero"`
	DraftTruncated bool   `json:",omitzero"`
	// Typed is the reviewer's edit of an action's input.
	Typed typedInput `json:",omitzero"`
	// Broken names the rules that refused an approval.
	Broken brokenRules `json:",omitzero"`
	// Bulk is the outcome of a form for several reviews.
	Bulk bulkOutcome `json:",omitzero"`
	// Result is the outcome of a revert or an eviction.
	Result result `json:",omitzero"`
}

func (f flash) isEmpty() bool { return reflect.ValueOf(f).IsZero() }

// A feedback is what a page has to say of the form that led to it.
type feedback struct {
	refusal refusal
	flash   flash
	flashID string
	// hasEdit is set if the form had an edit, even if the flash with that edit is gone.
	hasEdit bool
}

// feedback reads the feedback from the URL and its flash. reviewID is empty for the list.
func (req *request) feedback(reviewID string) feedback {
	fb := feedback{refusal: refusal(req.query.Get("refused")), hasEdit: req.query.Has("edit")}
	flashID := req.query.Get("flash")
	for _, cookie := range req.http.CookiesNamed(flashCookiePrefix + flashID) {
		if f, ok := req.readFlash(cookie, reviewID); ok {
			fb.flash = f
			fb.flashID = flashID
		}
	}
	return fb
}

// encodeToFit returns the flash as the value of a cookie, with as much as fits. An edit is
// kept whole or not at all, since part of one would be another edit.
func (f flash) encodeToFit() string {
	withoutDraft := f
	withoutDraft.Draft = ""
	if !withoutDraft.fits() {
		f.Typed = nil
	}
	for f.Draft != "" && !f.fits() {
		f.Draft = f.Draft[:runeStart(f.Draft, len(f.Draft)*9/10)]
		f.DraftTruncated = true
	}
	return f.encode()
}

func (f flash) fits() bool { return len(f.encode()) <= maxCookieBytes }

func (f flash) encode() string {
	// None of these can fail: the level is valid, a flash is plain data, and the writer is a buffer.
	var compressed bytes.Buffer
	w, _ := flate.NewWriter(&compressed, flate.DefaultCompression)
	_ = json.NewEncoder(w).Encode(f)
	_ = w.Close()
	return base64.RawURLEncoding.EncodeToString(compressed.Bytes())
}

func decodeFlash(encoded string) (flash, error) {
	compressed := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(encoded))
	text := io.LimitReader(flate.NewReader(compressed), maxFlashBytes)
	var f flash
	err := json.NewDecoder(text).Decode(&f)
	return f, err
}

// recipient identifies this reviewer on one review, so that a draft is not shown on another
// review, or to the next person who signs in at this browser.
func (req *request) recipient(id string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", id, req.reviewer, occ.TenantFrom(req.ctx())))
	return sum[:8]
}

// readFlash decodes a cookie, and reports whether it was left for this reviewer on this review.
func (req *request) readFlash(cookie *http.Cookie, reviewID string) (flash, bool) {
	f, err := decodeFlash(cookie.Value)
	return f, err == nil && bytes.Equal(f.Recipient, req.recipient(reviewID))
}

// setFlash hands a flash to the next request, and returns its ID for the URL. An empty flash
// needs no cookie, and has no ID.
func (req *request) setFlash(reviewID string, f flash) string {
	if f.isEmpty() {
		return ""
	}
	f.Recipient = req.recipient(reviewID)
	flashID := rand.Text()[:flashIDLength]
	// With no Path, a browser takes the page's own, which a proxy may have hidden from us.
	cookie := &http.Cookie{ //nolint:gosec // a browser would drop a Secure cookie over plain HTTP
		Name:     flashCookiePrefix + flashID,
		Value:    f.encodeToFit(),
		MaxAge:   flashSeconds,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		Secure:   req.http.TLS != nil,
	}
	http.SetCookie(req.w, cookie)
	req.makeRoomFor(cookie)
	return flashID
}

// makeRoomFor deletes the oldest flashes, as far as the limits require. A browser sends its
// cookies oldest first.
func (req *request) makeRoomFor(newest *http.Cookie) {
	cookies, size := 1, len(newest.Value)
	for _, cookie := range slices.Backward(req.flashCookies()) {
		cookies++
		size += len(cookie.Value)
		if cookies > maxCookies || size > maxAllCookiesBytes {
			req.deleteCookie(cookie)
		}
	}
}

// deleteFlashes deletes the flashes about a review that has closed.
func (req *request) deleteFlashes(reviewID string) {
	for _, cookie := range req.flashCookies() {
		if _, ok := req.readFlash(cookie, reviewID); ok {
			req.deleteCookie(cookie)
		}
	}
}

func (req *request) flashCookies() []*http.Cookie {
	return slices.DeleteFunc(req.http.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, flashCookiePrefix) })
}

func (req *request) deleteCookie(cookie *http.Cookie) {
	http.SetCookie(req.w, &http.Cookie{Name: cookie.Name, MaxAge: -1}) //nolint:gosec // it has no value to protect
}
