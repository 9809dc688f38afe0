// Package occmcp gives agents the rows of a table as tools of an MCP server, from the
// official Go SDK. It works over any of the SDK's transports.
//
// [AddOffer] serves an [occoffer.Offer]: rows to find, create, change, claim and wait for.
// [AddTools] serves reading and updating alone.
//
// An update carries the version that the agent read. If the row has moved, nothing is
// written or retried: the agent is told what changed, and decides again.
package occmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/occoffer"
)

// Config holds the settings of one table's tools. Caller is required.
type Config struct {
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

	// Name starts the names of the tools. The default is the table's name.
	Name string
	// Description tells a model what the rows are, and what it may do with them.
	Description string

	// Logger gets the errors that agents are not shown. The default is [slog.Default].
	Logger *slog.Logger
}

// Identify returns ctx with a call's actor, tenant and roles, for a tool of your own.
// It fails if the call has no caller.
func (c Config) Identify(ctx context.Context, req *mcp.CallToolRequest) (context.Context, error) {
	call := *req
	call.Extra = cmp.Or(call.Extra, &mcp.RequestExtra{})
	id := offer.Identity{Caller: func() (occ.Actor, error) { return c.Caller(ctx, &call) }}
	if c.Tenant != nil {
		id.Tenant = func() (string, error) { return c.Tenant(ctx, &call) }
	}
	if c.Roles != nil {
		id.Roles = func() []string { return c.Roles(ctx, &call) }
	}
	return id.Admit(ctx)
}

// AddTools adds the tools NAME_get, NAME_update and NAME_history to a server, in the
// place of any with those names. Every caller that [Config.Caller] accepts can read
// every row of its tenant; the table's rules say who may write it. [AddOffer] offers
// more, and can show less.
func AddTools[Row, Key, DBTX any](server *mcp.Server, table *occ.Table[Row, Key, DBTX], config Config) error {
	return add(server, &occoffer.Offer[Row, Key, DBTX]{Table: table, Read: config.Read, Write: config.Write}, config, false)
}

// AddOffer adds the tools of an offer to a server, in the place of any with their
// names. After NAME_, those are get, history and wait, and as the offer allows update,
// delete, create, review, claim, renew, release, and the name of each find and action.
func AddOffer[Row, Key, DBTX any](server *mcp.Server, o *occoffer.Offer[Row, Key, DBTX], config Config) error {
	if config.Read != nil || config.Write != nil {
		return errors.New("occmcp: an Offer lists its own columns: take Read and Write out of the Config")
	}
	return add(server, o, config, true)
}

// MCP allows more, but the APIs of models stop at 64 of these characters.
var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func add[Row, Key, DBTX any](server *mcp.Server, o *occoffer.Offer[Row, Key, DBTX], config Config, whole bool) error {
	desk, err := offer.Open[Row, Key, DBTX](o)
	switch {
	case err != nil:
		return fmt.Errorf("occmcp: %w", err)
	case server == nil:
		return errors.New("occmcp: there is no server to add tools to")
	case config.Caller == nil:
		return fmt.Errorf("occmcp: table %s: set Config.Caller, to say who is calling: there is no anonymous default", desk.Name)
	}
	config.Name = cmp.Or(config.Name, strings.ReplaceAll(desk.Name, ".", "_"))
	t := &tools[Row, Key, DBTX]{desk, config, whole}
	all := t.list()
	for _, tool := range all {
		if !nameSyntax.MatchString(t.name(tool.verb)) {
			return fmt.Errorf("occmcp: table %s: set Config.Name so that %q is at most 64 ASCII letters, digits, hyphens and underscores",
				desk.Name, t.name(tool.verb))
		}
	}
	for _, tool := range all {
		t.serve(server, tool)
	}
	return nil
}

// tools are a desk over MCP.
type tools[Row, Key, DBTX any] struct {
	desk   *offer.Desk[Row, Key, DBTX]
	config Config
	whole  bool // from AddOffer
}

func (t *tools[Row, Key, DBTX]) name(verb string) string { return t.config.Name + "_" + verb }

func (t *tools[Row, Key, DBTX]) list() []tool {
	all := []tool{t.get(), t.history()}
	if len(t.desk.Write) > 0 {
		all = append(all, t.update())
	}
	if !t.whole {
		return all
	}
	all = append(all, t.wait())
	if t.desk.Deletes {
		all = append(all, t.delete())
	}
	if len(t.desk.Write) > 0 || t.desk.Deletes || len(t.desk.Of(offer.Action)) > 0 {
		all = append(all, t.review())
	}
	for _, op := range t.desk.Operations {
		switch op.Kind {
		case offer.Find:
			all = append(all, t.find(op))
		case offer.Create:
			all = append(all, t.create(op))
		case offer.Action:
			all = append(all, t.action(op))
		case offer.Claim:
			all = append(all, t.claim(op), t.renew(), t.release())
		}
	}
	return all
}

// A tool is what a model is told of one, and what it does.
type tool struct {
	verb, description string
	input, output     []property
	writes            bool
	run               func(context.Context, *arguments) (any, error)
}

// serve registers a tool, with all that the tools do alike.
func (t *tools[Row, Key, DBTX]) serve(server *mcp.Server, spec tool) {
	call := func(ctx context.Context, req *mcp.CallToolRequest) (_ any, err error) {
		// Unlike net/http, the SDK lets a panic in a rule end the process.
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		if ctx, err = t.config.Identify(ctx, req); err != nil {
			return nil, err
		}
		if err := t.desk.CheckTenant(ctx); err != nil {
			return nil, err
		}
		args, err := parse(req.Params.Arguments, spec.input)
		if err != nil {
			return nil, err
		}
		return spec.run(ctx, args)
	}
	server.AddTool(&mcp.Tool{
		Name:         t.name(spec.verb),
		Description:  strings.TrimSpace(strings.TrimSpace(spec.description) + "\n\n" + t.config.Description),
		InputSchema:  object("", spec.input...),
		OutputSchema: object("", spec.output...),
		// Each write has a version, which can match only once, or a key.
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !spec.writes, IdempotentHint: true, OpenWorldHint: new(false)},
	}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		out, err := call(ctx, req)
		if err != nil {
			f := t.failureOf(err)
			if level, ok := offer.LogLevel(err, f.Code == offer.Internal || f.Code == "unknown_outcome"); ok {
				cmp.Or(t.config.Logger, slog.Default()).Log(ctx, level, "occmcp: call failed", "tool", t.name(spec.verb), "error", err)
			}
			out = f
		}
		return result(out, err != nil)
	})
}

// result gives a failure as text alone, since clients hold structured content to the
// tool's output schema.
func result(out any, failed bool) (*mcp.CallToolResult, error) {
	data, err := apijson.Encode(out)
	if err != nil {
		return nil, errors.New("occmcp: the result has no JSON form")
	}
	res := &mcp.CallToolResult{IsError: failed, Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}}
	if !failed {
		res.StructuredContent = data
	}
	return res, nil
}
