package occhttp

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/openapi"
	"github.com/occkit/occkit/occ/internal/projection"
)

// describeFind describes all of an offer's finds as one operation, since they share a path and a
// method. The operation is named for the first, which is the default.
func (res *resource[Row, Key, DBTX]) describeFind(d describer) *openapi.Operation {
	finds := res.table.OperationsOf(offer.KindFind)
	op := d.operation(finds[0].Name, "List rows")
	op.Description = finds[0].Description

	var lines []string
	var all []findParam
	choice := apischema.Scalar("string", "Which list to give. The default is "+finds[0].Name+".")
	for _, find := range finds {
		choice.Enum = append(choice.Enum, find.Name)
		lines = append(lines, "- `find="+find.Name+"`: "+find.Description)
		for _, param := range find.Params.Fields {
			all = append(all, findParam{Param: param, find: find.Name})
		}
	}
	if len(finds) > 1 {
		op.Description = strings.Join(lines, "\n")
		op.Parameters = append(op.Parameters, queryParameter(apischema.Optional("find", choice)))
	}
	for _, uses := range groupByName(all) {
		op.Parameters = append(op.Parameters, describeFindParam(uses, len(finds)))
	}
	addPaging(op)

	page := d.ownSchema("Page", apischema.Object("", apischema.List(res.rowSchema(d))...))
	op.Responses[http.StatusOK] = jsonResponse("A page of rows, each with its version.", page)
	return op
}

// A findParam is a parameter of one find.
type findParam struct {
	projection.Param
	find string
}

// groupByName keeps the order in which names first come.
func groupByName(params []findParam) (groups [][]findParam) {
	for _, param := range params {
		i := slices.IndexFunc(groups, func(group []findParam) bool { return group[0].Name == param.Name })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], param)
	}
	return groups
}

// describeFindParam describes a parameter that some of the finds have, perhaps with different types.
// It is required only if every find requires it.
func describeFindParam(uses []findParam, findCount int) openapi.Parameter {
	var (
		schemas     []*jsonschema.Schema
		description string
		notes       []string
		requiredBy  int
	)
	for _, use := range uses {
		schema := apischema.InURL(use.Field)
		if !slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return reflect.DeepEqual(s, schema) }) {
			schemas = append(schemas, schema)
		}
		description = cmp.Or(description, use.Description)
		if use.Required {
			requiredBy++
			notes = append(notes, "Required with find="+use.find+".")
		} else {
			notes = append(notes, "Optional with find="+use.find+".")
		}
	}

	p := openapi.Parameter{Name: uses[0].Name, In: openapi.InQuery, Description: description, Required: requiredBy == findCount}
	if findCount > 1 {
		p.Description = strings.TrimSpace(description + " " + strings.Join(notes, " "))
	}
	switch {
	case len(schemas) > 1:
		p.Schema = &jsonschema.Schema{AnyOf: schemas}
	case uses[0].JSON: // it is sent as its text, and not member by member
		p.Content = jsonContent(schemas[0])
	default:
		p.Schema = schemas[0]
	}
	return p
}
