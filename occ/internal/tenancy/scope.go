package tenancy

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/dbformat"
)

// A Scope says whose a record in the occ_ tables is. There are three kinds:
//
//	"tacme"   the tenant acme
//	"ssales"  the schema sales, which shares the occ_ tables with other schemas
//	""        nobody, for a service without tenants
//
// Most of those tables have no column for it. It goes in front of the names that are indexed, so a
// scope's records stand together, and nobody's are spelled as in format 1.
type Scope string

// OfTenant returns a tenant's scope, or nobody's for an empty name.
func OfTenant(tenant string) Scope {
	if tenant == "" {
		return ""
	}
	return Scope("t" + tenant)
}

// OfSchema returns a schema's scope.
func OfSchema(schema string) Scope { return Scope("s" + schema) }

// Tenant returns the scope's tenant, if it is one's.
func (s Scope) Tenant() string {
	if tenant, ok := strings.CutPrefix(string(s), "t"); ok {
		return tenant
	}
	return ""
}

func (s Scope) isSchema() bool { return strings.HasPrefix(string(s), "s") }

// Separator encloses a scope in front of a table's name or an actor's ID.
const Separator = "\x1f"

// maxScopeText is the length of the longest scope that Text spells out. A longer one is hashed.
const maxScopeText = 64

// Text returns a table's name or an actor's ID as occ_audit has it.
func (s Scope) Text(text string) string {
	if s == "" {
		return text
	}
	mark := url.QueryEscape(string(s))
	if len(mark) > maxScopeText {
		mark = fmt.Sprintf("#%x", s.prefix())
	}
	return dbformat.Shorten(Separator + mark + Separator + text)
}

// Unscoped returns the text that was given to Text, unless that had to be shortened.
func Unscoped(text string) string {
	if rest, ok := strings.CutPrefix(text, Separator); ok {
		_, text, _ = strings.Cut(rest, Separator)
	}
	return text
}

// Texts returns the bounds of what Text gives: from low, and below high.
func (s Scope) Texts() (low, high string) {
	low = s.Text("")
	return low, strings.TrimSuffix(low, Separator) + " "
}

// prefix returns the 16 bytes with which the scope's binary names begin.
func (s Scope) prefix() []byte { return dbformat.Digest("scope", string(s))[:16] }

// Name returns a name of 32 bytes that begins with the scope.
func (s Scope) Name(parts ...string) []byte {
	return append(s.prefix(), dbformat.Digest(parts...)[:16]...)
}

// Names returns the bounds of what Name gives, which lies strictly between them.
func (s Scope) Names() (low, high []byte) {
	return s.prefix(), append(s.prefix(), bytes.Repeat([]byte{0xff}, 17)...)
}

// Has reports whether Name gave a name for this scope.
func (s Scope) Has(name []byte) bool { return bytes.HasPrefix(name, s.prefix()) }

// Request returns a request's name as occ_requests has it.
func (s Scope) Request(name []byte) []byte {
	if s == "" {
		return name
	}
	return s.Name(string(name))
}

// Key returns an idempotency key as occ_keys has it.
func (s Scope) Key(key []byte) []byte {
	if s == "" {
		return key
	}
	return append([]byte{dbformat.ScopedKey}, s.Name(string(key))...)
}

// Keys returns the bounds of what Key gives, which lies strictly between them.
func (s Scope) Keys() (low, high []byte) {
	low, high = s.Names()
	return slices.Insert(low, 0, dbformat.ScopedKey), slices.Insert(high, 0, dbformat.ScopedKey)
}
