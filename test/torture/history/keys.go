package history

import "slices"

func (c *checker) keys() {
	uses := map[[2]string][]Call{}
	for _, call := range c.Calls {
		if key := [2]string{call.Tenant, call.Key}; call.Key != "" {
			uses[key] = append(uses[key], call)
		}
	}
	for _, calls := range uses {
		var applied []Call
		for _, call := range calls {
			if !c.landed(call) {
				continue
			}
			if at := slices.IndexFunc(applied, func(first Call) bool { return !keyless(first, call) && !keyless(call, first) }); at >= 0 {
				c.report(Keys, "applied twice: %s; and %s", c.describe(applied[at]), c.describe(call))
			}
			applied = append(applied, call)
		}
		for _, call := range calls {
			if call.Review != "" || c.landed(call) || c.shaky(call) && (!c.SafeReplays || call.Outcome != Replayed) {
				continue
			}
			if problem := c.repeat(call, calls); problem != "" && applied != nil {
				c.report(Keys, "%s: %s; the key is that of %s", problem, c.describe(call), c.describe(applied[0]))
			} else if problem != "" {
				c.report(Keys, "%s: %s", problem, c.describe(call))
			}
		}
	}
}

// keyless reports whether a call may be an approval that found its key taken by another request.
func keyless(call, other Call) bool {
	return call.Review != "" && call.Number != other.Number && (other.Start < call.End || call.Outcome != OK)
}

// repeat says what is wrong with a keyed call that wrote nothing, given all that had its key.
func (c *checker) repeat(call Call, calls []Call) string {
	before := func(match func(Call) bool) bool {
		return slices.ContainsFunc(calls, func(other Call) bool { return other.Start < call.End && match(other) })
	}
	switch call.Outcome {
	case Failed, Unknown, Killed:
	case Taken: // it never came to its write
	case OK, Replayed:
		if !before(func(first Call) bool { return c.landed(first) && first.Number == call.Number }) {
			return "acknowledged, but not applied"
		}
		if call.Kind != Transfer && !before(func(first Call) bool {
			return slices.ContainsFunc(c.wrote[first.ID], func(w Write) bool { return w.Slot == call.Slot && w.After == call.Version })
		}) {
			return "replayed with another version"
		}
		if !before(func(first Call) bool { return c.landed(first) && c.tellsOf(call, first) }) {
			return "replayed with other rows or another edit"
		}
	case KeyReused: // a request that is held has its key too
		if !before(func(first Call) bool { return (c.landed(first) || first.Gated()) && first.Number != call.Number }) {
			return "refused, though no other request had the key"
		}
	default:
		if before(func(first Call) bool { return c.landed(first) && first.Outcome == OK && first.End < call.Start }) {
			return "not replayed"
		}
	}
	return ""
}
