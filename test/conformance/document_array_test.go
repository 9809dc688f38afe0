package conformance

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// A nameOnly is a document of which only one member is known. It writes its zero value as NULL.
type nameOnly struct {
	Name string `json:"name"`
}

func (n *nameOnly) Scan(stored any) error {
	if *n = (nameOnly{}); stored == nil {
		return nil
	}
	return json.Unmarshal(fmt.Appendf(nil, "%s", stored), n)
}

func (n nameOnly) Value() (driver.Value, error) {
	if n.Name == "" {
		return nil, nil
	}
	text, err := json.Marshal(n)
	return string(text), err
}

func TestADocumentInATextColumnThatItsTypeTakesForNullKeepsItsMembers(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, nameOnly]
		c := newCells(w, w.open(setup{}), "bigint", "text", occ.TableConfig[row]{})
		c.plainly(`INSERT INTO %s (k, v) VALUES (1, '{"iban":"A-1"}')`)
		w.ok(failed(c.update(1, func(r *row) { r.V.Name = "Ann" })))
		w.rows(c.Name()+" WHERE v LIKE '%A-1%' AND v LIKE '%Ann%'", 1)
	})
}

func TestAnSQLArrayOfDocumentsLosesNoMemberThatItsTypeLacks(t *testing.T) {
	type payee struct {
		Name string `json:"name"`
	}
	each(t, func(w *world) {
		type row = cell[int64, []payee]
		c := newCells(w, w.open(setup{}), "bigint", "jsonb[]", occ.TableConfig[row]{})
		c.plainly(`INSERT INTO %s (k, v) VALUES (1, ARRAY['{"name":"Ann","iban":"A-1"}'::jsonb]), (2, ARRAY['{"name":"Ann"}'::jsonb])`)
		addBob := func(r *row) { r.V = append(r.V, payee{"Bob"}) }

		err := failed(c.update(1, addBob))
		w.is(err, occ.ErrInvalid)
		w.says(err, `"v"`, "ReplaceDocument")
		w.ok(failed(c.update(1, func(r *row) { r.N++ })))
		w.rows(c.Name()+" WHERE v[1] ->> 'iban' = 'A-1'", 1)

		w.ok(failed(c.update(2, addBob)))
		w.ok(failed(c.Update(w.ctx, 1, func(ctx context.Context, r *row) error {
			addBob(r)
			occ.ReplaceDocument(ctx, &r.V)
			return nil
		})))
		w.rows(c.Name()+" WHERE cardinality(v) = 2 AND v[1] ->> 'iban' IS NULL", 2)
	}, "pgx")
}
