package conformance

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	osexec "os/exec"
	"strconv"
	"testing"

	"github.com/occkit/occkit/occ"
)

// child starts this test binary again as a client of the world, and returns the lines
// that it prints.
func (w *world) child(job string, from int) (lines *bufio.Scanner, kill func()) {
	cmd := osexec.CommandContext(w.ctx, os.Args[0], "-test.run=^TestChildProcess$")
	cmd.Env = append(os.Environ(), "OCC_CHILD_JOB="+job, "OCC_CHILD_TARGET="+w.name, "OCC_CHILD_URL="+w.url, fmt.Sprint("OCC_CHILD_FROM=", from))
	out, err := cmd.StdoutPipe()
	w.ok(err)
	w.ok(cmd.Start())
	return bufio.NewScanner(out), func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

func TestChildProcess(t *testing.T) {
	w := &world{T: t, ctx: t.Context(), url: os.Getenv("OCC_CHILD_URL")}
	for _, target := range targets {
		if target.name == os.Getenv("OCC_CHILD_TARGET") {
			w.target = target
		}
	}
	if w.name == "" {
		t.Skip("other tests run this one, as the client that they kill")
	}
	v := w.open(setup{})
	if os.Getenv("OCC_CHILD_JOB") == "hold" {
		w.ok(failed(v.accounts.Update(w.ctx, 1, func(ctx context.Context, _ *account) error {
			fmt.Println("holding")
			<-ctx.Done()
			return nil
		}, occ.TakeTurn())))
	}
	from, _ := strconv.Atoi(os.Getenv("OCC_CHILD_FROM"))
	for i := from; i < 1000; i++ {
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent(fmt.Sprint(i), 1), occ.NoTurn())))
		fmt.Println(i + 1)
	}
}

func TestAThousandDepositsFromAClientThatKeepsDyingApplyExactlyOnce(t *testing.T) {
	eachUnderLoad(t, func(w *world) {
		random := rand.New(rand.NewPCG(3, 4))
		for acknowledged := 0; acknowledged < 1000; {
			// The child runs ahead of what is read here, so it dies at any point of a
			// call, and the next sends again what it did not hear of.
			lines, kill := w.child("deposit", acknowledged)
			for until := min(acknowledged+1+random.IntN(150), 1000); acknowledged < until; acknowledged++ {
				if !lines.Scan() || lines.Text() != fmt.Sprint(acknowledged+1) {
					w.Fatalf("the client said %q after %d deposits", lines.Text(), acknowledged)
				}
			}
			kill()
		}
		w.holds(1, 1100, 1001)
		w.rows("occ_audit", 1000)
	})
}

func TestTheTurnOfAKilledHolderExpires(t *testing.T) {
	each(t, func(w *world) {
		lines, kill := w.child("hold", 0)
		defer kill()
		w.equal("the holder started", lines.Scan() && lines.Text() == "holding", true)
		waits := 0
		v := w.open(setup{config: onSpan(occ.SpanWait, func() { waits++; kill() })})
		res, err := v.accounts.Update(w.ctx, 1, add(1))
		w.ok(err)
		w.equal("waits and decisions", []int{waits, res.Attempts}, []int{1, 1})
		w.rows("occ_turns", 0)
	}, "pgx", "mysql", "sqlite")
}
