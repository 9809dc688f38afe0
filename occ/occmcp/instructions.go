package occmcp

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// instructions tell a model how the tools work together. Not every client shows them to its model,
// so a tool's description and its errors say again what matters for that tool.
const instructions = `Others change the same rows while you work, so each row has a version.
1. Read a row before you change it, and decide from what you read.
2. Send the version that you read with your change, and only the columns that you mean to change. Null leaves a column alone. To empty one, name it in "clear".
3. After the error "conflict", nothing was written. Look at the row as it is now, and decide again. Never just send the same change with the new version.
4. Make a new idempotency_key for each change that you decide on. If a call gets no answer, or the error "unknown_outcome", send it again unchanged, with the same key. It will not be applied twice.
5. After the error "needs_review", a person must approve the change. Wait for the answer, and do not look for a way round.
An integer that is shown in quotes must be sent back in quotes.`

// addInstructions is middleware that adds the instructions after the service's own. The SDK has no
// other way to change those of a server that exists. A server gets it once for each set of tools.
func addInstructions(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		if err != nil {
			return result, err
		}
		switch result := result.(type) {
		case *mcp.DiscoverResult:
			result.Instructions = withInstructions(result.Instructions)
		case *mcp.InitializeResult: // for clients from before 2026-07-28
			result.Instructions = withInstructions(result.Instructions)
		}
		return result, nil
	}
}

func withInstructions(text string) string {
	if strings.Contains(text, instructions) {
		return text
	}
	return strings.TrimSpace(text + "\n\n" + instructions)
}
