package page

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

// queue opens a review on each of the orders 1 to n, and returns their IDs, oldest first.
func (s *shop) queue(n int) []string {
	s.Helper()
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`(%d, 'Harbour Books', 'paid', 95000, NULL, 'card-0', '{}', 1)`, i+1)
	}
	s.sql("INSERT INTO orders VALUES " + strings.Join(rows, ", "))
	ids := make([]string, n)
	for i := range ids {
		ids[i] = s.held(s.orders.Update(s.Context(), int64(i+1), func(ctx context.Context, o *Order) error {
			occ.AskForApproval(ctx, "A discount of 20% is more than I may give.")
			o.Total = 76000
			return nil
		}, agent))
	}
	return ids
}

func selecting(ids ...string) string { return url.Values{"selected": ids}.Encode() }

func TestTheListSaysWhatIsProposedAndWhetherItIsStale(t *testing.T) {
	each(t, func(s *shop) {
		s.queue(1)
		s.get("").want(200, "total 95000 → 76000 (−19000)").lacks("stale", "cannot be approved")
		s.write(1, status("shipped"))
		s.get("").want(200, "orders 1 stale").lacks("cannot be approved")
		s.write(1, total(96000))
		s.get("").want(200, "stale cannot be approved")

		s.merge(note(strings.Repeat("long ", 100)))
		s.get("").want(200, "Update orders 101: status pending → refunded, total 100 → 0 (−100)", "(+100), note changed", "Delete orders 103").lacks("long long")
	})
}

func TestAReviewThatCannotBeReadDoesNotFailTheList(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	ids := s.queue(2)
	s.sql("UPDATE occ_reviews SET proposal = x'7b' WHERE id = x'" + ids[1] + "'")
	s.get("").want(200, "open 2", "No summary", "total 95000 → 76000")
}

func TestEachTabCountsWhatItsFilterMatches(t *testing.T) {
	each(t, func(s *shop) {
		ids := s.queue(3)
		s.ensure(101)
		s.refund(s.Context(), 101)
		s.accepts(ids[0], "action=reject&reason=No")
		s.get("").want(200, "open 3 approved 0 sent back 0 rejected 1 superseded 0 expired 0")
		s.get("?rule=refund").want(200, "open 1 approved 0 sent back 0 rejected 0", "orders 101").lacks("<bdi>2<")
		s.get("?order=oldest").want(200, "Show newest first Update orders 2 ")
	})
}

func TestAReviewNamesTheOthersThatWaitOnItsRows(t *testing.T) {
	each(t, func(s *shop) {
		work := s.merge()
		s.ensure(106)
		onRead, closed, apart := s.refund(s.Context(), 104), s.refund(s.Context(), 101), s.refund(s.Context(), 106)
		s.accepts(closed, "action=reject&reason=No")
		s.get("?review="+work+"&actor=nobody").want(200, "Also waiting on these rows Update orders 104 by agent-b").lacks(closed, apart)
		s.get("?review="+onRead).want(200, "Also waiting on this row Work on orders 101")
		s.get("?review=" + apart).lacks("Also waiting")
	})
}

func TestTheNextReviewFollowsTheListAcrossPagesAndStartsOver(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	ids := s.queue(27)
	for order, want := range map[string][]string{
		"":       {ids[2], ids[1], ids[0], ids[26]},
		"oldest": {ids[24], ids[25], ids[26], ids[0]},
	} {
		link := "?order=" + order + "&review=" + want[0]
		for _, id := range want[1:] {
			link = s.get(link).link("Next open review")
			if !strings.Contains(link, "review="+id) {
				t.Fatalf("in order %q, the link is %s, want one to %s", order, link, id)
			}
		}
	}
	s.get("?state=rejected&review=" + ids[0]).lacks("Next open review")
}

func TestBulkRejectionReportsEachReviewThatItCouldNotReject(t *testing.T) {
	each(t, func(s *shop) {
		ids := s.queue(4)
		missing := strings.Repeat("0", 32)
		s.must(s.db.Reject(s.Context(), ids[0], "eli", "First"))
		s.submitBulk("action=reject&reason=Too+much&"+selecting(ids[0], ids[1], ids[1], ids[2], missing)).want(200,
			"2 reviews rejected, and 2 not", "Update orders 1: it was already closed", missing+": there is no such review", "open 1")
		for i, note := range []string{"First", "Too much", "Too much"} {
			if r := s.wantState(ids[i], occ.ReviewRejected); r.Note != note {
				s.Errorf("the note of review %d is %q", i, r.Note)
			}
		}
		s.submitBulk("action=send-back&reason=Again&"+selecting(ids[3])).want(200, "1 review sent back", "Nothing is waiting").lacks(`role="alert"`)
		s.wantState(ids[3], occ.ReviewSentBack)
	})
}

func TestARefusedBulkFormChangesNothingAndKeepsWhatWasEntered(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	ids := s.queue(26)
	for form, want := range map[string]string{
		"action=reject&reason=No":                             "No review is selected",
		"action=reject&reason=No&" + selecting(ids...):        "Too many are selected",
		"action=reject&reason=No&" + selecting(ids[0], "<b>"): "This form is damaged",
		"action=approve&reason=No&" + selecting(ids[0]):       "This form is damaged",
		"action=reject&reason=+&" + selecting(ids[0]):         "needs a reason",
	} {
		s.submitBulk(form).want(200, want, "open 26")
	}
	form := "action=reject&reason=Too+much&" + selecting(ids[25])
	s.send(http.MethodPost, "?bulk=1", strings.NewReader(form), "Sec-Fetch-Site", "cross-site").want(403)

	s.sql("CREATE TRIGGER outage BEFORE UPDATE ON occ_reviews BEGIN SELECT RAISE(ABORT, 'not now'); END")
	page := s.submitBulk(form).want(200, "0 reviews rejected, and 1 not", "orders 26: that did not work", "Too much", "open 26")
	if n := strings.Count(page.Body.String(), " checked>"); n != 1 {
		t.Errorf("%d reviews are still selected", n)
	}
}

func TestCountsSummariesNeighboursAndBulkFormsStayWithinATenant(t *testing.T) {
	check := func(s *shop, separate func(*shop)) {
		acme, zenith := s.tenants(separate)
		theirs, ours := s.refund(acme, 101), s.refund(zenith, 201)
		s.refund(acme, 101)
		s.mount(occreview.Config{Tenant: tenantHeader})
		s.send(http.MethodGet, "", nil, "Tenant", "zenith").want(200, "open 1 ").lacks(theirs)
		s.send(http.MethodGet, "?review="+ours, nil, "Tenant", "zenith").want(200).lacks("Next open review", "Also waiting")
		s.send(http.MethodGet, "?review="+theirs, nil, "Tenant", "acme").want(200, "Next open review", "Also waiting")
		s.submitBulk("action=reject&reason=No&"+selecting(theirs), "Tenant", "zenith").want(200, "there is no such review").lacks("<bdi>101<")
		s.submit(theirs, "action=send-back&reason=No", "Tenant", "zenith").want(404)
		s.submit(theirs, "action=preview&input.Cents=1", "Tenant", "zenith").want(404)
		s.send(http.MethodGet, "", nil, "Tenant", "acme").want(200, "open 2 ")
	}
	each(t, func(s *shop) { check(s, byColumn) })
	for name, separate := range map[string]func(*shop){"row security": byRowSecurity, "schemas": bySchema} {
		t.Run(name, func(t *testing.T) { check(newShop(t, dbtest.Postgres), separate) })
	}
}

func TestManyRefusalsNeverFillABrowsersHeaders(t *testing.T) {
	s := newShop(t, dbtest.SQLite)
	id := s.queue(1)[0]
	jar, err := cookiejar.New(nil)
	s.must(err)
	site := &url.URL{Scheme: "http", Host: "shop.example", Path: "/reviews"}
	post := func(form string) {
		var sent []string
		for _, cookie := range jar.Cookies(site) {
			sent = append(sent, cookie.String())
		}
		cookies := strings.Join(sent, "; ")
		posted := s.post(id, form, "Cookie", cookies).Result()
		var header strings.Builder
		s.must(posted.Header.Write(&header))
		if len(cookies) > 5500 || header.Len() > 4000 {
			t.Fatalf("the browser sent %d bytes of cookies, and got %d of headers", len(cookies), header.Len())
		}
		jar.SetCookies(site, posted.Cookies())
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 1, 1, 1, 1, 1, 1, 9000, 9000, 2000, 2000, 2000, 9000} {
		var draft strings.Builder
		for draft.Len() < size {
			fmt.Fprint(&draft, random.Uint64())
		}
		post("action=approve&reason=" + draft.String())
	}
	post("action=reject&reason=No")
	if left := jar.Cookies(site); len(left) > 0 {
		t.Errorf("%d cookies outlive their review", len(left))
	}
}
