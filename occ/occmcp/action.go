package occmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/occoffer"
)

// AddAction adds the tools of an action of many rows to a server. NAME runs it, NAME_preview shows
// what it would write, and NAME_review waits for a person's answer. The fields of its input are named
// as for [occoffer.AddCreate].
//
// Give it the offer of each table that agents may see; there must be at least one. The action does
// not find a row that one of them hides, and an answer has only their rows and their listed columns.
// A table with no offer is never shown, but none of its rows is hidden from the action either.
func AddAction[Input any](server *mcp.Server, action *occ.Action[Input], config Config, offers ...occoffer.AnyOffer) error {
	if config.Read != nil || config.Write != nil {
		return errors.New("occmcp: an action's offers list its columns: take Read and Write out of the Config")
	}
	offered, err := offer.NewAction(action, offers)
	if err != nil {
		return fmt.Errorf("occmcp: %w", err)
	}
	config.Name = cmp.Or(config.Name, strings.ReplaceAll(offered.Name, ".", "_"))
	set := toolSet{
		owner:       owner{handle: weak.Make(action), subject: fmt.Sprintf("action %q", offered.Name)},
		config:      config,
		checkTenant: offered.CheckTenant,
	}
	set.reviewTool = set.toolName("review")

	t := actionTools{toolSet: set, action: offered}
	return t.addTo(server, []tool{t.runTool(), t.previewTool(), t.newReviewTool(offered.Reviews())})
}

// actionTools makes the tools of an action of many rows.
type actionTools struct {
	toolSet
	action *offer.Action
}

func (t actionTools) runTool() tool {
	return tool{
		name:        t.config.Name,
		title:       "Run " + t.config.Name,
		effect:      overwrites,
		description: "Makes all of its changes at once, or none. " + t.toolName("preview") + " shows them first.",
		input:       append(actionInputProperties(t.action.Params), idempotencyKeyProperty(true), reasonProperty(), fenceProperty()),
		output:      apischema.ActionResult(t.action),
		run:         t.run,
	}
}

func (t actionTools) run(ctx context.Context, a *arguments) (any, error) {
	input := a.takeObject("input", t.action.Params.Names())
	reason := take(a, "reason", "")
	idempotencyKey := a.takeIdempotencyKey(ctx, true)
	ctx = a.takeLease(ctx)
	if a.err != nil {
		return nil, a.err
	}
	request := writeRequest{"action": t.action.Name, "input": withoutNulls(input)}
	return t.action.Run(ctx, input, reason, occ.Idempotent(idempotencyKey, request))
}

func (t actionTools) previewTool() tool {
	return tool{
		name:   t.toolName("preview"),
		title:  "Preview " + t.config.Name,
		effect: reads,
		description: "See what " + t.config.Name + " would change, and whether a person would have to approve it. " +
			"Nothing is written, and an error is the one that " + t.config.Name + " would give.",
		input:  actionInputProperties(t.action.Params),
		output: apischema.ActionPreview(t.action),
		run: func(ctx context.Context, a *arguments) (any, error) {
			input := a.takeObject("input", t.action.Params.Names())
			if a.err != nil {
				return nil, a.err
			}
			return t.action.Preview(ctx, input)
		},
	}
}
