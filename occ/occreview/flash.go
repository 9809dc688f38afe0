package occreview

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/occkit/occkit/occ"
)

const (
	flashCookie  = "occreview"
	flashSeconds = 300
	// maxCookieBytes keeps a response's headers within the 4 KiB that nginx allows by default.
	maxCookieBytes = 3200
	// maxFlashBytes limits what a cookie may decompress to.
	maxFlashBytes = 4 * maxFormBytes
	// maxBrokenRules limits the rules in a flash, and maxRuleMessageBytes the message of each.
	maxBrokenRules      = 5
	maxRuleMessageBytes = 400
)

// A flash is the free text that has to outlive the redirect after a refused form. It is a
// cookie, since a URL would put it in logs, and the next request may reach another replica.
type flash struct {
	Recipient      []byte // a hash of the review, the reviewer and their tenant
	Draft          string // the reason that the reviewer had typed
	DraftTruncated bool   // the end of Draft did not fit in the cookie
	Rules          []brokenRule
	MoreRules      int // how many broken rules are left out
}

type brokenRule struct{ Name, Message string }

// addRules notes the rules that refused an approval.
func (f *flash) addRules(err *occ.ViolationError, hideMessages bool) {
	for _, violation := range err.Violations {
		if len(f.Rules) == maxBrokenRules {
			f.MoreRules++
			continue
		}
		rule := brokenRule{Name: violation.Rule}
		if !hideMessages {
			rule.Message = shorten(violation.Err.Error(), maxRuleMessageBytes)
		}
		f.Rules = append(f.Rules, rule)
	}
}

// shorten cuts text after limit bytes, and shows that it did.
func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return s[:runeStart(s, limit)] + "…"
}

// encodeToFit returns the flash as the value of a cookie, with as much of its draft as fits.
func (f flash) encodeToFit() string {
	encoded := f.encode()
	for len(encoded) > maxCookieBytes && f.Draft != "" {
		f.Draft = f.Draft[:runeStart(f.Draft, len(f.Draft)*9/10)]
		f.DraftTruncated = true
		encoded = f.encode()
	}
	return encoded
}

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

// setFlash hands a flash to the next request, in the place of any earlier one. An empty
// flash deletes the cookie.
func (req *request) setFlash(id string, f flash) {
	// With no Path, a browser takes the page's own, which a proxy may have hidden from us.
	cookie := &http.Cookie{ //nolint:gosec // a browser would drop a Secure cookie over plain HTTP
		Name:     flashCookie,
		MaxAge:   -1,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		Secure:   req.http.TLS != nil,
	}
	if f.Draft != "" || f.Rules != nil {
		f.Recipient = req.recipient(id)
		cookie.MaxAge = flashSeconds
		cookie.Value = f.encodeToFit()
	}
	http.SetCookie(req.w, cookie)
}

// flash returns the flash that was left for this reviewer about a review, or an empty one.
func (req *request) flash(id string) flash {
	for _, cookie := range req.http.CookiesNamed(flashCookie) {
		f, err := decodeFlash(cookie.Value)
		if err == nil && bytes.Equal(f.Recipient, req.recipient(id)) {
			return f
		}
	}
	return flash{}
}
