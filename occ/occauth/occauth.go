// Package occauth lets a service say once who its callers are, for all of its front ends.
//
// HTTP, MCP and the review page each need a request's actor and tenant, and rules need its roles.
// One [Func] finds all three. Give it to occhttp, occmcp and occreview as Config.Authenticate.
package occauth

import (
	"context"
	"net/http"

	"github.com/occkit/occkit/occ"
)

// A Caller is whoever sent a request.
type Caller struct {
	// Actor makes the request's writes, and owns its idempotency key. On the review page,
	// its ID names the reviewer.
	Actor occ.Actor
	// Tenant says whose data the request is about, for [occ.WithTenant]. It is empty in a
	// service with no tenants. In one that has them, return an error for a caller who has none.
	Tenant string
	// Roles say what the caller may do, for [occ.WithRoles].
	Roles []string
}

// A Func verifies the credentials in a request's header, and returns their owner. An error or an
// empty [occ.Actor.ID] refuses the request, and the error is not shown.
//
// It gets the header because that is all that an MCP call has of its HTTP request. Over stdio
// the header is empty. Over MCP, ctx has no values, since those would be of the request that opened
// the session, which someone else may have sent.
type Func func(ctx context.Context, header http.Header) (Caller, error)
