package offer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/occkit/occkit/occ"
)

// ErrUnauthorized is for a request from nobody that the service knows.
var ErrUnauthorized = errors.New("occ: the request has no caller")

// An Identity is how a service tells who sent a request. Tenant and Roles may be nil.
type Identity struct {
	Caller func() (occ.Actor, error)
	Tenant func() (string, error)
	Roles  func() []string
}

// Admit puts a request's caller on its context.
func (id Identity) Admit(ctx context.Context) (context.Context, error) {
	actor, err := id.Caller()
	if err != nil || actor.ID == "" {
		return ctx, ErrUnauthorized
	}
	if id.Tenant != nil {
		tenant, err := id.Tenant()
		if err != nil || tenant == "" {
			return ctx, ErrUnauthorized
		}
		ctx = occ.WithTenant(ctx, tenant)
	}
	if id.Roles != nil {
		ctx = occ.WithRoles(ctx, id.Roles()...)
	}
	return occ.WithActor(ctx, actor), nil
}

// CheckTenant fails, as the service's fault and not the caller's, if the table has
// tenants and the request has none.
func (d *Desk[Row, Key, DBTX]) CheckTenant(ctx context.Context) error {
	if d.tenant != "" && occ.TenantFrom(ctx) == "" {
		return fmt.Errorf("table %s has a tenant column: set Config.Tenant beside Config.Caller", d.Name)
	}
	return nil
}

// CallersKey gives each caller idempotency keys of its own: models are apt to pick the
// same ones. It is a stored format.
func CallersKey(ctx context.Context, prefix, key string) string {
	caller := sha256.Sum256([]byte(occ.ActorFrom(ctx).ID))
	return fmt.Sprintf("%s:%x:%s", prefix, caller[:16], key)
}
