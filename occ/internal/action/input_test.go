package action_test

import (
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ/internal/action"
)

type address struct{ City string }

type payment struct {
	address
	ID     int64     `json:"id,string"`
	Cents  int64     `json:"cents,omitempty" occ:"editable"`
	Note   *string   `occ:"editable"`
	Due    time.Time `occ:"editable"`
	Exact  *big.Int
	Extra  json.RawMessage
	Labels map[string][]address `occ:"editable"`
}

type writesOnly int

func (writesOnly) MarshalText() ([]byte, error) { return nil, nil }

func TestATypeOfWhichJSONWouldLoseAPartIsRefused(t *testing.T) {
	for want, sample := range map[string]any{
		"must be a struct": "",
		"field by field":   time.Time{},
		"not exported":     struct{ cents int }{},
		`json:"-"`: struct {
			Cents int `json:"-"`
		}{},
		"interface":        struct{ V map[string][]any }{},
		"no JSON form":     struct{ V func() }{},
		"not read itself":  struct{ V writesOnly }{},
		"embedded pointer": struct{ *address }{},
		"two fields": struct {
			address
			City string
		}{},
		"the only one": struct {
			Cents int `occ:"Editable"`
		}{},
		"input's own": struct{ V []payment }{},
	} {
		if _, err := action.NewInputType(reflect.TypeOf(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: got %v, want an error that says %q", sample, err, want)
		}
	}
}

func stored(t *testing.T, p payment) (*action.InputType, []byte) {
	t.Helper()
	inputType, err := action.NewInputType(reflect.TypeFor[payment]())
	if err != nil {
		t.Fatal(err)
	}
	data, err := inputType.Encode(p)
	if err != nil {
		t.Fatal(err)
	}
	return inputType, data
}

func TestAnInputComesBackWhole(t *testing.T) {
	full := payment{
		address: address{"<Köln>"}, ID: math.MaxInt64, Note: new(""), Due: time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC),
		Exact: new(big.Int).Lsh(big.NewInt(1), 100), Extra: json.RawMessage(`{"b":1.10,"a":"<"}`), Labels: map[string][]address{"x": {{"y"}}},
	}
	for _, given := range []payment{full, {}} {
		inputType, data := stored(t, given)
		got, err := inputType.Decode(data)
		if err != nil || !reflect.DeepEqual(got.Interface(), given) {
			t.Errorf("got %+v and %v, want %+v", got, err, given)
		}
	}
}

func TestAnEditChangesJustTheFieldsThatItNames(t *testing.T) {
	inputType, data := stored(t, payment{ID: 7, Cents: 800, Note: new("n"), Labels: map[string][]address{"old": nil}})
	edited, edits, err := inputType.Edit(data, json.RawMessage(`{"id": "7", "cents": 0, "Note": null, "Labels": {"new": []}}`))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range edits {
		got = append(got, e.Field+" "+string(e.From)+" "+string(e.To))
	}
	if want := []string{"cents 800 0", `Note "n" null`, `Labels {"old":null} {"new":[]}`}; !reflect.DeepEqual(got, want) {
		t.Errorf("got the edits %q, want %q", got, want)
	}
	if _, want := stored(t, payment{ID: 7, Labels: map[string][]address{"new": {}}}); string(edited) != string(want) {
		t.Errorf("got %s, want %s", edited, want)
	}
}

func TestABadEditIsRefusedWithoutItsValue(t *testing.T) {
	inputType, data := stored(t, payment{})
	for edit, want := range map[string]string{
		`{"City": "s3cret"}`:                     "cannot be edited",
		`{"cents": "s3cret"}`:                    "does not fit",
		`{"cents": null}`:                        "does not fit",
		`{"cents": 1e30}`:                        "does not fit",
		`{"Due": "s3cret"}`:                      "does not fit",
		`{"Labels": {"x": [{"Town":"s3cret"}]}}`: "does not fit",
		`{"Cents": 1}`:                           "no field",
		`{"Note": "\ud800"}`:                     "UTF-8",
		"{\"Note\": \"\xff\"}":                   "UTF-8",
		`s3cret`:                                 "JSON object",
		`{"Note": "` + strings.Repeat("n", action.MaxInput) + `"}`: "limit",
	} {
		_, _, err := inputType.Edit(data, json.RawMessage(edit))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.40s: got %v, want an error that says %q", edit, err, want)
		}
	}
}
