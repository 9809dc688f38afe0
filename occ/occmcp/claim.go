package occmcp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
)

func tokenProperty() apischema.Property {
	return apischema.Required("lease", apischema.Scalar("string", "From the claim."))
}

func (t *tableTools[Row, Key, DBTX]) claimTool(op *offer.Operation[Row, Key, DBTX]) tool {
	return tool{
		name:   t.toolName("claim"),
		title:  "Claim a row of " + t.config.Name,
		effect: adds,
		description: op.Description + " Gives you one row of " + t.config.Name + " that nobody else has claimed, with a lease for " + t.table.LeaseFor.String() +
			". Call " + t.toolName("renew") + " before that ends, and " + t.toolName("release") + " when you stop.",
		input:  append(apischema.Params(op.Params), idempotencyKeyProperty(true), timeoutProperty(t.table.Waits, 0)),
		output: apischema.ClaimedRow(apischema.Row(t.table.View.Read)),
		run: func(ctx context.Context, a *arguments) (any, error) {
			idempotencyKey := a.takeIdempotencyKey(ctx, true)
			timeout := a.takeTimeout(t.table.Waits, 0)
			if a.err != nil {
				return nil, a.err
			}
			return t.table.Claim(ctx, op, a.remaining, idempotencyKey, timeout)
		},
	}
}

func (t *tableTools[Row, Key, DBTX]) renewTool() tool {
	return tool{
		name:        t.toolName("renew"),
		title:       "Renew a claim on " + t.config.Name,
		effect:      extends,
		description: "Keep a claim on a row of " + t.config.Name + " for another " + t.table.LeaseFor.String() + ".",
		input:       []apischema.Property{tokenProperty()},
		output:      apischema.Lease(),
		run: func(ctx context.Context, a *arguments) (any, error) {
			token := take(a, "lease", "")
			if a.err != nil {
				return nil, a.err
			}
			return t.table.Renew(ctx, token)
		},
	}
}

func (t *tableTools[Row, Key, DBTX]) releaseTool() tool {
	return tool{
		name:        t.toolName("release"),
		title:       "Release a claim on " + t.config.Name,
		effect:      adds,
		description: "End a claim on a row of " + t.config.Name + ". If the row still needs work, anyone can claim it again.",
		input:       []apischema.Property{tokenProperty(), apischema.Required("finished", apischema.Scalar("boolean", "True if you did the work, and false if you give up."))},
		output:      []apischema.Property{apischema.Required("released", apischema.Scalar("boolean", ""))},
		run: func(ctx context.Context, a *arguments) (any, error) {
			token := take(a, "lease", "")
			finished := take(a, "finished", false)
			if a.err != nil {
				return nil, a.err
			}
			if err := t.table.Release(ctx, token, finished); err != nil {
				return nil, err
			}
			return map[string]bool{"released": true}, nil
		},
	}
}
