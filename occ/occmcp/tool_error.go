package occmcp

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ/internal/apijson"
)

// ToolError returns an error for a tool of your own to return. Its text is the JSON with which
// the other tools fail: a code, what the model should do next, and details such as a review's id.
//
// The SDK would send err's own text, which may name a column that the caller cannot see. ToolError
// passes on only that of occoffer.Refuse and of rules, and logs an error that has no code.
// The result wraps err, and is nil if err is.
func (c Config) ToolError(ctx context.Context, req *mcp.CallToolRequest, err error) error {
	if err == nil {
		return nil
	}
	if done, isDone := errors.AsType[*toolError](err); isDone {
		return done
	}
	f := toolSet{config: c}.report(ctx, req.Params.Name, err)
	text, encodeErr := apijson.Encode(f)
	if encodeErr != nil {
		return errNoJSON
	}
	return &toolError{text: string(text), cause: err}
}

// A toolError has the text of a [failure], and keeps its cause for the service's middleware.
type toolError struct {
	text  string
	cause error
}

func (e *toolError) Error() string { return e.text }
func (e *toolError) Unwrap() error { return e.cause }
