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

// applySettings returns the statement that applies settings until the transaction ends.
func applySettings(settings map[string]string) statement.Query {
	return setConfig(settings, roleLast(settings), false)
}

// swapSettings is applySettings for a statement whose row has three cells for each setting: its
// name, its old value, and its new one.
func swapSettings(settings map[string]string) statement.Query {
	return setConfig(settings, roleLast(settings), true)
}

// restoreSettings returns the statement that sets settings back, given the row of swapSettings.
func restoreSettings(row []string) statement.Query {
	old := map[string]string{}
	for cells := range slices.Chunk(row, 3) {
		old[cells[0]] = cells[1]
	}
	names := roleLast(old)
	slices.Reverse(names) // the old role first, which may set the others
	return setConfig(old, names, false)
}

// roleLast returns the names of settings in the order in which to apply them. The new role may not
// be allowed to set the others.
func roleLast(settings map[string]string) []string {
	names := slices.Sorted(maps.Keys(settings))
	if at := slices.Index(names, "role"); at >= 0 {
		names = append(slices.Delete(names, at, at+1), "role")
	}
	return names
}

func setConfig(settings map[string]string, names []string, returnOld bool) (q statement.Query) {
	var calls []string
	for _, name := range names {
		q.Args = append(q.Args, name, settings[name])
		nameParameter, valueParameter := len(q.Args)-1, len(q.Args)
		if returnOld {
			calls = append(calls, fmt.Sprintf("$%[1]d::text, coalesce(current_setting($%[1]d::text, true), '')", nameParameter))
		}
		calls = append(calls, fmt.Sprintf("set_config($%d::text, $%d::text, true)", nameParameter, valueParameter))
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
	q := applySettings(settings)
	if restore {
		q = swapSettings(settings)
	}
	rows, err := query(ctx, q.SQL, q.Args...)
	if err != nil || !restore {
		return undo, err
	}
	return restoreSettings(rows[0]), nil
}

// lockTimeout returns the settings under which a locking read waits at most for the given time.
func lockTimeout(wait time.Duration) map[string]string {
	if wait == 0 {
		return nil // NOWAIT does it
	}
	// The caller has said how long this read may take, and the session's limit would cut that short.
	return map[string]string{"lock_timeout": fmt.Sprint(max(wait.Milliseconds(), 1)), "statement_timeout": "0"}
}
