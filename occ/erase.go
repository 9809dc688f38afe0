package occ

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/idempotency"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// EraseRecords removes a row's values from the occ_ tables, and counts the records that it has changed. It
// leaves the row itself alone: blank or delete that first, since such a write is recorded too. It needs an
// actor on ctx, and erases the records of the tenant on ctx.
//
//   - The row's audit entries lose their values, their reasons, and what [TableConfig.Revertible] has kept.
//     So those writes cannot be reverted. Other rows' entries of the same commits lose their reasons.
//   - Open reviews that have the row are rejected in the actor's name, which erases their proposals. Closed
//     ones lose their notes and edits.
//   - Requests of [DB.Once] that wrote the row lose their stored answers. A repeat gets [ErrErased].
//
// The row's key stays, and who wrote which columns when. So do idempotency keys, which still prevent a second write.
//
// It works in small steps, and can be called again after any error. Two errors mean that it has erased all that
// it could find: [ErrInFlight] if a request that wrote the row has yet to store its answer, and [ErrUnknownHistory]
// if the history does not lead to every record. It returns [ErrNotFound] if there is no row and no record.
func (t *Table[Row, Key, DBTX]) EraseRecords(ctx context.Context, key Key) (erased int64, _ error) {
	e, err := t.db.newErasure(ctx, t.def.Ref(key))
	if err != nil {
		return 0, err
	}
	err = e.run(ctx)
	return e.erased, err
}

// erasePageSize is how many audit entries an erasure reads at a time.
const erasePageSize = 100

// An erasure is one call of EraseRecords.
type erasure struct {
	db *DB
	// session is that of the row's owner.
	session session.Session
	ref     row.Ref
	// current is not valid if the row is gone, or hidden.
	current reflect.Value

	erased int64
	// foundAny is set once a record of the row has been shown to the caller, and foundHidden once one has not.
	foundAny, foundHidden bool
	// earlierVersion is the version that the row had before the oldest of its entries so far, or 0.
	earlierVersion int64
	// requestIsRunning is set if an answer that may hold the row is still to be stored.
	requestIsRunning bool
}

func (db *DB) newErasure(ctx context.Context, ref row.Ref) (*erasure, error) {
	actor := ActorFrom(ctx)
	switch {
	case actor.ID == "":
		return nil, failure.Invalid("EraseRecords needs an actor on its context, in whose name it rejects the row's open reviews: use WithActor")
	case db.joined:
		return nil, failure.Invalid("EraseRecords cannot be part of your own transaction: call it once that has committed")
	}
	if err := actor.validate(); err != nil {
		return nil, err
	}
	if err := (&call{db: db}).admitNested(ctx); err != nil {
		return nil, err
	}
	s, err := db.session(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.RequireTenant(ref.Table); err != nil {
		return nil, err
	}
	current, err := s.Get(ctx, ref, driver.Statement{})
	if err != nil {
		return nil, err
	}
	if s.Operator && ref.Table.Tenant >= 0 && !current.IsValid() {
		return nil, failure.Invalid("%s is gone, so nothing says whose records to erase: name its tenant with WithTenant", ref)
	}
	return &erasure{db: db, session: s.Owning(ref.Table, current), ref: ref.WithStoredKey(current), current: current}, nil
}

func (e *erasure) run(ctx context.Context) error {
	// The reviews come first, since to approve one would add an entry.
	if err := e.eraseReviews(ctx); err != nil {
		return err
	}
	if err := e.eraseHistory(ctx); err != nil {
		return err
	}
	return e.checkComplete(ctx)
}

func (e *erasure) eraseReviews(ctx context.Context) error {
	filter := e.db.visibility(e.session)
	return review.EachOfRow(ctx, e.session, e.ref, func(r *review.Review) error {
		isOwn, err := e.isOfOwnRow(ctx, filter, r)
		if !isOwn {
			return err
		}
		return e.eraseReview(ctx, r)
	})
}

// isOfOwnRow reports whether a review that has the row's key is about the caller's row, and not another tenant's.
func (e *erasure) isOfOwnRow(ctx context.Context, filter *tenancy.Filter, r *review.Review) (bool, error) {
	// No tenant may read an operator's review of several, but it has their values.
	if r.Tenants.Has(e.session.Scope) {
		if e.current.IsValid() {
			return true, nil
		}
		ownEntries, err := auditlog.Summaries(ctx, e.session, e.ref, auditlog.Latest, 1)
		return len(ownEntries) > 0, err
	}

	inScope := e.session.Caller
	inScope.Operator = false // who has the reviews of every scope
	isOperatorsOwn := e.session.Operator && len(r.Tenants) > 0
	if !isOperatorsOwn && !inScope.HasReview(r.Owner(), r.Review.Heading == nil) {
		return false, nil
	}
	// The review's other rows do not count: the values of this one must go, even if one of those is hidden.
	facts := r.ForFilter()
	facts.Rows = slices.DeleteFunc(facts.Rows, func(of tenancy.ReviewRow) bool {
		return of.Table != e.ref.Table.Name || of.Key != e.ref.Text
	})
	shown, err := filter.ShowsReview(ctx, facts)
	if !shown && r.Owner() == e.session.Scope {
		e.foundHidden = true
	}
	return shown, err
}

// eraseReview closes a review if it is stored as open, and then erases what it still holds.
func (e *erasure) eraseReview(ctx context.Context, r *review.Review) error {
	e.foundAny = true
	if r.State != review.Open && !r.NeedsClosing {
		return e.eraseClosedReview(ctx, r)
	}
	wasOpen, err := e.close(ctx, r)
	if err != nil {
		return err
	}
	if wasOpen {
		e.erased++
		return nil
	}
	return e.eraseReviewByID(ctx, r.ID) // which a reviewer has just closed
}

// close rejects an open review, or stores one that has expired or been superseded as that.
func (e *erasure) close(ctx context.Context, r *review.Review) (wasOpen bool, err error) {
	end := review.Ending{State: review.Rejected, Reviewer: ActorFrom(ctx).ID, Note: review.ErasedNote}
	if e.db.config.OnReviewClose == nil {
		if err := checkMayCloseWithoutEffect(r, end); err != nil {
			return false, err
		}
	}
	if r.NeedsClosing {
		end = review.Ending{State: r.State}
	}
	if len(r.Tenants) > 0 && !e.session.Operator { // Config.OnReviewClose runs across tenants for such a review
		ctx = AcrossTenants(ctx, "erasing the records of a row")
	}
	s, err := e.db.session(ctx)
	if err != nil {
		return false, err
	}
	return e.db.closeReview(ctx, s, r, end)
}

func (e *erasure) eraseReviewByID(ctx context.Context, id []byte) error {
	found, err := review.Get(ctx, e.session, id)
	if len(found) == 0 {
		return err
	}
	return e.eraseClosedReview(ctx, &found[0])
}

func (e *erasure) eraseClosedReview(ctx context.Context, r *review.Review) error {
	if len(r.Edits) > 0 && len(r.IdemKey) > 0 {
		key, copies := e.session.KeyOfApproval(r.Owner(), r.IdemKey)
		if err := e.count(idempotency.EraseEdits(ctx, e.session, append(copies, key))); err != nil {
			return err
		}
	}
	hadAny, err := r.EraseFreeText(ctx, e.session)
	if hadAny {
		e.erased++
	}
	return err
}

func (e *erasure) eraseHistory(ctx context.Context) error {
	s := e.historySession()
	for search := auditlog.RowSearch(s, e.ref, 0); !search.Done(); {
		entries, err := search.Next(ctx, erasePageSize)
		if err != nil {
			return err
		}
		entries, err = e.entriesOfRow(ctx, s, entries)
		if err != nil {
			return err
		}
		if err := e.eraseEntries(ctx, entries); err != nil {
			return err
		}
	}
	return nil
}

// historySession returns the session in which to look for the row's entries. A tenant's row may also have some from
// before the service named its tenants. They hold its values, whether or not Config.InheritRecords shows them.
func (e *erasure) historySession() session.Session {
	s, t := e.session, e.ref.Table
	isTenantsOwnRow := s.Scope.Tenant() != "" && s.MayHide(t) && !t.Catalog.NameInOtherSchemas
	if isTenantsOwnRow && !slices.Contains(s.Inherited, "") {
		s.Inherited = append(slices.Clip(s.Inherited), "")
	}
	return s
}

// entriesOfRow returns those of a page of entries that are known to be of the caller's row. Any other may be of
// somebody else's row that has had the key.
func (e *erasure) entriesOfRow(ctx context.Context, s session.Session, entries []auditlog.Entry) (own []auditlog.Entry, _ error) {
	filter := e.db.visibility(s)
	filter.Remember(e.ref, e.current)
	floor := auditlog.LowestID(entries)
	for _, entry := range entries {
		isShown, err := filter.ShowsEntry(ctx, entry.ForFilter(), floor)
		switch {
		case err != nil:
			return nil, err
		case isShown, entry.Inherited && e.leadsToLaterEntries(&entry):
			e.foundAny = true
			e.earlierVersion = entry.VersionBefore
			own = append(own, entry)
		case entry.Inherited:
			e.earlierVersion = 0
		default:
			e.foundHidden = true
		}
	}
	return own, nil
}

// leadsToLaterEntries reports whether an entry has left the very row that the entries so far have written. That is
// all there is to go by once the row is gone.
func (e *erasure) leadsToLaterEntries(entry *auditlog.Entry) bool {
	return e.earlierVersion != 0 && !auditlog.GapMayHideNewRow(e.ref.Table.Catalog.Versioning, entry, e.earlierVersion)
}

// eraseEntries erases some entries, and the records that they lead to.
func (e *erasure) eraseEntries(ctx context.Context, entries []auditlog.Entry) error {
	var requests [][]byte
	for i := range entries {
		entry := &entries[i]
		requests = append(requests, e.requestsOf(entry)...)
		if entry.Review != nil {
			if err := e.eraseReviewByID(ctx, entry.Review); err != nil {
				return err
			}
		}
		if err := e.count(idempotency.EraseEdits(ctx, e.session, entry.Keys)); err != nil {
			return err
		}
		if err := e.count(auditlog.Erase(ctx, e.session, entry)); err != nil {
			return err
		}
	}
	answers, anyRunning, err := e.db.requests.EraseAnswers(ctx, e.session, requests)
	e.requestIsRunning = e.requestIsRunning || anyRunning
	return e.count(answers, err)
}

// requestsOf returns the requests of Once that a write may have been part of. The entry of an approval has no
// links to them, nor has one of format 2, but each has the request's actor and its key.
func (e *erasure) requestsOf(entry *auditlog.Entry) [][]byte {
	if entry.Requests != nil || len(entry.IdemKey) == 0 {
		return entry.Requests
	}
	return idempotency.RequestNames(e.session, entry.Actor, string(entry.IdemKey))
}

// count adds what a step has erased to the total, and passes its error on.
func (e *erasure) count(erased int64, err error) error {
	e.erased += erased
	return err
}

// checkComplete says why some of the row's values may still be stored, if they may.
func (e *erasure) checkComplete(ctx context.Context) error {
	isGone := !e.current.IsValid()
	switch {
	case e.requestIsRunning:
		return failure.New(ErrInFlight, "a request that wrote %s is still running, and will store its answer: erase again in a moment", e.ref)
	case isGone && e.foundAny && e.foundHidden:
		return failure.New(ErrUnknownHistory, "%s is gone, and row security hides some of its records from this caller: "+
			"erase again in a role that bypasses row security", e.ref)
	}
	if err := e.checkAnswersAreKnown(ctx); err != nil {
		return err
	}
	if isGone && !e.foundAny {
		return e.ref.NotFound()
	}
	return nil
}

// checkAnswersAreKnown fails if a stored answer may be that of a write which has no audit entry.
func (e *erasure) checkAnswersAreKnown(ctx context.Context) error {
	prunedBefore, err := auditlog.PrunedBefore(ctx, e.session)
	if err != nil {
		return err
	}
	now, err := e.session.Now(ctx)
	if err != nil {
		return err
	}
	var cause string
	switch {
	case !e.ref.Table.Audit:
		cause = "its table has NoAudit"
	case prunedBefore > now-e.db.config.KeyTTL.Microseconds():
		cause = "the history has been pruned to less than Config.KeyTTL"
	default:
		return nil
	}
	hasAnswers, err := idempotency.HasAnswers(ctx, e.session)
	if !hasAnswers {
		return err
	}
	return failure.New(ErrUnknownHistory, "the stored answers of requests that wrote %s cannot be found, since %s: "+
		"all else is erased, and they expire after Config.KeyTTL", e.ref, cause)
}
