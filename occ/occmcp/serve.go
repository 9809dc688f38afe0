package occmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
)

// A tool is what a model is told about one MCP tool, and the function behind it.
type tool struct {
	name, title, description string
	input, output            []apischema.Property
	effect                   effect
	// run returns a value whose JSON fits output.
	run func(context.Context, *arguments) (any, error)
}

// A toolSet serves the tools that share a [Config]. It does for each of them what they all have in
// common: it identifies the caller, parses the arguments, and reports a failure.
type toolSet struct {
	owner
	config      Config
	checkTenant func(context.Context) error
	// reviewTool names the tool that waits for a review. It is empty if the set has none.
	reviewTool string
}

func (s toolSet) toolName(verb string) string { return s.config.Name + "_" + verb }

// addTo adds all of the tools to a server, or none.
func (s toolSet) addTo(server *mcp.Server, tools []tool) error {
	if server == nil {
		return errors.New("occmcp: there is no server to add tools to")
	}
	if err := s.config.checkCaller(); err != nil {
		return fmt.Errorf("occmcp: %s: %w", s.subject, err)
	}
	descriptions := make([]*mcp.Tool, len(tools))
	for i, t := range tools {
		description, err := s.describe(t)
		if err != nil {
			return fmt.Errorf("occmcp: %s: tool %q: %w", s.subject, t.name, err)
		}
		descriptions[i] = description
	}
	if err := s.reserveNames(server, tools); err != nil {
		return fmt.Errorf("occmcp: %s: %w", s.subject, err)
	}
	for i, t := range tools {
		server.AddTool(descriptions[i], s.handler(t))
	}
	server.AddReceivingMiddleware(addInstructions)
	return nil
}

// describe returns what clients are told about a tool, in a form that the APIs of models take.
func (s toolSet) describe(t tool) (*mcp.Tool, error) {
	if err := checkToolName(t.name); err != nil {
		return nil, err
	}
	arguments, err := renameArguments(t.input)
	if err != nil {
		return nil, err
	}
	input, err := portableInput(arguments)
	if err != nil {
		return nil, err
	}
	description := strings.TrimSpace(t.description) + "\n\n" + s.config.Description
	return &mcp.Tool{
		Name:         t.name,
		Title:        t.title,
		Description:  strings.TrimSpace(description),
		InputSchema:  input,
		OutputSchema: portableOutput(t.output),
		Annotations:  t.effect.annotations(t.title),
	}, nil
}

func (s toolSet) handler(t tool) mcp.ToolHandler {
	return func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		answer, err := s.call(ctx, req, t)
		if err != nil {
			return newResult(s.report(ctx, t.name, err), true)
		}
		return newResult(answer, false)
	}
}

// report returns what to tell a model about an error, and logs what the service should know of it.
func (s toolSet) report(ctx context.Context, toolName string, err error) *failure {
	f := s.failureOf(err)
	serviceFailed := f.Code == offer.CodeInternal || f.Code == offer.CodeUnknownOutcome
	if level, shouldLog := offer.LogLevel(err, serviceFailed); shouldLog {
		logger := cmp.Or(s.config.Logger, slog.Default())
		logger.Log(ctx, level, "occmcp: call failed", "tool", toolName, "error", err)
	}
	return f
}

func (s toolSet) call(ctx context.Context, req *mcp.CallToolRequest, t tool) (answer any, err error) {
	// Unlike net/http, the SDK would let a panic in a rule end the process.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	ctx, err = s.config.Identify(ctx, req)
	if err != nil {
		return nil, err
	}
	if err := s.checkTenant(ctx); err != nil {
		return nil, err
	}
	args, err := parseArguments(req.Params.Arguments, t.input)
	if err != nil {
		return nil, err
	}
	return t.run(ctx, args)
}

var errNoJSON = errors.New("occmcp: the result has no JSON form")

// newResult gives an answer both as text and as structured content. A failure is text alone, since
// clients hold structured content to the tool's output schema.
func newResult(answer any, isFailure bool) (*mcp.CallToolResult, error) {
	data, err := apijson.Encode(answer)
	if err != nil {
		return nil, errNoJSON
	}
	result := &mcp.CallToolResult{IsError: isFailure, Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}}
	if !isFailure {
		result.StructuredContent = data
	}
	return result, nil
}
