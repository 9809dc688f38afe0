package jsondoc_test

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// doc returns a document's text, or nil for "NULL".
func doc(s string) []byte {
	if s == "NULL" {
		return nil
	}
	return []byte(s)
}

func nested(depth int, inner string) string {
	return strings.Repeat(`{"a":`, depth) + inner + strings.Repeat("}", depth)
}

func TestAPathIsAJSONPointer(t *testing.T) {
	for pointer, want := range map[string]jsondoc.Path{"": nil, "/": {""}, "/a/b": {"a", "b"}, "/a~1b/~01": {"a/b", "~1"}} {
		if got, err := jsondoc.ParsePath(pointer); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q is %q, %v", pointer, got, err)
		}
	}
	for _, pointer := range []string{"a", "#/a", "/a~", "/~2", "/~~0"} {
		if _, err := jsondoc.ParsePath(pointer); err == nil {
			t.Errorf("%q was taken", pointer)
		}
	}
}

func TestOnlyTheValueAtThePathCounts(t *testing.T) {
	for _, c := range []struct {
		a, b, at string
		same     bool
	}{
		{`{"a":1,"b":[1.50,"é",-0]}`, ` { "b": [15e-1, "\u00e9", 0.0], "\u0061": 1 } `, "", true},
		{`{"a":{"x":1,"y":1}}`, `{"a":{"x":1,"y":2}}`, "/a/x", true},
		{`{"a":1}`, "NULL", "/b/c", true},
		{`{"a":{"x":1}}`, `{"a":{"x":2}}`, "/a", false},
		{`{"a":null}`, `{}`, "/a", false},
		{`null`, "NULL", "", false},
		{``, "NULL", "", false},
		{`9007199254740993`, `9007199254740992`, "", false},
		{`1e99999999999999999999`, `1e99999999999999999998`, "", false},
		{`"1"`, `1`, "", false},
		{`"\ud800"`, `"\ud801"`, "", false},
		{`{"a":[1,2]}`, `{"a":[1,3]}`, "/a/0", false},
		{`{"a":[1]}`, `{"a":{"0":[1]}}`, "/a/0", false},
		{`{"Total":1}`, `{"Total":2}`, "/total", false},
		{`{"Total":1}`, `{"total":1}`, "/total", false},
		{`{"a":1,"a":3}`, `{"a":2,"a":3}`, "/a", false},
		{`{broken`, `{broken too`, "/a", false},
		{nested(10_001, "1"), nested(10_001, "2"), "/b", false},
	} {
		at, _ := jsondoc.ParsePath(c.at)
		if jsondoc.Same(doc(c.a), doc(c.b), at) != c.same || jsondoc.Same(doc(c.b), doc(c.a), at) != c.same {
			t.Errorf("%.40s and %.40s at %q: want %v", c.a, c.b, c.at, c.same)
		}
	}
}

func TestChangesCollideOnlyOnOneMember(t *testing.T) {
	const base = `{"n":1,"o":{"x":1,"y":1},"l":[1,2]}`
	for _, c := range []struct {
		ours, theirs string
		collide      bool
	}{
		{`{"n":2,"o":{"x":2,"y":1},"l":[1,2]}`, `{"n":1.0,"o":{"y":2,"x":1},"new":1}`, false},
		{`{"l":[1,2],"n":1,"o":{"x":1,"y":1}}`, "NULL", false},
		{`{"n":2,"o":{"x":1,"y":1},"l":[1,2]}`, `{"n":2,"o":{"x":1,"y":1},"l":[1,2]}`, true},
		{`{"n":1,"o":{"x":2,"y":1},"l":[1,2]}`, `{"n":1,"l":[1,2]}`, true},
		{`{"n":1,"o":{"x":2,"y":1},"l":[1,2]}`, `{"n":1,"o":7,"l":[1,2]}`, true},
		{`{"n":1,"o":{"x":1,"y":1},"l":[0,2]}`, `{"n":1,"o":{"x":1,"y":1},"l":[1,0]}`, true},
		{`{"n":1,"o":{"x":1,"y":1},"l":[1,2],"z":1}`, `{"n":1,"o":{"x":1,"y":1},"l":[1,2],"Z":0}`, true},
		{`{"n":1,"o":{"x":1,"y":1}}`, `{"n":1,"o":{"x":1,"y":1}}`, true},
		{`{"n":2,"o":{"x":1,"y":1},"l":[1,2]}`, "NULL", true},
		{`{"n":2,"o":{"x":1,"y":1},"l":[1,2]}`, `{broken`, true},
	} {
		if jsondoc.Collide(doc(base), doc(c.ours), doc(c.theirs)) != c.collide || jsondoc.Collide(doc(base), doc(c.theirs), doc(c.ours)) != c.collide {
			t.Errorf("%s and %s: want %v", c.ours, c.theirs, c.collide)
		}
	}
}

var applications = map[string]struct{ stored, base, ours, want string }{
	"an unknown member stays":   {`{ "u": 1.50, "a": 1 }`, `{"a":1}`, `{"a":2}`, `{ "u": 1.50, "a": 2 }`},
	"at any depth":              {`{"o":{"a":1,"u":"\u00e9"}}`, `{"o":{"a":1}}`, `{"o":{"b":2}}`, `{"o":{"u":"\u00e9","b":2}}`},
	"a rounded number stays":    {`{"n":9007199254740993,"a":1}`, `{"a":1,"n":9007199254740992}`, `{"a":2,"n":9007199254740992}`, `{"n":9007199254740993,"a":2}`},
	"a zero is not added":       {`{"a":1}`, `{"a":1,"b":0,"c":0}`, `{"a":1,"b":0,"c":3}`, `{"a":1,"c":3}`},
	"a name keeps its case":     {`{"total":1,"gone":1}`, `{"Total":1,"Gone":1}`, `{"Total":2}`, `{"total":2}`},
	"so does an omitted one":    {`{"total":0}`, `{}`, `{"Total":2}`, `{"total":2}`},
	"a map's keys have cases":   {`{"ann":0}`, `{"ann":0}`, `{"ann":0,"Ann":2}`, `{"ann":0,"Ann":2}`},
	"nothing hides a change":    {`{"a":1,"a":2,"A":3}`, `{"a":3}`, `{"a":4}`, `{"A":4}`},
	"an omitted object is kept": {`{"o":{"u":1}}`, `{}`, `{"o":{"a":1}}`, `{"o":{"u":1,"a":1}}`},
	"a rival's change stays":    {`{"b":2,"c":3}`, `{"a":1,"b":1,"d":1}`, `{"a":1,"b":1,"e":5}`, `{"b":2,"c":3,"e":5}`},
	"no change":                 {"NULL", `{"a":0}`, `{"a":0.0}`, "NULL"},
	"from NULL":                 {"NULL", `{"a":0}`, `{"a":1}`, `{"a":1}`},
	"to NULL":                   {`{"u":1}`, `{}`, "NULL", "NULL"},
	"another kind":              {`{"o":{"u":1}}`, `{"o":{}}`, `{"o":null}`, `{"o":null}`},

	"an element is appended":      {`[{"a":1,"u":1}]`, `[{"a":1}]`, `[{"a":1},{"a":1}]`, `[{"a":1,"u":1},{"a":1}]`},
	"elements move and go":        {`[{"a":1,"u":1},{"a":2,"u":2},{"a":3,"u":3}]`, `[{"a":1},{"a":2},{"a":3}]`, `[{"a":3},{"a":4},{"a":1}]`, `[{"a":3,"u":3},{"a":4},{"a":1,"u":1}]`},
	"an id is followed":           {`[{"id":1,"n":1,"u":1}]`, `[{"id":1,"n":1}]`, `[{"id":2,"n":1},{"id":1,"n":2},3]`, `[{"id":2,"n":1},{"id":1,"n":2,"u":1},3]`},
	"another id is another thing": {`[{"id":1,"n":1,"u":1}]`, `[{"id":1,"n":1}]`, `[{"id":2,"n":1}]`, `[{"id":2,"n":1}]`},
	"a new one inherits nothing": {
		`[{"k":1,"n":1,"u":1},{"k":2,"n":2,"u":2}]`, `[{"k":1,"n":1},{"k":2,"n":2}]`,
		`[{"k":2,"n":2},{"k":3,"n":1}]`, `[{"k":2,"n":2,"u":2},{"k":3,"n":1}]`,
	},
	"nor does one of two twins": {`[{"a":1,"u":1},{"a":1,"u":2}]`, `[{"a":1},{"a":1}]`, `[{"a":1}]`, `[{"a":1}]`},
}

func TestApplyChangesOnlyWhatWasChanged(t *testing.T) {
	for name, c := range applications {
		if got, err := jsondoc.Apply(doc(c.stored), doc(c.base), doc(c.ours)); err != nil || !reflect.DeepEqual(got, doc(c.want)) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestDepthIsBounded(t *testing.T) {
	got, err := jsondoc.Apply(doc(nested(9_999, `{"u":1}`)), doc(nested(9_999, `{}`)), doc(nested(9_999, `{"b":2}`)))
	if err != nil || string(got) != nested(9_999, `{"u":1,"b":2}`) {
		t.Errorf("got %.40s, %v", got, err)
	}
	if _, err := jsondoc.Apply(doc(nested(10_001, `"secret"`)), doc(`{}`), doc(`{"b":2}`)); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got error %v", err)
	}
}

type (
	settings struct{ Limit int }
	// NullRawMessage is shaped as pqtype's.
	NullRawMessage struct {
		RawMessage json.RawMessage
		Valid      bool
	}
	labels map[string]string
)

func (n NullRawMessage) Value() (driver.Value, error) {
	if !n.Valid {
		return nil, nil
	}
	return []byte(n.RawMessage), nil
}

func (l labels) Value() (driver.Value, error) { return json.Marshal(map[string]string(l)) }

func of[T any](v T) reflect.Value { return reflect.ValueOf(&v).Elem() }

func TestTextIsWhatTheDriverIsGiven(t *testing.T) {
	const raw = `{ "a": 1 }`
	for _, c := range []struct {
		v     reflect.Value
		text  string
		typed bool
	}{
		{of([]byte(raw)), raw, false}, {of(json.RawMessage(raw)), raw, false}, {of(raw), raw, false}, {of(new(raw)), raw, false},
		{of[any](raw), raw, false}, {of(sql.NullString{String: raw, Valid: true}), raw, false}, {of(pgtype.Text{String: raw, Valid: true}), raw, false},
		{of(sql.Null[json.RawMessage]{V: doc(raw), Valid: true}), raw, false}, {of(NullRawMessage{doc(raw), true}), raw, false},
		{of([]byte(nil)), "NULL", false}, {of(NullRawMessage{}), "NULL", false}, {of[any](nil), "NULL", false}, {of(""), "", false},
		{of(settings{1}), `{"Limit":1}`, true}, {of((*settings)(nil)), "NULL", true}, {of([]int{1}), `[1]`, true},
		{of[any](map[string]any{"a": 1.0}), `{"a":1}`, true}, {of(labels(nil)), `null`, true}, {of(map[string]int(nil)), "NULL", true},
	} {
		if text, typed, err := jsondoc.Text(c.v); err != nil || !reflect.DeepEqual(text, doc(c.text)) || typed != c.typed {
			t.Errorf("%s: got %q, %v, %v", c.v.Type(), text, typed, err)
		}
	}
	if _, _, err := jsondoc.Text(of(func() {})); err == nil {
		t.Error("a function has text")
	}
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"", "/", "/a/b", "/a~1b/~01", "a", "/~"} {
		f.Add(seed)
	}
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	f.Fuzz(func(t *testing.T, pointer string) {
		path, err := jsondoc.ParsePath(pointer)
		var back strings.Builder
		for _, name := range path {
			back.WriteString("/" + escape.Replace(name))
		}
		if err == nil && back.String() != pointer {
			t.Fatalf("%q is read as %q", pointer, path)
		}
	})
}

func FuzzApply(f *testing.F) {
	for _, c := range applications {
		f.Add(doc(c.stored), doc(c.base), doc(c.ours))
	}
	f.Fuzz(func(t *testing.T, theirs, base, ours []byte) {
		merged, err := jsondoc.Apply(theirs, base, ours)
		if !json.Valid(theirs) || !json.Valid(base) || !json.Valid(ours) {
			return
		}
		if err != nil || !json.Valid(merged) {
			t.Fatalf("got %s, %v", merged, err)
		}
		if alone, _ := jsondoc.Apply(base, base, ours); !reflect.DeepEqual(decoded(alone), decoded(ours)) {
			t.Fatalf("with no rival, got %s", alone)
		}
		if !jsondoc.Collide(base, ours, theirs) {
			if reverse, _ := jsondoc.Apply(ours, base, theirs); !reflect.DeepEqual(decoded(merged), decoded(reverse)) {
				t.Fatalf("one order gives %s, and the other %s", merged, reverse)
			}
		}
	})
}

// decoded is what Go reads, or nil if it would have to mend the text.
func decoded(text []byte) (tree any) {
	_ = json.Unmarshal(text, &tree)
	if again, _ := json.Marshal(tree); bytes.ContainsRune(again, '\ufffd') {
		return nil
	}
	return tree
}
