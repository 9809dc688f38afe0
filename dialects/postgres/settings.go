package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
)

// local returns the statement that applies settings until the transaction ends. With
// before, its row has each setting's old value ahead of its new one.
//
// The role comes last, since it may not be allowed to set the others, unless it is
// being set back.
func local(settings map[string]string, before, back bool) (q statement.Query) {
	names := slices.Sorted(maps.Keys(settings))
	if at := slices.Index(names, "role"); at >= 0 {
		names = append(slices.Delete(names, at, at+1), "role")
	}
	if back {
		slices.Reverse(names)
	}
	var calls []string
	for _, name := range names {
		q.Args = append(q.Args, name, settings[name])
		n := len(q.Args)
		if before {
			calls = append(calls, fmt.Sprintf("$%[1]d::text, coalesce(current_setting($%[1]d::text, true), '')", n-1))
		}
		calls = append(calls, fmt.Sprintf("set_config($%d::text, $%d::text, true)", n-1, n))
	}
	q.SQL = "SELECT " + strings.Join(calls, ", ")
	return q
}

// set applies settings. With restore it returns the statement that sets them back: in a
// caller's transaction they would outlast the call.
func set(ctx context.Context, query catalog.Query, settings map[string]string, restore bool) (undo statement.Query, err error) {
	if len(settings) == 0 {
		return undo, nil
	}
	q := local(settings, restore, false)
	rows, err := query(ctx, q.SQL, q.Args...)
	if err != nil || !restore {
		return undo, err
	}
	return undoing(rows[0]), nil
}

// undoing returns the statement that sets settings back, given the row that local has returned.
func undoing(row []string) statement.Query {
	old := map[string]string{}
	for cells := range slices.Chunk(row, 3) {
		old[cells[0]] = cells[1]
	}
	return local(old, false, true)
}

func lockTimeout(wait time.Duration) map[string]string {
	if wait == 0 {
		return nil // NOWAIT does it
	}
	// The caller has said how long this read may take, and the session's limit would cut that short.
	return map[string]string{"lock_timeout": fmt.Sprint(max(wait.Milliseconds(), 1)), "statement_timeout": "0"}
}
