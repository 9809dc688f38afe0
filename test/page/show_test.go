package page

import (
	"fmt"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occreview"
)

func TestTheListIsPagedAndFiltered(t *testing.T) {
	each(t, func(s *shop) {
		s.get("").want(200, "Nothing is waiting")
		var last string
		for i := range int64(28) {
			last = s.lose(race{id: 200 + i, agent: total(1), rival: total(2), options: []occ.Option{occ.As(occ.Actor{ID: fmt.Sprint("a&b ", min(i, 1))})}})
		}
		s.accepts(last, "action=reject&reason=Too+late")

		first := s.get("?table=orders&actor=a%26b+1").want(200, "orders 226", "orders 202").lacks("?review="+last, "<bdi>201<")
		s.get(first.link("Older")).want(200, "orders 201", "Newest").lacks("<bdi>202<", "<bdi>200<", "Older")
		s.get(first.link("rejected")).want(200, "orders 227", "rejected by dana", "Too late")
		s.get("?table=invoices").want(400)
		s.sql("CREATE TABLE invoices (id INTEGER PRIMARY KEY)")
		s.get("?table=invoices").want(200, "No open review matches")
	})
}

func TestTheWholeHistoryCanBeReached(t *testing.T) {
	each(t, func(s *shop) {
		for i := range int64(105) {
			s.write(101, total(1000+i))
		}
		id := s.lose(race{agent: status("shipped"), rival: total(50)})
		first := s.get("?review="+id).want(200, "Since the agent read the row", "total 1104 → 50", "Earlier", "total 1005 → 1006")
		if n := strings.Count(first.Body.String(), ">"+s.shown(107)+"</span> ·"); n != 1 {
			s.Errorf("the rival's write is listed %d times", n)
		}
		s.get(first.link("Older")).want(200, "total 1004 → 1005", "checkout created it")
	})
}

func TestAVersionFromAClockIsShownByItsEnd(t *testing.T) {
	each(t, func(s *shop) {
		s.ensure(101)
		s.sql("UPDATE orders SET version = 4798792555007125") // which is ahead of any clock
		id := s.lose(race{agent: status("shipped"), rival: total(50)})
		s.accepts(id, s.get("?review="+id).want(200, "Agent saw version …007125", "Now version …007126").ticked())
	})
}

func TestTheReviewerIsToldOfAnOverride(t *testing.T) {
	each(t, func(s *shop) {
		s.get("?review=" + s.lose(race{agent: total(1), rival: total(2)})).want(200).lacks("override")
		id := s.lose(race{agent: total(3), rival: total(4), options: []occ.Option{occ.Override("The owner has left.")}})
		s.get("?review="+id).want(200, "This is an override", "The owner has left.")
	})
}

func TestAHiddenColumnShowsNowhere(t *testing.T) {
	each(t, func(s *shop) {
		s.write(101, card("card-1"))
		id := s.lose(race{
			agent: card("card-2"), rival: card("card-3"), reason: "card-1 has expired",
			options: []occ.Option{occ.Idempotent("replace card-1", nil)},
		})
		s.get("").want(200, "orders 101").lacks("card-")
		s.get("?review="+id).want(200, "reason is withheld", "Write card unseen", "Overwrite card").lacks("card-")
		for _, side := range []string{"seen", "proposed", "current"} {
			s.get("?review=" + id + "&column=card&side=" + side).want(404).lacks("card-")
		}
		s.refuses(id, s.approval(3)+"&overwrite=card").lacks("card-")
		s.accepts(id, s.approval(3)+"&overwrite=card&unseen=card")
		if got := s.order().Card; got != "card-2" {
			s.Errorf("the card is %q", got)
		}
		s.get("?review="+id).want(200, "approved by dana").lacks("card-")

		id = s.lose(race{agent: total(1), rival: status("cancelled"), reason: "A discount."})
		s.refuses(id, s.approval(5), "cancelled is final").lacks("card-", "A discount.")
		s.mount(occreview.Config{Hide: map[occreview.Table][]string{s.orders: {"card"}}, ShowReasons: true})
		s.refuses(id, s.approval(5), "has been cancelled", "A discount.")
	}, "card")
}

func TestAHiddenColumnDoesNotShowUnderAnOlderName(t *testing.T) {
	each(t, func(s *shop) {
		id := s.lose(race{agent: total(1), rival: card("card-1")})
		s.sql(`UPDATE occ_audit SET changed = replace(changed, '"card"', '"pan"'),
		changed_values = replace(changed_values, '"card"', '"pan"')`)
		s.get("?review="+id).want(200, "pan hidden").lacks("card-")
	}, "card")
}

func TestAHiddenKeyShowsNowhere(t *testing.T) {
	each(t, func(s *shop) {
		const key = "987654321987"
		id := s.lose(race{id: 987654321987, agent: total(-1), rival: status("held")})
		s.get("").want(200, "key hidden").lacks(key)
		s.get("?review="+id).want(200, "key hidden", "checkout created it").lacks(key)
		s.refuses(id, s.approvalOf(987654321987, 1)).lacks(key)
		s.refuses(id, s.approvalOf(987654321987, 2)).lacks(key)
		s.accepts(id, "action=reject&reason=no")
		s.get("?state=rejected").want(200, "key hidden").lacks(key)
	}, "id")
}

func TestValuesAreToldApart(t *testing.T) {
	each(t, func(s *shop) {
		id := int64(200)
		for name, c := range map[string]struct {
			change func(*Order)
			want   string
		}{
			"NULL and empty":    {note(""), "Agent sawNULL Proposedempty"},
			"a large integer":   {total(1<<53 + 1), "Proposed9007199254740993"},
			"a bidi override":   {status("paid\u202e001"), "ProposedpaidU+202E001"},
			"a zero-width one":  {status("pend\u200bing"), "ProposedpendU+200Bing"},
			"a tag character":   {note("ok\U000e0041"), "ProposedokU+E0041"},
			"a blank letter":    {status("\u3164"), "ProposedU+3164"},
			"a trailing space":  {status("pending "), "Proposedpending␣"},
			"bytes not UTF-8":   {status("a\xffb"), "Proposeda0xFFb"},
			"a document":        {func(o *Order) { o.Shipping = `{"to":"A & B"}` }, `Proposed{ "to": "A & B" }`},
			"a string document": {func(o *Order) { o.Shipping = `"1"` }, `Proposed"1"`},
			"only white space":  {func(o *Order) { o.Shipping += " " }, "Write shipping unseen"},
		} {
			if name == "bytes not UTF-8" && s.engine != dburl.SQLite {
				continue // no other engine would store them
			}
			id++
			s.get("?review="+s.lose(race{id: id, agent: c.change, rival: card("c")})).want(200, c.want).lacks("\u202e", "\u200b")
		}
	})
}

func TestAChangeDeepInALargeValueIsShown(t *testing.T) {
	each(t, func(s *shop) {
		filler := strings.Repeat("lorem ipsum ", 20_000)
		s.write(101, note(filler+"pay 100 "+filler))
		id := s.lose(race{agent: note(filler + "pay 900 " + filler), rival: total(50)})
		page := s.get("?review="+id).want(200, "pay 900", "unchanged characters").lacks(`name="unseen"`)
		if body := page.Body.String(); len(body) > 40<<10 || !strings.Contains(body, "<mark>900</mark>") {
			s.Errorf("the page has %d bytes, or does not mark the change", len(body))
		}
	})
}

func TestAChangeTooLongToShowNeedsConsentAndCanBeDownloaded(t *testing.T) {
	each(t, func(s *shop) {
		long := strings.Repeat("<b>é", 1<<17) + "the end"
		id := s.lose(race{agent: note(long), rival: total(50)})
		page := s.refuses(id, s.approval(2), "more characters", "too long to show").lacks("the end")
		if page.Body.Len() > 40<<10 {
			s.Errorf("the page has %d bytes", page.Body.Len())
		}
		file := s.get(page.link("Download it all"))
		if file.Body.String() != long || !strings.HasPrefix(file.Header().Get("Content-Type"), "text/plain") {
			s.Errorf("the download has %d bytes, and the headers %v", file.Body.Len(), file.Header())
		}
		s.accepts(id, s.approval(2)+"&unseen=note")
	})
}
