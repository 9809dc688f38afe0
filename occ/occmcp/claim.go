package occmcp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/offer"
)

func leaseProperties() []property {
	return []property{
		required("lease", scalar("string", "Pass it with each change that is part of this work, and to renew and release.")),
		required("expires", scalar("string", "")),
		required("lease_seconds", scalar("number", "How long a claim or a renewal lasts.")),
	}
}

func leaseProperty() property { return required("lease", scalar("string", "From the claim.")) }

func (t *tools[Row, Key, DBTX]) claim(op *offer.Operation[Row, Key, DBTX]) tool {
	return tool{
		verb: "claim", writes: true,
		description: op.Description + " Gives you one row of " + t.config.Name + " that nobody else has claimed, with a lease for " + t.desk.LeaseFor.String() +
			". Call " + t.name("renew") + " before that ends, and " + t.name("release") + " when you stop.",
		input: append(parameters(op.Params), keyOfCall(true), t.patienceProperty(0)),
		output: append(append(t.stateProperties(true), leaseProperties()...),
			required("unfinished", scalar("integer", "How many earlier claims of this row did not finish."))),
		run: func(ctx context.Context, a *arguments) (any, error) {
			key, patience := a.idempotencyKey(ctx, true), t.patience(a, 0)
			if a.err != nil {
				return nil, a.err
			}
			return t.desk.Claim(ctx, op, a.members, key, patience)
		},
	}
}

func (t *tools[Row, Key, DBTX]) renew() tool {
	return tool{
		verb: "renew", writes: true,
		description: "Keep a claim on a row of " + t.config.Name + " for another " + t.desk.LeaseFor.String() + ".",
		input:       []property{leaseProperty()},
		output:      leaseProperties(),
		run: func(ctx context.Context, a *arguments) (any, error) {
			token := take(a, "lease", "")
			if a.err != nil {
				return nil, a.err
			}
			return t.desk.Renew(ctx, token)
		},
	}
}

func (t *tools[Row, Key, DBTX]) release() tool {
	return tool{
		verb: "release", writes: true,
		description: "End a claim on a row of " + t.config.Name + ". If the row still needs work, anyone can claim it again.",
		input:       []property{leaseProperty(), required("finished", scalar("boolean", "True if you did the work, and false if you give up."))},
		output:      []property{required("released", scalar("boolean", ""))},
		run: func(ctx context.Context, a *arguments) (any, error) {
			token, finished := take(a, "lease", ""), take(a, "finished", false)
			if a.err != nil {
				return nil, a.err
			}
			return map[string]bool{"released": true}, t.desk.Release(ctx, token, finished)
		},
	}
}
