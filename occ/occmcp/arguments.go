package occmcp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

const (
	// maxArguments is the most bytes in the arguments of one call.
	maxArguments = 1 << 20
	// maxKey leaves room in occ's 255 bytes for the caller.
	maxKey = 200
)

// arguments are not decoded by the SDK, which would pass integers through floats.
// Reading one takes it out of the members, and the first error is kept.
type arguments struct {
	members projection.Members
	err     error
}

// parse checks the names of a call's arguments. Null is taken for absent, as models
// send it for what they leave out.
func parse(data json.RawMessage, properties []property) (*arguments, error) {
	if len(data) > maxArguments {
		return nil, projection.Refuse("the arguments may have at most %d bytes", maxArguments)
	}
	if len(data) == 0 || projection.IsNull(data) {
		data = []byte("{}")
	}
	members, err := projection.Object(data)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range properties {
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(names, name) {
			return nil, projection.Refuse("there is no argument %.64q: the tool takes %q", name, names)
		}
		if projection.IsNull(members[name]) {
			delete(members, name)
		}
	}
	for _, p := range properties {
		if p.required && members[p.name] == nil {
			return nil, projection.Refuse("%q is required. %s", p.name, p.schema.Description)
		}
	}
	return &arguments{members: members}, nil
}

func (a *arguments) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *arguments) raw(name string) json.RawMessage {
	defer delete(a.members, name)
	return a.members[name]
}

// take returns an argument, or otherwise if it was not given.
func take[T any](a *arguments, name string, otherwise T) T {
	data := a.raw(name)
	if data == nil {
		return otherwise
	}
	v, err := apijson.Unmarshal(data, reflect.TypeFor[T](), false)
	if err != nil {
		a.fail(projection.Refuse("%q %v", name, err))
	}
	return v.Interface().(T)
}

// object returns an argument that has some of the named members.
func (a *arguments) object(name string, names []string) projection.Members {
	data := a.raw(name)
	if data == nil {
		return projection.Members{}
	}
	members, err := projection.Object(data)
	if err != nil {
		a.fail(projection.Refuse("%q must be an object, with no quotes around it, whose members are among %q", name, names))
	}
	return members
}

func (a *arguments) page() offer.Page {
	return offer.Page{Cursor: take(a, "cursor", ""), Limit: take[int64](a, "limit", offer.DefaultPage)}
}

// idempotencyKey returns the key as it is stored, or "".
func (a *arguments) idempotencyKey(ctx context.Context, required bool) string {
	key := take(a, "idempotency_key", "")
	switch {
	case len(key) > maxKey:
		a.fail(projection.Refuse(`"idempotency_key" may have at most %d bytes`, maxKey))
	case key != "":
		return offer.CallersKey(ctx, "mcp", key)
	case required:
		a.fail(projection.Refuse(`"idempotency_key" must not be empty: send a unique text, such as a UUID`))
	}
	return ""
}

func (t *tools[Row, Key, DBTX]) key(a *arguments) Key {
	key, err := t.desk.KeyFromJSON(a.raw("key"))
	a.fail(err)
	return key
}

func (t *tools[Row, Key, DBTX]) patience(a *arguments, otherwise time.Duration) time.Duration {
	patience, err := t.desk.Patience("wait_seconds", take(a, "wait_seconds", otherwise.Seconds()))
	a.fail(err)
	return patience
}
