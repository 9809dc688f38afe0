package driver

import "context"

const (
	// MaxList is the longest list that a query of a [Store] takes.
	MaxList = 256

	// DeleteBatch is the LIMIT of the queries that delete.
	DeleteBatch = 500
	// MaxOverdue is the LIMIT of OverdueReviews.
	MaxOverdue = 1000
	// IndexBatch is the LIMIT of ReviewsToIndex.
	IndexBatch = 64
)

// A Store is the queries on the occ_ tables. Their SQL is in the module's directory queries/, mostly under
// the same names. Times, ages and lifetimes are in microseconds. A query for one row fails with sql.ErrNoRows
// if there is none, and an int64 result of a write counts rows.
//
// A review's heading is the JSON that describes it, without its values. A term is a hash by which
// occ_review_index finds it, such as that of a row or an actor. A lease is tied to a review that its holder
// has opened, and its row is not claimed again until that closes.
type Store interface {
	Commands
	Searcher

	// InsertKey stores a key for ttl. It fails as a duplicate if the key is there, even if that has expired.
	InsertKey(ctx context.Context, key Key, ttl int64) error
	// GetKey returns a key, whether or not it has expired.
	GetKey(ctx context.Context, key []byte) (Key, error)
	// GetKeyToReplay is GetKey and Standby in one statement.
	GetKeyToReplay(ctx context.Context, key []byte) (_ Key, standby bool, _ error)
	// GetKeys returns those of some keys that are stored.
	GetKeys(ctx context.Context, keys [][]byte) ([]Key, error)
	// ExtendKeys has keys last for at least ttl from now.
	ExtendKeys(ctx context.Context, ttl int64, keys [][]byte) error

	// InsertEntry adds an entry to the audit log. The database gives it its id and its time.
	InsertEntry(ctx context.Context, entry Entry) error
	// RowEntries returns a row's entries, newest first.
	RowEntries(ctx context.Context, q EntryQuery) ([]Entry, error)
	// RowEntrySummaries is RowEntries without the values.
	RowEntrySummaries(ctx context.Context, q EntryQuery) ([]EntrySummary, error)
	// ActorEntries returns an actor's entries, newest first.
	ActorEntries(ctx context.Context, q EntryQuery) ([]Entry, error)

	// InsertReview stores an open review, which expires after ttl.
	InsertReview(ctx context.Context, review Review, proposal []byte, ttl int64) error
	// GetReviews returns those of some reviews that are stored, in any order.
	GetReviews(ctx context.Context, ids [][]byte) ([]Review, error)
	// CloseReviews is CloseReview with no reviewer, for many. It erases the reasons and the settings in their headings.
	CloseReviews(ctx context.Context, state string, ids [][]byte) error

	// ListReviews returns the ids of the reviews that a query selects.
	ListReviews(ctx context.Context, q ReviewQuery) ([][]byte, error)
	// ListIndexedReviews is ListReviews for those that occ_review_index has under a term and their
	// present state. The term takes the place of the query's Tenant.
	ListIndexedReviews(ctx context.Context, term []byte, q ReviewQuery) ([][]byte, error)
	// ListUnindexedReviews is ListReviews for those that the index has under another state than
	// their present one. The empty state stands for those that it does not have at all.
	ListUnindexedReviews(ctx context.Context, indexedState string, q ReviewQuery) ([][]byte, error)
	// MarkReviewsIndexed locks reviews, and records that the index has them under their present state.
	MarkReviewsIndexed(ctx context.Context, ids [][]byte) error
	// DeleteReviewTerms removes reviews from the index.
	DeleteReviewTerms(ctx context.Context, ids [][]byte) error

	// ListTickets returns the tickets of some queues in the order of their places, expired ones too.
	ListTickets(ctx context.Context, queues [][]byte) ([]Ticket, error)
	// RenewTickets has the holders' tickets last for life from now.
	RenewTickets(ctx context.Context, life int64, queues, holders [][]byte) (int64, error)
	// DeleteTickets takes holders out of queues.
	DeleteTickets(ctx context.Context, queues, holders [][]byte) error

	// GetRequest returns a request of Once, with its answer if it has one.
	GetRequest(ctx context.Context, request []byte) (Request, error)
	// RenewRequests has holders keep their unanswered requests for life from now.
	RenewRequests(ctx context.Context, life int64, requests, holders [][]byte) (int64, error)
	// RunningRequests returns those of some requests that a run holds, and has not answered.
	RunningRequests(ctx context.Context, requests [][]byte) ([][]byte, error)
	// ReleaseLapsedRequests takes some requests from the runs that have stopped renewing them.
	ReleaseLapsedRequests(ctx context.Context, requests [][]byte) error
	// RedactAnswers replaces the answers of those of some requests that have another.
	RedactAnswers(ctx context.Context, answer []byte, requests [][]byte) (int64, error)

	// InsertLease counts no row if another holder has been quicker.
	InsertLease(ctx context.Context, lease Lease, ttl int64) (int64, error)
	// InsertUnseenLease is InsertLease for a name that may well be stored. At READ COMMITTED, it does not
	// wait for a transaction that has written that lease.
	InsertUnseenLease(ctx context.Context, lease Lease, ttl int64) (int64, error)
	// TakeLease replaces a lease that has run out. It counts no row unless that is still as it was read.
	TakeLease(ctx context.Context, lease, before Lease, ttl int64) (int64, error)
	// TieLease adds the id of a review, in hex, to the Reviews of a lease. It counts no row if the lease has passed on.
	TieLease(ctx context.Context, name, holder []byte, review string, reviewTTL int64) (int64, error)
	// GetLeases returns those of some leases that are stored, whether or not they are held.
	GetLeases(ctx context.Context, names [][]byte) ([]Lease, error)
	// ListLeases returns the held leases whose names lie strictly between two, in order.
	ListLeases(ctx context.Context, after, before []byte, limit int) ([]Lease, error)
	// RenewLeases has holders keep their leases for life from now.
	RenewLeases(ctx context.Context, life int64, names, holders [][]byte) (int64, error)
}

// Commands are the queries of a [Store] that sqlc's output for any engine implements
// as it is. Those that delete a range take DeleteBatch rows at a time.
type Commands interface {
	// OldestFormat is the oldest format that a release must know to use these tables.
	OldestFormat(ctx context.Context) (int64, error)
	// AppliedFormat is the format that the tables have been migrated to.
	AppliedFormat(ctx context.Context) (int64, error)
	// Now is the time by the database's clock.
	Now(ctx context.Context) (int64, error)
	// Standby is 1 if commits wait for a synchronous standby at this moment, and otherwise 0.
	Standby(ctx context.Context) (int64, error)

	// DeleteKey deletes a key if its fingerprint is the given one.
	DeleteKey(ctx context.Context, key, fingerprint []byte) error
	// DeleteExpiredKeys spares the key of an Acquire whose lease has not been released.
	DeleteExpiredKeys(ctx context.Context) (int64, error)
	// EraseKeys deletes the keys from low up to, but not including, high.
	EraseKeys(ctx context.Context, low, high []byte) (int64, error)

	// CurrentRowEntries lists the ids of a row's last 100 entries, past any snapshot
	// that would hide a commit from a transaction that can still write.
	CurrentRowEntries(ctx context.Context, table, rowKey string) ([]int64, error)
	// CurrentTouchAfter returns the id of a later entry that touched a row as a guard, past any snapshot too.
	CurrentTouchAfter(ctx context.Context, table, rowKey string, id int64) (int64, error)
	// DeleteOldEntries deletes the entries that are older than an age.
	DeleteOldEntries(ctx context.Context, age int64) (int64, error)
	// EraseEntries is EraseKeys for entries, by their stored actors.
	EraseEntries(ctx context.Context, lowActor, highActor string) (int64, error)

	// FindReview returns the id of the review that is stored as open for a request.
	FindReview(ctx context.Context, request []byte) ([]byte, error)
	// GetProposal returns a review's values, which are empty once it has closed.
	GetProposal(ctx context.Context, id []byte) ([]byte, error)
	// OverdueReviews returns the ids of up to MaxOverdue reviews that are stored as open though their time is up.
	OverdueReviews(ctx context.Context) ([][]byte, error)
	// CloseReview erases the proposal too. It counts no row unless the review was stored as open.
	CloseReview(ctx context.Context, state, reviewer, note string, heading, id []byte) (int64, error)
	// DeleteOldReviews deletes the closed reviews that are an age past their expiry.
	DeleteOldReviews(ctx context.Context, age int64) (int64, error)
	// EraseReviews deletes a tenant's reviews, and those of several tenants whose heading contains mark, which names it.
	EraseReviews(ctx context.Context, tenant []byte, mark string) (int64, error)

	// InsertReviewTerm adds a review to the index under one term.
	InsertReviewTerm(ctx context.Context, term []byte, state string, reviewID []byte, expiresAt int64) error
	// ReviewsToIndex returns the ids of up to IndexBatch reviews that the index lacks or has under a former state.
	ReviewsToIndex(ctx context.Context) ([][]byte, error)
	// ReviewsWithTermsBetween returns the review's id for each of up to MaxList terms.
	ReviewsWithTermsBetween(ctx context.Context, low, high []byte) ([][]byte, error)
	// DeleteOldReviewTerms deletes the terms of reviews that have been deleted, once they are an age past their expiry.
	DeleteOldReviewTerms(ctx context.Context, age int64) (int64, error)

	// InsertTicket gives a holder a place in a queue, for life unless it is renewed.
	InsertTicket(ctx context.Context, queue []byte, place int64, holder []byte, life int64) error
	// AnyTicket returns the place of one unexpired ticket of a queue.
	AnyTicket(ctx context.Context, queue []byte) (int64, error)
	// DeleteExpiredTickets deletes the tickets and the notices of evictions whose time is up.
	DeleteExpiredTickets(ctx context.Context) (int64, error)

	// InsertRequest stores a request for ttl, and has a holder run it for life.
	InsertRequest(ctx context.Context, request, fingerprint, holder []byte, life, ttl int64) error
	// TakeRequest counts no row if the request has been answered, or another holder still has it.
	TakeRequest(ctx context.Context, holder []byte, life int64, request []byte) (int64, error)
	// HoldRequest finds a request only for its holder, and keeps it from passing on until the transaction ends.
	HoldRequest(ctx context.Context, request, holder []byte) (answered bool, err error)
	// ReleaseRequest lets the next send of a request run it at once.
	ReleaseRequest(ctx context.Context, request, holder []byte) error
	// AnswerRequest keeps an answer for at least ttl. It counts no row if the request has passed on.
	AnswerRequest(ctx context.Context, answer []byte, ttl int64, request, holder []byte) (int64, error)
	// ExtendRequest has a request last for at least ttl from now.
	ExtendRequest(ctx context.Context, ttl int64, request []byte) error
	// DeleteExpiredRequests spares a request that is still running.
	DeleteExpiredRequests(ctx context.Context) (int64, error)
	// EraseRequests is EraseKeys for requests.
	EraseRequests(ctx context.Context, low, high []byte) (int64, error)

	// HoldLease is HoldRequest for a lease.
	HoldLease(ctx context.Context, name, holder []byte) ([]byte, error)
	// UnfencedLease finds a lease unless a commit holds it, and does not wait.
	UnfencedLease(ctx context.Context, name, holder []byte) ([]byte, error)
	// ReleaseLease ends a holder's lease, and takes uncounted off its count of claims unless it is tied.
	ReleaseLease(ctx context.Context, uncounted int64, name, holder []byte) error
	// DeleteLease counts no row if the lease has passed on.
	DeleteLease(ctx context.Context, name, holder []byte) (int64, error)
	// DeleteUntiedLease is DeleteLease unless the claim has ended in a review.
	DeleteUntiedLease(ctx context.Context, name, holder []byte) (int64, error)
	// FinishTiedLease releases a lease whose claim has ended in a review, and starts its count of claims again.
	FinishTiedLease(ctx context.Context, name, holder []byte) (int64, error)
	// DeleteExpiredLeases keeps a lease until its reviews are an age past their expiry.
	DeleteExpiredLeases(ctx context.Context, age int64) (int64, error)
	// EraseLeases is EraseKeys for leases.
	EraseLeases(ctx context.Context, low, high []byte) (int64, error)

	// PutReport inserts or replaces a row of occ_contention.
	PutReport(ctx context.Context, kind int64, name, report []byte, ttl int64) error
	// ListReports returns up to MaxList reports that have at least some time remaining, by their names.
	ListReports(ctx context.Context, kind int64, after, before []byte, remaining int64) ([][]byte, error)
	// DeleteExpiredReports deletes the reports that have no time remaining.
	DeleteExpiredReports(ctx context.Context) (int64, error)
	// EraseReports is EraseKeys for the reports of one kind.
	EraseReports(ctx context.Context, kind int64, low, high []byte) (int64, error)

	// RedactEntry replaces the details of an audit entry, and erases its reason.
	RedactEntry(ctx context.Context, details, table, rowKey string, id int64) error
	// RedactUnchangedEntry is RedactEntry if the entry still has its former details.
	RedactUnchangedEntry(ctx context.Context, details, table, rowKey string, id int64, former string) error
	// RedactReview replaces the heading of a closed review, and erases its note.
	RedactReview(ctx context.Context, heading, id []byte) error
	// RedactKey replaces the row_key of a key with the given fingerprint. That is where an approval keeps its edits.
	RedactKey(ctx context.Context, rowKey, key, fingerprint []byte) error
	// AnyAnswer returns the name of one request that has been answered.
	AnyAnswer(ctx context.Context, after, before []byte) ([]byte, error)
}

// An EntryQuery selects a row's or an actor's entries, from an id backwards.
type EntryQuery struct {
	Table, RowKey, Actor string
	From                 int64
	Limit                int
}

// A ReviewQuery selects reviews whose ids lie strictly between Low and High, in the order of their
// ids. A nil Tenant, and an empty Table or Actor, match all.
type ReviewQuery struct {
	Tenant              []byte
	Low, High           []byte
	OldestFirst         bool
	State, Table, Actor string
	// InEffect narrows the reviews that are stored as open to those that may be in a state: "open"
	// if their time is not up, "expired" if it is, and "superseded" if a commit has their key.
	InEffect string
	Limit    int
}

// The rows of the occ_ tables. They are aliases so that each engine's models
// convert to them.
type (
	// A Key is a row of occ_keys.
	Key = struct {
		IdemKey, Fingerprint, OpID, RowKey []byte
		Version, ExpiresAt                 int64
	}
	// A KeyToReplay is a Key, with the result of the query Standby.
	KeyToReplay = struct {
		IdemKey, Fingerprint, OpID, RowKey []byte
		Version, ExpiresAt, Standby        int64
	}
	// An Entry is a row of occ_audit.
	Entry = struct {
		ID                             int64
		OpID                           []byte
		TableName, RowKey, Operation   string
		VersionBefore, VersionAfter    int64
		Actor, Model, Reviewer         string
		Overridden                     bool
		Attempts                       int64
		IdemKey                        []byte
		Changed, ChangedValues, Reason string
		CreatedAt                      int64
	}
	// An EntrySummary is an Entry without what can be large.
	EntrySummary = struct {
		ID                          int64
		OpID                        []byte
		Operation                   string
		VersionBefore, VersionAfter int64
		Changed                     string
		CreatedAt                   int64
	}
	// A Review is a row of occ_reviews without its proposal. Fingerprint is that of
	// the request which has committed IdemKey, if one has.
	Review = struct {
		ID, Request, Tenant            []byte
		TableName, RowKey, Operation   string
		SeenVersion                    int64
		Actor, Model                   string
		Attempts                       int64
		IdemKey, Heading               []byte
		State, Reviewer, Note          string
		CreatedAt, ExpiresAt, ClosedAt int64
		Fingerprint                    []byte
	}
	// A Ticket is a row of occ_turns, with the time that its lease has left.
	Ticket = struct {
		Queue     []byte
		Place     int64
		Holder    []byte
		Remaining int64
	}
	// A Request is a row of occ_requests.
	Request = struct {
		Request, Fingerprint, Holder []byte
		HeldUntil                    int64
		Answered                     bool
		Answer                       []byte
		ExpiresAt                    int64
	}
	// A Lease is a row of occ_leases.
	Lease = struct {
		Name, Holder                       []byte
		TableName, RowKey, Actor, Lapsed   string
		Claims, Life, HeldUntil, ExpiresAt int64
		Reviews, PastReviews               []byte
		WaitsUntil                         int64
	}
)
