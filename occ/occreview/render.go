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

	templates = template.Must(template.New("").Funcs(template.FuncMap{
		"style":    func() template.CSS { return template.CSS(style) }, //nolint:gosec // our own file
		"text":     func(s string) text { return reveal(s, maxShown) },
		"brief":    func(s string) text { return reveal(s, maxBrief) },
		"prose":    func(s string) text { return revealProse(s, maxShown) },
		"gist":     func(s string) text { return revealProse(s, maxBrief) },
		"relative": func(t time.Time) string { return relative(time.Until(t)) },
		"count":    count,
		"short":    short,
	}).ParseFS(assets, "assets/*.html"))
)

// protect sets the headers that every response has.
func protect(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(styleHash[:])+
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	// With no-referrer, a browser would send our own forms with "Origin: null".
	h.Set("Referrer-Policy", "same-origin")
}

func (x *exchange) render(status int, name, title string, page any) {
	var body bytes.Buffer
	err := templates.ExecuteTemplate(&body, name, struct {
		Title, Reviewer string
		Filter          filter
		Page            any
	}{title, x.reviewer, x.filter, page})
	if err != nil {
		x.report(err)
		http.Error(x.w, "The page could not be drawn. The service's log says why.", http.StatusInternalServerError)
		return
	}
	x.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	x.w.WriteHeader(status)
	_, _ = body.WriteTo(x.w) // the reader has gone
}

// refuse answers with a page that has only a message.
func (x *exchange) refuse(status int, title, advice string) {
	x.render(status, "message.html", title, advice)
}

// forbid answers 403. After a post, a browser goes on to a page that is safe to reload,
// which takes this one's place in its history.
func (x *exchange) forbid(id string, why refusal) {
	if x.r.Method == http.MethodPost {
		x.w.Header().Set("Refresh", "0; url="+x.filter.Link("review", id, "refused", string(why)))
	}
	x.refuse(http.StatusForbidden, notices[why].Title, notices[why].Advice)
}

// fail answers a read that failed. It shows no error's text, which may name a hidden key.
func (x *exchange) fail(err error) {
	switch {
	case errors.Is(err, occ.ErrNotFound):
		x.refuse(http.StatusNotFound, "There is no such review", "The link may be cut short, or the review closed long ago.")
	case errors.Is(err, occ.ErrInvalid):
		x.badLink()
	default:
		x.report(err)
		x.refuse(http.StatusInternalServerError, "Reviews cannot be read just now", "Try again in a moment. The service's log says why.")
	}
}

func (x *exchange) badLink() {
	x.refuse(http.StatusBadRequest, "This link is damaged", "Start again from the list of reviews.")
}

func (x *exchange) report(err error) {
	if ctx := x.r.Context(); ctx.Err() == nil {
		x.log.LogAttrs(ctx, slog.LevelError, "occreview: a request failed", slog.String("error", err.Error()))
	}
}

// relative spells the time until something, which is negative if it has passed.
func relative(d time.Duration) string {
	var span string
	switch abs := d.Abs(); {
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

// short spells a version by its end, if it is one of the long ones that start from a clock.
func short(version int64) string {
	if version < 1e9 {
		return strconv.FormatInt(version, 10)
	}
	return fmt.Sprintf("…%06d", version%1e6)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
