-- name: CreateTask :exec
INSERT INTO example_tasks (id, doc) VALUES (?, ?);

-- name: OpenTasks :many
SELECT id FROM example_tasks WHERE id > 'TASK-200' AND json_extract(doc, '$.state') <> 'DONE' ORDER BY id LIMIT ?;

-- name: CreateBudget :exec
INSERT INTO example_budgets (id, total_cents) VALUES (?, 0);

-- name: CreateLine :exec
INSERT INTO example_lines (budget_id, name, cents) VALUES (?, ?, ?);

-- name: BudgetTotal :one
SELECT total_cents FROM example_budgets WHERE id = ?;

-- name: SumOfLines :one
SELECT CAST(COALESCE(SUM(cents), 0) AS INTEGER) FROM example_lines WHERE budget_id = ?;
