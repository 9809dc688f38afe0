//go:build unix

package torture

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/torture/history"
)

// settle is a reviewer who lets a proposal overwrite an account's label, which rests on nothing,
// and any balance, which occ must refuse. So an approval has the same effect as its request would have now.
func (c *call) settle(ctx context.Context) error {
	reviewer := strconv.Itoa(c.id)
	if c.Kind == history.Reject {
		return c.db.Reject(ctx, c.Review, reviewer, "no")
	}
	if c.Action {
		return c.approveAction(ctx, reviewer)
	}
	review, err := c.db.Review(ctx, c.Review)
	if err != nil {
		return err
	}
	var b history.Bank
	approval, needless := occ.Approval{Reviewer: reviewer, Version: review.Version}, false
	for _, row := range review.Rows {
		slot := slotOf(c.Bank, row.Table, row.Key)
		b[slot].Version, approval.Versions = row.Version, append(approval.Versions, row.Version)
		for _, column := range row.Columns {
			switch column.Name {
			case "balance":
				b[slot].Balance, _ = column.Current.(int64)
				approval.Overwrite = append(approval.Overwrite, column.Confirm)
			case "status":
				b[slot].Status, _ = column.Current.(string)
			case "owner":
				if slot != history.Job && c.id%2 == 0 { // the others must be refused
					approval.Overwrite = append(approval.Overwrite, column.Confirm)
				}
			default:
				continue
			}
			text := column.Name != "balance"
			needless = needless || text && column.Writes && row.Op == occ.OpUpdate && reflect.DeepEqual(column.Current, column.Proposed)
		}
	}
	if needless || c.judge(b) != nil {
		return callersError{errors.New("the reviewer leaves it open"), history.Failed}
	}
	time.Sleep(c.Think)
	if err := c.db.Approve(ctx, c.Review, approval); err != nil {
		return err
	}
	return c.checkConfirmed(ctx, review, approval)
}

// checkConfirmed fails an approval that has overwritten a column without its confirmation. One that
// was applied to a later version than was shown may have needed none by then.
func (c *call) checkConfirmed(ctx context.Context, review occ.Review, approval occ.Approval) error {
	isUnconfirmed := func(column occ.ReviewColumn) bool {
		return column.Confirm != "" && !slices.Contains(approval.Overwrite, column.Confirm)
	}
	if !slices.ContainsFunc(review.Columns, isUnconfirmed) {
		return nil
	}
	// A fault may keep the history from being read, and then there is nothing to tell.
	h, _ := c.db.History(ctx, occ.HistoryQuery{Table: review.Table, Key: review.Key, Review: review.ID})
	for _, e := range h.Entries {
		if e.Reviewer == approval.Reviewer && e.VersionBefore == review.Version {
			return errors.New("an approval has overwritten a column that was not confirmed")
		}
	}
	return nil
}
