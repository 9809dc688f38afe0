version: "2"
sql:
  - engine: postgresql
    schema: schema/postgres.sql
    queries: queries/postgres
    gen:
      go:
        package: postgres
        out: postgres
        query_parameter_limit: 3
        rename: {example_task: Task, example_budget: Budget, example_line: Line}
        overrides:
          - {column: example_tasks.doc, go_type: github.com/occkit/occkit/examples/blackboard/task.Document}
  - engine: mysql
    schema: schema/mysql.sql
    queries: queries/mysql
    gen:
      go:
        package: mysql
        out: mysql
        query_parameter_limit: 3
        rename: {example_task: Task, example_budget: Budget, example_line: Line}
        overrides:
          - {column: example_tasks.doc, go_type: github.com/occkit/occkit/examples/blackboard/task.Document}
  - engine: sqlite
    schema: schema/sqlite.sql
    queries: queries/sqlite
    gen:
      go:
        package: sqlite
        out: sqlite
        query_parameter_limit: 3
        rename: {example_task: Task, example_budget: Budget, example_line: Line}
        overrides:
          - {column: example_tasks.doc, go_type: github.com/occkit/occkit/examples/blackboard/task.Document}
