package occ

import (
	"bytes"
	"context"
	"reflect"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/trail"
)

// A viewer decides, for one call, which records of its scope it may see: none of a row
// that it could not read itself. It remembers what it has asked the database.
type viewer struct {
	db      *DB
	session session.Session
	hidden  map[string]bool // by table: whether row security applies
	rows    map[[2]string]*sighting
}

// A sighting is a row as a viewer finds it.
type sighting struct {
	ref          row.Ref
	current      reflect.Value
	birth, floor int64 // as trail.Birth gave it, and for which floor
}

func (db *DB) viewer(s session.Session) *viewer {
	return &viewer{db, s, map[string]bool{}, map[[2]string]*sighting{}}
}

func (v *viewer) remember(ref row.Ref, current reflect.Value) {
	v.rows[[2]string{ref.Table.Name, ref.Text}] = &sighting{ref: ref, current: current}
}

func (v *viewer) hides(ctx context.Context, table string) (bool, error) {
	hides, known := v.hidden[table]
	if known {
		return hides, nil
	}
	schema, name, qualified := strings.Cut(table, ".")
	if t := v.db.table(table); t != nil {
		schema, name = t.Spec.Schema, t.Spec.Name
	} else if !qualified {
		schema, name = "", table
	}
	place, err := v.session.Place(ctx, schema, name)
	v.hidden[table] = place.Hides
	return place.Hides, err
}

// A record is something stored about a row.
type record struct {
	table, text   string
	key, audience []byte // as in trail.Details
	inherited     bool
}

// shows reports whether the viewer may see a record. If that rests on its reading the row,
// it returns the row too.
func (v *viewer) shows(ctx context.Context, r record) (bool, *sighting, error) {
	s, t := v.session, v.db.table(r.table)
	if s.Operator {
		return true, nil, nil
	}
	tenant := s.Scope.Tenant() != ""
	anyones := tenant && r.inherited || !tenant && t != nil && t.Tenant >= 0 // its scope does not vouch for it
	hides, err := v.hides(ctx, r.table)
	if err != nil || !hides && !anyones || t == nil {
		return err == nil && !hides && !anyones, nil, err
	}
	seen := v.rows[[2]string{r.table, r.text}]
	if seen == nil {
		ref, ok := t.Recall(r.key, r.text)
		if !ok {
			return false, nil, nil
		}
		current, err := s.Get(ctx, ref, driver.Statement{})
		if err != nil {
			return false, nil, err
		}
		v.remember(ref, current)
		seen = v.rows[[2]string{r.table, r.text}]
	}
	if seen.current.IsValid() || !tenant || anyones || !bytes.Equal(r.audience, trail.Audience(s)) {
		return seen.current.IsValid(), seen, nil
	}
	// It was written under the viewer's own tenant and settings, and may just be gone.
	last, err := trail.Stubs(ctx, s, seen.ref, trail.Latest, 1)
	return len(last) == 1 && last[0].Operation == string(row.Delete), nil, err
}

// showsEntry is shows for an entry, of a page that reaches back to an id.
func (v *viewer) showsEntry(ctx context.Context, e trail.Entry, floor int64) (bool, error) {
	shows, seen, err := v.shows(ctx, record{e.TableName, e.RowKey, e.Key, e.Audience, e.Inherited})
	if !shows || seen == nil || v.session.Scope.Tenant() != "" && !e.Inherited {
		return shows, err
	}
	// The row that had the key before may have been another tenant's.
	if seen.birth == 0 || floor < seen.floor {
		seen.floor = floor
		seen.birth, err = trail.Birth(ctx, v.session, seen.ref, seen.ref.Table.Version(seen.current), floor)
	}
	return e.ID >= seen.birth, err
}

// showsReview is shows for all of a review's rows.
func (v *viewer) showsReview(ctx context.Context, r *review.Review) (bool, error) {
	if !review.Owns(v.session, r) {
		return false, nil
	}
	if err := r.Complete(ctx, v.session); err != nil {
		r.Reason = "" // it is shown without, and can still be rejected
	}
	for _, of := range r.Rows {
		if of.Version == 0 && of.Op == row.Read { // it was absent for its author too
			continue
		}
		inherited := ident.Scope(r.Tenant) != v.session.Scope
		shows, seen, err := v.shows(ctx, record{of.Table, of.Text, of.Key, r.Audience, inherited})
		if shows && seen != nil && (inherited || v.session.Scope.Tenant() == "") {
			shows, err = v.stillThere(ctx, seen, of, r.CreatedAt)
		}
		if !shows {
			return false, err
		}
	}
	return true, nil
}

// stillThere reports whether a row is the one of a review that was stored at a time. The row
// that had the key before may have been another tenant's.
func (v *viewer) stillThere(ctx context.Context, seen *sighting, of review.Row, stored int64) (bool, error) {
	if now := seen.ref.Table.Version(seen.current); now != of.Version {
		kin, err := trail.Kin(ctx, v.session, seen.ref, of.Version, now, stored-of.Age)
		return kin == trail.SameRow, err
	}
	last, err := trail.Stubs(ctx, v.session, seen.ref, trail.Latest, 1)
	return err == nil && (len(last) == 0 || last[0].VersionAfter != of.Version || last[0].CreatedAt <= stored), err
}

// checkReplay refuses to answer from a key that may be another tenant's: one stored with no
// tenant, where row security keeps callers apart.
func (v *viewer) checkReplay(ctx context.Context, tables ...string) error {
	if v.session.Scope.Tenant() != "" || v.session.Operator {
		return nil
	}
	for _, name := range tables {
		if !v.db.table(name).Catalog.Secured {
			continue
		}
		if hides, err := v.hides(ctx, name); err != nil {
			return err
		} else if hides {
			return failure.Invalid("this idempotency key has been used, and under the row security of %s occ cannot tell "+
				"whether by the same tenant: name the tenant with occ.WithTenant", name)
		}
	}
	return nil
}
