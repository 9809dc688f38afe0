package occmcp

import (
	"context"
	"errors"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

func (t *tableTools[Row, Key, DBTX]) updateTool() tool {
	return tool{
		name:   t.toolName("update"),
		title:  "Change a row of " + t.config.Name,
		effect: overwrites,
		description: "Change one row of " + t.config.Name + ". Read it first with " + t.toolName("get") + ", and pass the version that you read. " +
			"If the row has changed since, nothing is written, and the error shows the row as it is now: decide again from that.",
		input: t.writeInput(
			t.keyProperty(),
			t.versionProperty(),
			apischema.Optional("changes", apischema.Object("The new values of the columns to change. One that is null or left out stays as it is. "+
				"An object is merged into a JSON document, member by member.", apischema.Changes(t.table.View.Write)...)),
			apischema.Optional("clear", apischema.Array(`The columns to set to NULL, and the members to remove from a JSON document, as "column/member".`, apischema.Scalar("string", ""))),
			idempotencyKeyProperty(false),
		),
		output: t.writeOutput(),
		run:    t.update,
	}
}

func (t *tableTools[Row, Key, DBTX]) update(ctx context.Context, a *arguments) (any, error) {
	if !a.has("changes") && !a.has("clear") {
		return nil, projection.Refuse(`"changes" or "clear" is required`)
	}
	view := t.table.View
	toClear := take[[]string](a, "clear", nil)
	changes := a.takeObject("changes", projection.Names(view.Write))
	patch, err := view.ModelPatch(changes, toClear)
	a.fail(err)

	request := writeRequest{"changes": patch.Changes}
	if len(toClear) > 0 {
		request["clear"] = slices.Sorted(slices.Values(toClear))
	}
	return t.writeRow(ctx, a, request, t.table.Update, view.Decision(patch))
}

func (t *tableTools[Row, Key, DBTX]) deleteTool() tool {
	return tool{
		name:        t.toolName("delete"),
		title:       "Delete a row of " + t.config.Name,
		effect:      overwrites,
		description: "Delete one row of " + t.config.Name + ", if it is still at the version that you read with " + t.toolName("get") + ".",
		input:       t.writeInput(t.keyProperty(), t.versionProperty(), idempotencyKeyProperty(false)),
		output:      []apischema.Property{apischema.Required("deleted", apischema.Scalar("boolean", "")), apischema.Replayed()},
		run: func(ctx context.Context, a *arguments) (any, error) {
			answer, err := t.writeRow(ctx, a, writeRequest{}, t.table.Delete, nil)
			return writeAnswer{Deleted: true, Replayed: answer.Replayed}, err
		},
	}
}

func (t *tableTools[Row, Key, DBTX]) actionTool(op *offer.Operation[Row, Key, DBTX]) tool {
	input := []apischema.Property{t.keyProperty()}
	input = append(input, actionInputProperties(op.Params)...)
	input = append(input,
		idempotencyKeyProperty(true),
		apischema.Optional("version", apischema.VersionInput("If you give the version that you read, nothing is written unless the row is still at it.")),
	)
	return tool{
		name:        t.toolName(op.Name),
		title:       "Change a row of " + t.config.Name + ": " + op.Name,
		effect:      overwrites,
		description: op.Description + " Changes one row of " + t.config.Name + ", and gives it with its version.",
		input:       t.writeInput(input...),
		output:      append(t.writeOutput(), apischema.Edited()),
		run: func(ctx context.Context, a *arguments) (any, error) {
			input := a.takeObject("input", op.Params.Names())
			write, decide, err := t.table.Action(ctx, op, input)
			a.fail(err)
			request := writeRequest{"action": op.Name, "input": withoutNulls(input)}
			answer, err := t.writeRow(ctx, a, request, write, decide)
			answer.Edited = op.ShowEdited(answer.storedEdits)
			return answer, err
		},
	}
}

func (t *tableTools[Row, Key, DBTX]) createTool(op *offer.Operation[Row, Key, DBTX]) tool {
	var input []apischema.Property
	if len(op.Params.Fields) > 0 {
		input = append(input, apischema.Required("values", apischema.Object("", apischema.Params(op.Params)...)))
	}
	input = append(input, idempotencyKeyProperty(true))
	return tool{
		name:        t.toolName("create"),
		title:       "Create a row of " + t.config.Name,
		effect:      adds,
		description: op.Description + " Makes one row of " + t.config.Name + ", and gives it with its version.",
		input:       t.writeInput(input...),
		output:      t.writeOutput(),
		run: func(ctx context.Context, a *arguments) (any, error) {
			values := a.takeObject("values", op.Params.Names())
			reason := take(a, "reason", "")
			idempotencyKey := a.takeIdempotencyKey(ctx, true)
			ctx = a.takeLease(ctx)
			if a.err != nil {
				return nil, a.err
			}
			result, err := t.table.Create(ctx, op, values, reason, occ.Idempotent(idempotencyKey, withoutNulls(values)))
			if err != nil {
				return nil, err
			}
			return t.answerWrite(ctx, result)
		},
	}
}

// writeInput returns a tool's own arguments, followed by those that every write takes.
func (t *tableTools[Row, Key, DBTX]) writeInput(own ...apischema.Property) []apischema.Property {
	input := append(slices.Clip(own), reasonProperty())
	// The offer itself need have no claim, since the lease may be on a row of another table.
	if t.servesOffer {
		input = append(input, fenceProperty())
	}
	return input
}

// A writeAnswer is the result of a tool that writes one row.
type writeAnswer struct {
	offer.ShownRow
	Deleted          bool          `json:"deleted,omitempty"`
	Replayed         bool          `json:"replayed,omitempty"`
	CommittedVersion apijson.Int64 `json:"committed_version,omitempty"`

	// Edited is what a caller may see of storedEdits. Only an action has any.
	Edited      *offer.Edited `json:"edited,omitempty"`
	storedEdits *occ.Edited
}

// writeOutput describes a [writeAnswer].
func (t *tableTools[Row, Key, DBTX]) writeOutput() []apischema.Property {
	return append(t.rowProperties(false),
		apischema.Replayed(),
		apischema.Optional("committed_version", apischema.Version("The version that the write committed, on a replay, or if the row can no longer be shown.")),
	)
}

// A writeRequest is what makes two calls with one idempotency key the same. Its JSON goes into the
// key's fingerprint, and so is a stored format. The reason is no part of it, since a model that
// repeats a call may reword that.
type writeRequest = map[string]any

// writeRow takes the arguments that all writes of an existing row have, and makes the write.
// Decide may be nil.
func (t *tableTools[Row, Key, DBTX]) writeRow(
	ctx context.Context, a *arguments, request writeRequest, write offer.WriteFunc[Row, Key], decide func(context.Context, *Row) error,
) (writeAnswer, error) {
	key := t.takeKey(a)
	reason := take(a, "reason", "")
	version := take[*int64](a, "version", nil)
	// A write needs a version or a key, or a repeat of it would be applied again.
	idempotencyKey := a.takeIdempotencyKey(ctx, version == nil)
	ctx = a.takeLease(ctx)
	if a.err != nil {
		return writeAnswer{}, a.err
	}

	var options []occ.Option
	if version != nil {
		options = append(options, occ.IfVersion(*version))
		request["version"] = *version
	}
	if idempotencyKey != "" {
		options = append(options, occ.Idempotent(idempotencyKey, request))
	}
	result, err := write(ctx, key, func(ctx context.Context, row *Row) error {
		occ.Explain(ctx, reason)
		if decide == nil {
			return nil
		}
		return decide(ctx, row)
	}, options...)
	if errors.Is(err, occ.ErrConflict) && version != nil {
		return writeAnswer{}, t.explainConflict(ctx, key, *version, err)
	}
	if err != nil {
		return writeAnswer{}, err
	}
	return t.answerWrite(ctx, result)
}

func (t *tableTools[Row, Key, DBTX]) answerWrite(ctx context.Context, result occ.Result[Row]) (writeAnswer, error) {
	shown, err := t.table.ShowResult(ctx, result)
	if err != nil {
		return writeAnswer{}, err
	}
	answer := writeAnswer{ShownRow: shown, Replayed: result.Replayed, storedEdits: result.Edited}
	// Otherwise the shown row has the version that the write committed.
	if result.Replayed || shown.Row == nil {
		answer.CommittedVersion = apijson.Int64(result.Version)
	}
	return answer, nil
}
