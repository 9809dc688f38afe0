package occmcp

import (
	"context"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
)

func (s toolSet) newReviewTool(reviews offer.Reviews) tool {
	maxWait := reviews.Waits.MaxWait
	return tool{
		name:   s.reviewTool,
		title:  "Wait for a review of " + s.config.Name,
		effect: reads,
		description: "Wait for a person's answer to a change of yours that was held for approval. An approved change has been made: do not send it anew. " +
			"If the time runs out first, the state is open: call again to wait longer.",
		input: []apischema.Property{
			apischema.Required("review_id", apischema.Scalar("string", "From the error needs_review.")),
			timeoutProperty(reviews.Waits, maxWait),
		},
		output: apischema.Review(),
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
