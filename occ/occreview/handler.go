package occreview

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/occkit/occkit/occ"
)

// A handler is the page. It does not change after [New].
type handler struct {
	db         *occ.DB
	reviewerOf func(*http.Request) (name, tenant string, ok bool)
	onCallOf   onCallFunc // nil if the tabs Activity and Contention are off
	masks      masks
	origins    http.CrossOriginProtection
	log        *slog.Logger
}

// A request is one HTTP request to the page, with its response.
type request struct {
	*handler
	w        http.ResponseWriter
	http     *http.Request
	query    url.Values
	filter   filter
	reviewer string // empty until the request is authorized
	// isCrossSite marks a request that another site has made a browser send.
	isCrossSite bool
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSecurityHeaders(w.Header())
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	query := r.URL.Query()
	req := &request{handler: h, w: w, http: r, query: query, filter: filterOf(query)}
	req.isCrossSite = h.origins.Check(r) != nil
	if tab := query.Get("tab"); tab != "" {
		req.serveOnCall(tab)
		return
	}
	req.serveReviews(query.Get("review"))
}

// serveReviews answers a request for the list or, if id is not empty, for one review.
func (req *request) serveReviews(id string) {
	if req.isCrossSite {
		req.forbid(id, refusedCrossSite)
		return
	}
	if !req.authorize() {
		req.forbid(id, refusedForbidden)
		return
	}

	method, query := req.http.Method, req.query
	switch {
	case method == http.MethodPost && id != "":
		req.postReview(id)
	case method == http.MethodPost && query.Has("bulk"):
		req.postBulk()
	case method != http.MethodGet && method != http.MethodHead:
		req.refuseMethod(id != "" || query.Has("bulk"))
	case id == "":
		req.showList()
	case query.Has("column"), query.Has("field"):
		req.download(id)
	default:
		req.showReview(id, req.feedback(id))
	}
}

// authorize asks the service who the reviewer is, and puts their tenant on the request's
// context. It reports whether they may use the page.
func (req *request) authorize() bool {
	reviewer, tenant, ok := req.reviewerOf(req.http)
	if !ok {
		return false
	}
	if tenant != "" {
		req.http = req.http.WithContext(occ.WithTenant(req.ctx(), tenant))
	}
	req.reviewer = reviewer
	return true
}

func (req *request) ctx() context.Context { return req.http.Context() }

func (req *request) refuseMethod(takesPost bool) {
	allowed := "GET, HEAD"
	if takesPost {
		allowed += ", POST"
	}
	req.w.Header().Set("Allow", allowed)
	req.showMessage(http.StatusMethodNotAllowed, "This page does not take that method", "Nothing was changed.")
}
