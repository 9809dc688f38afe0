package occhttp

import (
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/openapi"
)

// Each describe method here is about the endpoint of the same name.

func (res *resource[Row, Key, DBTX]) rowSchema(d describer) *jsonschema.Schema {
	return d.ownSchema("Row", apischema.Row(res.table.View.Read))
}

const etagDescription = "The row's version, and a digest of the body. Send it in If-Match to change the row."

func (res *resource[Row, Key, DBTX]) rowResponse(d describer, description string) *openapi.Response {
	response := jsonResponse(description, res.rowSchema(d))
	addHeader(response, "ETag", true, etagDescription)
	return response
}

// addResult describes the answers of [resource.writeResult].
func (res *resource[Row, Key, DBTX]) addResult(d describer, op *openapi.Operation, status int) {
	op.Responses[status] = res.rowResponse(d, "The row as it is now.")
	op.Responses[http.StatusNoContent] = &openapi.Response{Description: "The write has been made, and there is no row that you may see."}
}

func (res *resource[Row, Key, DBTX]) describeGet(d describer) *openapi.Operation {
	op := d.operation("get", "Read a row")
	op.Parameters = append(op.Parameters, headerParameter("If-None-Match", false, "The ETag of the copy that you have."))
	op.Responses[http.StatusOK] = res.rowResponse(d, "The row.")
	op.Responses[http.StatusNotModified] = &openapi.Response{Description: "Your copy is current."}
	addHeader(op.Responses[http.StatusNotModified], "ETag", true, etagDescription)
	d.addProblems(op, http.StatusPreconditionFailed)
	return op
}

func (res *resource[Row, Key, DBTX]) describeGetOrWait(d describer) *openapi.Operation {
	op := res.describeGet(d)
	op.Summary = "Read a row, or wait for it to change"
	after := apischema.VersionInput("Wait until the row is past this version. If the time runs out first, the row is given as it is. Required with wait.")
	op.Parameters = append(op.Parameters, queryParameter(apischema.Optional("after", after)))
	d.addWait(op, res.table.Waits, res.table.Waits.MaxWait)
	return op
}

func describeHistory(d describer) *openapi.Operation {
	op := d.operation("history", "List the writes to a row")
	addPaging(op)
	op.Responses[http.StatusOK] = jsonResponse("A page of writes, newest first.", d.sharedObject("History", apischema.History()))
	return op
}

func (res *resource[Row, Key, DBTX]) describePatch(d describer) *openapi.Operation {
	op := d.operation("update", "Change a row")
	patch := d.ownSchema("Patch", apischema.MergePatch(res.table.View.Write))
	d.addBody(op, patch)
	op.RequestBody.Content[mergePatchType] = openapi.MediaType{Schema: patch}
	d.addIfMatch(op, true)
	res.addResult(d, op, http.StatusOK)
	return d.finishWrite(op, http.MethodPatch)
}

func describeDelete(d describer) *openapi.Operation {
	op := d.operation("delete", "Delete a row")
	d.addIfMatch(op, true)
	op.Responses[http.StatusNoContent] = &openapi.Response{Description: "The row has been deleted."}
	return d.finishWrite(op, http.MethodDelete)
}

func (res *resource[Row, Key, DBTX]) describeCreate(create *offer.Operation[Row, Key, DBTX]) func(describer) *openapi.Operation {
	return func(d describer) *openapi.Operation {
		op := d.operation("create", "Make a row")
		op.Description = create.Description
		d.addBody(op, apischema.Body(create.Params))
		res.addResult(d, op, http.StatusCreated)
		addHeader(op.Responses[http.StatusCreated], "Location", true, "The path of the new row.")
		return d.finishWrite(op, http.MethodPost)
	}
}

func (res *resource[Row, Key, DBTX]) describeAction(action *offer.Operation[Row, Key, DBTX]) func(describer) *openapi.Operation {
	return func(d describer) *openapi.Operation {
		op := d.operation(action.Name, "Run "+action.Name+" on a row")
		op.Description = action.Description
		d.addBody(op, apischema.Body(action.Params))
		d.addIfMatch(op, false)
		res.addResult(d, op, http.StatusOK)
		addEditedHeaders(op.Responses[http.StatusOK])
		addEditedHeaders(op.Responses[http.StatusNoContent])
		return d.finishWrite(op, http.MethodPost)
	}
}

func (res *resource[Row, Key, DBTX]) describeClaim(claim *offer.Operation[Row, Key, DBTX]) func(describer) *openapi.Operation {
	return func(d describer) *openapi.Operation {
		op := d.operation("claim", "Claim a row that nobody else has, for "+res.table.LeaseFor.String())
		op.Description = claim.Description
		d.addBody(op, apischema.Body(claim.Params))
		d.addWait(op, res.table.Waits, 0)
		claimed := d.ownSchema("Claim", apischema.Object("", apischema.ClaimedRow(res.rowSchema(d))...))
		op.Responses[http.StatusOK] = jsonResponse("The row, with its lease.", claimed)
		d.addIdempotencyKey(op, http.MethodPost)
		return op
	}
}

func leaseParameter() openapi.Parameter {
	return headerParameter(leaseHeader, true, "The lease that the claim gave.")
}

func (res *resource[Row, Key, DBTX]) describeRenew(d describer) *openapi.Operation {
	op := d.operation("renew", "Keep a claim for another "+res.table.LeaseFor.String())
	op.Parameters = append(op.Parameters, leaseParameter())
	op.Responses[http.StatusOK] = jsonResponse("The lease.", d.sharedObject("Lease", apischema.Lease()))
	d.addIdempotencyKey(op, http.MethodPost)
	return op
}

func describeRelease(d describer) *openapi.Operation {
	op := d.operation("release", "End a claim")
	finished := apischema.Required("finished", apischema.Scalar("boolean", "True if you did the work, and false if you give up."))
	op.Parameters = append(op.Parameters, leaseParameter(), queryParameter(finished))
	op.Responses[http.StatusNoContent] = &openapi.Response{Description: "The claim has ended."}
	d.addIdempotencyKey(op, http.MethodPost)
	return op
}
