package revert

import (
	"context"
	"fmt"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// To undo an insert is to delete its row, which can cascade to rows that others have added since. This file
// looks for those. The commit does so again, under the row's lock.

// referrers are the foreign keys that refer to one table.
type referrers struct {
	keys []driver.ForeignKey
	// hidden is one by which a delete could cascade to rows that row security hides from the caller, or nil.
	hidden *driver.ForeignKey
}

// referrersOf returns a table's referrers. Each run reads them from the catalog, since a migration may have
// added one while the process was running.
func (r *run) referrersOf(ctx context.Context, s session.Session, t *row.Table) (referrers, error) {
	if known, isKnown := r.referrers[t]; isKnown {
		return known, nil
	}
	keys, err := s.Referrers(ctx, t)
	if err != nil {
		return referrers{}, err
	}
	found := referrers{keys: keys}
	for i, key := range keys {
		if !key.Cascades || found.hidden != nil {
			continue
		}
		location, err := s.Location(ctx, key.Schema, key.Table)
		if err != nil {
			return referrers{}, err
		}
		if location.RowSecurityApplies {
			found.hidden = &keys[i]
		}
	}
	r.referrers[t] = found
	return found, nil
}

// noteReferrers tells each delete of an undo which foreign keys its commit has to check.
func (r *run) noteReferrers(ctx context.Context, s session.Session, u *undo) (obstacle *Verdict, _ error) {
	for _, ch := range u.changes {
		if ch.Op != row.Delete {
			continue
		}
		found, err := r.referrersOf(ctx, s, ch.Table)
		if err != nil {
			return nil, err
		}
		if found.hidden != nil {
			return verdict(Referenced, "row security may hide rows of %s that the delete of %s would cascade to: "+
				"revert it with a role that sees them all", found.hidden.Table, ch.Ref), nil
		}
		ch.Restore.Referrers = found.keys
	}
	return nil, nil
}

// checkReferrers looks for rows that refer to those which an undo deletes. If the plan itself may do away with
// them first, only the revert can tell.
func (p *planner) checkReferrers(ctx context.Context, op *Operation, u *undo) (obstacle *Verdict, _ error) {
	changedFirst := map[string]bool{}
	for _, ch := range u.changes {
		keys, err := p.keysInUse(ctx, ch)
		if err != nil {
			return refusal(ctx, err) // as for a table that the caller may not read
		}
		for _, key := range keys {
			if !p.changesTable[key.Table] && !changedFirst[key.Table] {
				return referenced(ch.Ref, key), nil
			}
			op.addCaveat(fmt.Sprintf("it is reverted only if no row of %s refers to %s by then", key.Table, ch.Ref))
		}
		if mayEndReference(ch) {
			changedFirst[ch.Table.Spec.Name] = true
		}
	}
	return nil, nil
}

func mayEndReference(ch row.Change) bool { return ch.Op == row.Update || ch.Op == row.Delete }

// keysInUse returns the foreign keys by which rows refer to the one that a change deletes.
func (p *planner) keysInUse(ctx context.Context, ch row.Change) (keys []*driver.ForeignKey, _ error) {
	if ch.Op != row.Delete || len(ch.Restore.Referrers) == 0 {
		return nil, nil
	}
	err := p.Session.Do(ctx, driver.Read, func(t *session.Txn) error {
		keys = nil
		t.FindReferrers(ch.Ref, ch.Restore.Referrers, func(key *driver.ForeignKey) error {
			keys = append(keys, key)
			return nil
		})
		return nil
	})
	return keys, err
}

// noteCascades adds a caveat for each table to which one of an operation's deletes may have cascaded.
func (p *planner) noteCascades(ctx context.Context, op *Operation, u *undo) error {
	for _, ch := range u.changes {
		if ch.Op != row.Insert {
			continue
		}
		found, err := p.referrersOf(ctx, p.Session, ch.Table)
		if err != nil {
			return err
		}
		for _, key := range found.keys {
			if key.Cascades {
				op.addCaveat("rows of " + key.Table + " that its delete cascaded to are not restored")
			}
		}
	}
	return nil
}

func referenced(ref row.Ref, key *driver.ForeignKey) *Verdict {
	return verdict(Referenced, "rows of %s refer to %s", key.Table, ref)
}
