package occreview_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

const approve = "action=approve&version=2"

func TestApprovalWritesTheProposalAndNamesTheReviewer(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: status("shipped"), rival: total(50), reason: "It is paid for."})
	s.get("?review="+id).want(200, "Update orders 101", "agent-b (m-2026-11)", "It is paid for.", "billing updated it", "total 100 → 50")

	for range 2 { // a double click is one approval
		if to := s.post(id, approve).want(303).Header().Get("Location"); to != "?review="+id {
			t.Errorf("redirected to %q", to)
		}
	}
	if o := s.order(); o.Status != "shipped" || o.Total != 50 || o.Version != 3 {
		t.Errorf("the order is %+v", o)
	}
	s.get("?review="+id).want(200, "Approved by dana", "updated it, approved by dana").lacks("<form")
}

func TestEachMovedColumnNeedsItsOwnConsent(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{
		agent: func(o *Order) { o.Total, o.Status = 90, "shipped" },
		rival: func(o *Order) { o.Total, o.Status = 50, "held" },
	})
	for _, ticked := range []string{"", "&overwrite=total", "&overwrite=status&unseen=total"} {
		s.post(id, approve+ticked).want(422, "Not approved yet", "Overwrite total", "Overwrite status")
	}
	s.wantState(id, occ.ReviewOpen)
	s.post(id, approve+"&overwrite=total&overwrite=status").want(303)
	if o := s.order(); o.Total != 90 || o.Status != "shipped" {
		t.Errorf("the order is %+v", o)
	}
}

func TestAnApprovalOfAnOlderVersionShowsTheNewStateAndWritesNothing(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: total(90), rival: total(50)})
	s.write(101, total(7777))
	s.post(id, approve+"&overwrite=total").want(409, "The row changed while you were looking", "Now7777", "version 3").lacks(" checked")
	if o := s.order(); o.Total != 7777 {
		t.Errorf("the total is %d", o.Total)
	}
}

func TestAProposalToDeleteCanBeApproved(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{deletes: true, rival: total(50)})
	s.post(id, approve).want(422, "Delete orders 101", "Discard total")
	s.post(id, approve+"&overwrite=total").want(303)
	if _, err := s.orders.Get(t.Context(), 101); !errors.Is(err, occ.ErrNotFound) {
		t.Errorf("the order is still there: %v", err)
	}
	s.get("?review="+id).want(200, "deleted it, approved by dana")
}

func TestAReviewOfADeletedRowCanOnlyBeRejected(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: total(90), rival: status("held")})
	dbtest.Exec(t, s.pool, "DELETE FROM orders")
	s.get("?review="+id).want(200, "The row has been deleted", "Written outside occ").lacks(`id="approve"`)
	s.post(id, "action=approve&version=0").want(409)
	s.post(id, "action=reject&reason=gone").want(303)
}

func TestAReviewOfAnUndefinedTableCanOnlyBeRejected(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: total(90), rival: status("held")})
	s.db = s.open()
	s.mount(occreview.Config{})
	s.get("?review="+id).want(200, "The proposal cannot be read").lacks(`id="approve"`)
	if !strings.Contains(s.log.String(), "construct the table first") {
		t.Errorf("the log is %q", s.log.String())
	}
	s.post(id, approve).want(500, "Nothing was written")
	s.post(id, "action=reject&reason=old").want(303)
}

func TestARefusedApprovalSaysWhyAndLeavesTheReviewOpen(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: total(90), rival: status("cancelled")})
	s.post(id, approve).want(422, "cancelled is final: the order on card-0 has been cancelled")
	s.wantState(id, occ.ReviewOpen)

	id = s.lose(race{id: 102, agent: total(-1), rival: status("held")})
	s.post(id, approve).want(422, "This cannot be stored")
	s.wantState(id, occ.ReviewOpen)
}

func TestRejectionNeedsAReasonAndKeepsIt(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: total(90), rival: total(50)})
	s.post(id, "action=reject&reason=+%0D%0A").want(422, "needs a reason")
	long := strings.Repeat("x", 4097)
	s.post(id, "action=reject&reason="+long).want(422, long)

	s.post(id, "action=reject&reason=Stale.%0D%0AAsk+again.").want(303)
	if r := s.wantState(id, occ.ReviewRejected); r.Reviewer != "dana" || r.Note != "Stale.\nAsk again." {
		t.Errorf("closed by %q with %q", r.Reviewer, r.Note)
	}
	s.post(id, approve+"&overwrite=total").want(409, "already closed", "Rejected by dana")
	if o := s.order(); o.Total != 50 {
		t.Errorf("the total is %d", o.Total)
	}
}

func TestAReviewWhoseRequestCommittedCannotBeApproved(t *testing.T) {
	s := newShop(t)
	key := occ.Idempotent("k", "request")
	id := s.lose(race{agent: total(90), rival: status("held"), options: []occ.Option{key}})
	_, err := s.orders.Update(t.Context(), 101, func(_ context.Context, o *Order) error {
		o.Total = 80
		return nil
	}, key, occ.As(occ.Actor{ID: "agent-b"}))
	s.must(err)
	s.post(id, "action=approve&version=3&overwrite=total").want(409, "No longer needed")
}

func TestOnlyAnAuthorizedReviewerGetsAnything(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: status("shipped"), rival: total(50)})
	for _, authorize := range []func(*http.Request) (string, error){
		func(*http.Request) (string, error) { return "dana", errors.New("token t-1 has expired") },
		func(*http.Request) (string, error) { return "", nil },
	} {
		s.mount(occreview.Config{Authorize: authorize})
		for _, query := range []string{"", "?review=" + id, "?review=" + id + "&column=status&side=proposed"} {
			s.get(query).want(403).lacks("orders", "shipped", "t-1")
		}
		s.post(id, approve).want(403)
	}
	s.wantState(id, occ.ReviewOpen)
}

func TestAPostFromAnotherSiteIsRefused(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: status("shipped"), rival: total(50)})
	s.post(id, approve, "Sec-Fetch-Site", "cross-site").want(403, "another site")
	s.post(id, approve, "Sec-Fetch-Site", "same-site").want(403)
	s.post(id, approve, "Origin", "https://other.example").want(403)
	s.get("?review=" + id + "&" + approve).want(200)
	s.wantState(id, occ.ReviewOpen)
	s.post(id, approve, "Sec-Fetch-Site", "same-origin").want(303)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: status("shipped"), rival: total(50)})
	for _, form := range []string{"", "action=approve", "action=approve&version=two", "action=merge&version=2", approve + "&x=%zz"} {
		s.post(id, form).want(400, "This form is damaged")
	}
	s.post(id, approve+"&x="+strings.Repeat("x", 256<<10)).want(413)
	s.post("nonsense", approve).want(404)
	s.post("", approve).want(405)
	s.send(http.MethodDelete, "?review="+id, nil).want(405)
	s.get("?review=" + strings.Repeat("0", 32)).want(404)
	for _, query := range []string{"?state=lost", "?cursor=zz", "?review=" + id + "&cursor=zz"} {
		s.get(query).want(400, "This link is damaged")
	}
	s.wantState(id, occ.ReviewOpen)
}

func TestNoResponseIsCachedOrFramedOrRunsAScript(t *testing.T) {
	s := newShop(t)
	id := s.lose(race{agent: status("shipped"), rival: total(50)})
	for _, r := range []response{s.get(""), s.get("?review=x"), s.get("?review=" + id + "&column=status&side=seen"), s.post(id, approve)} {
		policy := r.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			r.Header().Get("Cache-Control") != "no-store" || r.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("a %d has the headers %v", r.Code, r.Header())
		}
	}
}

func TestNewRefusesAConfigThatWouldLeak(t *testing.T) {
	s := newShop(t)
	anyone := func(*http.Request) (string, error) { return "dana", nil }
	for want, config := range map[string]occreview.Config{
		"Authorize is required":      {},
		`orders has no column "crd"`: {Authorize: anyone, Hide: map[occreview.Table][]string{s.orders: {"crd"}}},
		"is the version of orders":   {Authorize: anyone, Hide: map[occreview.Table][]string{s.orders: {"version"}}},
	} {
		if _, err := occreview.New(s.db, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
