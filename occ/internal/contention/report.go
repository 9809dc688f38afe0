package contention

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A kind is a kind of report. It is stored.
type kind int64

const (
	ofConflicts kind = 1
	ofTurns     kind = 2
)

// Retention is how long a report of conflicts is kept.
const Retention = time.Hour

// turnsTTL is how long a report of turns lasts. That is how long a process that has died is still shown.
const turnsTTL = 5 * time.Second

func (k kind) ttl() time.Duration {
	if k == ofTurns {
		return turnsTTL
	}
	return Retention
}

// A report is what one process says of the rows of one scope. Its JSON is a stored format.
type report struct {
	// Name is that of its row in occ_contention.
	Name []byte `json:"name"`
	// Owner is a tenancy.Scope, which need not be UTF-8.
	Owner []byte       `json:"owner,omitempty"`
	Rows  []Counts     `json:"rows,omitempty"`
	Lines []storedLine `json:"lines,omitempty"`
}

// A rowName identifies a row in the reports of all processes.
type rowName struct {
	owner      tenancy.Scope
	table, key string
}

var errDamaged = errors.New("occ: a report in the table occ_contention is damaged: delete the rows of that table")

// readReports passes each report that the session may list to a function. Only those count that have
// been written within an age.
func readReports(ctx context.Context, s session.Session, k kind, age time.Duration, visit func(*report)) error {
	after, end := s.LeaseNames() // reports are named as leases are
	remaining := (k.ttl() - age).Microseconds()
	for {
		page, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([][]byte, error) {
			return store.ListReports(ctx, int64(k), after, end, remaining)
		})
		if err != nil {
			return err
		}
		for _, data := range page {
			var r report
			if json.Unmarshal(data, &r) != nil || r.Name == nil {
				return errDamaged
			}
			visit(&r)
			after = r.Name
		}
		if len(page) < driver.MaxList {
			return nil
		}
	}
}

// EraseQueries returns the queries that delete a scope's reports, a batch at a time.
func EraseQueries(ctx context.Context, scope tenancy.Scope) (queries []func(driver.Store) (int64, error)) {
	low, high := scope.Names()
	for _, k := range []kind{ofConflicts, ofTurns} {
		queries = append(queries, func(store driver.Store) (int64, error) { return store.EraseReports(ctx, int64(k), low, high) })
	}
	return queries
}
