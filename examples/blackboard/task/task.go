// Package task is the JSON document that the blackboard keeps in one column.
package task

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
)

// A State is how far a task has come.
type State string

// The states.
const (
	Todo       State = "TODO"
	InProgress State = "IN_PROGRESS"
	Testing    State = "TESTING"
	Done       State = "DONE"
)

// A Document is a task.
type Document struct {
	State     State    `json:"state"`
	Owner     string   `json:"owner,omitempty"`
	Subtasks  []string `json:"subtasks"`
	Completed int      `json:"completed"`
}

// Value implements driver.Valuer.
func (d Document) Value() (driver.Value, error) {
	data, err := json.Marshal(d)
	return string(data), err
}

// Scan implements sql.Scanner.
func (d *Document) Scan(src any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", src), d) }
