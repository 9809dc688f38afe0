// Package store is the blackboard's database. A service has one engine, and calls
// its generated constructors; this package picks among three by a URL.
package store

import (
	"context"
	"embed"
	"errors"

	"github.com/occkit/occkit/examples/blackboard/store/mysql"
	"github.com/occkit/occkit/examples/blackboard/store/postgres"
	"github.com/occkit/occkit/examples/blackboard/store/sqlite"
	"github.com/occkit/occkit/examples/blackboard/task"
	"github.com/occkit/occkit/examples/internal/demo"
	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

type (
	// A Task is a row whose state is in a JSON document.
	Task = sqlite.Task
	// A Budget has a total, and lines.
	Budget = sqlite.Budget
	// A Line is an item of a budget.
	Line = sqlite.Line
	// A LineKey identifies a Line.
	LineKey = sqlite.LineKey
	// TaskConfig holds the settings of the tasks.
	TaskConfig = sqlite.TaskConfig
	// TaskRule is an invariant of the tasks.
	TaskRule = sqlite.TaskRule
	// TaskChange is a write to a task.
	TaskChange = sqlite.TaskChange
	// BudgetConfig holds the settings of the budgets.
	BudgetConfig = sqlite.BudgetConfig
	// LineConfig holds the settings of the lines.
	LineConfig = sqlite.LineConfig
	// DBTX is what sqlc's queries run on.
	DBTX = sqlite.DBTX
)

// Queries are the service's own sqlc queries.
type Queries interface {
	CreateTask(ctx context.Context, id string, doc task.Document) error
	CreateBudget(ctx context.Context, id int64) error
	CreateLine(ctx context.Context, budgetID int64, name string, cents int64) error
	BudgetTotal(ctx context.Context, id int64) (int64, error)
	SumOfLines(ctx context.Context, budgetID int64) (int64, error)
}

// A Store is a database with the blackboard's tables.
type Store struct {
	*demo.Database
	Tasks   *sqlite.TaskTable
	Budgets *sqlite.BudgetTable
	Lines   *sqlite.LineTable
	// New is sqlc's New for the engine.
	New func(DBTX) Queries
	// OpenTasks lists the swarm's tasks that are not DONE.
	OpenTasks func(ctx context.Context, tx DBTX, limit int) ([]string, error)
}

//go:embed schema
var schema embed.FS

// Open makes the tables afresh. An empty URL means a temporary SQLite file.
func (s *Store) Open(ctx context.Context, url string,
	taskConfig TaskConfig, budgetConfig BudgetConfig, lineConfig LineConfig,
) (err error) {
	s.Database, err = demo.Open(ctx, url, occ.Config{}, schema, "example_tasks", "example_lines", "example_budgets")
	if err != nil {
		return err
	}
	tasks, budgets, lines := sqlite.TaskSpec(), sqlite.BudgetSpec(), sqlite.LineSpec()
	s.New = func(tx DBTX) Queries { return sqlite.New(tx) }
	s.OpenTasks = listing(sqlite.New, (*sqlite.Queries).OpenTasks)
	switch s.Engine {
	case dburl.Postgres:
		tasks = anyengine.Spec[Task, string, DBTX](postgres.TaskSpec())
		budgets = anyengine.Spec[Budget, int64, DBTX](postgres.BudgetSpec())
		lines = anyengine.Spec[Line, LineKey, DBTX](postgres.LineSpec())
		s.New = func(tx DBTX) Queries { return postgres.New(tx) }
		s.OpenTasks = listing(postgres.New, (*postgres.Queries).OpenTasks)
	case dburl.MySQL:
		tasks = anyengine.Spec[Task, string, DBTX](mysql.TaskSpec())
		budgets = anyengine.Spec[Budget, int64, DBTX](mysql.BudgetSpec())
		lines = anyengine.Spec[Line, LineKey, DBTX](mysql.LineSpec())
		s.New = func(tx DBTX) Queries { return mysql.New(tx) }
		s.OpenTasks = listing(mysql.New, (*mysql.Queries).OpenTasks)
	}
	var errs [3]error
	s.Tasks, errs[0] = occ.NewTable(ctx, s.DB, tasks, taskConfig)
	s.Budgets, errs[1] = occ.NewTable(ctx, s.DB, budgets, budgetConfig)
	s.Lines, errs[2] = occ.NewTable(ctx, s.DB, lines, lineConfig)
	if err = errors.Join(errs[:]...); err != nil {
		s.Close()
	}
	return err
}

// listing fits a query to Claim. The type of its limit differs between engines.
func listing[D, Q any, N int32 | int64](on func(D) Q, query func(Q, context.Context, N) ([]string, error)) func(context.Context, DBTX, int) ([]string, error) {
	return func(ctx context.Context, tx DBTX, limit int) ([]string, error) {
		return query(on(tx.(D)), ctx, N(limit))
	}
}
