// Package occreview serves the web page on which a person settles reviews: the writes
// that a rule has held for approval, or that kept losing to other writers. See [occ.Review].
//
// The rows go on changing while a review waits, so the page shows what the agent saw, what
// it proposed and what each row holds now. For an [occ.Action] it shows the input, and a
// preview of the action on today's rows. The form carries the versions or the preview that
// were shown, and an approval writes nothing if they no longer stand.
//
//	page, err := occreview.New(db, occreview.Config{Authorize: supervisorOf})
//	mux.Handle("/reviews/", page)
//
// For the person on call it has two more tabs, with an authorization of their own. Activity searches
// the history and reverts writes. Contention lists holders and hot rows, and evicts.
//
// The page is plain HTML, with no script, and keeps no state on the server. It reads only
// the query of its URL, so it works under any prefix and behind any proxy. A review is at
// "?review=" and its ID.
package occreview

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
)

// Config holds the settings of the page. It needs Authenticate with a ReviewerRole, or Authorize.
type Config struct {
	// Authenticate says who sent a request, with their tenant and roles. The same function
	// serves HTTP and MCP.
	Authenticate occauth.Func
	// ReviewerRole is the role that a caller needs for the page. Anyone else gets 403. Never give it
	// to an agent, which could then approve other agents' writes.
	ReviewerRole string
	// OnCallRole is the role that a caller needs for the tabs Activity and Contention, which are off
	// without it. They show every write of the caller's tenant, revert writes, override rules for that,
	// and evict holders. Neither role implies the other.
	OnCallRole string

	// Authorize and Tenant are for a page with a sign-in of its own. Authorize names the person
	// who sent a request, for the audit log. An error or an empty name gets 403. GET and
	// HEAD only read, and POST settles a review.
	Authorize func(*http.Request) (reviewer string, err error)
	// AuthorizeOnCall is to OnCallRole as Authorize is to ReviewerRole. If it is nil, the tabs are off.
	// GET and HEAD only read, and POST reverts or evicts.
	AuthorizeOnCall func(*http.Request) (name string, err error)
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
	// ShowInput lists, by the name of an action, the only fields of its input that the page
	// shows and lets a reviewer edit. Fields go by their names in JSON. An action that is not
	// listed shows all its fields, unless Hide hides any column: then it shows none, since the
	// page cannot tell which field holds a hidden value.
	ShowInput map[string][]string

	// Logger gets the errors behind a page that failed. The default is [slog.Default].
	Logger *slog.Logger
}

// A Table is any [*occ.Table].
type Table interface {
	// Name is [occ.Table.Name].
	Name() string
	// Columns is [occ.Table.Columns].
	Columns() []occ.Column
}

// New returns the review page of a DB, on which the tables must be defined.
func New(db *occ.DB, config Config) (http.Handler, error) {
	if db == nil {
		return nil, errors.New("occreview: the DB is nil: open one first")
	}
	if err := config.checkAccess(); err != nil {
		return nil, err
	}
	onCallOf, err := config.onCallFunc()
	if err != nil {
		return nil, err
	}
	masks, err := newMasks(config)
	if err != nil {
		return nil, err
	}
	return &handler{
		db:         db,
		reviewerOf: config.reviewerOf,
		onCallOf:   onCallOf,
		masks:      masks,
		log:        cmp.Or(config.Logger, slog.Default()),
	}, nil
}
