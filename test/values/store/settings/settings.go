// Package settings holds the Go type of the samples' typed documents.
package settings

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
)

// Settings is a document that scans itself, as an override for database/sql has to.
type Settings struct {
	Theme   string         `json:"theme,omitempty"`
	Summary string         `json:"summary,omitempty"`
	Ratio   float64        `json:"ratio,omitempty"`
	Limits  map[string]int `json:"limits,omitempty"`
	Payees  []Payee        `json:"payees,omitempty"`
}

// A Payee is an element of an array, with no id.
type Payee struct {
	Name string `json:"name"`
}

// Value implements [driver.Valuer].
func (s Settings) Value() (driver.Value, error) {
	text, err := json.Marshal(s)
	return string(text), err
}

// Scan implements [database/sql.Scanner].
func (s *Settings) Scan(src any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", src), s) }
