// Package occmcp gives agents the rows of a table as tools of an MCP server, from the
// official Go SDK. It works over any of the SDK's transports.
//
// An update carries the version that the agent read. If the row has moved, nothing is
// written or retried: the agent is told what changed, and decides again.
package occmcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/plain"
	"github.com/occkit/occkit/occ/internal/view"
)

// Config holds the settings of one table's tools. Caller and Read are required.
type Config struct {
	// Caller says who is calling, from the connection: over HTTP from the request's
	// Extra, which is never nil, and over stdio from whoever started the process. An
	// error or an empty ID refuses the call.
	Caller func(context.Context, *mcp.CallToolRequest) (occ.Actor, error)

	// Read names the columns that agents see. No other is ever shown or named.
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

// maxArguments is the most bytes in the arguments of one call.
const maxArguments = 1 << 20

// MCP allows more, but the APIs of models stop at 64 of these characters.
var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]{1,56}$`)

// AddTools adds the tools NAME_get, NAME_update and NAME_history to a server, in the
// place of any with those names. Every caller that [Config.Caller] accepts can read
// every row; the table's rules say who may write it.
func AddTools[Row, Key, DBTX any](server *mcp.Server, table *occ.Table[Row, Key, DBTX], config Config) error {
	if server == nil || table == nil {
		return errors.New("occmcp: AddTools needs a server and a table")
	}
	config.Name = cmp.Or(config.Name, strings.ReplaceAll(table.Name(), ".", "_"))
	v, err := view.New[Row, Key](table.Columns(), config.Read, config.Write)
	switch {
	case config.Caller == nil:
		err = errors.New("set Config.Caller, to say who is calling: there is no anonymous default")
	case !nameSyntax.MatchString(config.Name):
		err = errors.New("set Config.Name to at most 56 ASCII letters, digits, hyphens and underscores")
	}
	if err != nil {
		return fmt.Errorf("occmcp: table %s: %w", table.Name(), err)
	}

	t := &tools[Row, Key, DBTX]{table, v, config}
	t.add(server, t.getTool(), t.get)
	t.add(server, t.historyTool(), t.history)
	if len(v.Write) > 0 {
		t.add(server, t.updateTool(), t.update)
	}
	return nil
}

type tools[Row, Key, DBTX any] struct {
	table  *occ.Table[Row, Key, DBTX]
	view   *view.View[Row, Key]
	config Config
}

// arguments are not decoded by the SDK, which would pass integers through floats.
type arguments map[string]json.RawMessage

// add registers a tool, with all that the tools do alike.
func (t *tools[Row, Key, DBTX]) add(server *mcp.Server, spec tool, handle func(context.Context, Key, arguments) (any, error)) {
	described := spec.describe(t.config)
	call := func(ctx context.Context, req mcp.CallToolRequest) (_ any, err error) {
		// Unlike net/http, the SDK lets a panic in a rule end the process.
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		req.Extra = cmp.Or(req.Extra, &mcp.RequestExtra{})
		actor, err := t.config.Caller(ctx, &req)
		if err != nil || actor.ID == "" {
			return nil, errUnauthorized
		}
		args, err := spec.parse(req.Params.Arguments)
		if err != nil {
			return nil, err
		}
		key, err := t.view.KeyFromJSON(args["key"])
		if err != nil {
			return nil, err
		}
		return handle(occ.WithActor(ctx, actor), key, args)
	}
	server.AddTool(described, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		out, err := call(ctx, *req)
		if err != nil {
			f := failureOf(err)
			if f == errInternal || errors.Is(err, occ.ErrUnknownOutcome) {
				cmp.Or(t.config.Logger, slog.Default()).ErrorContext(ctx, "occmcp: call failed", "tool", described.Name, "error", err)
			}
			out = f
		}
		return result(out, err != nil)
	})
}

// result gives a failure as text alone, since clients hold structured content to the
// tool's output schema.
func result(out any, failed bool) (*mcp.CallToolResult, error) {
	data, err := plain.Encode(out)
	if err != nil {
		return nil, errors.New("occmcp: the result has no JSON form")
	}
	res := &mcp.CallToolResult{IsError: failed, Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}}
	if !failed {
		res.StructuredContent = data
	}
	return res, nil
}

// parse checks the names of a call's arguments. Null is taken for absent, as models
// send it for what they leave out.
func (spec tool) parse(data json.RawMessage) (arguments, error) {
	if len(data) > maxArguments {
		return nil, refuse("the arguments may have at most %d bytes", maxArguments)
	}
	if len(data) == 0 {
		data = []byte("{}")
	}
	args, err := view.Object(data)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if spec.input.Properties[name] == nil {
			return nil, refuse("there is no argument %.64q: the tool takes %q", name, spec.input.PropertyOrder)
		}
		if string(args[name]) == "null" {
			delete(args, name)
		}
	}
	for _, name := range spec.input.Required {
		if args[name] == nil {
			return nil, refuse("%q is required. %s", name, spec.input.Properties[name].Description)
		}
	}
	return args, nil
}
