package occ

import (
	"encoding/json"
	"log/slog"
	"time"
)

// A Review is a write that waits for a person: it was held for one, or has used up its
// attempts. [DB.Approve] applies it, [DB.SendBack] asks its agent to decide again, and [DB.Reject] drops it.
type Review struct {
	// ID is empty if [Config.OnReview] is being told of a conflict with nothing to approve:
	// that of a work with an insert or an [Exec], or one whose proposal could not be stored.
	ID     string
	State  ReviewState
	Tenant string

	// Held reports that a rule or the decision asked for a person. Otherwise the attempts ran out.
	Held bool
	// Rules names the rules that asked. For an open review, [DB.Review] adds any other
	// [RequireApproval] that approval would pass, as the rows are now.
	Rules []string

	// Obstacle, unless it is empty, says why an open review can no longer be approved.
	// [DB.Reviews] does not set it.
	Obstacle ReviewObstacle
	// Refusal is the error behind [ObstacleRefused] and [ObstacleInputUnfit]. It may be your action's
	// own, and so may quote values.
	Refusal error
	// Stale reports that a row has changed since the agent read it, in a way that bears on the review.
	// For an action that is no obstacle. [DB.Reviews] does not set it.
	Stale bool

	// Action names the [Action] or [RowAction] that waits, if one does.
	Action string
	// Input is the action's input as JSON, and Fields has the same field by field. Both are set only
	// for an open review, and not by [DB.Reviews].
	Input  json.RawMessage
	Fields []InputField
	// Edits lists what [DB.ReviewWith] has changed in the input or, once it is approved, what its reviewer did.
	Edits []Edit
	// Execs is as in [Preview].
	Execs int

	// Table and Key are as in [Entry]. For a work they are those of the first row that it writes.
	Table, Key string
	Op         Op
	Actor      Actor
	Attempts   int
	Reason     string // from [Explain]; erased when the review closes
	Override   bool   // the call used [Override], and so will its approval

	// Closed is zero while the review is open, and where the time is not known.
	Created, Expires, Closed time.Time
	// Reviewer and Note say who closed the review, and why.
	Reviewer, Note string

	// Rows has one row for an update or a delete, and for a work all that it read or wrote. For an
	// open action, it is a preview on the rows as they are now.
	// From [DB.Reviews] it has only the one that Table and Key name.
	Rows []ReviewRow

	// The rest is as in [ReviewRow], for the row that Table and Key name.
	SeenVersion, Version int64
	Columns              []ReviewColumn
	Since                []Entry

	// previewToken is for Approval.Preview.
	previewToken string
}

// An InputField is one field of an action's input.
type InputField struct {
	// Name is its name in JSON.
	Name  string
	Value json.RawMessage
	// Editable reports that it is tagged occ:"editable".
	Editable bool
}

// A ReviewRow is one row of a [Review].
type ReviewRow struct {
	Table, Key string // as in [Entry]
	Op         Op     // OpUpdate, OpDelete, OpTouch, OpRead or, in an action, OpInsert, which has no Key
	// SeenVersion is the version that the agent decided on, or 0 if there was no row.
	SeenVersion int64
	// Proposed names the columns that the write would change.
	Proposed []string

	// The rest is set only for an open review, and not by [DB.Reviews].

	// Version is the row's version now, or 0 if it is gone. [Review.Approval] passes it on.
	Version int64
	// Columns has all but the version.
	Columns []ReviewColumn
	// Since holds the writes after SeenVersion, newest first, up to 100 of them.
	Since []Entry
}

// LogValue keeps the row's key and values out of logs.
func (r Review) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", r.ID), slog.String("state", string(r.State)),
		slog.String("table", r.Table), slog.String("op", string(r.Op)), slog.String("actor", r.Actor.ID))
}

// A ReviewColumn is one column of a [ReviewRow]. Its values have the Go type of the
// row's field. They are nil where there is none: Proposed for a delete, Current if the
// row is gone, and Seen for a column that is newer than the review. For an action, Seen and
// Current are both the row as it is now, and nothing needs to be confirmed.
type ReviewColumn struct {
	Column
	Seen, Proposed, Current any
	// Writes reports whether approval would write the column. A delete writes every one.
	Writes bool
	// Moved reports whether Current differs from Seen.
	Moved bool
	// Conflict reports whether that change bears on the proposal. Either Confirm is set, or the
	// change is part of the reason for [Review.Obstacle].
	Conflict bool
	// Confirm is not empty if approval would overwrite or delete another writer's change or, in a
	// work, disregard it. [Approval.Overwrite] must then hold it. Outside a work it is the
	// column's name. It is empty in a review that has an obstacle.
	Confirm string
}

// A ReviewObstacle is a reason why a review can only be sent back or rejected.
type ReviewObstacle string

// The obstacles to a review of values. Its agent has worked those out from rows which have moved on,
// and no confirmation would make them right.
const (
	// ObstacleRowReplaced means that a row has been deleted or created, or that another may have
	// taken its key.
	ObstacleRowReplaced ReviewObstacle = "row_replaced"
	// ObstacleRowsChanged means that the review is of several rows, and something that it depends
	// on has changed.
	ObstacleRowsChanged ReviewObstacle = "rows_changed"
	// ObstacleNumberChanged means that the proposal writes a number or deletes its row, and a
	// number that it depends on has changed.
	ObstacleNumberChanged ReviewObstacle = "number_changed"
	// ObstacleGuardTouched means that the proposal writes a number or deletes its row, and the row
	// has been touched as a guard, or the audit trail cannot rule that out.
	ObstacleGuardTouched ReviewObstacle = "guard_touched"
)

// The obstacles to the review of an action.
const (
	// ObstacleActionUnknown means that this DB has no such action: a deploy has removed it, or
	// this process does not define it.
	ObstacleActionUnknown ReviewObstacle = "action_unknown"
	// ObstacleInputUnfit means that the stored input no longer fits the action's Go type.
	ObstacleInputUnfit ReviewObstacle = "input_unfit"
	// ObstacleRefused means that the action, a rule or a constraint refuses the input on the rows as they
	// are now. It may pass with an edit, or once the rows have changed.
	ObstacleRefused ReviewObstacle = "refused"
)

// A ReviewState says whether a review is open, or how it ended. Closing a review
// erases its values.
type ReviewState string

// The states of a review.
const (
	ReviewOpen     ReviewState = "open"
	ReviewApproved ReviewState = "approved"
	ReviewRejected ReviewState = "rejected"
	ReviewExpired  ReviewState = "expired"
	// ReviewSentBack means that a person has asked for the request to be decided again.
	ReviewSentBack ReviewState = "sent_back"
	// ReviewSuperseded means that the request was sent again with its key, and committed.
	ReviewSuperseded ReviewState = "superseded"
)
