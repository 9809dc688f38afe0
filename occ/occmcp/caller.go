package occmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
)

// checkCaller makes sure that the config says in exactly one way who is calling.
func (c Config) checkCaller() error {
	identifiesInParts := c.Caller != nil || c.Tenant != nil || c.Roles != nil
	switch {
	case c.Authenticate != nil && identifiesInParts:
		return errors.New("its Config.Authenticate takes the place of Caller, Tenant and Roles: leave those out")
	case c.Authenticate == nil && c.Caller == nil:
		return errors.New("set Config.Caller or Config.Authenticate, to say who is calling: there is no anonymous default")
	}
	return nil
}

// Identify returns ctx with a call's actor, tenant and roles, for a tool of your own.
// Spans under it join the caller's trace. It fails if the call has no caller.
func (c Config) Identify(ctx context.Context, req *mcp.CallToolRequest) (context.Context, error) {
	if err := c.checkCaller(); err != nil {
		return ctx, fmt.Errorf("occmcp: %w", err)
	}
	call := *req
	call.Extra = cmp.Or(call.Extra, &mcp.RequestExtra{})
	ctx = joinTrace(ctx, &call)
	if c.Authenticate != nil {
		caller, err := c.Authenticate(withoutValues{ctx}, call.Extra.Header)
		return offer.WithCaller(ctx, caller, err)
	}
	credentials := offer.Credentials{Caller: func() (occ.Actor, error) { return c.Caller(ctx, &call) }}
	if c.Tenant != nil {
		credentials.Tenant = func() (string, error) { return c.Tenant(ctx, &call) }
	}
	if c.Roles != nil {
		credentials.Roles = func() []string { return c.Roles(ctx, &call) }
	}
	return credentials.Authenticate(ctx)
}

// withoutValues is a context with its deadline and cancellation alone. The SDK gives each call
// the values of the HTTP request that opened its session. A user that a middleware has put
// there need not be the one who sent this call.
type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }
