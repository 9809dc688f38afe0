version: 1
tables:
  - {name: example_tasks, out: postgres, existing: true, no_trigger: true}
  - {name: example_budgets, out: postgres, existing: true, no_trigger: true}
  - {name: example_lines, out: postgres, key: [budget_id, name], existing: true, no_trigger: true}
  - {name: example_tasks, out: mysql, existing: true, no_trigger: true}
  - {name: example_budgets, out: mysql, existing: true, no_trigger: true}
  - {name: example_lines, out: mysql, key: [budget_id, name], existing: true, no_trigger: true}
  - {name: example_tasks, out: sqlite, existing: true, no_trigger: true}
  - {name: example_budgets, out: sqlite, existing: true, no_trigger: true}
  - {name: example_lines, out: sqlite, key: [budget_id, name], existing: true, no_trigger: true}
