package occmcp

import (
	"context"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/offer"
)

func newReviewTool(name string, reviews offer.Reviews) tool {
	maxWait := reviews.Waits.MaxWait
	return tool{
		name: name,
		description: "Wait for a person's answer to a change of yours that was held for approval. An approved change has been made: do not send it anew. " +
			"If the time runs out first, the state is open: call again to wait longer.",
		input: []property{
			required("review_id", scalar("string", "From the error needs_review.")),
			timeoutProperty(reviews.Waits, maxWait),
		},
		output: append(reviewProperties(),
			optional("rules", array("The rules that asked for a person.", scalar("string", ""))),
			editedProperty(),
		),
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

// reviewProperties describe the members that every [offer.Review] may have.
func reviewProperties() []property {
	return []property{
		required("review_id", scalar("string", "")),
		required("state", scalar("string", `"open", "approved", "rejected", "expired", "superseded" (the call was sent again, and went through), `+
			`or "sent_back" (nothing was written: read the reason and the rows, and decide again).`)),
		optional("reviewer", scalar("string", "")),
		optional("reason", scalar("string", "What the reviewer said.")),
	}
}

// editedProperty describes an [offer.Edited].
func editedProperty() property {
	edit := object("",
		required("field", scalar("string", "")),
		required("from", &jsonschema.Schema{Description: "The value that you gave."}),
		required("to", &jsonschema.Schema{Description: "The value that was used."}),
	)
	return optional("edited", object("Present if a person changed your input before approving it. The action ran with their values.",
		required("reviewer", scalar("string", "")),
		required("edits", array("", edit)),
	))
}
