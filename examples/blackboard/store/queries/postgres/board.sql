-- name: CreateTask :exec
INSERT INTO example_tasks (id, doc) VALUES ($1, $2);

-- name: OpenTasks :many
SELECT id FROM example_tasks WHERE id > 'TASK-200' AND doc->>'state' <> 'DONE' ORDER BY id LIMIT $1;

-- name: CreateBudget :exec
INSERT INTO example_budgets (id, total_cents) VALUES ($1, 0);

-- name: CreateLine :exec
INSERT INTO example_lines (budget_id, name, cents) VALUES ($1, $2, $3);

-- name: BudgetTotal :one
SELECT total_cents FROM example_budgets WHERE id = $1;

-- name: SumOfLines :one
SELECT CAST(COALESCE(SUM(cents), 0) AS BIGINT) FROM example_lines WHERE budget_id = $1;
