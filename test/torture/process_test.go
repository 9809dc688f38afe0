//go:build unix

package torture

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/test/torture/history"
)

const profileVariable = "OCC_TORTURE_CLIENT"

// A client is the leader's hold on one client, whose process is replaced when killed.
type client struct {
	profile
	threads int
	proxies []*netfault.Proxy // one for each server that it knows
	process atomic.Pointer[process]
	victim  sync.Mutex // held during a fault
}

func (c *client) intercept(fn func(message []byte) netfault.Fault) {
	for _, proxy := range c.proxies {
		proxy.InterceptMessages(fn)
	}
}

// A process is this test binary, started again as a client.
type process struct {
	cmd     *exec.Cmd
	killed  atomic.Bool
	ready   chan struct{}
	ended   chan struct{}
	answers sync.Map // of channels, by ID

	mu    sync.Mutex
	input io.WriteCloser
}

func (r *run) spawn(c *client) error {
	p := &process{cmd: exec.CommandContext(r.Context(), os.Args[0]), ready: make(chan struct{}), ended: make(chan struct{})}
	c.Ruleless = !c.Ruleless // so that each driver is tried both ways
	text, _ := json.Marshal(c.profile)
	p.cmd.Env = append(os.Environ(), profileVariable+"="+string(text), "GOGC=400", fmt.Sprint("GOMAXPROCS=", c.threads))
	p.input, _ = p.cmd.StdinPipe() // these fail only after Start
	output, _ := p.cmd.StdoutPipe()
	log, _ := p.cmd.StderrPipe()
	if err := p.cmd.Start(); err != nil {
		return err
	}
	r.processes.Go(func() {
		defer close(p.ended)
		var reading sync.WaitGroup
		reading.Go(func() { p.readAnswers(output) })
		lastWords := r.readLog(log)
		reading.Wait()
		if err := p.cmd.Wait(); err != nil && !p.killed.Load() && r.Context().Err() == nil {
			r.abort(fmt.Errorf("a client ended with %w:\n%s", err, lastWords))
		}
	})
	c.process.Store(p)
	return nil
}

func (p *process) readAnswers(output io.Reader) {
	for in := json.NewDecoder(output); ; {
		var a answer
		if in.Decode(&a) != nil {
			return
		}
		if a.ID == readyID {
			close(p.ready)
		} else if waiting, ok := p.answers.LoadAndDelete(a.ID); ok {
			waiting.(chan history.Reply) <- a.Reply
		}
	}
}

// readLog searches occ's log for values, and returns whatever else the client printed.
func (r *run) readLog(log io.Reader) string {
	var rest strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if line := lines.Text(); !strings.HasPrefix(line, "time=") {
			rest.WriteString(line + "\n")
		} else if strings.Contains(line, history.Secret) {
			r.leak("the log shows a value: %s", line)
		}
	}
	return rest.String()
}

func (p *process) send(o order) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = json.NewEncoder(p.input).Encode(o) // if it has died, ended says so
}

func (p *process) ask(o order) history.Reply {
	reply := make(chan history.Reply, 1)
	p.answers.Store(o.ID, reply)
	p.send(o)
	select {
	case r := <-reply:
		return r
	case <-time.After(2 * patience):
		p.signal(syscall.SIGQUIT) // it hangs: its stacks will say where
		<-p.ended
	case <-p.ended:
	}
	select {
	case r := <-reply:
		return r
	default:
		return history.Reply{Outcome: history.Killed}
	}
}

// await reports whether the process has come up. It gives up by itself if it cannot.
func (p *process) await() bool {
	select {
	case <-p.ready:
		return true
	case <-p.ended:
		return false
	}
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }
