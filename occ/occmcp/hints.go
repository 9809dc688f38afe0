package occmcp

import "github.com/modelcontextprotocol/go-sdk/mcp"

// An effect is what a tool does to the service. Clients go by its hints when they decide whether
// to ask their user first, and whether to send a call again.
type effect int

const (
	// overwrites is for a tool that may replace or delete what is stored. It is the zero value
	// because it promises the least.
	overwrites effect = iota
	// reads is for a tool that writes nothing.
	reads
	// adds is for a tool that loses nothing: it makes a row, or starts or ends a lease.
	adds
	// extends is as adds, but each repeat of a call has an effect of its own.
	extends
)

func (e effect) annotations(title string) *mcp.ToolAnnotations {
	return &mcp.ToolAnnotations{
		Title:           title, // for clients from before 2025-06-18
		ReadOnlyHint:    e == reads,
		DestructiveHint: new(e == overwrites),
		// Each write has an idempotency key, or a version that can match only once.
		IdempotentHint: e != extends,
		OpenWorldHint:  new(false),
	}
}
