package conformance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	osexec "os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/occ"
)

// A day is a history of good and bad writes, with a record of its own from which to work out what a revert must do.
type day struct {
	*world
	v      *service
	random *rand.Rand
	// state has each account's status, balance and beat.
	state map[int64]figures
	deeds []deed
}

type figures [3]int64

const (
	statusAt = iota
	balanceAt
	beatAt
)

// A deed is one commit, or one statement of plain SQL.
type deed struct {
	bad bool
	// before and after have its rows, unless they were absent.
	before, after map[int64]figures
}

// The accounts that a day begins with. Those below firstDoomed are never deleted.
const firstOfDay, firstDoomed, endOfDay = 10, 300, 410

func (w *world) day() *day {
	d := &day{world: w, v: w.open(revertible()), random: rand.New(rand.NewPCG(28, 1)), state: map[int64]figures{}}
	var values []string
	for id := int64(firstOfDay); id < endOfDay; id++ {
		values = append(values, fmt.Sprintf("(%d, 'n%[1]d', '0', 1000)", id))
		d.state[id] = figures{0, 1000, 0}
	}
	w.sql("INSERT INTO accounts (id, name, status, balance) VALUES " + strings.Join(values, ", "))
	return d
}

// pick returns an account that exists.
func (d *day) pick(from int64) int64 {
	for {
		id := from + d.random.Int64N(endOfDay+60-from)
		if _, exists := d.state[id]; exists {
			return id
		}
	}
}

// note records a deed on some rows, which change makes in the state.
func (d *day) note(bad bool, ids []int64, change func()) {
	rows := func() map[int64]figures {
		found := map[int64]figures{}
		for _, id := range ids {
			if f, exists := d.state[id]; exists {
				found[id] = f
			}
		}
		return found
	}
	before := rows()
	change()
	d.deeds = append(d.deeds, deed{bad, before, rows()})
}

func (d *day) raise(id int64, column int, by int64) {
	f := d.state[id]
	f[column] += by
	d.state[id] = f
}

func (d *day) update(actor string, column int) {
	id, by := d.pick(firstOfDay), 1+d.random.Int64N(1000)
	d.note(actor == "bot", []int64{id}, func() { d.raise(id, column, by) })
	f := d.state[id]
	d.ok(failed(d.v.accounts.Update(d.ctx, id, set(func(a *account) {
		a.Status, a.Balance, a.Beat = fmt.Sprint(f[statusAt]), f[balanceAt], f[beatAt]
	}), as(actor))))
}

func (d *day) transfer(actor string) {
	from, to, amount := d.pick(firstOfDay), d.pick(firstOfDay), 1+d.random.Int64N(1000)
	for to == from {
		to = d.pick(firstOfDay)
	}
	d.note(actor == "bot", []int64{from, to}, func() {
		d.raise(from, balanceAt, -amount)
		d.raise(to, balanceAt, amount)
	})
	d.ok(moveMoney(d.ctx, d.v, from, to, amount, as(actor)))
}

func (d *day) badWrite(n int) {
	switch n % 5 {
	case 0:
		id := int64(endOfDay + n/5)
		d.note(true, []int64{id}, func() { d.state[id] = figures{} })
		d.ok(failed(d.v.accounts.Insert(d.ctx, func(ctx context.Context, tx any) (int64, error) {
			return id, exec(ctx, tx, fmt.Sprintf("INSERT INTO accounts (id, name, status) VALUES (%d, 'n%[1]d', '0')", id))
		}, as("bot"))))
	case 1:
		id := d.pick(firstDoomed)
		d.note(true, []int64{id}, func() { delete(d.state, id) })
		d.ok(failed(d.v.accounts.Delete(d.ctx, id, nil, as("bot"))))
	case 2:
		d.transfer("bot")
	default:
		d.update("bot", d.random.IntN(2))
	}
}

func (d *day) goodWrite(n int) {
	switch n % 40 {
	case 0:
		d.transfer("ann")
	case 1:
		d.update("ann", statusAt)
	default:
		d.update("bob", beatAt)
	}
	if n%20 == 0 {
		id, column := d.pick(firstOfDay), balanceAt+d.random.IntN(2)
		d.note(false, []int64{id}, func() { d.raise(id, column, 10_007) })
		name := []string{balanceAt: "balance", beatAt: "beat"}[column]
		d.sql(fmt.Sprintf("UPDATE accounts SET %s = %[1]s + 10007, version = version + 1 WHERE id = %d", name, id))
	}
}

// undoBadDeeds takes from the state each bad deed that nobody has built on, and says of each, newest first,
// whether it was one.
func (d *day) undoBadDeeds() (undone []bool) {
	builtOn := map[int64][3]bool{}
	for _, deed := range slices.Backward(d.deeds) {
		written := deed.columns()
		isFree := true
		for id, columns := range written {
			for column, isWritten := range columns {
				isFree = isFree && (!isWritten || !builtOn[id][column])
			}
		}
		if deed.bad {
			undone = append(undone, isFree)
		}
		for id, columns := range written {
			if deed.bad && isFree {
				d.undo(deed, id, columns)
				continue
			}
			known := builtOn[id]
			builtOn[id] = [3]bool{known[0] || columns[0], known[1] || columns[1], known[2] || columns[2]}
		}
	}
	return undone
}

// columns says what a deed has written. An insert and a delete write all.
func (deed deed) columns() map[int64][3]bool {
	written := map[int64][3]bool{}
	for _, side := range []map[int64]figures{deed.before, deed.after} {
		for id := range side {
			before, existed := deed.before[id]
			after, exists := deed.after[id]
			whole := existed != exists
			written[id] = [3]bool{whole || before[0] != after[0], whole || before[1] != after[1], whole || before[2] != after[2]}
		}
	}
	return written
}

func (d *day) undo(deed deed, id int64, columns [3]bool) {
	before, existed := deed.before[id]
	if !existed {
		delete(d.state, id)
		return
	}
	f := d.state[id]
	for column, isWritten := range columns {
		if isWritten {
			f[column] = before[column]
		}
	}
	d.state[id] = f
}

func (d *day) stored() map[int64]figures {
	rows, err := d.raw.QueryContext(d.ctx, fmt.Sprint("SELECT id, status, balance, beat FROM accounts WHERE id >= ", firstOfDay))
	d.ok(err)
	defer rows.Close()
	stored := map[int64]figures{}
	for rows.Next() {
		var (
			id int64
			f  figures
		)
		d.ok(rows.Scan(&id, &f[statusAt], &f[balanceAt], &f[beatAt]))
		stored[id] = f
	}
	d.ok(rows.Err())
	return stored
}

// killRevert has another process revert the bot's writes, and kills it on the way.
func (d *day) killRevert(after int) {
	cmd := osexec.CommandContext(d.ctx, os.Args[0], "-test.run=^TestRevertingProcess$")
	cmd.Env = append(os.Environ(), "OCC_CHILD_TARGET="+d.name, "OCC_CHILD_URL="+d.url)
	out, err := cmd.StdoutPipe()
	d.ok(err)
	d.ok(cmd.Start())
	lines := bufio.NewScanner(out)
	for n := 1; n <= after; n++ {
		if !lines.Scan() || lines.Text() != fmt.Sprint(n) {
			d.Errorf("the process said %q after %d reverts", lines.Text(), n-1)
			break
		}
	}
	d.ok(cmd.Process.Kill())
	_ = cmd.Wait()
}

func TestRevertingProcess(t *testing.T) {
	at := slices.IndexFunc(targets, func(t target) bool { return t.name == os.Getenv("OCC_CHILD_TARGET") })
	if at < 0 {
		t.Skip("another test runs this one, as the process that it kills")
	}
	w := &world{T: t, target: targets[at], ctx: t.Context(), url: os.Getenv("OCC_CHILD_URL")}
	v := w.open(revertible())
	w.revert(v, w.planFor(v, "bot"), occ.OnProgress(func(p occ.RevertProgress) {
		fmt.Println(p.Done)
		if p.Done == p.Total/2 {
			<-w.ctx.Done()
		}
	}))
}

func TestOnePlanRevertsEachBadWriteThatNobodyHasBuiltOnDespiteWritersAndAKill(t *testing.T) {
	eachUnderLoad(t, func(w *world) {
		if w.shapeOf("accounts") == existingColumn {
			w.Skip("on such a table, plain SQL cannot be told from a new row")
		}
		d := w.day()
		for n := range 2000 {
			if n%10 == 0 {
				d.badWrite(n / 10)
			}
			d.goodWrite(n)
		}

		plan := w.planFor(d.v, "bot")
		w.equal("the table after planning", maps.Equal(d.stored(), d.state), true)
		want := d.undoBadDeeds()
		w.equal("the operations", len(plan.Operations), 200)
		for i, op := range plan.Operations {
			isExplained := op.Status == occ.RevertChanged && op.Reason != "" && op.Blocker != nil
			if want[i] != (op.Status == occ.RevertReady) || !want[i] && !isExplained {
				w.Fatalf("operation %d should be reverted: %v; but it is %+v", i, want[i], op)
			}
		}
		ready := plan.Count(occ.RevertReady)
		if ready < 100 || ready > 180 {
			w.Fatalf("%d of 200 can be reverted, which tests too little", ready)
		}

		// The writers keep to the rows that the plan updates, and to a column that the bot has left alone.
		var busy []int64
		for _, op := range plan.Operations {
			id, err := strconv.ParseInt(op.Entries[0].Key, 10, 64)
			w.ok(err)
			if id < firstDoomed {
				busy = append(busy, id)
			}
		}
		var (
			stop  atomic.Bool
			beats [firstDoomed]atomic.Int64
		)
		writers := start(func() error {
			return errors.Join(together(2, func(i int) error {
				for n := i; !stop.Load(); n += 7 {
					id := busy[n%len(busy)]
					if _, err := d.v.accounts.Update(w.ctx, id, set(func(a *account) { a.Beat++ }), as("bob"), occ.MaxAttempts(100)); err != nil {
						return err
					}
					beats[id].Add(1)
				}
				return nil
			})...)
		})
		d.killRevert(20)
		report := w.revert(d.v, plan)
		stop.Store(true)
		w.ok(writers())

		before, now := report.Count(occ.RevertAlreadyDone), report.Count(occ.RevertDone)
		if before < 20 || now < ready/2 || before+now != ready {
			w.Errorf("of %d, the killed process has reverted %d, and the next %d", ready, before, now)
		}
		for id := range beats {
			if n := beats[id].Load(); n > 0 {
				d.raise(int64(id), beatAt, n)
			}
		}
		w.equal("the table", d.stored(), d.state)
		again := w.planFor(d.v, "bot")
		w.equal("a second plan", []int{again.Count(occ.RevertAlreadyDone), again.Count(occ.RevertChanged)}, []int{ready, 200 - ready})
	})
}
