package page

import (
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

type response struct {
	*testing.T
	*httptest.ResponseRecorder
}

func (s *shop) send(method, query string, body io.Reader, header ...string) response {
	r := httptest.NewRequestWithContext(s.Context(), method, "/reviews"+query, body)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	s.page.ServeHTTP(w, r)
	return response{s.T, w}
}

func (s *shop) get(query string) response { return s.send(http.MethodGet, query, nil) }

func (s *shop) post(id, form string, header ...string) response {
	return s.send(http.MethodPost, "?review="+url.QueryEscape(id), strings.NewReader(form), header...)
}

// submit posts a form, and follows the redirect as a browser would.
func (s *shop) submit(id, form string, header ...string) response {
	s.Helper()
	return s.follow(s.post(id, form, header...), header...)
}

// submitBulk is submit for the form of the list.
func (s *shop) submitBulk(form string, header ...string) response {
	s.Helper()
	return s.follow(s.send(http.MethodPost, "?bulk=1", strings.NewReader(form), header...), header...)
}

// follow takes a redirect, with the cookie that it has set.
func (s *shop) follow(posted response, header ...string) response {
	s.Helper()
	posted.want(http.StatusSeeOther)
	cookie, _, _ := strings.Cut(posted.Header().Get("Set-Cookie"), ";")
	return s.send(http.MethodGet, posted.Header().Get("Location"), nil, append(header, "Cookie", cookie)...)
}

// accepts checks that a form settles its review.
func (s *shop) accepts(id, form string, header ...string) {
	s.Helper()
	s.submit(id, form, header...).want(200, "ed by ").lacks(`role="alert"`, "<form")
}

// refuses checks that a form leads to an alert, on a page with each phrase.
func (s *shop) refuses(id, form string, phrases ...string) response {
	s.Helper()
	r := s.submit(id, form).want(200, phrases...)
	if !strings.Contains(r.Body.String(), `role="alert"`) {
		s.Errorf("the form %.100q led to no alert", form)
	}
	return r
}

var (
	markup   = regexp.MustCompile(`<[^>]*>`)
	inputTag = regexp.MustCompile(`<input [^>]*name="([\w.]+)" value="([^"]*)"`)
)

// want checks the status, and that a reader would find each phrase.
func (r response) want(status int, phrases ...string) response {
	r.Helper()
	if r.Code == status && len(phrases) == 0 {
		return r
	}
	body := r.Body.String()
	if _, afterStyle, ok := strings.Cut(body, "</style>"); ok {
		body = afterStyle
	}
	text := strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(body, ""))), " ")
	if r.Code != status {
		r.Fatalf("status %d, want %d: %.2000s", r.Code, status, text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.Errorf("the page lacks %q: %.2000s", phrase, text)
		}
	}
	return r
}

// lacks checks that none of the strings is anywhere in the response.
func (r response) lacks(secrets ...string) response {
	r.Helper()
	for _, secret := range secrets {
		if strings.Contains(r.Body.String(), secret) {
			r.Errorf("the response has %q", secret)
		}
	}
	return r
}

// ticked returns the form that approves the page's review, with every box ticked.
func (r response) ticked() string {
	form := url.Values{"action": {"approve"}}
	for _, m := range inputTag.FindAllStringSubmatch(r.Body.String(), -1) {
		form.Add(m[1], html.UnescapeString(m[2]))
	}
	return form.Encode()
}

// link returns where the first link with a label goes.
func (r response) link(label string) string {
	r.Helper()
	m := regexp.MustCompile(`href="([^"]*)"[^>]*>` + label).FindStringSubmatch(r.Body.String())
	if m == nil {
		r.Fatalf("the page has no link %q", label)
	}
	query, _, _ := strings.Cut(html.UnescapeString(m[1]), "#")
	return query
}
