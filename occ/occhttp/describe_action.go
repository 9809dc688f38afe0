package occhttp

import (
	"net/http"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/openapi"
)

func (e actionEndpoints) describeRun(d describer) *openapi.Operation {
	op := d.operation("run", "Run "+e.action.Name)
	op.Description = "Makes all of its changes at once, or none."
	d.addBody(op, d.ownSchema("Input", apischema.Body(e.action.Params)))
	result := d.ownSchema("Result", apischema.Object("", apischema.ActionResult(e.action)...))
	op.Responses[http.StatusOK] = jsonResponse("What was written.", result)
	addEditedHeaders(op.Responses[http.StatusOK])
	return d.finishWrite(op, http.MethodPost)
}

func (e actionEndpoints) describePreview(d describer) *openapi.Operation {
	op := d.operation("preview", "See what "+e.action.Name+" would change")
	op.Description = "Nothing is written, and a problem is the one that the action would have."
	d.addBody(op, d.ownSchema("Input", apischema.Body(e.action.Params)))
	preview := d.ownSchema("Preview", apischema.Object("", apischema.ActionPreview(e.action)...))
	op.Responses[http.StatusOK] = jsonResponse("What would be written, and whether a person would have to approve it.", preview)
	return op
}
