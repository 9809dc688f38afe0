package projection_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

type line struct {
	Number  int32
	Tenant  uuid.UUID
	Name    string
	Doc     json.RawMessage
	Secret  string
	Version int64
}

type lineKey struct {
	Tenant uuid.UUID
	Number int32
}

var columns = []occ.Column{
	{Name: "number", Key: 2},
	{Name: "tenant", Key: 1},
	{Name: "name", Writable: true},
	{Name: "doc", Writable: true, Nullable: true},
	{Name: "secret", Writable: true},
	{Name: "version", Version: true},
}

func lines(t *testing.T) *projection.View[line, lineKey] {
	t.Helper()
	v, err := projection.New[line, lineKey](columns, []string{"number", "name", "doc"}, []string{"name", "doc"})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func apply(t *testing.T, row *line, body string) error {
	t.Helper()
	var patch projection.Patch
	changes, err := projection.ParseObject([]byte(body))
	if err == nil {
		patch, err = lines(t).MergePatch(changes)
	}
	if err == nil {
		err = lines(t).Apply(patch, row)
	}
	return err
}

func TestBadListsAreRefused(t *testing.T) {
	for want, lists := range map[string][2][]string{
		"list in Read":      {},
		`no column "title"`: {{"title"}},
		"does not write":    {{"version"}, {"version"}},
		"list it in Read t": {{"name"}, {"secret"}},
	} {
		if _, err := projection.New[line, lineKey](columns, lists[0], lists[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want %q", lists, err, want)
		}
	}
}

func TestACompositeKeyIsReadInTheKeysOrder(t *testing.T) {
	v, want := lines(t), lineKey{uuid.New(), 7}
	if key, err := v.KeyFromText([]string{want.Tenant.String(), "7"}); err != nil || key != want {
		t.Errorf("from text: %v, %v", key, err)
	}
	tenant := `"tenant":"` + want.Tenant.String() + `"`
	if key, err := v.KeyFromJSON([]byte(`{"number":7,` + tenant + `}`)); err != nil || key != want {
		t.Errorf("from JSON: %v, %v", key, err)
	}
	for _, bad := range []string{`7`, `{"number":7}`, `{"number":null,` + tenant + `}`, `{"number":7,"x":1,` + tenant + `}`} {
		if _, err := v.KeyFromJSON([]byte(bad)); err == nil {
			t.Errorf("%s was taken for a key", bad)
		}
	}
}

func TestADocumentIsMergedMemberByMember(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a":1,"n":9007199254740993.10}`, `{"a":2}`, `{"a":2,"n":9007199254740993.10}`},
		{`{"a":1,"b":null}`, `{"a":null}`, `{"b":null}`},
		{`{"a":{"b":1,"c":"<"}}`, `{ "a": { "b": null, "d": [null] } }`, `{"a":{"c":"<","d":[null]}}`},
		{`{"a":{"z":1,"y":{}},"b":{"c":1}}`, `{"b" : {"c":{}}}`, `{"a":{"z":1,"y":{}},"b":{"c":{}}}`},
		{`{"a":[1,2]}`, `{"a":[3]}`, `{"a":[3]}`},
		{`[1]`, `{"a":{"b":null}}`, `{"a":{}}`},
		{`{"a":1}`, `"text"`, `"text"`},
		{`{"a":1}`, `null`, ``},
		{`{"z": 1, "a": 2}`, `{"a":2,"gone":null}`, `{"z": 1, "a": 2}`},
	} {
		row := line{Doc: json.RawMessage(c[0])}
		if err := apply(t, &row, `{"doc": `+c[1]+`}`); err != nil || string(row.Doc) != c[2] {
			t.Errorf("%s patched with %s is %s, %v; want %s", c[0], c[1], row.Doc, err, c[2])
		}
	}
}

func TestARowSentBackAsItWasShownChangesNothing(t *testing.T) {
	row := line{Number: 7, Name: "not \xff UTF-8"}
	shown, _ := lines(t).Show(&row)
	if err := apply(t, &row, "\ufeff"+string(shown)+"\r\n"); err != nil || row.Name != "not \xff UTF-8" {
		t.Errorf("the name is %q, %v", row.Name, err)
	}
}

func TestAHiddenColumnCannotBeToldFromAMissingOneOrGuessed(t *testing.T) {
	hidden := apply(t, &line{Secret: "x"}, `{"secret":"x"}`)
	missing := apply(t, &line{}, `{"terces":"x"}`)
	if hidden == nil || hidden.Error() != strings.Replace(missing.Error(), "terces", "secret", 1) {
		t.Errorf("hidden: %v; missing: %v", hidden, missing)
	}
}

func TestAmbiguousJSONIsRefused(t *testing.T) {
	nested := func(depth int) string {
		return `{"doc":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
	}
	if err := apply(t, &line{}, nested(projection.MaxDepth)); err != nil {
		t.Error(err)
	}
	for body, want := range map[string]string{
		``:                              "not valid",
		`{"name":}`:                     "not valid",
		`null`:                          "one object",
		`[]`:                            "one object",
		`{} {}`:                         "one object",
		`{"name":"a","n\u0061me":1}`:    "twice",
		`{"doc":{"a":1,"a":2}}`:         "twice",
		"{\"name\":\"\xff\"}":           "UTF-8",
		nested(projection.MaxDepth + 1): "at most 64 deep",
	} {
		if err := apply(t, &line{}, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v; want %q", body, err, want)
		}
	}
}

// Any input is refused or leaves a valid document, and a second go changes nothing.
func FuzzPatch(f *testing.F) {
	f.Add(`{"a":{"b":1},"c":[{}]}`, `{"a":{"b":null,"d":{"e":2}}}`)
	f.Fuzz(func(t *testing.T, doc, patch string) {
		row, body := line{Doc: json.RawMessage(doc)}, `{"doc":`+patch+`}`
		if !json.Valid(row.Doc) || apply(t, &row, body) != nil {
			return
		}
		once := string(row.Doc)
		if err := apply(t, &row, body); err != nil || string(row.Doc) != once || row.Doc != nil && !json.Valid(row.Doc) {
			t.Fatalf("%s patched with %s is %s, and then %s, %v", doc, patch, once, row.Doc, err)
		}
	})
}
