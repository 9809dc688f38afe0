package occmcp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/offer"
)

func (t *tableTools[Row, Key, DBTX]) getTool() tool {
	return tool{
		name:        t.toolName("get"),
		description: "Read one row of " + t.config.Name + ", with its version.",
		input:       []property{t.keyProperty()},
		output:      t.rowProperties(true),
		run: func(ctx context.Context, a *arguments) (any, error) {
			key := t.takeKey(a)
			if a.err != nil {
				return nil, a.err
			}
			return t.table.Get(ctx, key)
		},
	}
}

func (t *tableTools[Row, Key, DBTX]) findTool(op *offer.Operation[Row, Key, DBTX]) tool {
	return tool{
		name:        t.toolName(op.Name),
		description: op.Description + " Gives a page of the rows of " + t.config.Name + ", each with its version.",
		input:       append(paramProperties(op.Params), pageProperties()...),
		output: []property{
			required("rows", array("", object("", t.rowProperties(true)...))),
			optional("next_cursor", scalar("string", "Present if there are more rows.")),
		},
		run: func(ctx context.Context, a *arguments) (any, error) {
			page := a.takePage()
			if a.err != nil {
				return nil, a.err
			}
			return t.table.Find(ctx, op, a.remaining, page)
		},
	}
}

func (t *tableTools[Row, Key, DBTX]) historyTool() tool {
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
		name:        t.toolName("history"),
		description: "List the writes to one row of " + t.config.Name + ", newest first: who changed which columns, and when.",
		input:       append([]property{t.keyProperty()}, pageProperties()...),
		output:      []property{required("entries", array("", entry)), optional("next_cursor", scalar("string", "Present if there are older writes."))},
		run: func(ctx context.Context, a *arguments) (any, error) {
			key := t.takeKey(a)
			page := a.takePage()
			if a.err != nil {
				return nil, a.err
			}
			return t.table.History(ctx, key, page)
		},
	}
}

func (t *tableTools[Row, Key, DBTX]) waitTool() tool {
	type answer struct {
		Changed bool `json:"changed"`
		offer.ShownRow
	}
	waits := t.table.Waits
	return tool{
		name:        t.toolName("wait"),
		description: "Wait until one row of " + t.config.Name + " is past a version, and read it. Use this in place of reading it again and again.",
		input: []property{
			t.keyProperty(),
			required("version", scalar("integer", "The version that you have seen.")),
			timeoutProperty(waits, waits.MaxWait),
		},
		output: append(t.rowProperties(true), required("changed", scalar("boolean", "False if the time ran out first. Call again to wait longer."))),
		run: func(ctx context.Context, a *arguments) (any, error) {
			key := t.takeKey(a)
			version := take[int64](a, "version", 0)
			timeout := a.takeTimeout(waits, waits.MaxWait)
			if a.err != nil {
				return nil, a.err
			}
			shown, err := t.table.Wait(ctx, key, version, timeout)
			if err != nil {
				return nil, err
			}
			return answer{Changed: *shown.Version > version, ShownRow: shown}, nil
		},
	}
}
