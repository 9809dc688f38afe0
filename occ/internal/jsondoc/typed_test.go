package jsondoc_test

import (
	"bytes"
	"cmp"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// A team is a document whose type does not have the member "u".
type team struct {
	ID      int               `json:"id,omitempty"`
	Lead    *person           `json:"lead,omitempty"`
	People  []person          `json:"people,omitempty"`
	Former  []person          `json:"former,omitempty"`
	Roles   map[string]person `json:"roles,omitempty"`
	Pair    [2]person         `json:"pair,omitzero"`
	Scores  [2]int            `json:"scores,omitzero"`
	Since   time.Time         `json:"since,omitzero"`
	Ignored string            `json:"-"`
}

type person struct {
	ID    int       `json:"id,omitempty"`
	Name  string    `json:"name,omitempty"`
	Score float64   `json:"score,omitempty"`
	Born  time.Time `json:"born,omitzero"`
	Boss  *person   `json:"boss,omitempty"`
}

// A roster sorts what it reads.
type roster []person

func (r roster) Value() (driver.Value, error) { return json.Marshal([]person(r)) }

func (r *roster) Scan(src any) error {
	err := json.Unmarshal(fmt.Appendf(nil, "%s", src), (*[]person)(r))
	slices.SortFunc(*r, func(a, b person) int { return cmp.Compare(a.ID, b.ID) })
	return err
}

// A validTeam refuses a document with no id.
type validTeam struct{ team }

func (v validTeam) Value() (driver.Value, error) { return json.Marshal(v.team) }

func (v *validTeam) Scan(src any) error {
	if err := json.Unmarshal(fmt.Appendf(nil, "%s", src), &v.team); err != nil || v.ID != 0 {
		return err
	}
	return errors.New("no id")
}

// A strictTeam refuses members that it does not have.
type strictTeam struct{ team }

func (s *strictTeam) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(&s.team)
}

// A renamed reads "heading" as well as "title", and writes only "title".
type renamed struct {
	Title string `json:"title"`
}

func (r *renamed) UnmarshalJSON(text []byte) error {
	var both struct{ Title, Heading string }
	err := json.Unmarshal(text, &both)
	r.Title = cmp.Or(both.Title, both.Heading)
	return err
}

const ambiguous = "refused"

// merge returns what is stored once a decision has edited a document, or ambiguous. It
// checks that a table which is wired by hand would come to the same.
func merge[T any](t *testing.T, stored string, edit func(*T)) string {
	t.Helper()
	base, err1 := govalue.FromJSON(doc(stored), reflect.TypeFor[T]())
	ours, err2 := govalue.FromJSON(doc(stored), reflect.TypeFor[T]())
	if err := cmp.Or(err1, err2); err != nil {
		t.Fatal(err)
	}
	edit(ours.Addr().Interface().(*T))
	written, _, _ := jsondoc.Text(ours)

	merged, err := jsondoc.Merge(doc(stored), base, base, ours)
	_, errByHand := jsondoc.Restore(doc(stored), written, ours.Type())
	if !errors.Is(errByHand, err) {
		t.Errorf("%s: Merge gives the error %v, and Restore %v", stored, err, errByHand)
	}
	if errors.Is(err, jsondoc.ErrAmbiguous) {
		return ambiguous
	}
	return string(merged)
}

func TestWhatATypeDoesNotKeepStaysWithItsOwnerOrTheChangeIsRefused(t *testing.T) {
	const ann, bob = `{"name":"Ann","u":1}`, `{"name":"Bob","u":2}`
	rename := func(d *team) { d.People[0].Name = "Cy" }
	for name, c := range map[string]struct {
		stored string
		edit   func(*team)
		want   string
	}{
		"one is edited or replaced":    {`{"people":[` + ann + `,` + bob + `]}`, rename, ambiguous},
		"one of two twins is edited":   {`{"people":[` + ann + `,{"name":"Ann","u":2}]}`, rename, ambiguous},
		"the unknown member is deeper": {`{"people":[{"name":"Ann","boss":` + bob + `}]}`, rename, ambiguous},
		"the unknown member is empty":  {`{"people":[{"name":"Ann","u":false}]}`, rename, ambiguous},
		"a number would be rounded":    {`{"people":[{"name":"Ann","score":9007199254740993}]}`, rename, ambiguous},
		"two have one id":              {`{"people":[{"id":1,"name":"Ann","u":1},{"id":1,"name":"Bob","u":2}]}`, rename, ambiguous},
		"one is given an id":           {`{"people":[` + ann + `]}`, func(d *team) { d.People[0].ID = 7 }, ambiguous},
		"all are edited": {
			`{"people":[` + ann + `,` + bob + `]}`, func(d *team) { d.People[0].Score, d.People[1].Score = 1, 1 }, ambiguous,
		},
		"the type has only respelled": {
			`{"people":[{"NAME":"Ann","score":0,"boss":null,"born":"2001-02-03T04:05:06+00:00"}]}`, rename,
			`{"people":[{"name":"Cy","born":"2001-02-03T04:05:06Z"}]}`,
		},
		"one with an id is edited": {`{"people":[{"id":1,"name":"Ann","u":1}]}`, rename, `{"people":[{"id":1,"name":"Cy","u":1}]}`},
		"one with an id is replaced": {
			`{"people":[{"id":1,"name":"Ann","u":1}]}`, func(d *team) { d.People[0] = person{Name: "Cy"} }, `{"people":[{"name":"Cy"}]}`,
		},
		"another becomes a twin": {
			`{"people":[{"name":"Al"},` + ann + `]}`, func(d *team) { d.People[0].Name = "Ann" }, `{"people":[{"name":"Ann"},` + ann + `]}`,
		},
		"nested values both rise": {
			`{"people":[{"id":1,"boss":{"score":1,"u":1}},{"id":2,"boss":{"score":2,"u":2}}]}`,
			func(d *team) { d.People[0].Boss.Score++; d.People[1].Boss.Score++ },
			`{"people":[{"id":1,"boss":{"score":2,"u":1}},{"id":2,"boss":{"score":3,"u":2}}]}`,
		},
		"the type cuts an array": {`{"scores":[1,2,3]}`, func(d *team) { d.Scores[0] = 9 }, ambiguous},
		"the type pads an array": {`{"pair":[` + ann + `]}`, func(d *team) { d.Pair[1].Name = "Bob" }, ambiguous},

		"a member is edited":       {`{"lead":` + ann + `}`, func(d *team) { d.Lead.Score = 1 }, `{"lead":{"name":"Ann","u":1,"score":1}}`},
		"a member gets another id": {`{"lead":{"id":1,"u":1}}`, func(d *team) { d.Lead.ID = 2 }, `{"lead":{"id":2}}`},
		"the whole gets another":   {`{"id":1,"u":1}`, func(d *team) { d.ID = 2 }, ambiguous},
		"a key is renamed":         {`{"roles":{"a":` + ann + `}}`, func(d *team) { d.Roles = map[string]person{"b": d.Roles["a"]} }, ambiguous},
		"an element takes a place": {
			`{"lead":` + ann + `,"people":[{"name":"Cy"}]}`, func(d *team) { d.Lead, d.People = &d.People[0], nil }, ambiguous,
		},
		"a member makes way": {
			`{"lead":` + ann + `}`, func(d *team) { d.Former, d.Lead = []person{*d.Lead}, &person{Name: "Cy"} }, ambiguous,
		},
		"one is edited and moved": {
			`{"people":[{"id":1,"u":1}]}`, func(d *team) { d.Former, d.People = []person{{ID: 1, Name: "Cy"}}, nil }, ambiguous,
		},
		"one with nothing unknown moves": {
			`{"people":[{"id":1}],"u":1}`, func(d *team) { d.Former, d.People = d.People, nil }, `{"u":1,"former":[{"id":1}]}`,
		},
	} {
		if got := merge(t, c.stored, c.edit); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestATypeWithItsOwnMethodsIsAskedWhatItKeeps(t *testing.T) {
	rename := func(d *validTeam) { d.People[0].Name = "Cy" }
	for name, c := range map[string]struct{ got, want string }{
		"it validates, and has all": {merge(t, `{"id":1,"people":[{"name":"Ann","score":0}]}`, rename), `{"id":1,"people":[{"name":"Cy"}]}`},
		"it validates, and lacks":   {merge(t, `{"id":1,"people":[{"name":"Ann","u":0}]}`, rename), ambiguous},
		"it sorts, and has all":     {merge(t, `[{"id":2},{"id":1}]`, func(r *roster) { (*r)[0].Name = "Cy" }), `[{"id":1,"name":"Cy"},{"id":2}]`},
		"it sorts, and lacks":       {merge(t, `[{"id":2,"u":2},{"id":1,"u":1}]`, func(r *roster) { (*r)[0].Name = "Cy" }), ambiguous},
		"it renames":                {merge(t, `{"heading":"old"}`, func(r *renamed) { r.Title = "" }), `{"title":""}`},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", name, c.got, c.want)
		}
	}
}

// Each stored person has a name of their own, and the same text in the unknown member "u".
func TestNoEditOfAnArrayGivesAnUnknownMemberToAnother(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	merged := 0
	for range 500 {
		var stored []string
		for i := range 1 + random.IntN(4) {
			stored = append(stored, fmt.Sprintf(`{"id":%d,"name":"p%d","u":"p%[2]d"}`, random.IntN(2)*(i+1), i))
		}
		got := merge(t, `{"people":[`+strings.Join(stored, ",")+`]}`, func(d *team) {
			for range 1 + random.IntN(3) {
				i, j := random.IntN(len(d.People)), random.IntN(len(d.People))
				switch random.IntN(5) {
				case 0:
					d.People[i], d.People[j] = d.People[j], d.People[i]
				case 1:
					d.People[i] = person{Name: "new"}
				case 2:
					d.People[i].Score++
				case 3:
					d.People = slices.Insert(d.People, i, person{Name: "new"})
				default:
					d.People = slices.Delete(d.People, max(i, 1), i+1)
				}
			}
		})
		if got == ambiguous {
			continue
		}
		merged++
		var all struct{ People []struct{ Name, U string } }
		if err := json.Unmarshal(doc(got), &all); err != nil {
			t.Fatal(err)
		}
		for _, p := range all.People {
			if cmp.Or(p.U, "new") != p.Name {
				t.Fatalf("%s became %s", stored, got)
			}
		}
	}
	if merged < 250 {
		t.Errorf("only %d of 500 changes were merged", merged)
	}
}

func TestAPathIsFollowedOnlyWhereItsTypeCanShowIt(t *testing.T) {
	const missing = "missing"
	ofTeam := map[string]string{
		"/id": "/id", "/ID": "/ID", "/since": "/since", "/lead/boss/born": "/lead/boss/born", "/roles/any/name": "/roles/any/name",
		"/people/0/u": "/people", "/pair": "/pair",
		"/u": missing, "/": missing, "/Ignored": missing, "/id/u": missing, "/lead/u": missing, "/roles/any/u": missing, "/since/u": missing,
	}
	for typ, paths := range map[reflect.Type]map[string]string{
		reflect.TypeFor[team]():            ofTeam,
		reflect.TypeFor[*team]():           ofTeam,
		reflect.TypeFor[validTeam]():       ofTeam,
		reflect.TypeFor[strictTeam]():      ofTeam,
		reflect.TypeFor[renamed]():         {"/title": "/title", "/heading": "", "/u": missing},
		reflect.TypeFor[roster]():          {"/0/u": ""},
		reflect.TypeFor[map[string]any]():  {"/a/b/c": "/a/b/c"},
		reflect.TypeFor[map[int]bool]():    {"/7": "/7", "/seven": missing},
		reflect.TypeFor[any]():             {"/a/b": "/a/b"},
		reflect.TypeFor[json.RawMessage](): {"/a/b": "/a/b"},
	} {
		for pointer, want := range paths {
			path, _ := jsondoc.ParsePath(pointer)
			followed, err := jsondoc.Follow(typ, path)
			got := followed.String()
			if err != nil {
				got = missing
			}
			if got != want {
				t.Errorf("%s in %s: got %q, want %q", pointer, typ, got, want)
			}
		}
	}
}

func TestGivingAnObjectAnotherIDCollidesWithAnyChangeToIt(t *testing.T) {
	base, ours := doc(`{"payee":{"id":1,"iban":"A-1"},"n":1}`), doc(`{"payee":{"id":2,"iban":"A-1"},"n":1}`)
	if !jsondoc.Collide(base, ours, doc(`{"payee":{"id":1,"iban":"A-2"},"n":1}`)) {
		t.Error("a change to the first payee would land on the second")
	}
	if jsondoc.Collide(base, ours, doc(`{"payee":{"id":1,"iban":"A-1"},"n":2}`)) {
		t.Error("a change beside the object collides")
	}
}

// A basket works its total out, and never reads it.
type basket struct {
	Prices [2]int `json:"prices"`
}

func (b basket) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"prices": b.Prices, "total": b.Prices[0] + b.Prices[1]})
}

func TestWhatATypeDropsOfACallersDocumentIsNamed(t *testing.T) {
	const before = `{"prices":[1,2],"total":3}`
	for sent, want := range map[string]string{
		`{"prices":[5,2],"total":3}`:   "<nil>",
		`{"prices":[1,2],"total":9}`:   `at "/total"`,
		`{"prices":[1,2,3],"total":3}`: `at "/prices" has more elements`,
		`{"prices":[1,null]}`:          `at "/prices/1" cannot be null`,
		`{"prices":[1,2],"a/b":0}`:     `at "/a~1b" has a member that its type lacks`,
	} {
		read, _ := govalue.FromJSON(doc(sent), reflect.TypeFor[basket]())
		kept, _, _ := jsondoc.Text(read)
		if err := jsondoc.CheckKept(read.Type(), doc(before), doc(sent), kept); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got error %v, want %s", sent, err, want)
		}
	}
}

// A countedTeam is a validTeam that counts the bytes which it is given.
type countedTeam struct{ validTeam }

var scannedBytes int

func (c *countedTeam) Scan(src any) error {
	scannedBytes += len(fmt.Sprintf("%s", src))
	return c.validTeam.Scan(src)
}

func TestAskingATypeAboutALargeDocumentTakesBoundedWork(t *testing.T) {
	var roles []string
	for i := range 5_000 {
		roles = append(roles, fmt.Sprintf(`"role %d":{"name":""}`, i))
	}
	for sent, accepted := range map[string]bool{
		`{"id":1,"people":[{}` + strings.Repeat(`,{"name":""}`, 5_000) + `]}`: true,
		`{"id":1,"roles":{` + strings.Join(roles, ",") + `}}`:                 false,
	} {
		read, _ := govalue.FromJSON(doc(sent), reflect.TypeFor[countedTeam]())
		kept, _, _ := jsondoc.Text(read)
		scannedBytes = 0
		err := jsondoc.CheckKept(read.Type(), nil, doc(sent), kept)
		if (err == nil) != accepted || scannedBytes > 20<<20 {
			t.Errorf("%.30s: got error %v, after %d bytes", sent, err, scannedBytes)
		}
	}
}
