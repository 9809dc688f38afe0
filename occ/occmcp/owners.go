package occmcp

import (
	"fmt"
	"runtime"
	"sync"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK lets a tool silently replace one of the same name. An agent could then read a row of one
// table and delete a row of another, so this file remembers whose tools a server has.

// An owner is the table or the action that a set of tools serves.
type owner struct {
	// handle is a weak pointer to its occ.Table or occ.Action, and is only compared. A strong one could
	// keep the server alive, through a function of the service's that refers to it.
	handle any
	// subject names it in errors, as in "table orders".
	subject string
}

// toolOwners has the owner of each tool that this package has added to a server. The SDK has no
// place for that, nor a list of a server's tools. An entry goes when its server is collected.
var toolOwners = struct {
	sync.Mutex
	byServer map[weak.Pointer[mcp.Server]]map[string]owner
}{byServer: map[weak.Pointer[mcp.Server]]map[string]owner{}}

// reserveNames makes the names of some tools the owner's, unless another has one of them.
func (o owner) reserveNames(server *mcp.Server, tools []tool) error {
	toolOwners.Lock()
	defer toolOwners.Unlock()

	key := weak.Make(server)
	owners, isKnown := toolOwners.byServer[key]
	if !isKnown {
		owners = map[string]owner{}
		toolOwners.byServer[key] = owners
		runtime.AddCleanup(server, forgetServer, key)
	}
	for _, t := range tools {
		other, isTaken := owners[t.name]
		if isTaken && other.handle != o.handle {
			return fmt.Errorf("the server already has a tool %q, for %s: give one of the two another Config.Name", t.name, other.subject)
		}
	}
	for _, t := range tools {
		owners[t.name] = o
	}
	return nil
}

func forgetServer(key weak.Pointer[mcp.Server]) {
	toolOwners.Lock()
	defer toolOwners.Unlock()
	delete(toolOwners.byServer, key)
}
