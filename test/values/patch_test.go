package values

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
)

// holds checks the document in a column of row 1.
func (s *service) holds(column, want string) {
	s.Helper()
	got := s.stored(1, column)
	if s.server.Engine == dburl.SQLite {
		got = strings.Trim(got, "'")
	}
	if !reflect.DeepEqual(decode(got), decode(want)) {
		s.Errorf("%s holds %s, want %s", column, got, want)
	}
}

func TestAPatchOfATypedDocumentIsAppliedOrRefused(t *testing.T) {
	const before = `{"theme":"dark","limits":{"a":1},"ledger":7}`
	const refused = ""
	patches := map[string]string{
		`{"theme":"light"}`:            `{"theme":"light","limits":{"a":1},"ledger":7}`,
		`{"Theme":"light"}`:            `{"theme":"light","limits":{"a":1},"ledger":7}`,
		`{"theme":""}`:                 `{"limits":{"a":1},"ledger":7}`,
		`{"summary":""}`:               before,
		`{"limits":{"A":2}}`:           `{"theme":"dark","limits":{"a":1,"A":2},"ledger":7}`,
		`{"abstract":"fine"}`:          refused,
		`{"abstract":""}`:              refused,
		`{"ledger":8}`:                 refused,
		`{"payees":[{"alias":"Ann"}]}`: refused,
		`{"payees":[null]}`:            refused,
		`{"ratio":9007199254740993}`:   refused,
		`{"summary":"\ud800"}`:         refused,

		`{"summary":"a","Summary":"b"}`: refused,
	}
	each(t, func(s *service) {
		for _, front := range s.frontEnds() {
			for patch, want := range patches {
				s.set(1, "typed_document", "'"+before+"'")
				a := front.patch(1, shownRow{"typed_document": json.RawMessage(patch)})
				if want == refused {
					want = before
					if !a.names("typed_document") {
						s.Errorf("%s: %s is answered %s", front.name, patch, a.failure())
					}
				}
				s.holds("typed_document", want)
			}
		}
	})
}

func TestRemovingAMemberThatTheTypeDoesNotHaveIsRefused(t *testing.T) {
	each(t, func(s *service) {
		const before = `{"theme":"dark","limits":{"a":1},"ledger":7}`
		s.set(1, "typed_document", "'"+before+"'")
		for patch, want := range map[string]struct {
			member  string
			refused bool
		}{
			`{"ledger":null}`:       {"ledger", true},
			`{"Theme":null}`:        {"Theme", true},
			`{"summary":null}`:      {"summary", false},
			`{"limits":{"A":null}}`: {"limits/A", false},
		} {
			overHTTP := s.frontEnds()[0].patch(1, shownRow{"typed_document": json.RawMessage(patch)})
			overMCP := s.updateByMCP(1, nil, "typed_document/"+want.member)
			for _, a := range []answer{overHTTP, overMCP} {
				if a.names("typed_document") != want.refused {
					s.Errorf("the removal of %s is answered %s", want.member, a.failure())
				}
			}
			s.holds("typed_document", before)
		}
	})
}

func TestAMemberCanBeClearedBesideAnotherChange(t *testing.T) {
	each(t, func(s *service) {
		s.set(1, "typed_document", `'{"theme":"dark","ratio":1,"ledger":7}'`)
		a := s.updateByMCP(1, shownRow{"typed_document": json.RawMessage(`{"ratio":2}`)}, "typed_document/theme")
		if a.row == nil {
			s.Fatal(a.text)
		}
		s.holds("typed_document", `{"ratio":2,"ledger":7}`)
	})
}

func TestADocumentInATextColumnIsNotCutToItsType(t *testing.T) {
	each(t, func(s *service) {
		for _, front := range s.frontEnds() {
			a := front.patch(1, shownRow{"typed_text": json.RawMessage(strconv.Quote(`{"abstract":"fine"}`))})
			if !a.names("typed_text") {
				s.Errorf("%s: a misspelled member is answered %s", front.name, a.failure())
			}
		}
	})
}

func TestAPatchCannotGiveOnePayeesAccountToAnother(t *testing.T) {
	each(t, func(s *service) {
		const before = `{"payees":[{"name":"Ann","iban":"A-1"}],"ledger":7}`
		bob := shownRow{"typed_document": json.RawMessage(`{"payees":[{"name":"Bob"}]}`)}
		s.set(1, "typed_document", "'"+before+"'")
		for _, front := range s.frontEnds() {
			if a := front.patch(1, bob); !a.names("typed_document") || strings.Contains(a.text, "iban") {
				s.Errorf("%s: the answer is %s", front.name, a.failure())
			}
			s.holds("typed_document", before)
		}

		// To clear a document and send another is to replace it.
		if a := s.updateByMCP(1, bob, "typed_document"); a.row == nil {
			s.Fatal(a.text)
		}
		s.holds("typed_document", `{"payees":[{"name":"Bob"}]}`)
	})
}
