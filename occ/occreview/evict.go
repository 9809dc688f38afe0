package occreview

import (
	"errors"
	"net/url"
	"slices"
	"strconv"

	"github.com/occkit/occkit/occ"
)

// postEvict handles the button beside a holder, and redirects to the tab Contention.
func (req *request) postEvict() {
	form, why := req.parseForm()
	code := resultBadForm
	if why == notRefused {
		code = req.evict(form)
	}
	req.redirect(req.contentionPage().Link("flash", req.setFlash(contentionTab, flash{Result: result{Code: code}})))
}

// evict evicts the holder that a form names, if that still holds the row. A click on an old page must
// not hit its successor.
func (req *request) evict(form url.Values) resultCode {
	held, err := req.holdingsIn(form)
	if err != nil {
		return req.resultOfEvict(err)
	}
	switch {
	case len(held) == 0:
		return resultNewHolder
	case len(held) > 1:
		return resultAmbiguous
	}
	h := held[0]
	if err := req.db.Evict(req.actingFor(h.tenant), h.table, h.key); err != nil {
		return req.resultOfEvict(err)
	}

	// An operator sees every tenant's leases, but can tell whose one is only by its table's tenant column.
	left, err := req.holdingsIn(form)
	if err == nil && len(left) > 0 && form.Get("kind") == "lease" {
		return resultOutOfReach
	}
	return resultEvicted
}

// holdingsIn returns what a form names. That goes by the moment at which the holder began, and by the
// row's key unless that is hidden.
func (req *request) holdingsIn(form url.Values) ([]holding, error) {
	table := form.Get("table")
	all, err := req.holdings(form.Get("kind"), table)
	isOther := func(h holding) bool {
		isSameRow := h.table == table && req.masks.rowName(h.table, h.key, "").Key == form.Get("key")
		return !isSameRow || h.since.IsZero() || strconv.FormatInt(h.since.UnixMicro(), 10) != form.Get("since")
	}
	return slices.DeleteFunc(all, isOther), err
}

func (req *request) resultOfEvict(err error) resultCode {
	req.logError(err)
	switch {
	case errors.Is(err, occ.ErrUnknownOutcome):
		return resultInDoubt
	case errors.Is(err, occ.ErrLocked):
		return resultLocked
	case errors.Is(err, occ.ErrNotFound), errors.Is(err, occ.ErrInvalid):
		return resultOutOfReach
	}
	return resultFailed
}
