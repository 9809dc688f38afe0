package review

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/trail"
	"github.com/occkit/occkit/occ/internal/value"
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
}

type storedRow struct {
	Key      json.RawMessage           `json:"key,omitempty"`
	Seen     map[string]*value.Encoded `json:"seen"`     // nil for a row that was absent
	Proposed map[string]*value.Encoded `json:"proposed"` // only what the decision changed
	// Replaces names the columns whose documents the decision replaces whole.
	Replaces []string `json:"replaces,omitempty"`
}

// Storable reports whether a unit is all data, with none of the user's code in it.
func Storable(u *commit.Unit) bool {
	return !slices.ContainsFunc(u.Changes, func(ch row.Change) bool { return ch.Run != nil })
}

// encode returns a unit's proposal, and fills in its heading and its row.
func encode(s session.Session, u *commit.Unit, h *Heading, stored *driver.Review) (_ []byte, err error) {
	h.Reason, h.Override, h.Roles = ident.Prose(u.Author.Reason), u.Author.Override, u.Author.Roles
	h.Operator, h.SettingsHash = s.Operator, s.SettingsHash()
	p := storedProposal{Reason: h.Reason, Override: h.Override}
	if u.Key != nil {
		p.GivenKey, p.Fingerprint, p.Alias = []byte(u.Key.Given), u.Key.Fingerprint, u.Key.Alias
	}
	for _, ch := range u.Changes {
		t := ch.Table
		r := storedRow{Replaces: t.Names(ch.Replaces)}
		if r.Key, err = ch.Encode(); err != nil {
			return nil, err
		}
		if ch.Seen.IsValid() {
			all, _ := t.Indexes(t.Spec.Columns)
			if r.Seen, err = encodeColumns(t, ch.Seen, all); err != nil {
				return nil, err
			}
		}
		if r.Proposed, err = encodeColumns(t, ch.Proposed, ch.Columns); err != nil {
			return nil, err
		}
		p.Rows, h.Rows = append(p.Rows, r), append(h.Rows, Row{
			Table: t.Name, Text: ch.Text, Key: r.Key, Op: ch.Op, Version: t.Version(ch.Seen),
			Proposed: t.Names(ch.Columns), Age: time.Since(ch.ReadAt).Microseconds(), Lapsed: ch.Lapsed,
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

func encodeColumns(t *row.Table, r reflect.Value, columns []int) (_ map[string]*value.Encoded, err error) {
	encoded := map[string]*value.Encoded{}
	for _, i := range columns {
		if encoded[t.Columns[i].Name], err = value.Encode(r.Field(i)); err != nil {
			return nil, fmt.Errorf("occ: column %q of %s: %w", t.Columns[i].Name, t.Name, err)
		}
	}
	return encoded, nil
}

// A Proposal is an open review's values, beside its rows as they are now.
type Proposal struct {
	Key   *commit.Key // may be nil
	Items []Item
}

// An Item is one row of a Proposal.
type Item struct {
	row.Ref
	Row
	Seen, Values map[int]reflect.Value // by column; Values are the proposed ones
	Replaces     []int                 // as in row.Change
	Current      reflect.Value
	// Kin says whether Current is the row that was seen. If it is another, there is none.
	Kin trail.Kinship

	ofWork bool
}

// Complete reads what format 1 keeps only with an open review's values into its heading.
func (r *Review) Complete(ctx context.Context, s session.Session) error {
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
	if err = json.Unmarshal(data, &p); p.Rows == nil {
		p.Rows = []storedRow{p.storedRow}
	}
	unseen := func(r storedRow) bool { return r.Seen == nil && len(r.Proposed) > 0 }
	if err != nil || len(p.Rows) != len(r.Rows) || slices.ContainsFunc(p.Rows, unseen) {
		return p, fmt.Errorf("occ: the proposal of review %x is damaged: reject it", r.ID)
	}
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

// Load returns an open review's proposal. Table finds a definition by its name, or nil.
func (r *Review) Load(ctx context.Context, s session.Session, table func(string) *row.Table) (*Proposal, error) {
	stored, err := r.proposal(ctx, s)
	if err != nil {
		return nil, err
	}
	p, refs := &Proposal{Items: make([]Item, len(r.Rows))}, make([]row.Ref, len(r.Rows))
	if len(r.IdemKey) > 0 {
		p.Key = &commit.Key{Stored: r.IdemKey, Given: string(stored.GivenKey), Fingerprint: stored.Fingerprint, Alias: stored.Alias}
	}
	for n, heading := range r.Rows {
		t, it := table(heading.Table), &p.Items[n]
		if t == nil {
			return nil, fmt.Errorf("occ: review %x is of table %s, which this DB does not define: construct the table first", r.ID, heading.Table)
		}
		if it.Ref, err = t.Decode(stored.Rows[n].Key); err != nil {
			return nil, err
		}
		var unreadable error
		it.Row, it.ofWork, refs[n] = heading, r.Operation == Work, it.Ref
		it.Seen, err = decodeColumns(t, stored.Rows[n].Seen)
		if it.Values, unreadable = decodeColumns(t, stored.Rows[n].Proposed); err != nil || unreadable != nil {
			return nil, fmt.Errorf("occ: review %x: %w: reject the review", r.ID, cmp.Or(err, unreadable))
		}
		if len(it.Values) != len(stored.Rows[n].Proposed) {
			return nil, fmt.Errorf("occ: review %x writes a column that %s no longer has: reject it", r.ID, t.Name)
		}
		for i := range it.Values {
			if slices.Contains(stored.Rows[n].Replaces, t.Columns[i].Name) {
				it.Replaces = append(it.Replaces, i)
			}
		}
	}
	rows, err := s.GetAll(ctx, refs)
	for n := 0; n < len(rows) && err == nil; n++ {
		it := &p.Items[n]
		if it.Current, it.Ref = rows[n], it.Found(rows[n]); it.Seen != nil && it.Current.IsValid() {
			it.Kin, err = trail.Kin(ctx, s, it.Ref, it.Version, it.Ref.Table.Version(it.Current), r.CreatedAt-it.Age)
		}
		if it.Kin == trail.OtherRow {
			it.Current = reflect.Value{}
		}
	}
	return p, err
}

func decodeColumns(t *row.Table, encoded map[string]*value.Encoded) (values map[int]reflect.Value, err error) {
	if encoded == nil {
		return nil, nil
	}
	values = map[int]reflect.Value{}
	for i, column := range t.Columns {
		if e, ok := encoded[column.Name]; ok {
			if values[i], err = value.Decode(e, t.Spec.Types[i]); err != nil {
				return nil, fmt.Errorf("column %q: %w", column.Name, err)
			}
		}
	}
	return values, nil
}

// Moved reports whether a column is not known to be as it was seen.
func (it *Item) Moved(i int) bool {
	seen, wasSeen := it.Seen[i]
	return it.Current.IsValid() && (!wasSeen || !value.Same(seen, it.Current.Field(i)))
}

// Stale reports whether approval would act on a value that the decision did not see: by
// writing over it, deleting it or, in a work, relying on a row that was only read.
func (it *Item) Stale(i int) bool {
	proposed, writes := it.Values[i]
	switch {
	case !it.Current.IsValid() || it.Ref.Table.Columns[i].Version:
		return false
	case writes:
		// That another has set the proposed value is harmless, but not for an amount, which two
		// equal withdrawals leave alike, nor in a work, whose other writes may be the price of it.
		harmless := value.Same(proposed, it.Current.Field(i)) && !it.ofWork && !value.Number(proposed, it.Ref.Table.Catalog.Columns[i].Type)
		return (it.Moved(i) || it.Kin == trail.Unsure) && !harmless
	case it.Op == row.Update || it.Ref.Table.Ignores(i):
		return false
	}
	return it.Moved(i) || it.Kin == trail.Unsure && it.Ref.Table.Columns[i].Key > 0
}

// AsDecided returns the change as the agent made it, on the row that it saw.
func (it *Item) AsDecided(r *Review) row.Change {
	t := it.Ref.Table
	ch := row.Change{Ref: it.Ref, Op: it.Op, ReadAt: time.UnixMicro(r.CreatedAt - it.Age)}
	ch.Seen = t.At(it.Current, it.Version)
	for i, v := range it.Seen {
		ch.Seen.Field(i).Set(v)
	}
	ch.Proposed = t.At(ch.Seen, it.Version)
	for i, v := range it.Values {
		ch.Proposed.Field(i).Set(v)
		ch.Columns = append(ch.Columns, i)
	}
	return ch
}

// Change returns what approval does to the row as it is now.
func (it *Item) Change() (row.Change, error) {
	ch := row.Change{Ref: it.Ref, Op: it.Op, Seen: it.Current, ReadAt: time.Now(), Touches: it.Op == row.Touch, Lapsed: it.Lapsed}
	ch.Proposed = ch.Table.Clone(it.Current)
	for i, v := range it.Values {
		ch.Proposed.Field(i).Set(v)
	}
	for _, i := range it.Replaces {
		ch.Replace(i)
	}
	return ch, ch.Compare()
}

// Gates names the gates that the change meets on the row as it is now.
func (it *Item) Gates(author row.Author) (names []string) {
	if !it.Current.IsValid() {
		return nil
	}
	ch, err := it.Change()
	for _, r := range ch.Table.Rules {
		if err == nil && r.Gate != nil && ch.Governed() && r.Gate(&row.Write{Author: &author, Table: ch.Table, Old: ch.Seen, New: ch.Proposed}) {
			names = append(names, r.Name)
		}
	}
	return names
}
