package projection_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

type shipment struct {
	ID      int64
	Details struct {
		Parcels []int64 `json:"parcels"`
		Carrier int64   `json:"carrier"`
		Note    string  `json:"note,omitempty"`
	}
}

func TestLargeIntegersAreInQuotesWhereverACallerMeetsThem(t *testing.T) {
	const id, quoted, rounded = 123456789012345678, `"123456789012345678"`, `123456789012345680`
	columns := []occ.Column{{Name: "id", Key: 1}, {Name: "details", JSON: true, Writable: true}}
	view, err := projection.New[shipment, int64](columns, []string{"id", "details"}, []string{"details"})
	if err != nil {
		t.Fatal(err)
	}
	want := func(t *testing.T, got json.RawMessage, err error, want string) {
		t.Helper()
		if err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	wantRefusal := func(t *testing.T, err error, name string) {
		t.Helper()
		if err == nil || !strings.HasPrefix(err.Error(), `"`+name+`" has a number that may have been rounded`) {
			t.Errorf("got the error %v", err)
		}
	}

	t.Run("a key", func(t *testing.T) {
		key, err := view.KeyFromJSON([]byte(`{"id":` + quoted + `}`))
		shown, _ := view.ShowKey(key)
		want(t, shown, err, `{"id":`+quoted+`}`)
		_, err = view.KeyFromJSON([]byte(`{"id":` + rounded + `}`))
		wantRefusal(t, err, "id")
	})
	t.Run("a typed document", func(t *testing.T) {
		row := shipment{ID: 1}
		row.Details.Note = "fragile"
		apply := func(change string) error {
			return view.Apply(projection.Patch{Changes: projection.Members{"details": []byte(change)}}, &row)
		}
		err := apply(`{"parcels":[7,` + quoted + `],"carrier":` + quoted + `,"note":null}`)
		shown, _ := view.Show(&row)
		want(t, shown, err, `{"id":1,"details":{"parcels":[7,`+quoted+`],"carrier":`+quoted+`}}`)
		wantRefusal(t, apply(`{"parcels":[`+rounded+`]}`), "details")
	})
	t.Run("an action's input, and a reviewer's edit of it", func(t *testing.T) {
		type input struct{ Lines []struct{ Product int64 } }
		params, err := projection.PlainParams(reflect.TypeFor[input]())
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := params.Decode(projection.Members{"lines": []byte(`[{"Product":` + quoted + `}]`)})
		if err != nil || decoded.Interface().(input).Lines[0].Product != id {
			t.Fatalf("got %v, %v", decoded, err)
		}
		_, err = params.Decode(projection.Members{"lines": []byte(`[{"Product":` + rounded + `}]`)})
		wantRefusal(t, err, "lines")
		_, edit, _ := params.Respell("Lines", []byte(`[{"Product":123456789012345678}]`))
		want(t, edit, nil, `[{"Product":`+quoted+`}]`)
	})
}
