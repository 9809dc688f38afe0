package occhttp

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/openapi"
)

// A describer writes the parts that the operations of an OpenAPI document have in common.
type describer struct {
	components *openapi.Components
	// name is that of the mounted offer or action, such as "orders". The ids of its operations start
	// with it, as the names of MCP tools do.
	name        string
	requiresKey bool // see Config.RequireKey
}

// operation returns one with the problems that any request can have.
func (d describer) operation(verb, summary string) *openapi.Operation {
	op := &openapi.Operation{
		ID:        d.name + "_" + verb,
		Summary:   summary,
		Tags:      []string{d.name},
		Responses: map[int]*openapi.Response{},
	}
	d.addProblems(op,
		http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusConflict,
		http.StatusUnprocessableEntity, http.StatusInternalServerError, http.StatusServiceUnavailable)
	return op
}

// ownSchema names a schema after the mount, as in OrdersRow, and returns a reference to it.
func (d describer) ownSchema(suffix string, schema *jsonschema.Schema) *jsonschema.Schema {
	return d.components.AddSchema(pascalCase(d.name)+suffix, schema)
}

// sharedObject names an object that is the same for every mount, and returns a reference to it.
func (d describer) sharedObject(name string, properties []apischema.Property) *jsonschema.Schema {
	return d.components.AddSchema(name, apischema.Object("", properties...))
}

// addBody gives an operation a JSON body. That is required even if it has no members, so that a
// generated client sends the Content-Type which a request from a browser needs.
func (d describer) addBody(op *openapi.Operation, schema *jsonschema.Schema) {
	op.RequestBody = &openapi.RequestBody{Required: true, Content: jsonContent(schema)}
	d.addProblems(op, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType)
}

// addWait gives an operation the parameter "wait".
func (d describer) addWait(op *openapi.Operation, limits *offer.WaitLimiter, byDefault time.Duration) {
	op.Parameters = append(op.Parameters, queryParameter(apischema.Optional("wait", apischema.Timeout(limits, byDefault))))
	d.addProblems(op, http.StatusTooManyRequests)
}

func addPaging(op *openapi.Operation) {
	for _, property := range apischema.Page() {
		op.Parameters = append(op.Parameters, queryParameter(property))
	}
}

// addIfMatch gives a write its preconditions.
func (d describer) addIfMatch(op *openapi.Operation, isRequired bool) {
	op.Parameters = append(op.Parameters, headerParameter("If-Match", isRequired,
		"The ETag of the row that you read, or its version in double quotes. Nothing is written if the row has changed since. * takes any version."))
	d.addProblems(op, http.StatusPreconditionFailed)
	if isRequired {
		d.addProblems(op, http.StatusPreconditionRequired)
	}
}

// addIdempotencyKey makes an operation safe to repeat. It comes after the operation's own responses,
// each of which may be a replay.
func (d describer) addIdempotencyKey(op *openapi.Operation, method string) {
	key := headerParameter(idempotencyKeyHeader, d.requiresKey && isUnsafeToRepeat(method),
		"A unique text for this request, such as a UUID. If it is sent twice with the same one, the second gets the result of the first.")
	key.Schema.MinLength = new(1)
	key.Schema.MaxLength = new(maxKeyLength)
	op.Parameters = append(op.Parameters, key)
	for _, response := range op.Responses {
		if response.Ref == "" {
			addHeader(response, replayedHeader, false, replayedDescription)
		}
	}
	d.addProblems(op, http.StatusGone, http.StatusRequestEntityTooLarge)
}

const replayedDescription = `"true" if this is the result of an earlier request with the same Idempotency-Key.`

// finishWrite adds what every write of rows takes: an idempotency key and a lease.
func (d describer) finishWrite(op *openapi.Operation, method string) *openapi.Operation {
	d.addIdempotencyKey(op, method)
	op.Parameters = append(op.Parameters, headerParameter(leaseHeader, false,
		"If this is work that you have claimed, the claim's lease. Then nothing is written if you have lost it."))
	return op
}

// addEditedHeaders is for the result of an action.
func addEditedHeaders(response *openapi.Response) {
	addHeader(response, editedByHeader, false, "Who changed the input before approving it, percent-encoded.")
	addHeader(response, editedHeader, false, "The fields that were changed, percent-encoded and separated by commas.")
}

// describeReview returns the description of [reviewEndpoint].
func describeReview(reviews offer.Reviews) func(describer) *openapi.Operation {
	return func(d describer) *openapi.Operation {
		op := d.operation("review", "Wait for a person's answer to a write that was held")
		op.Description = "If the time runs out first, the state is open: ask again to wait longer."
		d.addWait(op, reviews.Waits, reviews.Waits.MaxWait)
		op.Responses[http.StatusOK] = jsonResponse("The review.", d.sharedObject("Review", apischema.Review()))
		return op
	}
}

// addProblems says that an operation can fail with some statuses.
func (d describer) addProblems(op *openapi.Operation, statuses ...int) {
	for _, status := range statuses {
		op.Responses[status] = d.components.AddResponse(pascalCase(http.StatusText(status)), d.problemResponse(status))
	}
}

// problemResponse lists the codes that come with a status.
func (d describer) problemResponse(status int) *openapi.Response {
	var lines []string
	for _, code := range slices.Sorted(maps.Keys(standardProblems)) {
		if standard := standardProblems[code]; standard.status == status {
			lines = append(lines, "- `"+code+"`: "+standard.detail)
		}
	}
	response := &openapi.Response{
		Description: strings.Join(lines, "\n"),
		Content:     openapi.Content{problemType: {Schema: d.problemSchema()}},
	}
	switch status {
	case http.StatusUnauthorized:
		addHeader(response, "WWW-Authenticate", true, "How to identify yourself.")
	case http.StatusConflict, http.StatusTooManyRequests:
		addHeader(response, "Retry-After", false, "The seconds after which the same request may succeed.")
	case http.StatusGone:
		addHeader(response, "Location", false, "That of the first response.")
	}
	if !mayChange(status) {
		addHeader(response, replayedHeader, false, replayedDescription)
	}
	return response
}

// problemSchema describes a [problem].
func (d describer) problemSchema() *jsonschema.Schema {
	code := apischema.Scalar("string", "What kind of problem it is. Programs go by this, and not by the detail.")
	for _, name := range slices.Sorted(maps.Keys(standardProblems)) {
		code.Enum = append(code.Enum, name)
	}
	own := []apischema.Property{
		apischema.Required("type", apischema.Scalar("string", "")),
		apischema.Required("title", apischema.Scalar("string", "")),
		apischema.Required("status", apischema.Scalar("integer", "")),
		apischema.Required("code", code),
		apischema.Required("detail", apischema.Scalar("string", "What is wrong, and what to do about it.")),
		apischema.Optional("version", apischema.Version("That of the row which a conflict or a violation is about.")),
		apischema.Optional("review_url", apischema.Scalar("string", "Where to wait for the answer to a held write.")),
		apischema.Optional("original_status", apischema.Scalar("integer", "That of a response which was too large to keep.")),
	}
	return d.sharedObject("Problem", append(own, apischema.Details()...))
}

func jsonContent(schema *jsonschema.Schema) openapi.Content {
	return openapi.Content{jsonType: {Schema: schema}}
}

func jsonResponse(description string, schema *jsonschema.Schema) *openapi.Response {
	return &openapi.Response{Description: description, Content: jsonContent(schema)}
}

func addHeader(response *openapi.Response, name string, isAlwaysSent bool, description string) {
	if response.Headers == nil {
		response.Headers = map[string]openapi.Header{}
	}
	response.Headers[name] = openapi.Header{Description: description, Required: isAlwaysSent, Schema: apischema.Scalar("string", "")}
}

func headerParameter(name string, isRequired bool, description string) openapi.Parameter {
	return openapi.Parameter{Name: name, In: openapi.InHeader, Description: description, Required: isRequired, Schema: apischema.Scalar("string", "")}
}

// queryParameter moves a property's description to the parameter, where generators look for it.
func queryParameter(p apischema.Property) openapi.Parameter {
	description := p.Schema.Description
	p.Schema.Description = ""
	return openapi.Parameter{Name: p.Name, In: openapi.InQuery, Description: description, Required: p.Required, Schema: p.Schema}
}
