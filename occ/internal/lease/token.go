package lease

import (
	"encoding/base64"
	"slices"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// The sizes of a token's parts, and of a stored holder, in bytes.
const (
	nameSize   = 32
	secretSize = 16
	holderSize = 16
)

// A Token is what a worker shows to use its claim: the name of the lease, and then a secret. The
// holder that is stored is a hash of the secret, the tenant and the actor, so a token is of no use
// to anybody else.
type Token [nameSize + secretSize]byte

// NewToken returns a token for a name.
func NewToken(name []byte) Token { return Token(slices.Concat(name, dbformat.NewID())) }

// ParseToken undoes Token.String.
func ParseToken(text string) (Token, error) {
	var token Token
	if len(text) != base64.RawURLEncoding.EncodedLen(len(token)) {
		return Token{}, errNotAToken
	}
	size, err := base64.RawURLEncoding.Decode(token[:], []byte(text))
	if err != nil || size != len(token) {
		return Token{}, errNotAToken
	}
	return token, nil
}

var errNotAToken = failure.Invalid("this is not the token of a lease: pass it on as it was given")

func (t Token) String() string { return base64.RawURLEncoding.EncodeToString(t[:]) }

// Lease returns the claim that a token stands for, in the hands of an actor in a scope.
func (t Token) Lease(scope tenancy.Scope, actor string) Lease {
	secret := string(t[nameSize:])
	holder := dbformat.Digest(secret, string(scope), actor)[:holderSize]
	return Lease{Kind: Claim, Name: t[:nameSize], Holder: holder}
}
