package occreview

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ"
)

const (
	// maxShownHolders limits the turns, and the leases, that the tab lists.
	maxShownHolders = 25
	// maxReadLeases limits the leases among which it looks for the oldest.
	maxReadLeases = 10_000
	// maxShownNames limits the actors and the columns of one hot row.
	maxShownNames = 6
)

// periods are the choices of how far back the hot rows reach, in minutes.
var periods = []int{5, 15, 60}

const defaultPeriod = 15

// A contentionPage is the data of contention.html.
type contentionPage struct {
	Result *resultNotice
	// Table and Minutes are what the form has chosen, of Tables and Periods.
	Table   string
	Minutes int
	Tables  []string
	Periods []int

	Turns, Leases holderList
	HotRows       []hotRow
}

// Link is as [filter.Link].
func (p contentionPage) Link(pairs ...string) string {
	kept := []string{"tab", contentionTab, "table", p.Table, "minutes", strconv.Itoa(p.Minutes)}
	return link(append(kept, pairs...)...)
}

// A busyRow names a row of the tab.
type busyRow struct {
	rowName
	Tenant string // empty if it is the person's own
	// History is the link to the row's writes. It is empty if the key is hidden.
	History string
}

func (req *request) busyRow(tenant, table, key string) busyRow {
	r := busyRow{rowName: req.masks.rowName(table, key, "")}
	if tenant != occ.TenantFrom(req.ctx()) {
		r.Tenant = tenant
	}
	if !r.KeyHidden {
		r.History = search{Tenant: r.Tenant, Table: table, Key: key}.Link()
	}
	return r
}

type hotRow struct {
	busyRow
	Conflicts, Waits int
	Actors           []occ.Actor
	MoreActors       int
	Columns          []string
	Remedy           occ.Remedy
}

// A holding is a lease or a turn.
type holding struct {
	tenant, table, key string
	actor              string
	since              time.Time
	expires            time.Time // of a lease
	waiting            int       // for a turn
}

// A holderList is the first of the turns, or of the leases.
type holderList struct {
	Kind    string // "turn" or "lease"
	Holders []holder
	More    int
}

// A holder is a holding as the page shows it.
type holder struct {
	busyRow
	Actor            occ.Actor
	Since, Expires   time.Time
	Waiting, Reviews int
}

func (req *request) contentionPage() contentionPage {
	page := contentionPage{Table: req.filter.Table, Minutes: defaultPeriod, Tables: req.tableChoices(), Periods: periods}
	if minutes, _ := strconv.Atoi(req.query.Get("minutes")); slices.Contains(periods, minutes) {
		page.Minutes = minutes
	}
	return page
}

func (req *request) showContention() {
	page := req.contentionPage()
	page.Result = req.feedback(contentionTab).flash.Result.notice()
	var errs [3]error
	page.Turns, errs[0] = req.listHolders("turn", page.Table)
	page.Leases, errs[1] = req.listHolders("lease", page.Table)
	page.HotRows, errs[2] = req.hotRows(page.Table, time.Duration(page.Minutes)*time.Minute)
	if err := cmp.Or(errs[:]...); err != nil {
		req.showOnCallError(err)
		return
	}
	req.render(http.StatusOK, "contention.html", "Contention", page)
}

func (req *request) hotRows(table string, period time.Duration) (shown []hotRow, _ error) {
	hot, err := req.db.HotRows(req.ctx(), occ.HotRowQuery{Table: table, Period: period})
	for _, h := range hot {
		r := hotRow{
			busyRow:    req.busyRow(h.Tenant, h.Table, h.Key),
			Conflicts:  h.Conflicts,
			Waits:      h.Waits,
			MoreActors: max(len(h.Actors)-maxShownNames, 0),
			Columns:    h.Columns[:min(len(h.Columns), maxShownNames)],
			Remedy:     h.Remedy,
		}
		for _, id := range h.Actors[:len(h.Actors)-r.MoreActors] {
			r.Actors = append(r.Actors, occ.Actor{ID: id})
		}
		shown = append(shown, r)
	}
	return shown, err
}

func (req *request) listHolders(kind, table string) (holderList, error) {
	all, err := req.holdings(kind, table)
	if err != nil {
		return holderList{}, err
	}
	list := holderList{Kind: kind, More: max(len(all)-maxShownHolders, 0)}
	for _, h := range all[:len(all)-list.More] {
		open := occ.ReviewQuery{Table: h.table, Key: h.key, Page: occ.Page{Limit: maxCount}}
		reviews, err := req.db.CountReviews(req.actingFor(h.tenant), open)
		if err != nil {
			return holderList{}, err
		}
		list.Holders = append(list.Holders, holder{
			busyRow: req.busyRow(h.tenant, h.table, h.key),
			Actor:   occ.Actor{ID: h.actor},
			Since:   h.since, Expires: h.expires,
			Waiting: h.waiting, Reviews: reviews,
		})
	}
	return list, nil
}

// holdings returns the turns with the most waiters first, or the leases with the oldest first. An empty
// table matches all.
func (req *request) holdings(kind, table string) ([]holding, error) {
	if kind == "turn" {
		return req.turns(table)
	}
	return req.leases(table)
}

func (req *request) turns(table string) (all []holding, _ error) {
	turns, err := req.db.Turns(req.ctx())
	for _, t := range turns {
		if table == "" || table == t.Table {
			all = append(all, holding{tenant: t.Tenant, table: t.Table, key: t.Key, actor: t.Actor, since: t.Since, waiting: t.Waiting})
		}
	}
	return all, err
}

func (req *request) leases(table string) (all []holding, _ error) {
	q := occ.LeaseQuery{Table: table}
	for more := true; more; more = q.Cursor != "" && len(all) < maxReadLeases {
		list, err := req.db.Leases(req.ctx(), q)
		if err != nil {
			return nil, err
		}
		for _, l := range list.Leases {
			all = append(all, holding{tenant: l.Tenant, table: l.Table, key: l.Key, actor: l.Actor, since: l.Since, expires: l.Expires})
		}
		q.Cursor = list.Next
	}
	slices.SortStableFunc(all, func(a, b holding) int { return a.since.Compare(b.since) })
	return all, nil
}
