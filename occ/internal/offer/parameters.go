package offer

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// Parameters make the struct that a function of the service takes, from what a caller sent and
// from the caller's tenant.
type Parameters struct {
	// Params describes the fields that callers give.
	Params *projection.Params

	tenants []*projection.Param // the fields that are set to the caller's tenant
}

// reserveTenant takes the parameter for a tenant column, if there is one, away from callers.
func (p *Parameters) reserveTenant(column string) {
	if column == "" {
		return
	}
	if param := p.Params.Reserve(column); param != nil {
		p.tenants = append(p.tenants, param)
	}
}

// decode returns a new struct of parameters.
func (p *Parameters) decode(ctx context.Context, sent projection.Members) (reflect.Value, error) {
	params, err := p.Params.Decode(sent)
	if err != nil {
		return params, err
	}
	for _, param := range p.tenants {
		tenant := tenantAsJSON(occ.TenantFrom(ctx), param.Type)
		if err := param.Set(params, tenant); err != nil {
			return params, fmt.Errorf("the caller's tenant does not fit %s: %w", p.Params.Type, err)
		}
	}
	return params, nil
}

// tenantAsJSON returns the JSON from which a parameter of some type decodes a tenant.
func tenantAsJSON(tenant string, paramType reflect.Type) json.RawMessage {
	var value any = tenant
	if paramType == reflect.TypeFor[[]byte]() {
		value = tenantAsBytes(tenant)
	}
	data, _ := json.Marshal(value) // a string and bytes always encode
	return data
}

// tenantAsBytes returns the 16 bytes of a tenant that is a UUID, and the text of any other.
func tenantAsBytes(tenant string) []byte {
	const uuidChars, uuidBytes = 36, 16
	id, err := hex.DecodeString(strings.ReplaceAll(tenant, "-", ""))
	isUUID := err == nil && len(tenant) == uuidChars && len(id) == uuidBytes
	if isUUID {
		return id
	}
	return []byte(tenant)
}
