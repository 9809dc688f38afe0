package page

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

func TestApprovalWritesTheProposalAndNamesTheReviewer(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: status("shipped"), rival: total(50), reason: "It is paid for."})
		s.get("?review="+id).want(200, "Update orders 101", "agent-b (m-2026-11)", "It is paid for.", "billing updated it", "total 100 → 50")

		s.accepts(id, s.approval(2))
		s.refuses(id, s.approval(2), "You have already approved this")
		if o := s.order(); o.Status != "shipped" || o.Total != 50 || o.Version != s.version(101, 3) {
			s.Errorf("the order is %+v", o)
		}
		s.get("?review="+id).want(200, "Approved by dana", "updated it, approved by dana").lacks("<form")
	})
}

func TestEachMovedColumnNeedsItsOwnConsent(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{
			agent: func(o *Order) { o.Customer, o.Status = "Quay Books", "shipped" },
			rival: func(o *Order) { o.Customer, o.Status = "Pier Books", "held" },
		})
		for _, ticked := range []string{"", "&overwrite=customer", "&overwrite=status&unseen=customer"} {
			s.refuses(id, s.approval(2)+ticked, "Not approved yet", "Overwrite customer", "Overwrite status")
		}
		s.wantState(id, occ.ReviewOpen)
		s.accepts(id, s.approval(2)+"&overwrite=customer&overwrite=status")
		if o := s.order(); o.Customer != "Quay Books" || o.Status != "shipped" {
			s.Errorf("the order is %+v", o)
		}
	})
}

func TestAReviewThatWouldOverwriteANumberSaysSoAndCanOnlyBeRejected(t *testing.T) {
	each(t, func(s *shop) {
		for why, r := range map[string]race{
			"the proposal writes a number": {id: 101, agent: total(90), rival: total(50)},
			"the proposal deletes the row": {id: 102, deletes: true, rival: total(50)},
		} {
			id := s.lose(r)
			s.get("?review="+id).want(200, "This can no longer be approved", "A number has changed", why, "conflict").
				lacks(`id="approve"`, `type="checkbox"`)
			s.refuses(id, s.approvalOf(r.id, 2)+"&overwrite=total", "Not approved", "Nothing was written", "A number has changed")
			s.wantState(id, occ.ReviewOpen)
			s.accepts(id, "action=reject&reason=Stale")
		}
		if o := s.order(); o.Total != 50 {
			s.Errorf("the total is %d", o.Total)
		}
	})
}

func TestAReviewOfAGuardThatWasTouchedSaysSo(t *testing.T) {
	each(t, func(s *shop) {
		s.ensure(101)
		id := s.refund(s.Context(), 101)
		_, err := s.db.Work(s.Context(), func(ctx context.Context, w *occ.Work) error {
			_, err := s.orders.In(w).Touch(ctx, 101)
			return err
		})
		s.must(err)
		s.refuses(id, s.approval(2), "This can no longer be approved", "The rows that belong to this one").lacks(`id="approve"`)
	})
}

func TestChangesToOtherMembersOfADocumentAreMergedWithNothingToConfirm(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{
			agent: func(o *Order) { o.Shipping = `{"carrier":"courier","days":5}` },
			rival: func(o *Order) { o.Shipping = `{"carrier":"post","days":2}` },
		})
		s.get("?review="+id).want(200, "merged").lacks("conflict", `type="checkbox"`)
		s.accepts(id, s.approval(2))
		if got := strings.ReplaceAll(s.order().Shipping, " ", ""); !strings.Contains(got, `"courier"`) || !strings.Contains(got, `"days":2`) {
			s.Errorf("the document is %s", got)
		}
	})
}

func TestAnApprovalOfAnOlderVersionShowsTheNewStateAndWritesNothing(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: total(90), rival: total(50)})
		s.write(101, total(7777))
		s.refuses(id, s.approval(2)+"&overwrite=total", "The row changed while you were looking", "Now7777", s.shown(3)).lacks(" checked")
		if o := s.order(); o.Total != 7777 {
			s.Errorf("the total is %d", o.Total)
		}
	})
}

func TestAProposalToDeleteCanBeApproved(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{deletes: true, rival: status("held")})
		s.refuses(id, s.approval(2), "Delete orders 101", "Discard status")
		s.accepts(id, s.approval(2)+"&overwrite=status")
		if _, err := s.orders.Get(s.Context(), 101); !errors.Is(err, occ.ErrNotFound) {
			s.Errorf("the order is still there: %v", err)
		}
		s.get("?review="+id).want(200, "deleted it, approved by dana")
	})
}

func TestAReviewOfADeletedRowCanOnlyBeRejected(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: total(90), rival: status("held")})
		s.sql("DELETE FROM orders")
		s.get("?review="+id).want(200, "The row has been deleted", "Written outside occ").lacks(`id="approve"`)
		s.refuses(id, "action=approve&version=0")
		s.accepts(id, "action=reject&reason=gone")
	})
}

func TestAReviewOfAnUndefinedTableCanOnlyBeRejected(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: total(90), rival: status("held")})
		s.db = s.open()
		s.mount(occreview.Config{})
		s.get("?review="+id).want(200, "The proposal cannot be read").lacks(`id="approve"`)
		if !strings.Contains(s.log.String(), "construct the table first") {
			s.Errorf("the log is %q", s.log.String())
		}
		s.refuses(id, s.approval(2), "Nothing was written")
		s.accepts(id, "action=reject&reason=old")
	})
}

func TestARefusedApprovalSaysWhyAndLeavesTheReviewOpen(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: total(90), rival: status("cancelled")})
		s.refuses(id, s.approval(2), "cancelled is final: the order on card-0 has been cancelled")
		s.wantState(id, occ.ReviewOpen)

		id = s.lose(race{id: 102, agent: total(-1), rival: status("held")})
		s.refuses(id, s.approvalOf(102, 2), "This cannot be stored")
		s.wantState(id, occ.ReviewOpen)
	})
}

func TestRejectionNeedsAReasonAndKeepsIt(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: total(90), rival: total(50)})
		for _, blank := range []string{"", " \r\n", "\u200b", "\u00a0\ufeff\u3164\u2800\ufe0f"} {
			s.refuses(id, "action=reject&reason="+url.QueryEscape(blank), "needs a reason")
		}
		long := strings.Repeat("x", 4097)
		s.refuses(id, "action=reject&reason="+long, long)

		s.accepts(id, "action=reject&reason=Stale.%0D%0AAsk+again.")
		if r := s.wantState(id, occ.ReviewRejected); r.Reviewer != "dana" || r.Note != "Stale.\nAsk again." {
			s.Errorf("closed by %q with %q", r.Reviewer, r.Note)
		}
		s.refuses(id, s.approval(2)+"&overwrite=total", "You have already rejected this", "Rejected by dana")
		s.mount(occreview.Config{Authorize: func(*http.Request) (string, error) { return "eli", nil }})
		for _, form := range []string{s.approval(2) + "&overwrite=total", "action=reject&reason=No", "action=reject"} {
			s.refuses(id, form, "already closed", "Your answer changed nothing", "Rejected by dana")
		}
		if o := s.order(); o.Total != 50 {
			s.Errorf("the total is %d", o.Total)
		}
	})
}

func TestADraftReachesOnlyItsAuthorOnItsReviewOnAnyReplica(t *testing.T) {
	each(t, func(s *shop) {
		id, other := s.lose(race{agent: status("paid"), rival: status("held")}), s.lose(race{id: 102, agent: status("paid"), rival: status("held")})
		posted := s.post(id, s.approval(2)+"&reason=Second+thoughts").want(303)
		to := posted.Header().Get("Location")
		cookie, _, _ := strings.Cut(posted.Header().Get("Set-Cookie"), ";")
		if strings.Contains(to, "thoughts") {
			s.Errorf("the draft is in the URL %s", to)
		}
		s.mount(occreview.Config{})
		s.send(http.MethodGet, to, nil, "Cookie", cookie).want(200, "Not approved yet", "Second thoughts")
		s.send(http.MethodGet, to, nil, "Cookie", cookie[:len(cookie)/2]).want(200, "Not approved yet").lacks("thoughts")
		s.send(http.MethodGet, strings.Replace(to, id, other, 1), nil, "Cookie", cookie).want(200).lacks("thoughts")
		s.mount(occreview.Config{Authorize: func(*http.Request) (string, error) { return "eli", nil }})
		s.send(http.MethodGet, to, nil, "Cookie", cookie).want(200).lacks("thoughts")

		s.accepts(id, s.approval(2)+"&overwrite=status")
		s.get(to).want(200, "Approved by eli").lacks("Not approved yet")
	})
}

func TestAReviewWhoseRequestCommittedCannotBeApproved(t *testing.T) {
	each(t, func(s *shop) {
		key := occ.Idempotent("k", "request")
		id := s.lose(race{agent: total(90), rival: status("held"), options: []occ.Option{key}})
		_, err := s.orders.Update(s.Context(), 101, func(_ context.Context, o *Order) error {
			o.Total = 80
			return nil
		}, key, occ.As(occ.Actor{ID: "agent-b"}))
		s.must(err)
		s.refuses(id, s.approval(3)+"&overwrite=total", "No longer needed")
	})
}

func TestOnlyAnAuthorizedReviewerGetsAnything(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: status("shipped"), rival: total(50)})
		for _, authorize := range []func(*http.Request) (string, error){
			func(*http.Request) (string, error) { return "dana", errors.New("token t-1 has expired") },
			func(*http.Request) (string, error) { return "", nil },
		} {
			s.mount(occreview.Config{Authorize: authorize})
			for _, query := range []string{"", "?review=" + id, "?review=" + id + "&column=status&side=proposed"} {
				s.get(query).want(403).lacks("orders", "shipped", "t-1")
			}
			s.post(id, s.approval(2)).want(403)
		}
		s.wantState(id, occ.ReviewOpen)
	})
}

func TestAPostFromAnotherSiteIsRefused(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: status("shipped"), rival: total(50)})
		s.post(id, s.approval(2), "Sec-Fetch-Site", "cross-site").want(403, "another site")
		s.post(id, s.approval(2), "Sec-Fetch-Site", "same-site").want(403)
		s.post(id, s.approval(2), "Origin", "https://other.example").want(403)
		s.get("?review=" + id + "&" + s.approval(2)).want(200)
		s.wantState(id, occ.ReviewOpen)
		s.accepts(id, s.approval(2), "Sec-Fetch-Site", "same-origin")
	})
}

func TestBadRequestsChangeNothing(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: status("shipped"), rival: total(50)})
		for _, form := range []string{"", "action=approve", "action=approve&version=two", "action=approve&version=2.2", "action=merge&version=2", s.approval(2) + "&x=%zz"} {
			s.refuses(id, form, "This form is damaged")
		}
		s.refuses(id, s.approval(2)+"&x="+strings.Repeat("x", 256<<10), "too large")
		s.submit("nonsense", s.approval(2)).want(404)
		s.post("", s.approval(2)).want(405)
		s.send(http.MethodDelete, "?review="+id, nil).want(405)
		s.get("?review=" + strings.Repeat("0", 32)).want(404)
		for _, query := range []string{"?state=lost", "?cursor=zz", "?review=" + id + "&older=zz"} {
			s.get(query).want(400, "This link is damaged")
		}
		s.wantState(id, occ.ReviewOpen)
	})
}

func TestNoResponseIsCachedOrFramedOrRunsAScript(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: status("shipped"), rival: total(50)})
		for _, r := range []response{s.get(""), s.get("?review=x"), s.get("?review=" + id + "&column=status&side=seen"), s.post(id, s.approval(2))} {
			policy := r.Header().Get("Content-Security-Policy")
			if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "frame-ancestors 'none'") ||
				r.Header().Get("Cache-Control") != "no-store" || r.Header().Get("X-Content-Type-Options") != "nosniff" {
				s.Errorf("a %d has the headers %v", r.Code, r.Header())
			}
		}
	})
}

func TestNewRefusesAConfigThatWouldLeak(t *testing.T) {
	each(t, func(s *shop) {
		anyone := func(*http.Request) (string, error) { return "dana", nil }
		for want, config := range map[string]occreview.Config{
			"Authenticate is required":   {},
			`orders has no column "crd"`: {Authorize: anyone, Hide: map[occreview.Table][]string{s.orders: {"crd"}}},
			"is the version of orders":   {Authorize: anyone, Hide: map[occreview.Table][]string{s.orders: {"version"}}},
		} {
			if _, err := occreview.New(s.db, config); err == nil || !strings.Contains(err.Error(), want) {
				s.Errorf("got %v, want %q", err, want)
			}
		}
	})
}
