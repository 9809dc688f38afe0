package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"slices"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// This file adds a table's updates and deletes to a batch.
//
// Like updates of many rows share a statement, which takes the server a quarter of the time. That
// tells only how many rows it has found. So unless it finds them all, the batch is undone to a
// savepoint, and is sent again with a statement for each.

const (
	// combinedSavepoint is set at the start of a batch whose updates share statements.
	combinedSavepoint = "occ_combined"
	// fewestToCombine is the number of updates from which that saves more than the savepoint costs.
	fewestToCombine = 4
)

// addWrites adds the first step, which is an update or a delete, with any that can share its statement.
func (b *batch) addWrites(steps []*driver.Step) (added int) {
	n := 1
	if b.combinesUpdates {
		n = countLikeUpdates(steps)
	}
	writes := make([]Statement, n)
	for i, s := range steps[:n] {
		writes[i] = b.write(s, b.conn.capture(s.Table))
	}
	if n >= fewestToCombine && b.addCombined(steps[:n], writes) {
		return n
	}
	for i, s := range steps[:n] {
		scan := func(_ context.Context, answer *Statement) { b.conn.scanWrite(s, answer) }
		b.add(purpose{steps: steps[i : i+1], scan: scan}, writes[i])
	}
	return n
}

// write returns the statement to send in place of a step's generated update or delete.
func (b *batch) write(s *driver.Step, generated statement.Query) Statement {
	how := s.Statement
	how.With = nil
	return b.onTable(AffectedRows, func(builder *statement.Builder) statement.Query { return builder.Rewrite(&how, generated) })
}

// scanWrite gives a write its answer. The version always changes, so MySQL's changed and matched rows agree.
func (c *conn) scanWrite(s *driver.Step, answer *Statement) {
	if answer.Affected == 0 {
		s.Err = sql.ErrNoRows
		return
	}
	s.Err = s.Table(replay{c.echo, answer})
}

// hasUpdatesToCombine reports whether enough like updates stand together among some steps.
func hasUpdatesToCombine(steps []*driver.Step) bool {
	for n := range steps {
		if countLikeUpdates(steps[n:]) >= fewestToCombine {
			return true
		}
	}
	return false
}

// countLikeUpdates returns how many of the first steps assign the same columns of one table. That is at least 1.
func countLikeUpdates(steps []*driver.Step) int {
	first := steps[0]
	isLikeFirst := func(s *driver.Step) bool {
		isPlainUpdate := s.Layout != nil && s.Verb == driver.Update && len(s.Documents) == 0
		return isPlainUpdate && s.Layout == first.Layout && slices.Equal(s.Assign, first.Assign)
	}
	n := 0
	for n < min(len(steps), statement.MaxRows) && isLikeFirst(steps[n]) {
		n++
	}
	if n < 2 || !hasIntegerKey(first.Layout) {
		return 1
	}
	return n
}

// addCombined adds one statement for like updates, if that does just what they would do in turn.
func (b *batch) addCombined(steps []*driver.Step, writes []Statement) (added bool) {
	how := &steps[0].Statement
	updates := make([]statement.Query, len(writes))
	for i, w := range writes {
		updates[i] = statement.Query{SQL: w.SQL, Args: b.conn.outgoing(w.SQL, w.Args)}
	}
	if !keysAscend(updates, len(how.Assign)) || !typesAgree(updates) {
		return false
	}
	combined := b.onTable(AffectedRows, func(builder *statement.Builder) statement.Query { return builder.UpdateMany(how, updates) })
	combined.NoPrepare = true // the server would convert each parameter to a type of its own choice
	// A row is missing here only if a later failure has kept the batch from being sent again.
	scan := func(_ context.Context, answer *Statement) {
		if answer.Affected != int64(len(steps)) {
			steps[0].Err = sql.ErrNoRows
		}
	}
	b.add(purpose{steps: steps, scan: scan, combinedUpdates: true}, combined)
	return true
}

// keysAscend reports whether updates come in the order in which the server would make them. Their
// integer keys are the arguments at one place.
func keysAscend(updates []statement.Query, place int) bool {
	var previous int64
	for n, update := range updates {
		key, ok := statement.DriverValue(update.Args[place]).(int64)
		if !ok || n > 0 && key <= previous {
			return false
		}
		previous = key
	}
	return true
}

// typesAgree reports whether each column gets values of only one type, or NULL. A CASE would convert the others.
func typesAgree(updates []statement.Query) bool {
	types := make([]reflect.Type, len(updates[0].Args))
	for _, update := range updates {
		for place, arg := range update.Args {
			argType := reflect.TypeOf(arg)
			if types[place] == nil {
				types[place] = argType
			}
			if argType != nil && argType != types[place] {
				return false
			}
		}
	}
	return true
}

// mustSendUpdatesSingly reports whether a statement for many updates has missed a row, or has
// failed in a way that one of them may be to blame for. Err is that of run.
func (b *batch) mustSendUpdatesSingly(err error) bool {
	if !b.combinesUpdates {
		return false
	}
	if err != nil {
		fault, _ := b.conn.Diagnose(err)
		transactionGoesOn := fault == driver.Rejected || fault == driver.Duplicate || errors.Is(err, ErrNeedsPrepare)
		if !transactionGoesOn {
			return false
		}
	}
	for n, p := range b.purposes[:min(b.Answered+1, len(b.purposes))] {
		if p.combinedUpdates && b.Statements[n].Affected != int64(len(p.steps)) {
			return true
		}
	}
	return false
}
