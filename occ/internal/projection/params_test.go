package projection_test

import (
	"database/sql"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ/internal/projection"
)

type params struct {
	OrderID     int64
	OrderIDs    []int32
	HTTPStatus  sql.NullInt16
	Line2Text   string `json:",omitempty"`
	TenantID    string `json:"tenantId"`
	Doc         json.RawMessage
	ServicesOwn string `json:"-"`
}

func TestParametersAreReadByTheirSQLNames(t *testing.T) {
	p, err := lines(t).Params(reflect.TypeFor[params]())
	if err != nil || p.Reserve("tenant_id") == nil || !slices.Equal(p.Names(), []string{"order_id", "order_ids", "http_status", "line2_text", "doc"}) {
		t.Fatalf("the names are %q, %v", p.Names(), err)
	}
	decode := func(query string) (reflect.Value, error) {
		values, _ := url.ParseQuery(query)
		members, err := p.FromQuery(values)
		if err != nil {
			return reflect.Value{}, err
		}
		return p.Decode(members)
	}
	want := params{OrderID: 7, OrderIDs: []int32{1, 2}, Line2Text: "null", Doc: []byte(`{"a":1}`)}
	if got, err := decode(`order_id=7&order_ids=1&order_ids=2&line2_text=null&doc={"a":1}`); err != nil || !reflect.DeepEqual(got.Interface(), want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for query, want := range map[string]string{
		``:                            `"order_id" is required`,
		`order_id=x`:                  "must be an integer",
		`order_id=1&order_id=2`:       "only once",
		`order_id=1&tenantId=other`:   `no parameter "tenantId"`,
		`order_id=1&services_own=x`:   `no parameter "services_own"`,
		`order_id=1&line2_text=%00`:   "no NUL",
		`order_id=1&doc=1,"other":2`:  "must be a JSON document",
		`order_id=1&doc="{\"a\": 1}"`: "not a string",
	} {
		if _, err := decode(query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v; want %q", query, err, want)
		}
	}
}

func TestAModelsPatchErasesOnlyWhatItNames(t *testing.T) {
	const doc = `{"a":{"b":1,"c/d":2},"list":[1],"n":0.10}`
	for _, c := range []struct{ changes, clear, want string }{
		{`{"doc":null,"name":null}`, ``, doc},
		{`{"doc":{"a":{"b":null},"list":null}}`, ``, doc},
		{`{"doc":{"a":{"b":null,"e":3},"list":[null]}}`, ``, `{"a":{"b":1,"c/d":2,"e":3},"list":[null],"n":0.10}`},
		{`{}`, `doc/a/c~1d doc/list doc/gone/too`, `{"a":{"b":1},"n":0.10}`},
		{`{}`, `doc`, ``},
		{`{"doc":[1]}`, `doc`, `[1]`},
		{`{"doc":{"a":"text"}}`, `doc/a`, `{"list":[1],"n":0.10,"a":"text"}`},

		{`{"doc":" {\"n\": 1}"}`, ``, "not a string that spells it"},
		{`{"doc":"{\"n\": 1}"}`, `doc`, "not a string that spells it"},
		{`{"doc":"n is 1"}`, ``, `"doc" holds a JSON object`},
		{`{"doc":{"a":"{\"b\":2}"}}`, ``, `"doc/a" holds a JSON object`},
		{`{"doc":{"list":{}}}`, ``, `"doc/list" holds a JSON array`},
		{`{}`, `doc/list/0`, "not a member of an object"},
		{`{}`, `name`, "cannot be null"},
		{`{}`, `name/x`, "cannot have"},
		{`{}`, `secret`, "cannot have"},
		{`{"secret":null}`, ``, "not a column"},
	} {
		row := line{Name: "n", Doc: json.RawMessage(doc)}
		changes, _ := projection.ParseObject([]byte(c.changes))
		patch, err := lines(t).ModelPatch(changes, strings.Fields(c.clear))
		if err == nil {
			err = lines(t).Apply(patch, &row)
		}
		refusal := c.want != "" && !json.Valid([]byte(c.want))
		if refusal && (err == nil || !strings.Contains(err.Error(), c.want)) || !refusal && (err != nil || string(row.Doc) != c.want) || row.Name != "n" {
			t.Errorf("%s, clearing %q, gives %+s, %v; want %s", c.changes, c.clear, row.Doc, err, c.want)
		}
	}
}

func TestAColumnThatIsOnlyReadMayComeBackRespelled(t *testing.T) {
	if err := apply(t, &line{Number: 7000}, `{"number":7e3}`); err != nil {
		t.Error(err)
	}
}
