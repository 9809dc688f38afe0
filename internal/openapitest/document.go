package openapitest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A document is what the checks need of an OpenAPI document.
type document struct {
	Paths      map[string]map[string]operation
	Components struct {
		Schemas   map[string]json.RawMessage
		Responses map[string]describedResponse
	}

	router   *http.ServeMux                  // has each path as a pattern
	resolved map[string]*jsonschema.Resolved // by the schema's JSON
}

type operation struct {
	Parameters []struct {
		Name, In string
		Required bool
	}
	Responses map[int]describedResponse
}

type describedResponse struct {
	Ref         string `json:"$ref"`
	Description string
	Headers     map[string]struct{ Required bool }
	Content     map[string]struct{ Schema json.RawMessage }
}

func parse(data []byte) (*document, error) {
	d := &document{router: http.NewServeMux(), resolved: map[string]*jsonschema.Resolved{}}
	// A schema is checked with the named schemas as its own definitions.
	data = bytes.ReplaceAll(data, []byte("#/components/schemas/"), []byte("#/$defs/"))
	if err := json.Unmarshal(data, d); err != nil {
		return nil, err
	}
	for template := range d.Paths {
		d.router.Handle(template, http.NotFoundHandler())
	}
	return d, nil
}

func (d *document) check(r *http.Request, res *response) error {
	_, template := d.router.Handler(r)
	operations := d.Paths[template]
	if operations == nil {
		return errors.New("there is no such path")
	}
	method := strings.ToLower(r.Method)
	if r.Method == http.MethodHead {
		method = "get"
	}
	op, isDescribed := operations[method]
	if !isDescribed {
		return checkOtherMethod(operations, res)
	}

	described, isDescribed := op.Responses[res.status]
	if !isDescribed {
		return errors.New("the operation has no such status")
	}
	if described.Ref != "" {
		described = d.Components.Responses[path.Base(described.Ref)]
	}
	if res.status < http.StatusBadRequest {
		if err := op.checkRequired(r); err != nil {
			return err
		}
	}
	return errors.Join(described.checkHeaders(res), described.checkCode(res), d.checkBody(described, res))
}

// checkOtherMethod is for OPTIONS, and for a method that a path does not have. An Allow header must
// list the methods that the document does.
func checkOtherMethod(operations map[string]operation, res *response) error {
	allow := res.Header().Get("Allow")
	if allow == "" && res.status >= http.StatusBadRequest {
		return nil
	}
	allowed := strings.Split(strings.ToLower(allow), ", ")
	allowed = slices.DeleteFunc(allowed, func(method string) bool { return method == "head" || method == "options" })
	if described := slices.Sorted(maps.Keys(operations)); !slices.Equal(allowed, described) {
		return fmt.Errorf("the path has the methods %q, and not %q", described, allow)
	}
	return nil
}

// checkRequired is for a request that has succeeded, and so can lack nothing that is required.
func (op operation) checkRequired(r *http.Request) error {
	for _, p := range op.Parameters {
		isSent := p.In == "path" || r.URL.Query().Has(p.Name) || r.Header.Get(p.Name) != ""
		if p.Required && !isSent {
			return fmt.Errorf("%s is required", p.Name)
		}
	}
	return nil
}

// generalHeaders are about HTTP itself. A document need not describe them.
var generalHeaders = []string{"Accept-Patch", "Cache-Control", "Content-Length", "Content-Type", "X-Content-Type-Options"}

func (described describedResponse) checkHeaders(res *response) error {
	others := res.Header().Clone()
	for name, header := range described.Headers {
		if header.Required && others.Get(name) == "" {
			return fmt.Errorf("the header %s is required", name)
		}
		others.Del(name)
	}
	for name := range others {
		if !slices.Contains(generalHeaders, name) {
			return fmt.Errorf("the response has no header %s", name)
		}
	}
	return nil
}

// checkCode checks that a problem's code is among those that are listed for its status.
func (described describedResponse) checkCode(res *response) error {
	if res.status < http.StatusBadRequest {
		return nil
	}
	var problem struct{ Code string }
	if err := json.Unmarshal(res.body.Bytes(), &problem); err != nil {
		return err
	}
	if !strings.Contains(described.Description, "`"+problem.Code+"`") {
		return errors.New("the status has no such code")
	}
	return nil
}

func (d *document) checkBody(described describedResponse, res *response) error {
	if described.Content == nil && res.body.Len() == 0 {
		return nil
	}
	mediaType := res.Header().Get("Content-Type")
	content, isDescribed := described.Content[mediaType]
	if !isDescribed {
		return fmt.Errorf("the response has no body of type %q", mediaType)
	}
	schema, err := d.resolve(content.Schema)
	if err != nil {
		return err
	}
	var body any
	err = json.Unmarshal(res.body.Bytes(), &body)
	// A document may have a number that no float holds. Unmarshal leaves that out, and goes on.
	if _, isOutOfRange := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !isOutOfRange {
		return err
	}
	return schema.Validate(body)
}

func (d *document) resolve(schema json.RawMessage) (*jsonschema.Resolved, error) {
	if known := d.resolved[string(schema)]; known != nil {
		return known, nil
	}
	data, err := json.Marshal(map[string]any{"allOf": []any{schema}, "$defs": d.Components.Schemas})
	if err != nil {
		return nil, err
	}
	var whole jsonschema.Schema
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, err
	}
	resolved, err := whole.Resolve(nil)
	d.resolved[string(schema)] = resolved
	return resolved, err
}
