package revert

import (
	"context"
	"slices"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/row"
)

// A planner reverts operations on rows in memory.
type planner struct {
	*run
	author row.Author
	// changesTable has the tables of which the plan so far updates or deletes rows, by their bare names.
	changesTable map[string]bool
}

// Plan returns the operations that a query selects, newest first, each with the verdict that a revert by
// an author would come to now. It only reads.
func Plan(ctx context.Context, src Source, q auditlog.Query, author row.Author) ([]*Operation, error) {
	operations, err := selectOperations(ctx, src, q)
	if err != nil {
		return nil, err
	}
	p := &planner{run: newRun(src), author: author, changesTable: map[string]bool{}}
	return operations, p.each(ctx, pending(operations), func(op *Operation) error {
		if p.carried.total > maxCarriedBytes {
			return errCarriesTooMuch()
		}
		v, err := p.plan(ctx, op)
		if err != nil {
			return err
		}
		if !v.Status.IsPending() {
			op.Caveats = nil
		}
		return p.settle(ctx, op, v)
	})
}

// pending returns the operations whose revert is to be tried.
func pending(operations []*Operation) []*Operation {
	return slices.DeleteFunc(slices.Clone(operations), func(op *Operation) bool { return !op.Status.IsPending() })
}

func (p *planner) plan(ctx context.Context, op *Operation) (*Verdict, error) {
	u, obstacle, err := p.assess(ctx, p.Session, op)
	if u == nil {
		return obstacle, err
	}
	obstacle, err = p.checkReferrers(ctx, op, u)
	if obstacle != nil || err != nil {
		return obstacle, err
	}
	v := p.askRules(ctx, op, u)
	if v.Status.IsPending() {
		p.pretend(op, u)
		err = p.noteCascades(ctx, op, u)
	}
	return v, err
}

// pretend has the older operations find the rows as an undo would leave them.
func (p *planner) pretend(op *Operation, u *undo) {
	p.undone.add(op.Commit)
	for tr, state := range u.after {
		tr.setRow(state)
	}
	for _, ch := range u.changes {
		if mayEndReference(ch) {
			p.changesTable[ch.Table.Spec.Name] = true
		}
	}
}

// askRules puts an undo to the rules that need no query, as they would judge it with no override.
func (p *planner) askRules(ctx context.Context, op *Operation, u *undo) *Verdict {
	author := p.author
	author.Reverts = op.Commit
	var (
		violations []commit.Violation
		gates      []string
	)
	for _, ch := range u.changes {
		if !ch.SubjectToRules() || len(ch.Table.Rules) == 0 {
			continue
		}
		w := &row.Write{Author: &author, Table: ch.Table, Old: ch.Seen, New: ch.Proposed}
		if ch.Op == row.Update {
			w.New = ch.Table.WithVersion(ch.Proposed, ch.Table.Version(ch.Seen)+1)
		}
		for _, rule := range ch.Table.Rules {
			switch {
			case rule.Guard != nil: // it would have to query the rows as the revert leaves them
			case rule.Gate == nil:
				if err := rule.Check(ctx, nil, w); err != nil {
					violations = append(violations, commit.Violation{Row: ch.Ref, Rule: rule.Name, Err: err})
				}
			case rule.Gate(w):
				gates = append(gates, rule.Name)
			}
		}
	}
	return byRules(violations, gates, nil)
}

// byRules returns the verdict on a revert that breaks some rules and meets some gates. Lifted names the rules
// for which it already has an override.
func byRules(violations []commit.Violation, gates, lifted []string) *Verdict {
	var (
		refusing []string
		refusals []commit.Violation
	)
	givingWay := slices.Clone(gates)
	for _, v := range violations {
		givesWay := func(r row.Rule) bool { return r.Name == v.Rule && r.GivesWay() }
		if slices.ContainsFunc(v.Row.Table.Rules, givesWay) && !slices.Contains(lifted, v.Rule) {
			givingWay = append(givingWay, v.Rule)
			continue
		}
		refusing = append(refusing, v.Rule)
		refusals = append(refusals, v)
	}
	switch {
	case len(refusing) > 0:
		v := verdict(Refused, "the revert breaks %q", sortedSet(refusing))
		v.Rules = sortedSet(refusing)
		v.Violations = refusals
		return v
	case len(givingWay) > 0:
		v := verdict(NeedsOverride, "the revert needs an override of %q", sortedSet(givingWay))
		v.Rules = sortedSet(givingWay)
		return v
	}
	return &Verdict{Status: Ready}
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
