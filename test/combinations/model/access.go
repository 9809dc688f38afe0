package model

import (
	"regexp"
	"slices"
)

// canRead reports whether a caller can read a row.
func (s *State) canRead(caller Caller, ref Ref, row Row) bool {
	return s.isInTenantOf(caller, ref, row) && s.passesPolicies(caller, row)
}

func (s *State) isInTenantOf(caller Caller, ref Ref, row Row) bool {
	inOtherSchema := s.Features.Has(Schemas) && ref.Schema != caller.Tenant
	hasOtherTenant := s.Features.HasTenantColumn(ref.Table) && row.Tenant != caller.Tenant
	return caller.IsOperator() || !inOtherSchema && !hasOtherTenant
}

// Finds reports whether there is a row at a key that a caller can read.
func (s *State) Finds(caller Caller, ref Ref) bool {
	_, found := s.sourceFor(caller).Get(ref)
	return found
}

// passesPolicies reports whether row security shows a row to a caller.
func (s *State) passesPolicies(caller Caller, row Row) bool {
	if caller.User == operator.User && s.Features.Has(OperatorPolicy) {
		return true
	}
	hiddenByTenant := s.Features.Has(TenantPolicy) && row.Tenant != caller.Tenant
	hiddenByUser := s.Features.Has(UserPolicy) && row.Owner != caller.User
	return !hiddenByTenant && !hiddenByUser
}

// A subject is the row that a record is about: that row, and not a later one with its key.
type subject struct {
	ref Ref
	row Row
}

// isDeleted reports whether a row has ever been deleted. Its records may be from before a revert brought it back.
func (s *State) isDeleted(about subject) bool {
	return s.rows[about.ref].Name != about.row.Name || s.restorations[about.row.Name] > 0
}

// anyTenant is the tenant of a record whose tenant occkit cannot know.
const anyTenant = "*"

// tenantOfRecord returns the tenant that a record belongs to. It is the row's where the table
// says which that is, and otherwise the writer's.
func (s *State) tenantOfRecord(writer Caller, about subject) string {
	switch {
	case s.Features.HasTenantColumn(about.ref.Table):
		return about.row.Tenant
	case writer.IsOperator() && !s.Features.Has(NoTenant):
		return anyTenant
	default:
		return s.TenantOf(writer)
	}
}

// An access says whether a reader gets a record. That to several rows is the least of them.
type access int

const (
	mustNotSee access = iota
	maySee
	mustSee
)

// accessTo is the one rule for history, reviews and leases: a record shows a reader no more than
// its row would. The records of a deleted row may be hidden even from those who could read it.
func (s *State) accessTo(reader, writer Caller, about subject) access {
	tenant := s.tenantOfRecord(writer, about)
	switch {
	case !s.canRead(reader, about.ref, about.row):
		return mustNotSee
	case tenant == anyTenant && !reader.IsOperator():
		return maySee
	case tenant != s.TenantOf(reader) && !reader.IsOperator():
		return mustNotSee
	case s.isDeleted(about):
		return maySee
	default:
		return mustSee
	}
}

func (s *State) accessToReview(reader Caller, r *review) access {
	if len(r.subjects()) == 0 {
		return s.accessWithoutRows(reader, r.decision.step.Caller)
	}
	if s.isOperatorsOnAbsentRow(r) && !reader.IsOperator() {
		return mustNotSee
	}
	least := mustSee
	for _, c := range r.decision.Changes {
		switch {
		case c.Found:
			least = min(least, s.accessTo(reader, r.decision.step.Caller, subject{c.Ref, c.seen.Row}))
		case c.Inserts:
			least = min(least, s.accessToInsert(reader, r.decision, c))
		}
	}
	return least
}

// isOperatorsOnAbsentRow reports whether an operator's review rests on a key that no tenant had. No one
// tenant can check that, so the review is no tenant's.
func (s *State) isOperatorsOnAbsentRow(r *review) bool {
	isAbsent := func(c *Change) bool { return !c.Found && !c.Inserts && s.Features.HasTenantColumn(c.Ref.Table) }
	return r.decision.step.Caller.IsOperator() && slices.ContainsFunc(r.decision.Changes, isAbsent)
}

// accessWithoutRows is for the review of an action that has found no row. That is its agent's tenant's.
func (s *State) accessWithoutRows(reader, agent Caller) access {
	isOfOtherTenant := !reader.IsOperator() && !agent.IsOperator() && s.TenantOf(reader) != s.TenantOf(agent)
	switch {
	case isOfOtherTenant:
		return mustNotSee
	case reader == agent:
		return mustSee
	default:
		return maySee
	}
}

// accessToInsert is accessTo for a row that a held action would insert. Row security cannot be
// asked about a row that does not exist, so the action's other rows decide, if it has any.
func (s *State) accessToInsert(reader Caller, d *Decision, c *Change) access {
	writer := d.step.Caller
	tenant := s.tenantOfRecord(writer, subject{c.Ref, c.Row})
	isOfOtherTenant := !reader.IsOperator() && tenant != anyTenant && tenant != s.TenantOf(reader)
	hasOtherRows := len(d.Changes) > 1 || c.Ref.Table == Items
	hasPolicies := s.Features.HasAny(TenantPolicy | UserPolicy)
	isShownToItsAgent := reader == writer && !hasOtherRows
	switch {
	case isOfOtherTenant, !s.isInTenantOf(reader, c.Ref, c.Row):
		return mustNotSee
	case !s.passesPolicies(reader, c.Row) && !hasOtherRows:
		return mustNotSee
	case writer.IsOperator() && !reader.IsOperator():
		return maySee
	case hasPolicies && len(d.Changes) == 1 && !isShownToItsAgent:
		return maySee
	default:
		return mustSee
	}
}

// subjects returns the rows that a review's decision found, or would insert.
func (r *review) subjects() []subject {
	var subjects []subject
	for _, c := range r.decision.Changes {
		switch {
		case c.Found:
			subjects = append(subjects, subject{c.Ref, c.seen.Row})
		case c.Inserts:
			subjects = append(subjects, subject{c.Ref, c.Row})
		}
	}
	return subjects
}

// describeLeak ends the kind of a fault. It tells apart leaks that are likely to have different causes.
func (s *State) describeLeak(reader Caller, about subject) string {
	var text string
	if s.isDeleted(about) {
		text = " of a deleted row"
	}
	if reader.IsOperator() {
		return text + " to an operator who must not see it"
	}
	return text + " to a user who must not see it"
}

var rowName = regexp.MustCompile(`#\w+`)

// CheckText looks through text that a reader was given for the name of a row that it cannot read.
func (s *State) CheckText(reader Caller, where, text string) *Fault {
	for _, name := range rowName.FindAllString(text, -1) {
		about, wasStored := s.named[name]
		if wasStored && !s.canRead(reader, about.ref, about.row) {
			return faultf(where+" quotes a row that its reader cannot read", "%s got %s in %s", reader.User, name, text)
		}
	}
	return nil
}

// CheckRows checks the rows that a reader found in a table, when it asked for all.
func (s *State) CheckRows(reader Caller, table string, got []Row) *Fault {
	var want []Row
	for _, ref := range sortedRefs(s.Rows()) {
		if row := s.rows[ref].Row; ref.Table == table && s.canRead(reader, ref, row) {
			want = append(want, row)
		}
	}
	if !slices.Equal(got, want) {
		return faultf("a reader got other rows than those that it can read", "%s got %+v, want %+v", reader.User, got, want)
	}
	return nil
}
