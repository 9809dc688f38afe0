package occmcp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/offer"
)

func (t *tools[Row, Key, DBTX]) get() tool {
	return tool{
		verb:        "get",
		description: "Read one row of " + t.config.Name + ", with its version.",
		input:       []property{t.keyProperty()},
		output:      t.stateProperties(true),
		run: func(ctx context.Context, a *arguments) (any, error) {
			key := t.key(a)
			if a.err != nil {
				return nil, a.err
			}
			return t.desk.Get(ctx, key)
		},
	}
}

func (t *tools[Row, Key, DBTX]) find(op *offer.Operation[Row, Key, DBTX]) tool {
	return tool{
		verb:        op.Name,
		description: op.Description + " Gives a page of the rows of " + t.config.Name + ", each with its version.",
		input:       append(parameters(op.Params), pageProperties()...),
		output: []property{
			required("rows", array("", object("", t.stateProperties(true)...))),
			optional("next_cursor", scalar("string", "Present if there are more rows.")),
		},
		run: func(ctx context.Context, a *arguments) (any, error) {
			page := a.page()
			if a.err != nil {
				return nil, a.err
			}
			return t.desk.Find(ctx, op, a.members, page)
		},
	}
}

func (t *tools[Row, Key, DBTX]) history() tool {
	entry := object("",
		required("op", scalar("string", `"insert", "update", "delete", "touch" (only the version moved) or "outside" (an unrecorded write).`)),
		required("version_before", scalar("integer", "")),
		required("version_after", scalar("integer", "")),
		optional("time", scalar("string", "")),
		optional("actor", object("", required("id", scalar("string", "")), optional("model", scalar("string", "")))),
		optional("reviewer", scalar("string", "The person who approved the write.")),
		optional("columns", array("", scalar("string", ""))),
		optional("old", scalar("object", "The values before, of the columns whose values are recorded.")),
		optional("new", scalar("object", "The values after.")),
	)
	return tool{
		verb:        "history",
		description: "List the writes to one row of " + t.config.Name + ", newest first: who changed which columns, and when.",
		input:       append([]property{t.keyProperty()}, pageProperties()...),
		output:      []property{required("entries", array("", entry)), optional("next_cursor", scalar("string", "Present if there are older writes."))},
		run: func(ctx context.Context, a *arguments) (any, error) {
			key, page := t.key(a), a.page()
			if a.err != nil {
				return nil, a.err
			}
			return t.desk.History(ctx, key, page)
		},
	}
}

func (t *tools[Row, Key, DBTX]) wait() tool {
	type waited struct {
		Changed bool `json:"changed"`
		offer.State
	}
	return tool{
		verb:        "wait",
		description: "Wait until one row of " + t.config.Name + " is past a version, and read it. Use this in place of reading it again and again.",
		input: []property{
			t.keyProperty(), required("version", scalar("integer", "The version that you have seen.")), t.patienceProperty(t.desk.MaxWait),
		},
		output: append(t.stateProperties(true), required("changed", scalar("boolean", "False if the time ran out first. Call again to wait longer."))),
		run: func(ctx context.Context, a *arguments) (any, error) {
			key, version, patience := t.key(a), take[int64](a, "version", 0), t.patience(a, t.desk.MaxWait)
			if a.err != nil {
				return nil, a.err
			}
			state, err := t.desk.Wait(ctx, key, version, patience)
			return waited{err == nil && *state.Version > version, state}, err
		},
	}
}

func (t *tools[Row, Key, DBTX]) review() tool {
	return tool{
		verb:        "review",
		description: "Wait for a person's answer to a change of yours that was held for approval. An approved change has been made: do not send it anew.",
		input: []property{
			required("review_id", scalar("string", "From the error needs_review.")), t.patienceProperty(t.desk.MaxWait),
		},
		output: []property{
			required("review_id", scalar("string", "")),
			required("state", scalar("string", `"approved", "rejected", "expired", "superseded" (the call was sent again, and went through), `+
				`or "open" if the time ran out first: call again to wait longer.`)),
			optional("rules", array("The rules that asked for a person.", scalar("string", ""))),
			optional("reviewer", scalar("string", "")),
			optional("reason", scalar("string", "What the reviewer said.")),
		},
		run: func(ctx context.Context, a *arguments) (any, error) {
			id, patience := take(a, "review_id", ""), t.patience(a, t.desk.MaxWait)
			if a.err != nil {
				return nil, a.err
			}
			return t.desk.Review(ctx, id, patience)
		},
	}
}
