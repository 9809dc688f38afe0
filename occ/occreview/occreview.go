// Package occreview serves the page on which a person settles reviews: the writes
// that a rule has held, or that agents could not commit. See [occ.Review].
//
// The page is plain HTML, with no script. It reads only the query of its URL, so it
// works under any prefix and behind any proxy. A review is at "?review=" and its ID.
package occreview

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/occkit/occkit/occ"
)

// Config holds the settings of the page. Only Authorize is required.
type Config struct {
	// Authorize names the person who sent a request, for the audit trail. An error or
	// an empty name gets 403. GET and HEAD only read, and POST settles a review.
	Authorize func(*http.Request) (reviewer string, err error)
	// Tenant names the reviewer's tenant, whose reviews are all that they see and settle.
	// An error or an empty name gets 403. If Tenant is nil, the request's context decides:
	// see [occ.WithTenant], and [occ.AcrossTenants] for an operator's page.
	Tenant func(*http.Request) (string, error)

	// Hide lists, by table, the columns whose values the page never shows. If one is
	// part of the key, rows are not named by their key. To approve a write to a hidden
	// column, the reviewer has to agree to write it unseen.
	Hide map[Table][]string
	// ShowReasons shows what decisions and rules have said about a table that has
	// hidden columns. By default that text is withheld, since it may quote them.
	ShowReasons bool

	// Logger gets the errors behind a page that failed. The default is [slog.Default].
	Logger *slog.Logger
}

// A Table is any [*occ.Table].
type Table interface {
	Name() string
	Columns() []occ.Column
}

type handler struct {
	db        *occ.DB
	authorize func(*http.Request) (string, error)
	tenant    func(*http.Request) (string, error)
	masks     map[string]mask // by table
	origins   http.CrossOriginProtection
	log       *slog.Logger
}

// A mask is what the page keeps back of one table.
type mask struct {
	// shown is nil if all columns are. It lists those rather than the hidden ones, since
	// the history may have a hidden column under an older name.
	shown        map[string]bool
	key, reasons bool
}

func (m mask) hides(column string) bool { return m.shown != nil && !m.shown[column] }

// hide adds columns to the mask.
func (m *mask) hide(table Table, names []string) error {
	columns := table.Columns()
	if m.shown == nil {
		m.shown = map[string]bool{}
		for _, c := range columns {
			m.shown[c.Name] = true
		}
	}
	for _, name := range names {
		i := slices.IndexFunc(columns, func(c occ.Column) bool { return c.Name == name })
		if i < 0 {
			return fmt.Errorf("%s has no column %q: spell it as the database does", table.Name(), name)
		}
		if columns[i].Version {
			return fmt.Errorf("%q is the version of %s, which an approval needs: leave it out", name, table.Name())
		}
		delete(m.shown, name)
		m.key = m.key || columns[i].Key > 0
	}
	return nil
}

// New returns the review page of a DB, on which the tables must be defined.
func New(db *occ.DB, config Config) (http.Handler, error) {
	if db == nil {
		return nil, errors.New("occreview: the DB is nil: open one first")
	}
	if config.Authorize == nil {
		return nil, errors.New("occreview: Config.Authorize is required: give it a function that names the reviewer")
	}
	h := &handler{db: db, authorize: config.Authorize, tenant: config.Tenant, masks: map[string]mask{}, log: cmp.Or(config.Logger, slog.Default())}
	for table, names := range config.Hide {
		if table == nil {
			return nil, errors.New("occreview: a table in Config.Hide is nil: construct it first")
		}
		if len(names) == 0 {
			continue
		}
		m := h.masks[table.Name()]
		if err := m.hide(table, names); err != nil {
			return nil, fmt.Errorf("occreview: Config.Hide: %w", err)
		}
		m.reasons = !config.ShowReasons
		h.masks[table.Name()] = m
	}
	return h, nil
}

// An exchange is one request and its response.
type exchange struct {
	*handler
	w        http.ResponseWriter
	r        *http.Request
	reviewer string
	filter   filter
}

// admit asks the service who the reviewer is, and whose.
func (x *exchange) admit() bool {
	reviewer, err := x.authorize(x.r)
	if err != nil || reviewer == "" {
		return false
	}
	if x.tenant != nil {
		tenant, err := x.tenant(x.r)
		if err != nil || tenant == "" {
			return false
		}
		x.r = x.r.WithContext(occ.WithTenant(x.r.Context(), tenant))
	}
	x.reviewer = reviewer
	return true
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	query := r.URL.Query()
	x, id := &exchange{handler: h, w: w, r: r, filter: filterOf(query)}, query.Get("review")
	if h.origins.Check(r) != nil {
		x.forbid(id, crossSite)
		return
	}
	if !x.admit() {
		x.forbid(id, forbidden)
		return
	}

	switch {
	case r.Method == http.MethodPost && id != "":
		x.settle(id)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		if id != "" {
			w.Header().Set("Allow", "GET, HEAD, POST")
		}
		x.refuse(http.StatusMethodNotAllowed, "This page does not take that method", "Nothing was changed.")
	case id == "":
		x.list()
	case query.Has("column"):
		x.download(id, query)
	default:
		x.show(id, query)
	}
}
