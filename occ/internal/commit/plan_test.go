package commit

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/row"
)

// A scene is all that a plan depends on. It starts as a lone update of a generated table.
type scene struct {
	table *row.Table
	unit  Unit
	at    situation
	known findings
}

func newScene() *scene {
	s := &scene{table: fake.Table()}
	s.table.Catalog.Layout = &driver.Layout{Returns: true}
	s.table.Catalog.ReturningIsFinal = true
	s.update(1)
	return s
}

func (s *scene) update(id int64) {
	db, _ := fake.New()
	s.unit.Changes = append(s.unit.Changes, db.Decide(s.table, id, func(a *fake.Account) { a.Balance++ }))
}

func (s *scene) insert() {
	run := func(context.Context, any) (row.Output, error) { return row.Output{}, nil }
	s.unit.Changes = append(s.unit.Changes, row.Change{Ref: row.Ref{ID: row.ID{Table: s.table}}, Op: row.Insert, Run: run})
}

// The facts that the cases are made of.
var facts = map[string]func(*scene){
	"PostgreSQL":     func(s *scene) { s.at.traits.WritableCTEs = true },
	"a rule":         func(s *scene) { s.table.Rules = []row.Rule{{}} },
	"audited values": func(s *scene) { s.table.AuditValues = []int{fake.Balance} },
	"a key":          func(s *scene) { s.unit.Key = new(Key) },
	"a fence":        func(s *scene) { s.unit.Fences = []Fence{{}} },
	"a group":        func(s *scene) { s.at.inGroup = true },
	"Lock":           func(s *scene) { s.at.holdsLocks = true },
	"WithTx":         func(s *scene) { s.at.inCallersTx = true },
	"SQLite":         func(s *scene) { s.at.traits.SingleWriter = true },
	"InnoDB":         func(s *scene) { s.at.traits.LocksPastSnapshot = true },
	"batches": func(s *scene) {
		s.at.traits.ConditionalBatches = true
		s.table.Catalog.Layout.Returns = false
	},
	"approved":       func(s *scene) { s.unit.Approved = true },
	"by hand":        func(s *scene) { s.table.Catalog.Layout = nil },
	"silent writes":  func(s *scene) { s.table.Catalog.Versioning.MayMissWrites = true },
	"speculative":    func(s *scene) { s.unit.Changes[0].Basis = row.Speculative },
	"restarted":      func(s *scene) { s.known.needsSequence = true },
	"no change":      func(s *scene) { s.unit.Changes[0].SetColumns(nil) },
	"a delete":       func(s *scene) { s.unit.Changes[0].Op = row.Delete },
	"an insert":      func(s *scene) { s.unit.Changes = nil; s.insert() },
	"absorbing":      func(s *scene) { s.table.Catalog.IgnoresConflicts = true },
	"a work":         func(s *scene) { s.unit.IsWork = true; s.update(2) },
	"with an insert": func(s *scene) { s.insert() },
	"out of order":   func(s *scene) { slices.Reverse(s.unit.Changes) },
	"a guard": func(s *scene) {
		s.table.Rules = []row.Rule{{Guard: func(reflect.Value) row.Ref { return row.Ref{} }}}
		s.known.guards = []row.Ref{s.table.Ref(int64(2))}
	},
	"padded": func(s *scene) {
		s.table.Catalog.Columns[fake.Status].Type = "character(4)"
		ch := &s.unit.Changes[0]
		ch.Proposed.Field(fake.Status).SetString("new ")
		ch.SetColumns([]int{fake.Status})
	},
}

func TestEachUnitGetsTheCheapestPlanThatIsSafe(t *testing.T) {
	var (
		nothing      = plan{path: sendNothing}
		oneStatement = plan{path: fastPath, mode: driver.Write, oneStatement: true}
		fast         = plan{path: fastPath, mode: driver.Atomic}
		fastIsolated = plan{path: fastPath, mode: driver.Isolated}
		general      = plan{path: generalPath, mode: driver.Isolated}
		awaited      = plan{path: generalPath, mode: driver.Isolated, awaitLocks: true}
		sequential   = plan{path: generalPath, mode: driver.Isolated, awaitLocks: true, sequential: true}
	)
	withSavepoint := func(p plan) plan {
		p.savepoint = true
		return p
	}
	for described, want := range map[string]plan{
		"no change":        nothing,
		"no change, a key": fastIsolated,

		"PostgreSQL":                 oneStatement,
		"PostgreSQL, a key, WithTx":  oneStatement,
		"PostgreSQL, a rule":         fast,
		"PostgreSQL, audited values": fast,
		"PostgreSQL, a fence":        fast,
		"PostgreSQL, a group":        fast,
		"PostgreSQL, a delete":       fast,
		"PostgreSQL, padded":         fast,
		"a key":                      fast,

		"batches":                 oneStatement,
		"batches, WithTx":         fast,
		"batches, a rule":         fast,
		"batches, audited values": fast,

		"InnoDB, WithTx":         fast,
		"InnoDB, WithTx, a work": awaited,

		"a work":                 fastIsolated,
		"a work, out of order":   general,
		"a work, no change":      general,
		"a work, WithTx":         general,
		"a work, padded":         fastIsolated,
		"a work, with an insert": general,

		"a work, with an insert, padded":    withSavepoint(general),
		"a work, with an insert, absorbing": withSavepoint(general),
		"a work, with an insert, SQLite":    withSavepoint(general),

		"an insert":            general,
		"an insert, absorbing": withSavepoint(general),

		"approved":                     general,
		"by hand":                      general,
		"silent writes":                general,
		"speculative":                  general,
		"speculative, padded, a group": general,
		"a guard":                      awaited,
		"restarted":                    sequential,
		"Lock":                         sequential,
		"Lock, padded":                 sequential,
		"Lock, padded, a key":          withSavepoint(sequential),
	} {
		s := newScene()
		for fact := range strings.SplitSeq(described, ", ") {
			facts[fact](s)
		}
		if got := choosePlan(&s.unit, s.unit.Changes, s.at, &s.known); got != want {
			t.Errorf("%s: got %+v, want %+v", described, got, want)
		}
	}
}
