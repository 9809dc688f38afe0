package occmcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/plain"
	"github.com/occkit/occkit/occ/internal/view"
)

const (
	// maxKey leaves room in occ's 255 bytes for the caller.
	maxKey = 200
	// page is how many writes a model gets at once, unless it asks for more.
	page = 20
)

// A state is a row with its own version, which is the one to update it by.
type state struct {
	Version *int64          `json:"version,omitempty"`
	Row     json.RawMessage `json:"row,omitempty"`
}

type updated struct {
	state
	Replayed         bool  `json:"replayed,omitempty"`
	CommittedVersion int64 `json:"committed_version,omitempty"`
}

type history struct {
	Entries []view.Entry `json:"entries"`
	Next    string       `json:"next_cursor,omitempty"`
}

func (t *tools[Row, Key, DBTX]) state(row *Row) (state, error) {
	data, err := t.view.Show(row)
	return state{new(view.Version(t.table.Columns(), row)), data}, err
}

// argument decodes an argument into target, if it was given.
func argument[T any](args arguments, name string, target *T) error {
	if args[name] == nil {
		return nil
	}
	v, err := plain.Unmarshal(args[name], reflect.TypeFor[T](), false)
	if err != nil {
		return refuse("%q %v", name, err)
	}
	reflect.ValueOf(target).Elem().Set(v)
	return nil
}

func (t *tools[Row, Key, DBTX]) get(ctx context.Context, key Key, _ arguments) (any, error) {
	row, err := t.table.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return t.state(&row)
}

func (t *tools[Row, Key, DBTX]) history(ctx context.Context, key Key, args arguments) (any, error) {
	p := occ.Page{Limit: page}
	if err := errors.Join(argument(args, "cursor", &p.Cursor), argument(args, "limit", &p.Limit)); err != nil {
		return nil, err
	}
	h, err := t.table.History(ctx, key, p)
	if errors.Is(err, occ.ErrInvalid) {
		return nil, refuse(`"limit" must be from 1 to 100, and "cursor" the next_cursor of the page before`)
	}
	if err == nil && len(h.Entries) == 0 && p.Cursor == "" {
		_, err = t.table.Get(ctx, key) // a wrong key is not a row that nobody has written
	}
	out := history{Entries: []view.Entry{}, Next: h.Next}
	for _, e := range h.Entries {
		out.Entries = append(out.Entries, t.view.Entry(e))
	}
	return out, err
}

func (t *tools[Row, Key, DBTX]) update(ctx context.Context, key Key, args arguments) (any, error) {
	var (
		version         int64
		reason, idemKey string
	)
	err := errors.Join(argument(args, "version", &version), argument(args, "reason", &reason), argument(args, "idempotency_key", &idemKey))
	if err != nil {
		return nil, err
	}
	patch, err := view.Object(args["changes"])
	if err != nil {
		return nil, refuse(`"changes" must be an object, with a new value for any of %q`, view.Names(t.view.Write))
	}
	if err := t.view.Check(patch); err != nil {
		return nil, err
	}
	options := []occ.Option{occ.IfVersion(version)}
	if len(idemKey) > maxKey {
		return nil, refuse(`"idempotency_key" may have at most %d bytes`, maxKey)
	} else if idemKey != "" {
		// The reason is no part of the request, since a model may reword it.
		options = append(options, occ.Idempotent(callersKey(ctx, idemKey), map[string]any{"version": version, "changes": patch}))
	}

	var seen state
	res, err := t.table.Update(ctx, key, func(ctx context.Context, row *Row) (err error) {
		if seen, err = t.state(row); err != nil {
			return err
		}
		occ.Explain(ctx, reason)
		return t.view.Apply(patch, row)
	}, options...)
	if errors.Is(err, occ.ErrViolation) {
		f := *errViolation
		f.Violations, f.state = view.Violations(err), seen
		return nil, &f
	}
	if _, _, current := occ.ConflictRows[Row](err); current != nil {
		return nil, t.conflict(ctx, key, version, current)
	}
	if err != nil {
		return nil, err
	}

	var out updated
	if res.Replayed {
		out.Replayed, out.CommittedVersion = true, res.Version
	}
	if !view.Gone(res) {
		out.state, err = t.state(&res.Row)
	}
	return out, err
}

// callersKey gives each caller keys of its own: models are apt to pick the same
// ones. It is a stored format.
func callersKey(ctx context.Context, key string) string {
	caller := sha256.Sum256([]byte(occ.ActorFrom(ctx).ID))
	return fmt.Sprintf("mcp:%x:%s", caller[:16], key)
}

// conflict tells an agent what has become of a row since the version that it read.
func (t *tools[Row, Key, DBTX]) conflict(ctx context.Context, key Key, read int64, current *Row) error {
	now, err := t.state(current)
	if err != nil {
		return err
	}
	f := &failure{
		Code: "conflict", state: now,
		Message: fmt.Sprintf("Nothing was written: you decided on version %d, but the row is at version %d. "+
			"Look at the row as it is now and decide again. If a change is still right, send it with version %[2]d.", read, *now.Version),
	}
	// Without the history, the conflict is still the right answer.
	h, _ := t.table.History(ctx, key, occ.Page{Limit: page})
	for _, e := range h.Entries {
		if e.VersionAfter <= read && e.Op != occ.OpDelete {
			return f
		}
		if e.VersionAfter > *now.Version { // since the row was read
			continue
		}
		shown := t.view.Entry(e)
		f.Writes = append(f.Writes, shown)
		for _, name := range shown.Columns {
			if !slices.Contains(f.Changed, name) {
				f.Changed = append(f.Changed, name)
			}
		}
		if e.VersionBefore <= read && e.Op != occ.OpInsert {
			return f
		}
	}
	f.More = h.Next != ""
	return f
}
