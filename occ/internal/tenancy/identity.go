package tenancy

import (
	"context"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
)

// maxTenant is the length of the longest tenant, in bytes.
const maxTenant = 255

// An Identity says for whom a context acts: a tenant, an operator, or nobody.
type Identity struct {
	Tenant string
	// Operator has no tenant, and sees the rows of all. Reason is what it gave for that.
	Operator bool
	Reason   string
	// ByOperator marks an operator who acts as the tenant, to settle one of its reviews.
	ByOperator bool
}

type identityKey struct{}

// With returns a context that acts for an identity.
func With(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, id)
}

// From returns the identity of a context.
func From(ctx context.Context) Identity {
	id, _ := ctx.Value(identityKey{}).(Identity)
	return id
}

// ActFor returns the context in which to handle a review of a scope. For an operator that is the
// context of the review's tenant, if it has one. It reports whether the context is a new one.
func ActFor(ctx context.Context, owner Scope) (_ context.Context, changed bool) {
	if !From(ctx).Operator || owner.Tenant() == "" {
		return ctx, false
	}
	return With(ctx, Identity{Tenant: owner.Tenant(), ByOperator: true}), true
}

func (id Identity) validate() error {
	switch {
	case len(id.Tenant) > maxTenant:
		return failure.Invalid("a tenant is at most %d bytes long", maxTenant)
	case id.Operator && dbformat.IsBlank(id.Reason):
		return failure.Invalid("AcrossTenants needs a reason, for the audit trail")
	}
	return nil
}
