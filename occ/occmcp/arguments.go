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
	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

const (
	// maxArgumentBytes limits the arguments of one call, as JSON.
	maxArgumentBytes = 1 << 20
	// maxKeyBytes limits an idempotency key. It leaves room in occ's 255 bytes for the prefix
	// that names the caller.
	maxKeyBytes = 200
)

// arguments are those of one tool call. They are not decoded by the SDK, which would pass
// integers through floats.
//
// Each take method removes an argument. They return no errors: the first is kept in err, which
// a tool checks once it has taken all that it needs.
type arguments struct {
	remaining projection.Members
	err       error
}

// parseArguments checks a call's arguments against the names that the tool takes and requires.
// A null counts as absent, since models send it for what they leave out.
func parseArguments(data json.RawMessage, properties []apischema.Property) (*arguments, error) {
	if len(data) > maxArgumentBytes {
		return nil, projection.Refuse("the arguments may have at most %d bytes", maxArgumentBytes)
	}
	if len(data) == 0 || projection.IsNull(data) {
		data = []byte("{}")
	}
	members, err := projection.ParseObject(data)
	if err != nil {
		return nil, err
	}
	var known []string
	for _, p := range properties {
		known = append(known, argumentName(p.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(known, name) {
			return nil, projection.Refuse("there is no argument %.64q: the tool takes %q", name, known)
		}
	}

	members = withoutNulls(members)
	given := projection.Members{}
	for i, p := range properties {
		value, isGiven := members[known[i]]
		if isGiven {
			given[p.Name] = value
		} else if p.Required {
			return nil, projection.Refuse("%q is required. %s", known[i], p.Schema.Description)
		}
	}
	return &arguments{remaining: given}, nil
}

// withoutNulls returns the members that are not null. Some clients send a null for each member
// that a model left out, and the request is the same with or without those.
func withoutNulls(members projection.Members) projection.Members {
	members = maps.Clone(members)
	maps.DeleteFunc(members, func(_ string, value json.RawMessage) bool { return projection.IsNull(value) })
	return members
}

func (a *arguments) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *arguments) has(name string) bool { return a.remaining[name] != nil }

// takeJSON returns an argument as it was sent, or nil.
func (a *arguments) takeJSON(name string) json.RawMessage {
	data := a.remaining[name]
	delete(a.remaining, name)
	return data
}

// take returns an argument, or a default if it was not given.
func take[T any](a *arguments, name string, byDefault T) T {
	data := a.takeJSON(name)
	if data == nil {
		return byDefault
	}
	exact, err := apijson.FromCaller(data, apijson.PlaceOf(reflect.TypeFor[T](), false), nil)
	if err != nil {
		a.fail(projection.Refuse("%q %v", name, err))
		return byDefault
	}
	value, err := apijson.Unmarshal(exact, reflect.TypeFor[T](), false)
	if err != nil {
		a.fail(projection.Refuse("%q %v", name, err))
	}
	return value.Interface().(T)
}

// takeObject returns an argument that is an object. MemberNames are for the error if it is not.
func (a *arguments) takeObject(name string, memberNames []string) projection.Members {
	data := a.takeJSON(name)
	if data == nil {
		return projection.Members{}
	}
	members, err := projection.ParseObject(data)
	if err != nil {
		a.fail(projection.Refuse("%q must be an object, with no quotes around it, whose members are among %q", name, memberNames))
	}
	return members
}

func (a *arguments) takePage() offer.Page {
	return offer.Page{Cursor: take(a, "cursor", ""), Limit: take[int64](a, "limit", offer.DefaultPageSize)}
}

func (a *arguments) takeTimeout(limits *offer.WaitLimiter, byDefault time.Duration) time.Duration {
	seconds := take(a, "wait_seconds", byDefault.Seconds())
	timeout, err := limits.Timeout("wait_seconds", seconds)
	a.fail(err)
	return timeout
}

// takeIdempotencyKey returns the key as it is stored, or "" if there is none.
func (a *arguments) takeIdempotencyKey(ctx context.Context, required bool) string {
	key := take(a, "idempotency_key", "")
	switch {
	case len(key) > maxKeyBytes:
		a.fail(projection.Refuse(`"idempotency_key" may have at most %d bytes`, maxKeyBytes))
	case key != "":
		return offer.ScopedKey(ctx, "mcp", key)
	case required:
		a.fail(projection.Refuse(`"idempotency_key" must not be empty: send a unique text, such as a UUID`))
	}
	return ""
}

// takeLease returns a context whose writes are fenced by the call's lease. An empty lease counts
// as none, since that is what a model sends when it has none.
func (a *arguments) takeLease(ctx context.Context) context.Context {
	token := take(a, "lease", "")
	if token == "" {
		return ctx
	}
	ctx, err := offer.WithLease(ctx, token)
	a.fail(err)
	return ctx
}

// takeKey returns the key of the row that a call is about.
func (t *tableTools[Row, Key, DBTX]) takeKey(a *arguments) Key {
	key, err := t.table.View.KeyFromJSON(a.takeJSON("key"))
	a.fail(err)
	return key
}
