package occmcp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/offer"
)

func newReviewTool(name string, reviews offer.Reviews) tool {
	maxWait := reviews.Waits.MaxWait
	return tool{
		name:        name,
		description: "Wait for a person's answer to a change of yours that was held for approval. An approved change has been made: do not send it anew.",
		input: []property{
			required("review_id", scalar("string", "From the error needs_review.")),
			timeoutProperty(reviews.Waits, maxWait),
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
			id := take(a, "review_id", "")
			timeout := a.takeTimeout(reviews.Waits, maxWait)
			if a.err != nil {
				return nil, a.err
			}
			return reviews.Wait(ctx, id, timeout)
		},
	}
}
