//go:build unix

package conformance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

const holdersLease = 500 * time.Millisecond

func TestHoldingProcess(t *testing.T) {
	at := slices.IndexFunc(targets, func(target target) bool { return target.name == os.Getenv("OCC_HOLDER_TARGET") })
	if at < 0 {
		t.Skip("another test runs this one, as the holder that it kills or pauses")
	}
	w := &world{T: t, target: targets[at], ctx: t.Context(), url: os.Getenv("OCC_HOLDER_URL")}
	v := w.open(setup{})
	err := v.accounts.Claim(actor(w.ctx, "worker"), taskOne, func(ctx context.Context, a account) error {
		fmt.Println("holding")
		_, _ = fmt.Scanln()
		// Not the cancellation but the fence has to stop this.
		return failed(v.accounts.Update(context.WithoutCancel(ctx), a.ID, add(1000)))
	}, occ.LeaseFor(holdersLease))
	fmt.Println("lost:", errors.Is(err, occ.ErrLeaseLost))
}

func TestTheRowOfAKilledOrPausedHolderPassesOnAndItsLateWriteIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
			cmd := osexec.CommandContext(w.ctx, os.Args[0], "-test.run=^TestHoldingProcess$")
			cmd.Env = append(os.Environ(), "OCC_HOLDER_TARGET="+w.name, "OCC_HOLDER_URL="+w.url)
			in, err := cmd.StdinPipe()
			w.ok(err)
			out, err := cmd.StdoutPipe()
			w.ok(err)
			w.ok(cmd.Start())
			w.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
			lines := bufio.NewScanner(out)
			w.equal("the holder has started", []any{lines.Scan(), lines.Text()}, []any{true, "holding"})
			w.ok(cmd.Process.Signal(signal))

			w.ok(v.accounts.Claim(actor(w.ctx, "worker"), taskOne, func(ctx context.Context, a account) error {
				w.equal("unfinished claims", occ.LeaseFrom(ctx).Unfinished, 1)
				if signal == syscall.SIGSTOP {
					w.ok(errors.Join(cmd.Process.Signal(syscall.SIGCONT), in.Close()))
					w.equal("what the holder finds", []any{lines.Scan(), lines.Text()}, []any{true, "lost: true"})
				}
				return failed(v.accounts.Update(ctx, a.ID, add(1)))
			}, occ.WaitToClaim()))
		}
		w.holds(1, 102, 3)
	})
}
