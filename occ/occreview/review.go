package occreview

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/occkit/occkit/occ"
)

// A reviewPage is the data of review.html.
type reviewPage struct {
	heading
	Filter filter
	Self   reviewURL
	// Back leads to the review's place in the list. Next leads to another open review, if there is one.
	Back, Next string
	// FocusesOnward is set if the link to Next, or else that to Back, has the focus.
	FocusesOnward bool

	// Alert says why the reviewer's last form was refused, and Draft is the note that it had.
	Alert *alert
	Draft string

	// If any of these three is set, the reviewer cannot approve.
	Obstacle   *obstacle
	Unreadable bool // the proposal cannot be loaded
	Own        bool // the write is the reviewer's own

	Input *inputSection // nil unless this is the open review of an action
	Stale bool
	Rows  []row
	Execs int // the statements of the service's own that an action runs

	Checkboxes []*checkbox
	Shown      shownState

	Related related
	History *history // nil if no row has one
}

// An inputSection is the part of the page with an action's input.
type inputSection struct {
	Fields              []field
	Editable, HasHidden bool
	// Previewed is the digest of the edit whose preview is shown.
	Previewed string
	// HasUnfit is set if the text of some field is no value of it.
	HasUnfit bool
	// Lost is set if the reviewer had made an edit, which the page no longer has.
	Lost *notice
}

// CanApprove reports whether the page offers approval.
func (p reviewPage) CanApprove() bool {
	hasUnfitEdit := p.Input != nil && p.Input.HasUnfit
	isRuledOut := p.Obstacle != nil || p.Unreadable || p.Own
	return !isRuledOut && !hasUnfitEdit
}

// showReview draws a review as it is now, with the feedback on the reviewer's last form.
func (req *request) showReview(id string, fb feedback) {
	view, loadErr := req.loadView(id, fb.flash.Typed)
	if view.ID == "" {
		req.showError(loadErr)
		return
	}
	if loadErr != nil {
		req.logError(loadErr)
	}
	rowIndex, ok := req.rowIndex(view.Review)
	if !ok {
		req.showBadLink()
		return
	}

	page := req.reviewPage(view, fb, loadErr == nil)
	if rowIndex >= 0 {
		var err error
		page.History, err = req.history(view.Review, rowIndex, req.query.Get("older"))
		if err != nil && req.query.Has("older") { // the history is what the reviewer came for
			req.showError(err)
			return
		}
		if err != nil {
			req.logError(err)
			page.History.Unreadable = true
		}
	}
	if view.State == occ.ReviewOpen {
		page.Related = req.related(view.Review)
	}
	page.Next = req.nextOpenLink(view.ID)

	title := "Review of " + view.Table
	if view.Action != "" {
		title = "Review of " + view.Action
	}
	req.render(http.StatusOK, "review.html", title, page)
}

// reviewPage prepares the parts of a review's page that need nothing more from the database.
func (req *request) reviewPage(view reviewView, fb feedback, isReadable bool) reviewPage {
	r := view.Review
	self := reviewURL{filter: req.filter, id: r.ID, flashID: fb.flashID, hasEdit: view.typed != nil}
	rows := req.masks.rows(r, self)
	page := reviewPage{
		heading:    req.heading(r, isReadable),
		Filter:     req.filter,
		Self:       self,
		Back:       req.filter.Link("at", r.ID),
		Alert:      req.reviewAlert(r, fb),
		Draft:      fb.flash.Draft,
		Obstacle:   req.masks.obstacle(r, rows),
		Unreadable: !isReadable,
		Own:        r.Actor.ID == req.reviewer,
		Stale:      r.Stale,
		Rows:       rows,
		Execs:      r.Execs,
		Checkboxes: checkboxes(r.Op, rows),
		Shown:      shownStateOf(r),
	}
	if r.Action != "" && r.State == occ.ReviewOpen {
		page.Input = req.inputSection(view, self, fb)
		if page.Input.HasUnfit { // the field's own error says all
			page.Alert = nil
		}
	}
	if page.Alert.At(atCheckboxes) && !page.CanApprove() { // there are none any more
		page.Alert.Place = atTop
	}
	isReadingHistory := req.query.Has("row") || req.query.Has("older")
	page.FocusesOnward = r.State != occ.ReviewOpen && page.Alert == nil && !isReadingHistory
	return page
}

func (req *request) inputSection(view reviewView, self reviewURL, fb feedback) *inputSection {
	fields := req.masks.fields(view.original, self)
	if view.Actor.ID != req.reviewer { // an edit is only of use to someone who can approve
		req.masks.addEditors(fields, view)
	}
	section := &inputSection{
		Fields:    fields,
		Editable:  slices.ContainsFunc(fields, func(f field) bool { return f.Editor != nil }),
		HasHidden: slices.ContainsFunc(fields, func(f field) bool { return f.Value.Label == labelHidden }),
		Previewed: view.previewed().digest(),
		HasUnfit:  view.unfit != nil,
	}
	if fb.hasEdit && fb.flash.Typed == nil {
		section.Lost = &editLost
	}
	return section
}

// rowIndex returns the index of the row that the URL names, and reports false if there is no
// such row. The default is the row that names the review, or else the first that is not new.
// It is -1 if all are.
func (req *request) rowIndex(r occ.Review) (int, bool) {
	if req.query.Has("row") {
		i, err := strconv.Atoi(req.query.Get("row"))
		return i, err == nil && i >= 0 && i < len(r.Rows)
	}
	first := -1
	for i, row := range r.Rows {
		if row.Op == occ.OpInsert {
			continue
		}
		if row.Table == r.Table && row.Key == r.Key {
			return i, true
		}
		if first < 0 {
			first = i
		}
	}
	return first, true
}
