package review

import (
	"context"
	"encoding/json"
	"maps"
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

// IDSize is the length of a review's id, in bytes.
const IDSize = 16

// Work is the operation of a review of several rows.
const Work = "work"

// storedProposal is the stored format of occ_reviews.proposal. A lone row stands at the top,
// where format 1 has it, and those of a work in Rows.
type storedProposal struct {
	storedRow
	Rows []storedRow `json:"rows,omitempty"`

	storedRequest
	// MarksTouches reports that the release which stored this sets auditlog.Details.Touch.
	MarksTouches bool `json:"marks_touches,omitempty"`
}

// storedRequest is what any proposal holds of the call that made it.
type storedRequest struct {
	Reason      string `json:"reason,omitempty"`
	Override    bool   `json:"override,omitempty"`
	GivenKey    []byte `json:"idempotency_key,omitempty"`
	Fingerprint []byte `json:"fingerprint,omitempty"`
	Alias       []byte `json:"alias,omitempty"`
	// OperatorReason is as in row.Author.
	OperatorReason string `json:"operator_reason,omitempty"`
}

func encodeRequest(u *commit.Unit) storedRequest {
	request := storedRequest{
		Reason:         dbformat.CleanText(u.Author.Reason),
		OperatorReason: dbformat.CleanText(u.Author.OperatorReason),
		Override:       u.Author.Override,
	}
	if u.Key != nil {
		request.GivenKey = []byte(u.Key.Given)
		request.Fingerprint = u.Key.Fingerprint
		request.Alias = u.Key.Alias
	}
	return request
}

// keyOf returns the idempotency key that the approval of a review commits, or nil.
func (request storedRequest) keyOf(r *Review) *commit.Key {
	if len(r.IdemKey) == 0 {
		return nil
	}
	return &commit.Key{Stored: r.IdemKey, Given: string(request.GivenKey), Fingerprint: request.Fingerprint, Alias: request.Alias}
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

// Storable reports whether a unit can wait for a person: it is an action, which can run again, or it
// is all data, with none of the user's code in it.
func Storable(u *commit.Unit) bool {
	hasCode := slices.ContainsFunc(u.Changes, func(ch row.Change) bool { return ch.Run != nil })
	return u.Author.Action != "" || !hasCode
}

// encode returns a unit's proposal, and fills in its heading and its row of occ_reviews.
func encode(s session.Session, u *commit.Unit, h *Heading, stored *driver.Review) (_ []byte, err error) {
	request := encodeRequest(u)
	h.Reason, h.Override, h.Roles = request.Reason, request.Override, u.Author.Roles
	h.Action = u.Author.Action
	h.Operator, h.SettingsHash = s.Operator, s.SettingsHash()
	if h.Rows, err = headingRows(u.Changes); err != nil {
		return nil, err
	}
	if stored.Heading, err = json.Marshal(h); err != nil {
		return nil, err
	}

	first := firstWritten(h.Rows)
	stored.TableName, stored.RowKey, stored.SeenVersion = first.Table, first.Text, first.Version
	stored.Operation = string(first.Op)
	if u.IsWork {
		stored.Operation = Work
	}
	if h.Action != "" {
		return encodeAction(u, request)
	}
	return encodeValues(u, request)
}

// headingRows names the rows of some changes. A new row has no key yet.
func headingRows(changes []row.Change) (rows []Row, err error) {
	for _, ch := range changes {
		t := ch.Table
		if ch.Op == row.Insert {
			rows = append(rows, Row{Table: t.Name, Op: row.Insert})
		}
		if ch.Run != nil {
			continue
		}
		key, err := ch.EncodeKey()
		if err != nil {
			return nil, err
		}
		rows = append(rows, Row{
			Table:    t.Name,
			Text:     ch.Text,
			Key:      key,
			Op:       ch.Op,
			Version:  t.Version(ch.Seen),
			Proposed: t.Names(ch.Columns),
			Age:      time.Since(ch.ReadAt).Microseconds(),
			Lapsed:   ch.PreviousHolders,
		})
	}
	return rows, nil
}

// firstWritten returns the row under which a review is listed: the first that it changes or, failing
// that, the first that it inserts or reads. An action may have none.
func firstWritten(rows []Row) Row {
	for _, wanted := range []func(Row) bool{
		func(r Row) bool { return r.Op != row.Read && r.Op != row.Insert },
		func(r Row) bool { return r.Op == row.Insert },
		func(Row) bool { return true },
	} {
		if at := slices.IndexFunc(rows, wanted); at >= 0 {
			return rows[at]
		}
	}
	return Row{}
}

// encodeValues returns the proposal of a unit that is not an action.
func encodeValues(u *commit.Unit, request storedRequest) ([]byte, error) {
	p := storedProposal{storedRequest: request, MarksTouches: true}
	for i := range u.Changes {
		r, err := encodeRow(&u.Changes[i])
		if err != nil {
			return nil, err
		}
		p.Rows = append(p.Rows, r)
	}
	if !u.IsWork {
		p.storedRow, p.Rows = p.Rows[0], nil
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

// readProposal returns the column occ_reviews.proposal of an open review.
func (r *Review) readProposal(ctx context.Context, s session.Session) ([]byte, error) {
	data, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]byte, error) { return store.GetProposal(ctx, r.ID) })
	if err == nil && len(data) == 0 {
		return nil, JustClosed(r.ID)
	}
	return data, err
}

func (r *Review) errDamaged() error {
	return failure.New(ErrDamaged, "the proposal of review %x is damaged: reject it", r.ID)
}

// proposal reads the values of a review that is not an action's.
func (r *Review) proposal(ctx context.Context, s session.Session) (p storedProposal, _ error) {
	data, err := r.readProposal(ctx, s)
	if err != nil {
		return p, err
	}
	if json.Unmarshal(data, &p) != nil {
		return p, r.errDamaged()
	}
	if p.Rows == nil {
		p.Rows = []storedRow{p.storedRow}
	}
	writesUnseenRow := func(r storedRow) bool { return r.Seen == nil && len(r.Proposed) > 0 }
	if len(p.Rows) != len(r.Rows) || slices.ContainsFunc(p.Rows, writesUnseenRow) {
		return p, r.errDamaged()
	}

	r.operatorReason = p.OperatorReason
	if r.Review.Heading == nil { // format 1 has these only here
		r.Reason, r.Override = p.Reason, p.Override
		r.Rows[0].Key = p.Key
		r.Rows[0].Proposed = slices.Sorted(maps.Keys(p.Proposed))
	}
	return p, nil
}

// JustClosed is the error of a review that was open a moment ago.
func JustClosed(id []byte) error {
	return failure.New(failure.ErrReviewClosed, "review %x has just been closed", id)
}
