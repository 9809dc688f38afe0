package model

import "slices"

// Shrink returns the smallest script that it can find for which fails is still true.
func Shrink(script Script, fails func(Script) bool) Script {
	for shrunk := true; shrunk; {
		shrunk = false
		// After a success the candidates are new ones, but those before i have mostly been tried.
		candidates := script.smaller()
		for i := 0; i < len(candidates); {
			if !fails(candidates[i]) {
				i++
				continue
			}
			script, shrunk = candidates[i], true
			candidates = script.smaller()
		}
	}
	return script
}

// smaller returns the scripts that lack one thing: a step, an option or a feature.
func (s Script) smaller() []Script {
	var scripts []Script
	for _, steps := range slices.Concat(variants(s.Steps, withoutStep), variants(s.Steps, simplerStep)) {
		scripts = append(scripts, Script{s.Features, steps})
	}
	for _, f := range features {
		if fewer := s.Features.Without(f.is).consistent(); fewer != s.Features {
			scripts = append(scripts, Script{fewer, fit(s.Steps, fewer)})
		}
	}
	return scripts
}

// withoutStep returns what can stand in a step's place: nothing, or the steps that interrupted it.
func withoutStep(step Step) [][]Step {
	if len(step.Meanwhile) == 0 {
		return [][]Step{nil}
	}
	return [][]Step{nil, step.Meanwhile}
}

// simplerStep returns a step without each of its options, and as Alice's.
func simplerStep(step Step) [][]Step {
	var replacements [][]Step
	for _, o := range options {
		if step.With.Has(o.is) && o.is != Turns {
			replacements = append(replacements, []Step{step.without(o.is)})
		}
	}
	if step.Caller != alice && !step.With.Has(Turns) {
		step.Caller = alice
		replacements = append(replacements, []Step{step})
	}
	return replacements
}

// variants returns each list of steps that comes from replacing one step, at any depth.
func variants(steps []Step, replacements func(Step) [][]Step) [][]Step {
	var lists [][]Step
	for i, step := range steps {
		replace := func(with ...Step) {
			lists = append(lists, slices.Concat(steps[:i], with, steps[i+1:]))
		}
		for _, with := range replacements(step) {
			replace(with...)
		}
		for _, meanwhile := range variants(step.Meanwhile, replacements) {
			changed := step
			changed.Meanwhile = meanwhile
			replace(changed)
		}
		for _, queue := range variants(step.Queue, replacements) {
			changed := step
			changed.Queue = queue
			replace(changed)
		}
	}
	return lists
}

// fit drops the steps and the options that cannot run with some features.
func fit(steps []Step, features Features) []Step {
	var fitting []Step
	for _, step := range steps {
		step = step.without(^features)
		// An operator has no schema to look in, and so can only review.
		lacksSchema := features.Has(Schemas) && step.Caller.IsOperator() && step.Operation.Table != ""
		if features.Has(step.Uses()) && !lacksSchema {
			step.Meanwhile = fit(step.Meanwhile, features)
			step.Queue = fit(step.Queue, features)
			fitting = append(fitting, step)
		}
	}
	return fitting
}
