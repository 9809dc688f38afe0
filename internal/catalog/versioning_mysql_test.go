package catalog

import (
	"context"
	"errors"
	"testing"
)

func TestOnlyAnErrorAboutANameOrAPrivilegeIsTakenForAnAnswer(t *testing.T) {
	for text, want := range map[string]int{
		"Error 1146 (42S02): Table 'a.b' doesn't exist":       mysqlNoTable,
		"Error 1227 (42000): Access denied":                   1227,
		"Error 1360 (HY000): Trigger does not exist":          mysqlNoTrigger,
		"Error 1205 (HY000): Lock wait timeout exceeded":      0,
		"Error 1317 (70100): Query execution was interrupted": 0,
	} {
		query := func(context.Context, string, ...any) ([][]string, error) { return nil, errors.New(text) }
		got, err := mysqlRefusal(t.Context(), query, "")
		if got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %d and %v", text, got, err)
		}
	}
}

func TestAMoveTriggerThatDoesNotUseTheKeyPromisesNoGap(t *testing.T) {
	const fitting = " new . id old . version from orders r where occ_orders_deleted occ_last + 4096 "
	const unfit = " new . other old . version occ_orders_deleted "
	for body, want := range map[string]int64{fitting: 4096, unfit: 1} {
		in := &inspector{
			name: "orders", key: []string{"id"}, version: "version",
			query: func(context.Context, string, ...any) ([][]string, error) { return nil, nil },
		}
		in.Triggers = []Trigger{
			{Role: "delete", Event: "after delete", Body: fitting},
			{Role: "insert", Event: "after insert", Body: fitting},
			{Role: "replace", Event: "before insert", Body: fitting},
			{Role: "move", Event: "after update", Body: body},
		}
		if err := in.checkMySQLRecreation(t.Context()); err != nil || in.RecreationGap != want {
			t.Errorf("%s: got a gap of %d, and %v", body, in.RecreationGap, err)
		}
	}
}
