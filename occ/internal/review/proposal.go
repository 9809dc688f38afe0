package review

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// Work is the operation of a review of several rows.
const Work = "work"

// storedProposal is the stored format of occ_reviews.proposal. A lone row stands at the top,
// where format 1 has it, and those of a work in Rows.
type storedProposal struct {
	storedRow
	Rows []storedRow `json:"rows,omitempty"`

	Reason      string `json:"reason,omitempty"`
	Override    bool   `json:"override,omitempty"`
	GivenKey    []byte `json:"idempotency_key,omitempty"`
	Fingerprint []byte `json:"fingerprint,omitempty"`
	Alias       []byte `json:"alias,omitempty"`
	// OperatorReason is as in row.Author.
	OperatorReason string `json:"operator_reason,omitempty"`
	// MarksTouches reports that the release which stored this sets auditlog.Details.Touch.
	MarksTouches bool `json:"marks_touches,omitempty"`
}

type storedRow struct {
	Key      json.RawMessage `json:"key,omitempty"`
	Seen     storedColumns   `json:"seen"`     // nil for a row that was absent
	Proposed storedColumns   `json:"proposed"` // only what the decision changed
	// Replaces names the columns whose documents the decision replaces whole.
	Replaces []string `json:"replaces,omitempty"`
	// DependsOn and Touches are as in row.Change.
	DependsOn storedParts `json:"depends_on,omitzero"`
	Touches   bool        `json:"touches,omitempty"`
	// WrittenAge is to row.Change.WrittenAfter as Row.Age is to ReadAt, or 0.
	WrittenAge int64 `json:"written_age,omitempty"`
}

// storedParts lists what a decision depends on. Nil is all that its table does not ignore.
type storedParts []storedPart

type storedPart struct {
	Column string       `json:"column"`
	Path   jsondoc.Path `json:"path,omitempty"`
}

func encodeParts(t *row.Table, parts []row.Dependency) storedParts {
	if parts == nil {
		return nil
	}
	stored := make(storedParts, len(parts))
	for n, part := range parts {
		stored[n] = storedPart{t.Columns[part.Column].Name, part.Path}
	}
	return stored
}

// parts undoes encodeParts. If a column has gone, it may be any other under a new name, so the
// decision then depends on all of them.
func (stored storedParts) parts(t *row.Table) []row.Dependency {
	if stored == nil {
		return nil
	}
	parts := make([]row.Dependency, len(stored))
	for n, part := range stored {
		i, err := t.Index(part.Column)
		if err != nil {
			return nil
		}
		parts[n] = row.Dependency{Column: i, Path: part.Path}
	}
	return parts
}

func encodeRow(ch *row.Change) (r storedRow, err error) {
	t := ch.Table
	r = storedRow{Replaces: t.Names(ch.Replaces), DependsOn: encodeParts(t, ch.Depends), Touches: ch.Touches}
	if !ch.WrittenAfter.IsZero() {
		r.WrittenAge = time.Since(ch.WrittenAfter).Microseconds()
	}
	if r.Key, err = ch.EncodeKey(); err != nil {
		return r, err
	}
	if ch.Seen.IsValid() {
		all, _ := t.Indexes(t.Spec.Columns)
		if r.Seen, err = encodeColumns(t, ch.Seen, all); err != nil {
			return r, err
		}
	}
	r.Proposed, err = encodeColumns(t, ch.Proposed, ch.Columns)
	return r, err
}

// Storable reports whether a unit is all data, with none of the user's code in it.
func Storable(u *commit.Unit) bool {
	return !slices.ContainsFunc(u.Changes, func(ch row.Change) bool { return ch.Run != nil })
}

// encode returns a unit's proposal, and fills in its heading and its row.
func encode(s session.Session, u *commit.Unit, h *Heading, stored *driver.Review) (_ []byte, err error) {
	h.Reason, h.Override, h.Roles = dbformat.CleanText(u.Author.Reason), u.Author.Override, u.Author.Roles
	h.Operator, h.SettingsHash = s.Operator, s.SettingsHash()
	p := storedProposal{Reason: h.Reason, OperatorReason: dbformat.CleanText(u.Author.OperatorReason), Override: h.Override, MarksTouches: true}
	if u.Key != nil {
		p.GivenKey, p.Fingerprint, p.Alias = []byte(u.Key.Given), u.Key.Fingerprint, u.Key.Alias
	}
	for _, ch := range u.Changes {
		t := ch.Table
		r, err := encodeRow(&ch)
		if err != nil {
			return nil, err
		}
		p.Rows = append(p.Rows, r)
		h.Rows = append(h.Rows, Row{
			Table: t.Name, Text: ch.Text, Key: r.Key, Op: ch.Op, Version: t.Version(ch.Seen),
			Proposed: t.Names(ch.Columns), Age: time.Since(ch.ReadAt).Microseconds(), Lapsed: ch.PreviousHolders,
		})
	}
	first := h.Rows[max(slices.IndexFunc(h.Rows, func(r Row) bool { return r.Op != row.Read }), 0)]
	stored.TableName, stored.RowKey, stored.SeenVersion, stored.Operation = first.Table, first.Text, first.Version, Work
	if !u.IsWork {
		p.storedRow, p.Rows, stored.Operation = p.Rows[0], nil, string(first.Op)
	}
	if stored.Heading, err = json.Marshal(h); err != nil {
		return nil, err
	}
	return json.Marshal(p)
}

// LoadFormat1Heading reads what format 1 keeps only with an open review's values into its heading.
func (r *Review) LoadFormat1Heading(ctx context.Context, s session.Session) error {
	if r.Review.Heading != nil || r.State != Open {
		return nil
	}
	_, err := r.proposal(ctx, s)
	return err
}

func (r *Review) proposal(ctx context.Context, s session.Session) (p storedProposal, _ error) {
	data, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]byte, error) { return store.GetProposal(ctx, r.ID) })
	if err != nil {
		return p, err
	}
	if len(data) == 0 {
		return p, JustClosed(r.ID)
	}
	err = json.Unmarshal(data, &p)
	if p.Rows == nil {
		p.Rows = []storedRow{p.storedRow}
	}
	unseen := func(r storedRow) bool { return r.Seen == nil && len(r.Proposed) > 0 }
	if err != nil || len(p.Rows) != len(r.Rows) || slices.ContainsFunc(p.Rows, unseen) {
		return p, fmt.Errorf("occ: the proposal of review %x is damaged: reject it", r.ID)
	}
	r.operatorReason = p.OperatorReason
	if r.Review.Heading == nil {
		r.Reason, r.Override, r.Rows[0].Key = p.Reason, p.Override, p.Key
		for name := range p.Proposed {
			r.Rows[0].Proposed = append(r.Rows[0].Proposed, name)
		}
		slices.Sort(r.Rows[0].Proposed)
		r.Rows[0].Proposed = slices.Compact(r.Rows[0].Proposed)
	}
	return p, nil
}

// JustClosed is the error of a review that was open a moment ago.
func JustClosed(id []byte) error {
	return failure.New(failure.ErrReviewClosed, "review %x has just been closed", id)
}
