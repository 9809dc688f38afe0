package occreview

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

const (
	// secondsLayout and minutesLayout are how a browser sends an input of the type datetime-local.
	secondsLayout = "2006-01-02T15:04:05"
	minutesLayout = "2006-01-02T15:04"
	// defaultActivity is how far back the tab looks when it is opened.
	defaultActivity = time.Hour
)

// searchOps are the operations that a search can ask for.
var searchOps = []occ.Op{occ.OpInsert, occ.OpUpdate, occ.OpDelete, occ.OpTouch}

// A search is the query of the tab Activity, as it stands in the URL. Its times are in UTC.
type search struct {
	// Tenant counts only for an operator, who has none of their own.
	Tenant            string
	Actor, Table, Key string
	Op, Commit        string
	Since, Until      string
}

func searchOf(query url.Values) search {
	get := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	s := search{
		Tenant: query.Get("tenant"),
		Actor:  get("actor"), Table: get("table"), Key: get("key"),
		Op: get("op"), Commit: get("commit"),
		Since: get("since"), Until: get("until"),
	}
	if s == (search{Tenant: s.Tenant}) {
		s.Since = time.Now().UTC().Add(-defaultActivity).Format(minutesLayout)
	}
	return s
}

// Link is as [filter.Link].
func (s search) Link(pairs ...string) string {
	kept := []string{
		"tab", activityTab, "tenant", s.Tenant, "actor", s.Actor, "table", s.Table, "key", s.Key,
		"op", s.Op, "commit", s.Commit, "since", s.Since, "until", s.Until,
	}
	return link(append(kept, pairs...)...)
}

// Only returns a link to a new search of the same tenant.
func (s search) Only(pairs ...string) string { return search{Tenant: s.Tenant}.Link(pairs...) }

// A searchError says what is wrong with a search, in words for the person who typed it.
type searchError string

func (e searchError) Error() string { return string(e) }

// historyQuery returns what a search asks of the history, and the context to ask in.
func (req *request) historyQuery(s search) (context.Context, occ.HistoryQuery, error) {
	q := occ.HistoryQuery{Actor: s.Actor, Table: s.Table, Key: s.Key, Op: occ.Op(s.Op), Commit: s.Commit}
	var sinceErr, untilErr error
	q.Since, sinceErr = parseTime(s.Since)
	q.Until, untilErr = parseTime(s.Until)

	var err error
	switch {
	case errors.Join(sinceErr, untilErr) != nil:
		err = searchError("Write a time as 2027-01-31T14:05, in UTC.")
	case s.Op != "" && !slices.Contains(searchOps, q.Op):
		err = searchError("Choose an operation from the list.")
	case s.Key != "" && s.Table == "":
		err = searchError("A key needs its table.")
	case s.Key != "" && req.masks.tables[s.Table].hidesKey: // or a search would tell which keys exist
		err = searchError("The key of this table is hidden, so it cannot be searched for.")
	}
	return req.actingFor(s.Tenant), q, err
}

// actingFor returns the context in which an operator deals with a tenant's records. For anyone else
// it is the request's own.
func (req *request) actingFor(tenant string) context.Context {
	ctx, _ := tenancy.ActFor(req.ctx(), tenancy.OfTenant(tenant))
	return ctx
}

// parseTime returns the zero time for no text. A fraction of a second is allowed.
func parseTime(text string) (time.Time, error) {
	switch len(text) {
	case 0:
		return time.Time{}, nil
	case len(minutesLayout):
		return time.Parse(minutesLayout, text)
	}
	return time.Parse(secondsLayout, text)
}

// explainSearchError returns what to tell a person whose search or plan has been refused. It returns
// nothing for an error that is not theirs to mend.
func (req *request) explainSearchError(err error) string {
	if bad, ok := errors.AsType[searchError](err); ok {
		return string(bad)
	}
	if !errors.Is(err, occ.ErrInvalid) {
		return ""
	}
	if req.masks.hideAnyKey() { // the error may name one
		return "Narrow the search, or check what you have typed."
	}
	return strings.TrimPrefix(err.Error(), "occ: ") + "."
}
