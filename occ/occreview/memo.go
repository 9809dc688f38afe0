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
	memoCookie = "occreview"
	// maxMemo keeps a response's headers within the 4 KiB that nginx allows by default.
	maxMemo = 3200
	// A memo has so many broken rules at most, and so many bytes of what each said.
	maxRules, maxSaid = 5, 400
)

// A memo is the free text that has to outlive the redirect after a refused form. It is a
// cookie, since a URL would put it in logs, and the next request may reach another replica.
type memo struct {
	For   []byte // the review and the reviewer
	Draft string // of the reason for a rejection
	Cut   bool   // the end of Draft did not fit
	Rules []brokenRule
	More  int // the broken rules that are left out
}

type brokenRule struct{ Name, Said string }

func (m *memo) addRule(name, said string) {
	if len(said) > maxSaid {
		said = said[:runeStart(said, maxSaid)] + "…"
	}
	if len(m.Rules) == maxRules {
		m.More++
		return
	}
	m.Rules = append(m.Rules, brokenRule{name, said})
}

func (m *memo) encode() string {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression) // none of these can fail
	_ = json.NewEncoder(w).Encode(m)
	_ = w.Close()
	return base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

func (x *exchange) addressee(id string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", id, x.reviewer, occ.TenantFrom(x.r.Context())))
	return sum[:8]
}

// leave hands a memo to the next request, in the place of any earlier one.
func (x *exchange) leave(id string, m memo) {
	// With no Path, a browser takes the page's own, which a proxy may have hidden from us.
	cookie := &http.Cookie{ //nolint:gosec // a browser would drop a Secure cookie over plain HTTP
		Name: memoCookie, MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: x.r.TLS != nil,
	}
	if m.Draft != "" || m.Rules != nil {
		m.For = x.addressee(id)
		cookie.MaxAge, cookie.Value = 300, m.encode()
		for len(cookie.Value) > maxMemo && m.Draft != "" {
			m.Draft, m.Cut = m.Draft[:runeStart(m.Draft, len(m.Draft)*9/10)], true
			cookie.Value = m.encode()
		}
	}
	http.SetCookie(x.w, cookie)
}

// recall returns the memo that was left for this reviewer about a review, if there is one.
func (x *exchange) recall(id string) memo {
	for _, cookie := range x.r.CookiesNamed(memoCookie) {
		var m memo
		text := flate.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(cookie.Value)))
		if json.NewDecoder(io.LimitReader(text, 4*maxForm)).Decode(&m) == nil && bytes.Equal(m.For, x.addressee(id)) {
			return m
		}
	}
	return memo{}
}
