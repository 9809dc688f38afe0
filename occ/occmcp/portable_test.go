package occmcp_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
)

type address struct {
	City  string          `json:"city" jsonschema:"Its name."`
	Zip   *int            `json:"zip"`
	Floor int             `json:"floor,omitempty"`
	Lines []*line         `json:"lines"`
	Extra json.RawMessage `json:"extra"`
	Any   map[string]any  `json:"any"`
	Since time.Time       `json:"since"`
	Photo []byte          `json:"photo"`
}

type line struct{ Text any }

type move struct {
	To      *address
	Stops   []address
	Grid    [][]sql.NullInt64
	Loose   any
	Carrier *carrier
}

type carrier string

func (carrier) EnumValues() []string { return []string{"post", "courier"} }

// withAction returns an agent of an offer that has the action "act".
func withAction[Input any](t *testing.T, decide func(Input)) *agent {
	t.Helper()
	o := fixture.Open(t, dbtest.SQLite).Offer()
	occoffer.AddAction(o, "act", "", func(_ context.Context, _ *fixture.Order, in Input) error {
		decide(in)
		return nil
	})
	return dial(t, offered(t, o), "alice")
}

func (a *agent) schema(sent any) *jsonschema.Schema {
	a.t.Helper()
	var s jsonschema.Schema
	fixture.Must(a.t, json.Unmarshal(a.marshal(sent), &s))
	return &s
}

// walk visits each part of a schema that describes a value.
func walk(path string, s *jsonschema.Schema, visit func(path string, s *jsonschema.Schema)) {
	visit(path, s)
	for _, choice := range s.AnyOf {
		walk(path, choice, visit)
	}
	for name, member := range s.Properties {
		walk(path+"."+name, member, visit)
	}
	if s.Items != nil {
		walk(path+"[]", s.Items, visit)
	}
}

func TestEachPartOfAnInputHasOneTypeOrIsABareChoice(t *testing.T) {
	alice := withAction(t, func(move) {})
	for name, tool := range alice.tools {
		walk(name, alice.schema(tool.InputSchema), func(path string, s *jsonschema.Schema) {
			text := string(alice.marshal(s))
			isBareChoice := len(s.AnyOf) > 0 && text == string(alice.marshal(&jsonschema.Schema{AnyOf: s.AnyOf}))
			lacksItems := s.Type == "array" && s.Items == nil
			if (s.Type == "" && !isBareChoice) || lacksItems {
				t.Errorf("%s is %s", path, text)
			}
		})
	}
	listing := string(alice.marshal(alice.tools))
	for _, part := range []string{`"city":{"description":"Its name.","type":"string"}`, `"since":{"type":"string"}`, `"How much.`} {
		if !strings.Contains(listing, part) || strings.Contains(listing, `"type":[`) || strings.Contains(listing, "risk") {
			t.Fatalf("the tools are %s, which should have %s", listing, part)
		}
	}
}

// requireAll does to an agent's tools what OpenAI's Agents SDK for Python does.
func (a *agent) requireAll() {
	for name, tool := range a.tools {
		root := a.schema(tool.InputSchema)
		walk(name, root, func(_ string, s *jsonschema.Schema) {
			for member := range s.Properties {
				if !slices.Contains(s.Required, member) {
					s.Required = append(s.Required, member)
				}
			}
		})
		tool.InputSchema = root
	}
}

func TestAModelThatMustSendEveryMemberCanLeaveOneAlone(t *testing.T) {
	var got move
	alice := withAction(t, func(in move) { got = in })
	alice.requireAll()
	const rest = `"idempotency_key":null,"reason":null,"lease":null`

	alice.ok("update", on(rest, `"version":1,"clear":null,"changes":{"status":null,"cents":null,"note":"n","price":null,"meta":null}`),
		`"status":"pending","cents":100,"note":"n","price":"1.5000","meta":null`)
	alice.ok("update", on(rest, `"version":2,"clear":null,"changes":{"status":null,"cents":0,"note":null,"price":null,"meta":null}`),
		`"cents":0,"note":"n"`)
	alice.ok("update", on(rest, `"version":3,"clear":["note"],"changes":null`), `"cents":0,"note":null`)
	alice.ok("list", `{"status":"pending","cursor":null,"limit":null}`, `"id":101`)

	alice.ok("act", on(`"idempotency_key":"k","version":null,"reason":null,"lease":null`,
		`"input":{"to":null,"grid":[[1,null]],"loose":"x","carrier":null,"stops":[{"city":"c","zip":null,"floor":null,
		"lines":[{"Text":{}}],"extra":{},"any":{"a":1},"since":"2026-01-31T09:30:00Z","photo":"AQ=="}]}`))
	if got.To != nil || got.Carrier != nil || got.Stops[0].Zip != nil || got.Grid[0][1].Valid {
		t.Errorf("the input is %+v", got)
	}
}

func TestAWrongValueOfAnEnumIsToldTheRightOnes(t *testing.T) {
	alice := withAction(t, func(move) {})
	const listed = `"carrier":{"anyOf":[{"enum":["post","courier"],"type":"string"},{"type":"null"}]}`
	if schema := string(alice.marshal(alice.tools["orders_act"].InputSchema)); !strings.Contains(schema, listed) {
		t.Errorf("the schema is %s", schema)
	}
	alice.fails("act", on(`"idempotency_key":"k","input":{"carrier":"Post"}`), `"error":"invalid"`, `\"carrier\" must be one of [\"post\" \"courier\"]`)
	alice.ok("act", on(`"idempotency_key":"k","input":{"carrier":"post"}`))
}

type (
	blankEnum  string
	quotedEnum string
	enumOf250  string
	enumOf251  string
)

func (blankEnum) EnumValues() []string  { return []string{"", "a"} }
func (quotedEnum) EnumValues() []string { return []string{`12"`} }
func (enumOf250) EnumValues() []string  { return numbered(250) }
func (enumOf251) EnumValues() []string  { return numbered(251) }

func numbered(n int) (values []string) {
	for i := range n {
		values = append(values, fmt.Sprint("v", i))
	}
	return values
}

type nested[T any] struct{ In T }

func TestASchemaPastTheLimitsOfAnAPIIsMended(t *testing.T) {
	alice := withAction(t, func(struct {
		A, B, C, D, E enumOf250
		Blank         blankEnum
		Quoted        quotedEnum
		Large         enumOf251
		Deep          nested[nested[nested[nested[nested[nested[nested[nested[nested[nested[int]]]]]]]]]]
	}) {
	})
	root := alice.schema(alice.tools["orders_act"].InputSchema)
	members := root.Properties["input"].Properties
	for name, value := range map[string]string{"blank": `"" "a"`, "quoted": `"12\""`, "large": `"v250"`, "e": `"v249"`} {
		if s := members[name]; s.Enum != nil || !strings.Contains(s.Description, value) {
			t.Errorf("%s is %s", name, alice.marshal(s))
		}
	}
	var values, levels int
	walk("", root, func(path string, s *jsonschema.Schema) {
		values += len(s.Enum)
		levels = max(levels, strings.Count(path, ".")+1)
	})
	if values != 1000 || levels != 10 {
		t.Errorf("the enums have %d values, and there are %d levels", values, levels)
	}
}

type eightOf[T any] struct{ A, B, C, D, E, F, G, H T }

func TestAToolThatCannotBeMendedIsRefusedAtStartUp(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	for _, c := range []struct {
		name string
		add  func(*fixture.Offer)
		want string
	}{
		{name: "2024_orders", want: "starts with a letter"},
		{name: "shop.orders", want: "set Config.Name"},
		{name: strings.Repeat("n", 57), want: "at most 64"},
		{want: "where OpenAI takes 5000", add: func(o *fixture.Offer) {
			occoffer.AddAction(o, "wide", "", func(context.Context, *fixture.Order, eightOf[eightOf[eightOf[eightOf[eightOf[int]]]]]) error {
				return nil
			})
		}},
		{want: `both "a-b" and "a_b"`, add: func(o *fixture.Offer) {
			occoffer.AddFind(o, "twins", "", func(context.Context, fixture.DBTX, struct {
				Hyphen       string `json:"a-b"`
				Underscore   string `json:"a_b"`
				After, Limit int64
			}) ([]fixture.Order, error) {
				return nil, nil
			})
		}},
	} {
		o := shop.Offer()
		if c.add != nil {
			c.add(o)
		}
		server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
		err := occmcp.AddOffer(server, o, occmcp.Config{Name: c.name, Caller: config().Caller})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("the error is %v, which lacks %s", err, c.want)
		}
		if tools := stdio(t, server).tools; len(tools) > 0 {
			t.Errorf("after %v, the server has %d tools", err, len(tools))
		}
	}
}

func TestAParameterGetsANameThatEveryAPITakes(t *testing.T) {
	type params struct {
		Status       string `json:"filter[status]"`
		Second       int64  `json:"2nd"`
		Size         int64  `json:"größe"`
		After, Limit int64
	}
	var got params
	o := fixture.Open(t, dbtest.SQLite).Offer()
	occoffer.AddFind(o, "odd", "", func(_ context.Context, _ fixture.DBTX, p params) ([]fixture.Order, error) {
		got = p
		return nil, nil
	})
	alice := dial(t, offered(t, o), "alice")
	alice.ok("odd", `{"filter_status_":"open","_2nd":2,"gr_e":3}`)
	if got.Status != "open" || got.Second != 2 || got.Size != 3 {
		t.Errorf("the parameters are %+v", got)
	}
	alice.fails("odd", `{"_2nd":2,"gr_e":3}`, `\"filter_status_\" is required`)
}
