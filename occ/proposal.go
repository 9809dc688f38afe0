package occ

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/value"
)

// storedProposal is the stored format of occ_reviews.proposal.
type storedProposal struct {
	Key      json.RawMessage           `json:"key"`
	Seen     map[string]*value.Encoded `json:"seen"`
	Proposed map[string]*value.Encoded `json:"proposed"` // only what the decision changed
	Reason   string                    `json:"reason,omitempty"`
	Override bool                      `json:"override,omitempty"`

	GivenKey    []byte `json:"idempotency_key,omitempty"`
	Fingerprint []byte `json:"fingerprint,omitempty"`
}

func parseProposal(data []byte) (p storedProposal, err error) {
	err = json.Unmarshal(data, &p)
	return p, err
}

// openReview stores a call's last proposal. It returns what to tell
// Config.OnReview, or nil if that has been told of this request before.
func (c *call) openReview(ctx context.Context, lost *stale, e *ConflictError) *Review {
	r := Review{
		Table: e.Table, Key: e.Key, Op: c.op, Actor: c.actor, Attempts: c.attempts,
		Reason: lost.decision.why(), Override: c.override, SeenVersion: e.Expected, Version: e.Found,
	}
	if c.op == OpWork {
		return &r
	}
	id, isNew, err := c.storeProposal(ctx, lost)
	if err != nil {
		c.db.warn(ctx, "store a proposal for review", err)
		return &r
	}
	if e.ReviewID = hex.EncodeToString(id); !isNew {
		return nil
	}
	if full, err := c.db.Review(ctx, e.ReviewID); err == nil {
		return &full
	}
	r.ID, r.State = e.ReviewID, ReviewOpen
	return &r
}

func (c *call) storeProposal(ctx context.Context, lost *stale) (id []byte, isNew bool, err error) {
	t := lost.table
	p := storedProposal{
		Seen: map[string]*value.Encoded{}, Proposed: map[string]*value.Encoded{},
		Reason: lost.decision.why(), Override: c.override,
	}
	if p.Key, err = lost.encodeKey(); err != nil {
		return nil, false, err
	}
	for i, column := range t.columns {
		if p.Seen[column.Name], err = value.Encode(lost.seen.Field(i)); err != nil {
			return nil, false, fmt.Errorf("column %q of %s: %w", column.Name, t.name, err)
		}
	}
	for _, i := range lost.columns {
		if p.Proposed[t.columns[i].Name], err = value.Encode(lost.proposed.Field(i)); err != nil {
			return nil, false, fmt.Errorf("column %q of %s: %w", t.columns[i].Name, t.name, err)
		}
	}

	// One request has one open review. Without a key, a request is what it proposes.
	key, request := []byte{}, digest(t.name, lost.text, string(c.op), c.actor.ID, marshal(p.Proposed))
	if r := c.receipt; r != nil {
		key, request = r.key, digest(string(r.key), string(r.fingerprint))
		p.GivenKey, p.Fingerprint = []byte(r.given), r.fingerprint
	}
	if err := c.db.closeStaleReviews(ctx); err != nil {
		return nil, false, err
	}
	mine := newID()
	err = c.db.exec(ctx, driver.Write, func(s driver.Store) error {
		return s.InsertReview(ctx, mine, request, t.name, lost.text, string(c.op), t.versionOf(lost.seen),
			c.actor.ID, c.actor.Model, int64(c.attempts), key, []byte(marshal(p)), c.db.config.ReviewTTL.Microseconds())
	})
	if faultOf(err) != driver.Duplicate && !inDoubt(err) {
		return mine, true, err
	}
	id, err = query(ctx, c.db, driver.Read, func(s driver.Store) ([]byte, error) { return s.FindReview(ctx, request) })
	return id, bytes.Equal(id, mine), err
}

// A proposal is an open review's values, beside the row as it is now.
type proposal struct {
	Ref
	storedProposal
	op             Op
	seen, proposed map[int]reflect.Value // by column
	current        reflect.Value
}

func (db *DB) loadProposal(ctx context.Context, row driver.Review) (p *proposal, err error) {
	t := db.table(row.TableName)
	if t == nil {
		return nil, fmt.Errorf("occ: review %x is of table %s, which this DB does not define: construct the table first", row.ID, row.TableName)
	}
	p = &proposal{op: Op(row.Operation), seen: map[int]reflect.Value{}, proposed: map[int]reflect.Value{}}
	if p.storedProposal, err = parseProposal(row.Proposal); err != nil {
		return nil, fmt.Errorf("occ: the proposal of review %x is damaged: reject it", row.ID)
	}
	if p.Ref, err = t.decodeKey(p.Key); err != nil {
		return nil, err
	}
	for i, column := range t.columns {
		for _, side := range []struct {
			from map[string]*value.Encoded
			to   map[int]reflect.Value
		}{{p.Seen, p.seen}, {p.Proposed, p.proposed}} {
			if e, ok := side.from[column.Name]; ok {
				if side.to[i], err = value.Decode(e, t.rowType.Field(i).Type); err != nil {
					return nil, fmt.Errorf("occ: review %x: column %q: %w: reject the review", row.ID, column.Name, err)
				}
			}
		}
	}
	if len(p.proposed) != len(p.Proposed) {
		return nil, fmt.Errorf("occ: review %x writes a column that %s no longer has: reject it", row.ID, t.name)
	}
	p.current, err = db.fetch(ctx, p.Ref, driver.Statement{})
	return p, err
}

// compare sets the three sides of each column beside each other.
func (p *proposal) compare() (columns []ReviewColumn) {
	for i, column := range p.table.columns {
		if column.Version {
			continue
		}
		seen, wasSeen := p.seen[i]
		proposed, writes := p.proposed[i]
		c := ReviewColumn{Column: column, Writes: writes || p.op == OpDelete}
		if wasSeen {
			c.Seen = seen.Interface()
		}
		if writes {
			c.Proposed = proposed.Interface()
		} else if p.op != OpDelete {
			c.Proposed = c.Seen
		}
		if p.current.IsValid() {
			c.Current = p.current.Field(i).Interface()
			c.Moved = !wasSeen || !value.Same(seen, p.current.Field(i))
		}
		columns = append(columns, c)
	}
	return columns
}
