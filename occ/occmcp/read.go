package occmcp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
)

func (t *tableTools[Row, Key, DBTX]) getTool() tool {
	return tool{
		name:        t.toolName("get"),
		title:       "Read a row of " + t.config.Name,
		effect:      reads,
		description: "Read one row of " + t.config.Name + ", with its version.",
		input:       []apischema.Property{t.keyProperty()},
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
		title:       "Find rows of " + t.config.Name + ": " + op.Name,
		effect:      reads,
		description: op.Description + " Gives a page of the rows of " + t.config.Name + ", each with its version.",
		input:       append(apischema.Params(op.Params), apischema.Page()...),
		output:      apischema.List(apischema.Row(t.table.View.Read)),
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
	return tool{
		name:        t.toolName("history"),
		title:       "Read the history of a row of " + t.config.Name,
		effect:      reads,
		description: "List the writes to one row of " + t.config.Name + ", newest first: who changed which columns, and when.",
		input:       append([]apischema.Property{t.keyProperty()}, apischema.Page()...),
		output:      apischema.History(),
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
		title:       "Wait for a row of " + t.config.Name + " to change",
		effect:      reads,
		description: "Wait until one row of " + t.config.Name + " is past a version, and read it. Use this in place of reading it again and again.",
		input: []apischema.Property{
			t.keyProperty(),
			apischema.Required("version", apischema.VersionInput("The version that you have seen.")),
			timeoutProperty(waits, waits.MaxWait),
		},
		output: append(t.rowProperties(true), apischema.Required("changed", apischema.Scalar("boolean", "False if the time ran out first. Call again to wait longer."))),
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
			return answer{Changed: int64(*shown.Version) > version, ShownRow: shown}, nil
		},
	}
}
