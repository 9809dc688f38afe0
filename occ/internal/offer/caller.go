package offer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
)

// ErrUnauthorized means that the service does not know who sent a request.
var ErrUnauthorized = errors.New("occ: the request has no caller")

// Credentials are the service's functions that tell who sent one request. Tenant and Roles may
// be nil.
type Credentials struct {
	Caller func() (occ.Actor, error)
	Tenant func() (string, error)
	Roles  func() []string
}

// Authenticate returns ctx with the request's actor, tenant and roles, or [ErrUnauthorized].
func (c Credentials) Authenticate(ctx context.Context) (context.Context, error) {
	actor, err := c.Caller()
	if err != nil || actor.ID == "" {
		return ctx, ErrUnauthorized
	}
	if c.Tenant != nil {
		tenant, err := c.Tenant()
		if err != nil || tenant == "" {
			return ctx, ErrUnauthorized
		}
		ctx = occ.WithTenant(ctx, tenant)
	}
	if c.Roles != nil {
		ctx = occ.WithRoles(ctx, c.Roles()...)
	}
	return occ.WithActor(ctx, actor), nil
}

// WithCaller returns ctx with the caller that a service's function has found, or [ErrUnauthorized].
func WithCaller(ctx context.Context, caller occauth.Caller, err error) (context.Context, error) {
	if err != nil || caller.Actor.ID == "" {
		return ctx, ErrUnauthorized
	}
	if caller.Tenant != "" {
		ctx = occ.WithTenant(ctx, caller.Tenant)
	}
	ctx = occ.WithRoles(ctx, caller.Roles...)
	return occ.WithActor(ctx, caller.Actor), nil
}

// ScopedKey returns an idempotency key that belongs to one caller and one front end, since
// different models are apt to pick the same keys. The result is a stored format.
func ScopedKey(ctx context.Context, frontEnd, key string) string {
	caller := sha256.Sum256([]byte(occ.ActorFrom(ctx).ID))
	return fmt.Sprintf("%s:%x:%s", frontEnd, caller[:16], key)
}
