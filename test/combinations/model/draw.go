package model

import (
	"math/rand/v2"
	"slices"
)

const (
	episodesInScript = 7
	// maxDepth is how deep calls are made from inside other calls.
	maxDepth = 2
)

// A drawer draws one script.
type drawer struct {
	random   *rand.Rand
	features Features
	// Each script dwells on one topic, and gives one caller besides Alice a large part. Faults that
	// need several such steps in a row are then likely in some scripts, rather than rare in all.
	theme  *Operation
	second Caller

	// state is a rough guess at the rows after the steps so far, and lastResult at how the last ends.
	state      *State
	lastResult Result

	// labels counts the steps so far.
	labels int
	// keyed holds the requests so far that can be sent again.
	keyed []Step
}

// Draw returns the script of a seed, which has only features from an allowed set.
func Draw(seed uint64, allowed Features) Script {
	d := &drawer{random: rand.New(rand.NewPCG(seed, 0))}
	for _, f := range features {
		if d.chance(f.percent) {
			d.features |= f.is
		}
	}
	d.features = (d.features & allowed).consistent()
	d.state = NewState(d.features)
	d.theme = d.operation(nil)
	d.second = pick(d, bob, carol)
	if d.features.Has(Operators) && d.chance(80) {
		d.second = operator
	}

	var steps []Step
	for range episodesInScript {
		steps = append(steps, d.episode()...)
	}
	for _, reader := range []Caller{alice, bob, carol, operator} {
		steps = append(steps, d.newStep(inspect, reader))
	}
	return Script{Features: d.features, Steps: fit(steps, d.features)}
}

func (d *drawer) chance(percent int) bool {
	return d.random.IntN(100) < percent
}

func pick[T any](d *drawer, from ...T) T {
	return from[d.random.IntN(len(from))]
}

// episode draws a call and what may follow from it: a review, or the same request again.
func (d *drawer) episode() []Step {
	if d.features.Has(Evictions) && d.chance(20) {
		return d.stuckHolder()
	}
	if d.features.Has(Gates) && d.features.HasAny(Actions|RowActions) && d.chance(25) {
		if held, found := d.heldAction(); found {
			return append([]Step{held}, d.review(held)...)
		}
	}

	first := d.step()
	mayBeHeld := d.lastResult == Held || first.With.Has(OneAttempt)
	steps := append([]Step{first}, d.sequel(first, 0)...)

	if d.features.Has(Gates) && mayBeHeld {
		steps = append(steps, d.review(first)...)
	}
	if d.features.Has(Erasures) && d.chance(25) {
		steps = append(steps, d.onRowOf(first, erase))
	}
	if len(d.keyed) > 0 && d.chance(40) {
		steps = append(steps, d.again(pick(d, d.keyed...)))
	}
	if d.features.Has(Reverts) && d.chance(40) {
		steps = append(steps, d.revert(first, 0))
	}
	return steps
}

// onRowOf draws an eviction or an erasure that, as a rule, is of another call's account.
func (d *drawer) onRowOf(other Step, operation *Operation) Step {
	step := d.newStep(operation, pick(d, other.Caller, d.caller()))
	if other.Operation.Table == Accounts && d.chance(85) {
		step.ID = other.ID
	}
	return step
}

// stuckHolder draws a call that is evicted while it decides, and may be made under a claim.
func (d *drawer) stuckHolder() []Step {
	stuck := d.step()
	canBeStuck := stuck.Decides() && slices.Contains(stuck.pauses(), stuck.Pause)
	if !canBeStuck {
		return []Step{stuck, d.onRowOf(stuck, evict)}
	}
	if !d.features.Has(Claims) || stuck.With.Has(Turns) {
		stuck.Meanwhile = append(stuck.Meanwhile, d.onRowOf(stuck, evict))
		return []Step{stuck}
	}

	holding := d.newStep(claim, stuck.Caller)
	eviction := d.onRowOf(holding, evict)
	next := d.newStep(claim, d.caller())
	next.ID = holding.ID
	if d.chance(50) {
		stuck.Meanwhile = append(stuck.Meanwhile, eviction)
		holding.Meanwhile = []Step{stuck, next}
	} else {
		holding.Meanwhile = []Step{stuck, eviction, next, d.elaborate(d.newStep(pick(d, deposit, withdraw), holding.Caller), 1)}
	}
	holding.Meanwhile = append(holding.Meanwhile, d.newStep(inspect, d.caller()))
	return []Step{holding}
}

// revert draws a revert that, as a rule, is of the user who made a call. The drawer's state does not
// move on by it, since only occkit names the commits.
func (d *drawer) revert(of Step, depth int) Step {
	step := d.newStep(revert, pick(d, of.Caller, alice, d.caller()))
	step.Of = pick(d, of.Caller, of.Caller, d.caller()).User
	step.Override = d.chance(50)
	if depth == 0 && d.chance(60) {
		step.Pause = pick(d, step.pauses()...)
		step.Meanwhile = d.rivals(of, pick(d, 0, 1), maxDepth)
		step.Meanwhile = append(step.Meanwhile, d.buildOn(step.Of)...)
	}
	return step
}

// buildOn draws calls that write again what a user has written, and so may get in the way of a revert.
func (d *drawer) buildOn(user string) []Step {
	var steps []Step
	for _, c := range d.state.commits {
		if c.step.Caller.User == user && len(steps) < 2 && d.chance(50) {
			step := d.newStep(c.step.Operation, c.step.Caller)
			step.ID, step.Other = c.step.ID, c.step.Other
			steps = append(steps, d.elaborate(step, maxDepth))
		}
	}
	return steps
}

// heldAction looks for an action that will wait for a person. Left to chance, few scripts would have one.
func (d *drawer) heldAction() (step Step, found bool) {
	for range 50 {
		step = d.newStep(d.operation(d.theme), d.caller())
		step.With = d.options(step.Operation, 1)
		step = step.consistent()
		if step.IsAction() {
			if outcome, _ := d.state.runAlone(step); outcome.Result == Held {
				return step, true
			}
		}
		d.labels-- // the next try takes its label
	}
	return Step{}, false
}

// review draws what happens to a held request. Its rows may move, and it may be sent back and sent
// again. Then one reviewer or two approve it, and its agent may come for the answer.
func (d *drawer) review(held Step) []Step {
	hasKey := held.With.HasAny(Keys | Once)
	steps := d.rivals(held, pick(d, 0, 1, 1, 2), 0)
	if d.features.Has(SendBacks) && d.chance(25) {
		steps = append(steps, d.newStep(sendBack, pick(d, held.Caller, held.Caller, d.caller())))
		if hasKey {
			steps = append(steps, d.again(held))
		}
	}
	for range pick(d, 1, 1, 2) {
		steps = append(steps, d.approval(held))
	}
	if hasKey && d.chance(60) {
		steps = append(steps, d.again(held))
	}
	return steps
}

func (d *drawer) approval(held Step) Step {
	step := d.newStep(approve, pick(d, held.Caller, d.caller()))
	step.With = d.options(approve, 0)
	if !held.IsAction() {
		if d.chance(15) {
			step.Meanwhile = d.rivals(held, 1, 1)
		}
		return step
	}

	if d.features.Has(Edits) && d.chance(45) {
		step.With |= Edits
		step.Other = pick[int64](d, 5, 25, 45, 75)
	}
	if d.chance(70) {
		step.Pause = pick(d, step.pauses()...)
		step.Meanwhile = d.rivals(held, pick(d, 1, 2), maxDepth)
		if d.chance(20) { // another reviewer is quicker
			step.Meanwhile = []Step{d.newStep(pick(d, approve, approve, reject), held.Caller)}
		}
	}
	return step
}

// sequel draws what usually comes next: somebody takes over the key of a deleted row.
func (d *drawer) sequel(step Step, depth int) []Step {
	if step.Operation != closeAccount || !d.chance(85) {
		return nil
	}
	reopen := d.newStep(openAccount, pick(d, alice, alice, bob, carol))
	reopen.ID = step.ID
	return []Step{d.elaborate(reopen, depth)}
}

// rivals draws steps that are likely to disturb another.
func (d *drawer) rivals(of Step, count, depth int) []Step {
	var steps []Step
	for range count {
		if of.With.Has(Keys) && d.chance(20) {
			steps = append(steps, d.again(of))
			continue
		}
		if d.features.Has(Reverts) && d.chance(12) {
			steps = append(steps, d.revert(of, depth+1))
			continue
		}
		if d.features.Has(Erasures) && d.chance(12) {
			steps = append(steps, d.onRowOf(of, erase))
			continue
		}
		step := d.rival(of, depth)
		steps = append(steps, step)
		steps = append(steps, d.sequel(step, depth)...)
	}
	return steps
}

// rival draws a call that, as a rule, is somebody else's and writes or touches another call's row.
func (d *drawer) rival(of Step, depth int) Step {
	for {
		step := d.newStep(d.operation(of.Operation), d.caller())
		isOthers := step.Caller != of.Caller || d.chance(40)
		isRival := isOthers && d.disturbs(step, of)
		if isRival || d.chance(4) {
			return d.elaborate(step, depth)
		}
		d.labels-- // the next try takes its label
	}
}

func (d *drawer) disturbs(step, other Step) bool {
	if !step.Decides() {
		return step.Operation == other.Operation // two claims
	}
	_, after := d.state.runAlone(step)
	ref := d.state.Ref(other.Caller, other.Operation.Table, other.ID)
	return after != nil && after.rows[ref] != d.state.rows[ref]
}

// again draws a repeat of a request with a key, which somebody else may send.
func (d *drawer) again(step Step) Step {
	step.Meanwhile = nil
	step.Queue = nil
	step.RollBack = false
	step.With &^= Turns
	if d.chance(70) {
		step.With &^= Previews
	}
	if d.chance(25) {
		step.Caller = d.caller()
	}
	return step
}

// operation draws an operation, more often than not on the topic of another.
func (d *drawer) operation(like *Operation) *Operation {
	onTopic := like != nil && d.chance(60)
	for {
		operation := pick(d, operations...)
		if d.features.Has(operation.needs) && (!onTopic || operation.topic == like.topic) {
			return operation
		}
	}
}

func (d *drawer) caller() Caller {
	if d.chance(35) {
		return d.second
	}
	if d.chance(15) {
		return pick(d, bob, carol)
	}
	return alice
}

// newStep draws a step's arguments. Most steps are about the same few rows, so that they meet.
func (d *drawer) newStep(operation *Operation, caller Caller) Step {
	d.labels++
	step := Step{Label: d.labels, Caller: caller, Operation: operation, N: pick[int64](d, 10, 20, 30, 40, 50, 60)}
	account := pick[int64](d, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3)
	switch {
	case operation == addItem:
		step.ID, step.Other = pick[int64](d, 2, 3, 4, 5), account
	case operation == refund:
		step.ID, step.Other = account, pick[int64](d, 2, 3, 4, 5, 6, 7)
	case operation.Table == Items:
		step.ID = pick[int64](d, 1, 1, 2)
	case operation.Table == Accounts:
		step.ID = account
		step.Other = pick(d, slices.DeleteFunc([]int64{1, 1, 2, 2, 3}, func(id int64) bool { return id == account })...)
		if operation.Form == Work && d.chance(40) {
			step.ID, step.Other = step.Other, step.ID
		}
	default:
		step.N = pick[int64](d, 0, 0, 0, 1)
	}
	return step
}

// step draws a call, more often than not on the script's theme. It passes over most calls that
// would get nowhere, such as those for a row that is not there.
func (d *drawer) step() Step {
	for {
		step := d.newStep(d.operation(d.theme), d.caller())
		if d.getsSomewhere(step) || d.chance(20) {
			return d.elaborate(step, 0)
		}
		d.labels-- // the next try takes its label
	}
}

func (d *drawer) getsSomewhere(step Step) bool {
	if !step.Decides() {
		return true
	}
	outcome, after := d.state.runAlone(step)
	return after != nil || outcome.Result == Held || step.Operation == compare
}

// foresee moves the drawer's state on by a step.
func (d *drawer) foresee(step Step) {
	d.lastResult = Done
	switch {
	case step.With.Has(PlainSQL):
		d.state.RunPlainSQL(step)
	case step.Decides():
		outcome, after := d.state.runAlone(step)
		d.lastResult = outcome.Result
		if after != nil {
			d.state = after
		}
	}
}

// elaborate draws a step's options, and the steps that interrupt it.
func (d *drawer) elaborate(step Step, depth int) Step {
	operation := step.Operation
	step.With = d.options(operation, depth)
	step = step.consistent()
	step.RollBack = d.chance(20)
	if step.With.HasAny(Keys | Once) {
		d.keyed = append(d.keyed, step)
	}

	pauses := step.pauses()
	percent := 65 / (1 + 2*depth) // a call inside another is seldom interrupted in its turn
	if step.With.HasAny(OneAttempt|IfVersion) || operation == claim {
		percent = 85 // little else tells these from a plain call
	}
	canPause := len(pauses) > 0 && operation != approve && depth < maxDepth
	if canPause && d.chance(percent) {
		step.Pause = pick(d, pauses...)
		step.Meanwhile = d.rivals(step, pick(d, 1, 1, 2), depth+1)
		if operation == claim {
			step.Meanwhile = append(step.Meanwhile, d.newStep(inspect, d.caller()))
		}
	}
	if step.With.Has(Turns) {
		step.Queue = d.queue(step)
	}
	d.foresee(step)
	return step
}

// queue draws the calls that wait behind one. They are of the same caller and row, so that they
// all share its line.
func (d *drawer) queue(first Step) []Step {
	var steps []Step
	for range pick(d, 1, 2, 3) {
		step := d.newStep(pick(d, deposit, withdraw, annotate), first.Caller)
		step.ID = first.ID
		step.With = Turns
		if d.features.Has(Keys) && d.chance(30) {
			step.With |= Keys
		}
		if d.features.Has(RowActions) && d.chance(40) {
			step.With |= RowActions
		}
		steps = append(steps, step)
	}
	return steps
}
