//go:build unix

package torture

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/occkit/occkit/test/torture/history"
)

// An order goes to a client's standard input, and an answer comes from its output.
type (
	order struct {
		ID      int
		Request history.Request
		Cancel  bool // all calls under way; it has no answer
		Inspect bool // answer with what the idle client still holds, as an Error
	}
	answer struct {
		ID    int
		Reply history.Reply
	}
)

// The IDs of the answers that are not to a call.
const (
	readyID   = -1
	inspectID = -2
)

// runClient is the main function of a client process. It ends with its input.
func runClient(text string) error {
	var p profile
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return err
	}
	goroutines := runtime.NumGoroutine()
	var s *service
	if err := eventually(func() (err error) { // it may start in the middle of a fault
		s, err = openService(context.Background(), p)
		return err
	}); err != nil {
		return err
	}

	var mu sync.Mutex
	out := json.NewEncoder(os.Stdout)
	send := func(a answer) {
		mu.Lock()
		defer mu.Unlock()
		_ = out.Encode(a) // if the leader is gone, the input ends too
	}
	send(answer{ID: readyID})

	var cancels sync.Map
	for in := json.NewDecoder(os.Stdin); ; {
		var o order
		switch err := in.Decode(&o); {
		case err != nil:
			s.close()
			return eventually(func() error { return atMostGoroutines(goroutines) })
		case o.Cancel:
			for _, cancel := range cancels.Range {
				cancel.(context.CancelFunc)()
			}
		case o.Inspect:
			a := answer{ID: inspectID}
			if err := eventually(s.idle); err != nil {
				a.Reply.Error = err.Error()
			}
			send(a)
		default:
			ctx, cancel := context.WithCancel(context.Background())
			cancels.Store(o.ID, cancel)
			go func() {
				// Its context outlives it, so that nothing is tidied up by that alone.
				defer cancels.Delete(o.ID)
				send(answer{o.ID, s.do(ctx, o.ID, o.Request)})
			}()
		}
	}
}

// patience is how long anything may take that should take a moment. Only a run that is
// about to fail waits that long.
const patience = 2 * time.Minute

func eventually(try func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", patience, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
