package driver

import "context"

// A Store is the queries in queries/, under their names there. Times, ages and
// leases are in microseconds. A query for one row fails with sql.ErrNoRows if
// there is none, and an int64 result of a write counts rows.
type Store interface {
	Commands

	GetKey(ctx context.Context, key []byte) (Key, error)
	RowEntries(ctx context.Context, table, rowKey string, fromID int64) ([]Entry, error)
	ActorEntries(ctx context.Context, actor string, fromID int64) ([]Entry, error)
	GetReview(ctx context.Context, id []byte) (Review, error)
	ListReviews(ctx context.Context, state string, beforeID []byte) ([]Review, error)
	ListTickets(ctx context.Context, queue []byte) ([]Ticket, error)
	GetRequest(ctx context.Context, request []byte) (Request, error)
}

// Commands are the queries of a [Store] that mention only built-in types, which
// sqlc's output for any engine implements as it is.
type Commands interface {
	SchemaVersion(ctx context.Context) (int64, error)

	InsertKey(ctx context.Context, key, fingerprint, opID, rowKey []byte, version, ttl int64) error
	DeleteExpiredKeys(ctx context.Context) (int64, error)

	InsertEntry(ctx context.Context, opID []byte, table, rowKey, operation string, before, after int64,
		actor, model, reviewer string, overridden bool, attempts int64, key []byte, changed, values, reason string) error
	// CurrentRowEntries lists the ids that RowEntries does, but past any snapshot
	// that would hide a commit from a transaction that can still write.
	CurrentRowEntries(ctx context.Context, table, rowKey string) ([]int64, error)
	DeleteOldEntries(ctx context.Context, age int64) (int64, error)

	InsertReview(ctx context.Context, id, request []byte, table, rowKey, operation string, seenVersion int64,
		actor, model string, attempts int64, key, proposal []byte, ttl int64) error
	FindReview(ctx context.Context, request []byte) ([]byte, error)
	CloseReview(ctx context.Context, state, reviewer, note string, id []byte) (int64, error)
	ExpiredReviews(ctx context.Context) ([][]byte, error)
	SupersededReviews(ctx context.Context) ([][]byte, error)
	DeleteOldReviews(ctx context.Context, age int64) (int64, error)

	InsertTicket(ctx context.Context, queue []byte, place int64, holder []byte, lease int64) error
	RenewTickets(ctx context.Context, lease int64, queue, holder []byte) error
	DeleteTickets(ctx context.Context, queue, holder []byte) error
	DeleteExpiredTickets(ctx context.Context) (int64, error)

	InsertRequest(ctx context.Context, request, fingerprint, holder []byte, lease, ttl int64) error
	TakeRequest(ctx context.Context, holder []byte, lease int64, request []byte) (int64, error)
	RenewRequest(ctx context.Context, lease int64, request, holder []byte) error
	HoldRequest(ctx context.Context, request, holder []byte) (answered bool, err error)
	ReleaseRequest(ctx context.Context, request, holder []byte) error
	AnswerRequest(ctx context.Context, answer, request, holder []byte) error
	DeleteExpiredRequests(ctx context.Context) (int64, error)
}

// The rows of the occ_ tables. They are aliases so that each engine's models
// convert to them.
type (
	// A Key is a row of occ_keys.
	Key = struct {
		IdemKey, Fingerprint, OpID, RowKey []byte
		Version, ExpiresAt                 int64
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
	// A Review is a row of occ_reviews.
	Review = struct {
		ID, Request                  []byte
		TableName, RowKey, Operation string
		SeenVersion                  int64
		Actor, Model                 string
		Attempts                     int64
		IdemKey, Proposal            []byte
		State, Reviewer, Note        string
		CreatedAt, ExpiresAt         int64
	}
	// A Ticket is a row of occ_turns, with the time that its lease has left.
	Ticket = struct {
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
)
