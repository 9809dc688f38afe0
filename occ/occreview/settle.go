package occreview

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/dbformat"
)

const (
	// maxForm leaves room to name every column of the widest table.
	maxForm = 256 << 10
	// maxNote is as much of a rejection's reason as occ stores, and maxName of a reviewer's ID.
	maxNote, maxName = 4096, 255
)

// settle answers every form with a redirect. A browser would keep any other answer in
// its history, and send the form again on a reload.
func (x *exchange) settle(id string) {
	var m memo
	why := x.submit(id, &m)
	if why == accepted || why == alreadyClosed {
		m = memo{}
	}
	x.leave(id, m)
	// Not http.Redirect, which would resolve this against a path that has lost its prefix.
	x.w.Header().Set("Location", x.filter.Link("review", id, "refused", string(why)))
	x.w.WriteHeader(http.StatusSeeOther)
}

func (x *exchange) submit(id string, m *memo) refusal {
	err := x.r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return tooLarge
	}
	form := x.r.PostForm
	m.Draft = strings.TrimSpace(strings.ReplaceAll(form.Get("reason"), "\r\n", "\n"))
	switch action := form.Get("action"); {
	case len(x.reviewer) > maxName || !utf8.ValidString(x.reviewer) || strings.ContainsRune(x.reviewer, 0):
		x.report(errors.New("the name from Config.Authorize must be at most 255 bytes of UTF-8, with no NUL"))
		return badName
	case err == nil && action == "approve":
		return x.approve(id, form, m)
	case err == nil && action == "reject":
		return x.reject(id, m.Draft)
	}
	return damaged
}

func (x *exchange) approve(id string, form url.Values, m *memo) refusal {
	r, err := x.db.Review(x.r.Context(), id)
	if err != nil {
		return x.explain(err)
	}
	rows := x.rows(r)
	approval, sound := consent(r, x.reviewer, form.Get("version"))
	switch {
	case r.State != occ.ReviewOpen:
		return alreadyClosed
	case r.Actor.ID == x.reviewer:
		return ownWrite
	case !sound:
		return damaged
	case r.Obstacle != "" && stamp(r) != form.Get("version"):
		return rowMoved
	case r.Obstacle != "":
		return obstructed
	}
	for _, q := range questions(r.Op, rows) {
		switch {
		case slices.Contains(form[q.Field], q.Value):
		case stamp(r) != form.Get("version"): // the box may be new
			return rowMoved
		default:
			return unticked
		}
	}
	err = x.db.Approve(x.r.Context(), id, approval)
	broken, ok := errors.AsType[*occ.ViolationError](err)
	if !ok {
		return x.explain(err)
	}
	withheld := x.withholds(r, true)
	for _, v := range broken.Violations {
		if withheld {
			m.addRule(v.Rule, "")
		} else {
			m.addRule(v.Rule, v.Err.Error())
		}
	}
	return ruleBroken
}

func (x *exchange) reject(id, reason string) refusal {
	if !dbformat.IsBlank(reason) && len(reason) <= maxNote {
		return x.explain(x.db.Reject(x.r.Context(), id, x.reviewer, reason))
	}
	switch r, _ := x.db.Review(x.r.Context(), id); {
	case r.ID != "" && r.State != occ.ReviewOpen:
		return alreadyClosed
	case dbformat.IsBlank(reason):
		return noReason
	}
	return longReason
}

// explain sorts an error for the reviewer, who never sees its text: it may name a hidden key.
func (x *exchange) explain(err error) refusal {
	switch {
	case err == nil:
		return accepted
	case errors.Is(err, occ.ErrReviewClosed):
		return alreadyClosed
	case errors.Is(err, occ.ErrConflict), errors.Is(err, occ.ErrNotFound):
		return rowMoved
	}
	x.report(err)
	switch {
	case errors.Is(err, occ.ErrUnknownOutcome):
		return inDoubt
	case errors.Is(err, occ.ErrInvalid):
		return unstorable
	}
	return failed
}
