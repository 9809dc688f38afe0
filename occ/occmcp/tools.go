// Package occmcp gives agents the rows of a table as tools of an MCP server, from the
// official Go SDK. It works over any of the SDK's transports.
//
// [AddOffer] serves an [occoffer.Offer]: rows to find, create, change, claim and wait for.
// [AddAction] serves an action of many rows, and [AddTools] serves reading and updating alone.
// [NewHandler] serves the server over HTTP.
//
// An update carries the version that the agent read, which is optimistic locking with the
// model as the decision. If the row has moved, nothing is written or retried: the agent is
// told what changed, and decides again.
package occmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/occauth"
	"github.com/occkit/occkit/occ/occoffer"
)

// Config holds the settings of the tools of one table, or of one action. It needs Authenticate or Caller.
type Config struct {
	// Authenticate says who is calling, with their tenant and roles. The same function serves
	// HTTP and the review page. An error or an empty ID refuses the call.
	Authenticate occauth.Func

	// Caller, Tenant and Roles are for a service that needs more of a call than its header.
	// Caller says who is calling, from the connection: over HTTP from the request's
	// Extra, which is never nil, and over stdio from whoever started the process. An
	// error or an empty ID refuses the call.
	Caller func(context.Context, *mcp.CallToolRequest) (occ.Actor, error)
	// Tenant says whose data a call is about, for [occ.WithTenant]. Take it from the
	// credentials that Caller has checked. An error or an empty name refuses the call.
	Tenant func(context.Context, *mcp.CallToolRequest) (string, error)
	// Roles says what the caller may do, for [occ.WithRoles].
	Roles func(context.Context, *mcp.CallToolRequest) []string

	// Read names the columns that agents see, for [AddTools], which requires it. No
	// other is ever shown or named.
	Read []string
	// Write names those of them that agents may change. With none, there is no update tool.
	Write []string

	// Name starts the names of the tools. The default is the table's or the action's name.
	// A tool may replace one of the same table or action, but another's name is refused.
	Name string
	// Description tells a model what the rows are, and what it may do with them, or
	// what the action does.
	Description string

	// Logger gets the errors that agents are not shown. The default is [slog.Default].
	Logger *slog.Logger
}

// AddTools adds the tools NAME_get, NAME_update and NAME_history to a server. Every
// caller that the [Config] accepts can read every row of its tenant; the table's rules
// say who may write it. [AddOffer] offers more, and can show less.
func AddTools[Row, Key, DBTX any](server *mcp.Server, table *occ.Table[Row, Key, DBTX], config Config) error {
	o := &occoffer.Offer[Row, Key, DBTX]{Table: table, Read: config.Read, Write: config.Write}
	t, err := newTableTools(o, config)
	if err != nil {
		return err
	}
	return t.addTo(server, t.basicTools())
}

// AddOffer adds the tools of an offer to a server. After NAME_, those are get, history
// and wait, and as the offer allows update, delete, create, review, claim, renew, release,
// and the name of each find and action.
func AddOffer[Row, Key, DBTX any](server *mcp.Server, o *occoffer.Offer[Row, Key, DBTX], config Config) error {
	if config.Read != nil || config.Write != nil {
		return errors.New("occmcp: an Offer lists its own columns: take Read and Write out of the Config")
	}
	t, err := newTableTools(o, config)
	if err != nil {
		return err
	}
	t.servesOffer = true
	t.reviewTool = t.toolName("review")
	return t.addTo(server, t.allTools())
}

// tableTools makes the tools of an offered table.
type tableTools[Row, Key, DBTX any] struct {
	toolSet
	table *offer.Table[Row, Key, DBTX]
	// servesOffer is true for [AddOffer], and false for the few tools of [AddTools].
	servesOffer bool
}

func newTableTools[Row, Key, DBTX any](o *occoffer.Offer[Row, Key, DBTX], config Config) (*tableTools[Row, Key, DBTX], error) {
	table, err := offer.Open[Row, Key, DBTX](o)
	if err != nil {
		return nil, fmt.Errorf("occmcp: %w", err)
	}
	config.Name = cmp.Or(config.Name, strings.ReplaceAll(table.Name, ".", "_"))
	set := toolSet{
		owner:       owner{handle: weak.Make(o.Table), subject: "table " + table.Name},
		config:      config,
		checkTenant: table.CheckTenant,
	}
	return &tableTools[Row, Key, DBTX]{toolSet: set, table: table}, nil
}

func (t *tableTools[Row, Key, DBTX]) allowsUpdate() bool { return len(t.table.View.Write) > 0 }

// basicTools returns the tools of [AddTools].
func (t *tableTools[Row, Key, DBTX]) basicTools() []tool {
	tools := []tool{t.getTool(), t.historyTool()}
	if t.allowsUpdate() {
		tools = append(tools, t.updateTool())
	}
	return tools
}

// allTools returns the tools of [AddOffer].
func (t *tableTools[Row, Key, DBTX]) allTools() []tool {
	tools := append(t.basicTools(), t.waitTool())
	if t.table.AllowsDelete {
		tools = append(tools, t.deleteTool())
	}
	hasActions := len(t.table.OperationsOf(offer.KindAction)) > 0
	writesMayBeHeld := t.allowsUpdate() || t.table.AllowsDelete || hasActions
	if writesMayBeHeld {
		tools = append(tools, t.newReviewTool(t.table.Reviews()))
	}
	for _, op := range t.table.Operations {
		switch op.Kind {
		case offer.KindFind:
			tools = append(tools, t.findTool(op))
		case offer.KindCreate:
			tools = append(tools, t.createTool(op))
		case offer.KindAction:
			tools = append(tools, t.actionTool(op))
		case offer.KindClaim:
			tools = append(tools, t.claimTool(op), t.renewTool(), t.releaseTool())
		}
	}
	return tools
}
