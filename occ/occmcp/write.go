package occmcp

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

func (t *tools[Row, Key, DBTX]) update() tool {
	var changes []property
	for _, f := range t.desk.Write {
		changes = append(changes, optional(f.Name, inputSchema(f, true)))
	}
	return t.writing(tool{
		verb: "update",
		description: "Change one row of " + t.config.Name + ". Read it first with " + t.name("get") + ", and pass the version that you read. " +
			"If the row has changed since, nothing is written, and the error shows the row as it is now: decide again from that.",
		input: []property{
			t.keyProperty(), t.versionProperty(),
			optional("changes", object("The new values of the columns to change. One that is null or left out stays as it is. "+
				"An object is merged into a JSON document, member by member.", changes...)),
			optional("clear", array(`The columns to set to NULL, and the members to remove from a JSON document, as "column/member".`, scalar("string", ""))),
			keyOfCall(false),
		},
		run: func(ctx context.Context, a *arguments) (any, error) {
			if a.members["changes"] == nil && a.members["clear"] == nil {
				return nil, projection.Refuse(`"changes" or "clear" is required`)
			}
			cleared := take[[]string](a, "clear", nil)
			patch, err := t.desk.WaryPatch(a.object("changes", projection.Names(t.desk.Write)), cleared)
			a.fail(err)
			request := map[string]any{"changes": patch.Changes}
			if len(cleared) > 0 {
				request["clear"] = slices.Sorted(slices.Values(cleared))
			}
			return t.write(ctx, a, t.desk.Update, request, func(ctx context.Context, row *Row) error { return t.desk.Decide(ctx, patch, row) })
		},
	})
}

func (t *tools[Row, Key, DBTX]) delete() tool {
	return t.writing(tool{
		verb:        "delete",
		description: "Delete one row of " + t.config.Name + ", if it is still at the version that you read with " + t.name("get") + ".",
		input:       []property{t.keyProperty(), t.versionProperty(), keyOfCall(false)},
		run: func(ctx context.Context, a *arguments) (any, error) {
			out, err := t.write(ctx, a, t.desk.Delete, map[string]any{}, func(context.Context, *Row) error { return nil })
			return written{Deleted: true, Replayed: out.Replayed}, err
		},
		output: []property{required("deleted", scalar("boolean", "")), replayedProperty()},
	})
}

func (t *tools[Row, Key, DBTX]) action(op *offer.Operation[Row, Key, DBTX]) tool {
	input := []property{t.keyProperty()}
	if len(op.Params.Given) > 0 { // Gemini refuses an object with no properties
		schema := object("", parameters(op.Params)...)
		input = append(input, property{"input", schema, len(schema.Required) > 0})
	}
	return t.writing(tool{
		verb: op.Name, description: op.Description,
		input: append(input, keyOfCall(true),
			optional("version", scalar("integer", "If you give the version that you read, nothing is written unless the row is still at it."))),
		run: func(ctx context.Context, a *arguments) (any, error) {
			input := a.object("input", op.Params.Names())
			decide, err := op.Decision(ctx, input)
			a.fail(err)
			return t.write(ctx, a, t.desk.Update, map[string]any{"action": op.Name, "input": given(input)}, decide)
		},
	})
}

func (t *tools[Row, Key, DBTX]) create(op *offer.Operation[Row, Key, DBTX]) tool {
	var input []property
	if len(op.Params.Given) > 0 {
		input = append(input, required("values", object("", parameters(op.Params)...)))
	}
	return t.writing(tool{
		verb:        "create",
		description: op.Description + " Makes one row of " + t.config.Name + ", and gives it with its version.",
		input:       append(input, keyOfCall(true)),
		run: func(ctx context.Context, a *arguments) (any, error) {
			values, reason, key := a.object("values", op.Params.Names()), take(a, "reason", ""), a.idempotencyKey(ctx, true)
			ctx = fenced(ctx, a)
			if a.err != nil {
				return nil, a.err
			}
			res, err := t.desk.Create(ctx, op, values, reason, occ.Idempotent(key, given(values)))
			if err != nil {
				return nil, err
			}
			return t.written(ctx, res)
		},
	})
}

// given leaves nulls out of a request, so that it is the same from any client.
func given(members projection.Members) projection.Members {
	members = maps.Clone(members)
	maps.DeleteFunc(members, func(_ string, value json.RawMessage) bool { return projection.IsNull(value) })
	return members
}

// writing gives a tool what all have that write a row.
func (t *tools[Row, Key, DBTX]) writing(spec tool) tool {
	spec.writes = true
	spec.input = append(spec.input, optional("reason", scalar("string", "Why you do this, for the audit trail and for anyone who must approve it.")))
	if t.whole { // the claim may be of another table's row
		spec.input = append(spec.input, optional("lease", scalar("string",
			"If this is work that you have claimed, the claim's lease. Then nothing is written if you have lost it.")))
	}
	if spec.output == nil {
		spec.output = append(t.stateProperties(false), replayedProperty(),
			optional("committed_version", scalar("integer", "The version that the write committed, on a replay, or if the row can no longer be shown.")))
	}
	return spec
}

// fenced takes an empty lease for none, as a model sends it when it has none.
func fenced(ctx context.Context, a *arguments) context.Context {
	token := take(a, "lease", "")
	if token == "" {
		return ctx
	}
	ctx, err := offer.WithLease(ctx, token)
	a.fail(err)
	return ctx
}

type written struct {
	offer.State
	Deleted          bool  `json:"deleted,omitempty"`
	Replayed         bool  `json:"replayed,omitempty"`
	CommittedVersion int64 `json:"committed_version,omitempty"`
}

// write makes a change to the row that the arguments name. The request says what the
// change is. The reason is no part of it, since a model may reword that.
func (t *tools[Row, Key, DBTX]) write(
	ctx context.Context, a *arguments, write offer.Writer[Row, Key], request map[string]any, decide func(context.Context, *Row) error,
) (written, error) {
	var options []occ.Option
	key, reason, version := t.key(a), take(a, "reason", ""), take[*int64](a, "version", nil)
	if version != nil {
		options, request["version"] = append(options, occ.IfVersion(*version)), *version
	}
	if idempotencyKey := a.idempotencyKey(ctx, version == nil); idempotencyKey != "" {
		options = append(options, occ.Idempotent(idempotencyKey, request))
	}
	ctx = fenced(ctx, a)
	if a.err != nil {
		return written{}, a.err
	}
	res, err := write(ctx, key, func(ctx context.Context, row *Row) error {
		occ.Explain(ctx, reason)
		return decide(ctx, row)
	}, options...)
	if errors.Is(err, occ.ErrConflict) && version != nil {
		err = t.conflict(ctx, key, *version, err)
	}
	if err != nil {
		return written{}, err
	}
	return t.written(ctx, res)
}

func (t *tools[Row, Key, DBTX]) written(ctx context.Context, res occ.Result[Row]) (written, error) {
	state, err := t.desk.Written(ctx, res)
	out := written{State: state, Replayed: res.Replayed}
	if res.Replayed || state.Row == nil {
		out.CommittedVersion = res.Version
	}
	return out, err
}
