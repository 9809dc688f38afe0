package occreview

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ"
)

var (
	//go:embed assets/*.html
	assets embed.FS
	//go:embed assets/style.css
	styleFile string

	// A browser hashes the style after it has turned CRLF, as from a checkout on
	// Windows, into LF.
	style     = strings.ReplaceAll(styleFile, "\r\n", "\n")
	styleHash = sha256.Sum256([]byte(style))

	// contentSecurityPolicy allows the page's own style and forms, and nothing else.
	contentSecurityPolicy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) +
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	templates = template.Must(template.New("").Funcs(template.FuncMap{
		"style":    func() template.CSS { return template.CSS(style) }, //nolint:gosec // our own file
		"text":     func(s string) text { return exactText(s, maxShownBytes) },
		"brief":    func(s string) text { return exactText(s, maxBriefBytes) },
		"prose":    func(s string) text { return proseText(s, maxShownBytes) },
		"gist":     func(s string) text { return proseText(s, maxBriefBytes) },
		"relative": func(t time.Time) string { return relative(time.Until(t)) },
		"count":    count,
		"sum":      func(a, b int) int { return a + b },
		"state":    stateName,
		"short":    shortVersion,
	}).ParseFS(assets, "assets/*.html"))
)

// setSecurityHeaders sets the headers that every response has.
func setSecurityHeaders(h http.Header) {
	h.Set("Content-Security-Policy", contentSecurityPolicy)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	// With no-referrer, a browser would send our own forms with "Origin: null".
	h.Set("Referrer-Policy", "same-origin")
}

// render answers with a template, which gets the page's data as .Page.
func (req *request) render(status int, name, title string, page any) {
	var body bytes.Buffer
	err := templates.ExecuteTemplate(&body, name, struct {
		Title, Reviewer string
		Navigation      navigation
		Filter          filter
		Page            any
	}{title, req.reviewer, req.navigation(), req.filter, page})
	if err != nil {
		req.logError(err)
		http.Error(req.w, "The page could not be drawn. The service's log says why.", http.StatusInternalServerError)
		return
	}
	req.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	req.w.WriteHeader(status)
	_, _ = body.WriteTo(req.w) // an error means that the client has gone
}

// showMessage answers with a page that has only a message.
func (req *request) showMessage(status int, title, advice string) {
	req.render(status, "message.html", title, advice)
}

// forbid answers 403. After a post, a browser goes on to a page that is safe to reload,
// which takes this one's place in its history.
func (req *request) forbid(id string, why refusal) {
	if req.http.Method == http.MethodPost {
		req.w.Header().Set("Refresh", "0; url="+req.filter.Link("review", id, "refused", string(why)))
	}
	req.showMessage(http.StatusForbidden, notices[why].Title, notices[why].Advice)
}

// showError answers a read that failed. It shows no error's text, which may name a hidden key.
func (req *request) showError(err error) {
	switch {
	case errors.Is(err, occ.ErrNotFound):
		req.showMessage(http.StatusNotFound, "There is no such review", "The link may be cut short, or the review closed long ago.")
	case errors.Is(err, occ.ErrInvalid):
		req.showBadLink()
	default:
		req.logError(err)
		req.showMessage(http.StatusInternalServerError, "Reviews cannot be read just now", "Try again in a moment. The service's log says why.")
	}
}

func (req *request) showBadLink() {
	req.showMessage(http.StatusBadRequest, "This link is damaged", "Start again from the list of reviews.")
}

// logError logs an error, unless the client has gone, which would be its cause.
func (req *request) logError(err error) {
	ctx := req.ctx()
	if ctx.Err() != nil {
		return
	}
	req.log.LogAttrs(ctx, slog.LevelError, "occreview: a request failed", slog.String("error", err.Error()))
}

// relative spells the time until something, which is negative if it has passed.
func relative(d time.Duration) string {
	var span string
	abs := d.Abs()
	switch {
	case abs < time.Minute && d > 0:
		span = "under a minute"
	case abs < time.Minute:
		return "just now"
	case abs < time.Hour:
		span = count(int(abs.Minutes()), "minute")
	case abs < 48*time.Hour:
		span = count(int(abs.Hours()), "hour")
	default:
		span = count(int(abs.Round(24*time.Hour).Hours()/24), "day")
	}
	if d > 0 {
		return "in " + span
	}
	return span + " ago"
}

// shortVersion spells a version by its end, if it is one of the long ones that start from a clock.
func shortVersion(version int64) string {
	if version < 1e9 {
		return strconv.FormatInt(version, 10)
	}
	return fmt.Sprintf("…%06d", version%1e6)
}

// stateName spells a state as words, such as "sent back".
func stateName(state occ.ReviewState) string { return strings.ReplaceAll(string(state), "_", " ") }

// count spells a number of things, such as "1 row" or "2 rows".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
