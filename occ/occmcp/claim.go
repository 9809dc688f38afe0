package occmcp

import (
	"context"
	"slices"

	"github.com/occkit/occkit/occ/internal/offer"
)

// leaseProperties describe an [offer.Lease].
func leaseProperties() []property {
	return []property{
		required("lease", scalar("string", "Pass it with each change that is part of this work, and to renew and release.")),
		required("expires", scalar("string", "")),
		required("lease_seconds", scalar("number", "How long a claim or a renewal lasts.")),
	}
}

func tokenProperty() property { return required("lease", scalar("string", "From the claim.")) }

func (t *tableTools[Row, Key, DBTX]) claimTool(op *offer.Operation[Row, Key, DBTX]) tool {
	return tool{
		name:   t.toolName("claim"),
		writes: true,
		description: op.Description + " Gives you one row of " + t.config.Name + " that nobody else has claimed, with a lease for " + t.table.LeaseFor.String() +
			". Call " + t.toolName("renew") + " before that ends, and " + t.toolName("release") + " when you stop.",
		input: append(paramProperties(op.Params), idempotencyKeyProperty(true), timeoutProperty(t.table.Waits, 0)),
		output: slices.Concat(t.rowProperties(true), leaseProperties(), []property{
			required("unfinished", scalar("integer", "How many earlier claims of this row did not finish.")),
			optional("last_review", object("How a person answered the change that an earlier claim of this row ended in. Take it into account.", reviewProperties()...)),
		}),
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
		writes:      true,
		description: "Keep a claim on a row of " + t.config.Name + " for another " + t.table.LeaseFor.String() + ".",
		input:       []property{tokenProperty()},
		output:      leaseProperties(),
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
		writes:      true,
		description: "End a claim on a row of " + t.config.Name + ". If the row still needs work, anyone can claim it again.",
		input:       []property{tokenProperty(), required("finished", scalar("boolean", "True if you did the work, and false if you give up."))},
		output:      []property{required("released", scalar("boolean", ""))},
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
