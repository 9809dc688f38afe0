package tenancy

import (
	"encoding/hex"
	"reflect"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/row"
)

// Owning returns the caller whose scope has the records of a row. For an operator that is the
// row's tenant, if the table has a column for it. Found is the row, if it has been read.
func (c Caller) Owning(t *row.Table, found reflect.Value) Caller {
	if c.Operator && t.Tenant >= 0 && found.IsValid() {
		return c.inheriting(OfTenant(t.TenantOf(found)))
	}
	return c
}

// QueueOf returns the queue of a row. Calls of different kinds wait apart.
//
// All who can write a row share its queue, its tenant and an operator alike. Since neither knows
// whose the row is before reading it, the name has a tenant in it only where each has a table of
// their own.
func (c Caller) QueueOf(ref row.Ref, kind string) dbformat.QueueID {
	var scope Scope
	if c.mayHaveOwnTable(ref.Table) {
		scope = c.Scope
	}
	return dbformat.QueueID(dbformat.Digest(scope.Text(ref.Table.Name), ref.Text, kind))
}

// mayHaveOwnTable reports whether a key may stand for another row for another caller.
func (c Caller) mayHaveOwnTable(t *row.Table) bool {
	switch {
	case c.Scope.isSchema(), t.Catalog.NameInOtherSchemas:
		return true
	case t.Tenant >= 0, t.Catalog.HasRowSecurity: // its rows are kept apart in another way
		return false
	}
	return c.SetsSearchPath() || c.mayBeHooked
}

// LeaseName returns the name of a row's lease.
func (c Caller) LeaseName(ref row.Ref, found reflect.Value) []byte {
	return c.Owning(ref.Table, found).Scope.Name(ref.Table.Name, ref.Text)
}

// A Row is one that a decision has read or written. State is not valid if the row was absent.
type Row struct {
	Table *row.Table
	State reflect.Value
}

// tenant returns the row's tenant, or nothing if no column says which that is.
func (r Row) tenant() string {
	if r.Table.Tenant < 0 || !r.State.IsValid() {
		return ""
	}
	return r.Table.TenantOf(r.State)
}

// MayShowOperatorsReason returns a function that says whether the audit entry of one of the rows of an
// operator's decision may have that decision's reason. The reason may quote any of the rows, so it goes
// only to those who are known to be able to read them all.
func MayShowOperatorsReason(rows []Row) func(Row) bool {
	byTenant := map[string]int{}
	secured := 0 // the rows under row security
	for _, r := range rows {
		if tenant := r.tenant(); tenant != "" {
			byTenant[tenant]++
		}
		if r.Table.Catalog.HasRowSecurity && r.State.IsValid() {
			secured++
		}
	}
	return func(r Row) bool {
		othersHaveOtherTenant := len(byTenant) > 1 || (len(byTenant) == 1 && byTenant[r.tenant()] == 0)
		othersMayBeHidden := secured > 1 || (secured == 1 && !r.Table.Catalog.HasRowSecurity)
		return !othersHaveOtherTenant && !othersMayBeHidden
	}
}

// severalTenants is the scope of an operator's review that no one tenant may read. EraseReviews
// spells it too.
const severalTenants Scope = "m"

// Marks is the stored form of the tenants whose values a review of several holds. EraseReviews
// looks for one of its members in the review's heading.
type Marks map[string]bool

func (s Scope) mark() string { return hex.EncodeToString(s.prefix()) }

// Has reports whether a scope is among the tenants.
func (m Marks) Has(s Scope) bool { return m[s.mark()] }

// Mark returns the scope's member of [Marks], as it stands in JSON.
func (s Scope) Mark() string { return `"` + s.mark() + `":true` }

// OwnerOfReview returns the scope of a review of some changes. An operator's is its rows' tenant's,
// if they have just one. If they have more, it is no tenant's, and has a mark for each.
func (c Caller) OwnerOfReview(changes []row.Change) (Scope, Marks) {
	if !c.Operator {
		return c.Scope, nil
	}
	var (
		owner  Scope
		marks  = Marks{}
		shared bool
	)
	for _, ch := range changes {
		if ch.Op == row.Exec {
			continue
		}
		state := ch.Seen
		if ch.Op == row.Insert {
			state = ch.Proposed
		}
		tenant := Row{ch.Table, state}.tenant()
		switch {
		case tenant != "":
			owner = OfTenant(tenant)
			marks[owner.mark()] = true
		case ch.Table.Tenant >= 0: // it rests on a key that no tenant had, which no tenant can check
			shared = true
		}
	}
	switch {
	case len(marks) == 0:
		return c.Scope, nil
	case len(marks) > 1 || shared:
		return severalTenants, marks
	}
	return owner, nil
}

// KeyOfApproval returns where the approval of a review stores the request's key, and its copies.
// They are where the review has it, unless the caller would not read a new key there.
func (c Caller) KeyOfApproval(owner Scope, stored []byte) (key []byte, copies [][]byte) {
	if owner == "" && c.inheritsFormat1Only {
		return c.Scope.Key(stored), [][]byte{stored}
	}
	return stored, nil
}
