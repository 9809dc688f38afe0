//go:build unix

package torture

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// The servers of a run are its own.
//
// They need no OCC_DURABLE. Every engine hands its log to the operating system before it
// acknowledges a commit, and that outlives a killed process. Power loss is not tested.
type servers struct {
	dir         string
	names, urls []string
	primary     int        // of a pair that fails over
	victim      sync.Mutex // held during a fault
}

func startServers(t *testing.T, names ...string) *servers {
	// Not t.TempDir, which the server's own user could not enter.
	dir, err := os.MkdirTemp("", "occ-torture-")
	if err != nil {
		t.Fatal(err)
	}
	s := &servers{dir: dir, names: names}
	t.Cleanup(func() {
		_, err := script("stop", dir)
		if err = errors.Join(err, eventually(func() error { return os.RemoveAll(dir) })); err != nil {
			t.Error(err)
		}
	})
	exports, err := script(append([]string{"start", dir}, names...)...)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(exports) {
		s.urls = append(s.urls, strings.Split(line, "'")[1])
	}
	return s
}

func script(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience) // it may have to install one
	defer cancel()
	out, err := exec.CommandContext(ctx, "../../scripts/servers", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("scripts/servers %s: %w\n%s", args[0], err, exit.Stderr)
	}
	return string(out), err
}

// kill kills the nth server and, since PostgreSQL has one for each connection, its children.
func (s *servers) kill(ctx context.Context, n int) error {
	text, err := os.ReadFile(filepath.Join(s.dir, s.names[n], "pid"))
	if err != nil {
		return err
	}
	parent := strings.TrimSpace(string(text))
	children, _ := exec.CommandContext(ctx, "pgrep", "-P", parent).Output() // it fails if there are none
	var pids []int
	for _, id := range strings.Fields(parent + " " + string(children)) {
		pid, err := strconv.Atoi(id)
		if err != nil {
			return err
		}
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && id == parent {
			return fmt.Errorf("the server had already died: %w", err)
		}
		pids = append(pids, pid)
	}
	// Until it is gone, its port would pass for that of the next.
	return eventually(func() error {
		if syscall.Kill(pids[0], 0) == nil {
			return errors.New("the killed server is still there: a container needs an init process that reaps it")
		}
		return nil
	})
}

func (s *servers) restart(n int) error {
	return eventually(func() error {
		_, err := script("start", s.dir, s.names[n])
		return err
	})
}
