package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/sqlscan"
	"github.com/occkit/occkit/occ/driver"
)

// OwnTables are the occ_ tables.
var OwnTables = []string{
	"occ_schema", "occ_migrations", "occ_keys", "occ_audit", "occ_reviews", "occ_review_index",
	"occ_turns", "occ_requests", "occ_leases", "occ_contention",
}

// ownTableList is OwnTables as a list in SQL.
var ownTableList = "'" + strings.Join(OwnTables, "', '") + "'"

// rightsIn reads a list of privileges, such as "select,update".
func rightsIn(list string) driver.Rights {
	held := strings.Split(list, ",")
	return driver.Rights{
		Select: slices.Contains(held, "select"),
		Insert: slices.Contains(held, "insert"),
		Update: slices.Contains(held, "update"),
	}
}

// postgresColumnRights has a row for each column: its name, its rights, and how GRANT names the table and the role.
const postgresColumnRights = `
SELECT attname::text,
  (SELECT coalesce(string_agg(p, ','), '') FROM unnest(ARRAY['select', 'insert', 'update']) p WHERE has_column_privilege(attrelid, attnum, p)),
  attrelid::regclass::text, quote_ident(current_user)
FROM pg_attribute WHERE attrelid = ` + postgresTable + ` AND attnum > 0 AND NOT attisdropped`

// postgresOwnRights has a row for each of the occ_ tables: its name, its rights, and whether the role anon
// can reach it. Supabase serves that role to anybody, and by default grants it each new table in public.
var postgresOwnRights = `
SELECT name,
  (SELECT coalesce(string_agg(p, ','), '') FROM unnest(ARRAY['select', 'insert', 'update']) p WHERE has_any_column_privilege(to_regclass(name), p)),
  EXISTS (
    SELECT FROM pg_class c, aclexplode(c.relacl) acl
    WHERE c.oid = to_regclass(name) AND NOT c.relrowsecurity
      AND acl.grantee = to_regrole('anon') AND has_schema_privilege(to_regrole('anon'), c.relnamespace, 'usage')
  )::int::text
FROM unnest(ARRAY[` + ownTableList + `]) name WHERE to_regclass(name) IS NOT NULL`

// postgresPrivileges reads what this user may do with a table's columns, and with the occ_ tables.
func postgresPrivileges(ctx context.Context, query Query, spec driver.Spec) (driver.Privileges, error) {
	columns, err := query(ctx, postgresColumnRights, spec.Schema, spec.Name)
	if err != nil || len(columns) == 0 {
		return driver.Privileges{}, err
	}
	p := driver.Privileges{Table: columns[0][2], Grantee: columns[0][3], OwnTables: map[string]driver.Rights{}}
	for _, name := range spec.Columns {
		if row := columnRow(columns, name); row != nil {
			p.Columns = append(p.Columns, columnRights(sqlscan.Postgres, row, name == spec.Columns[spec.Version]))
		}
	}
	own, err := query(ctx, postgresOwnRights)
	for _, row := range own {
		p.OwnTables[row[0]] = rightsIn(row[1])
		if isTrue(row[2]) {
			p.OpenToAnybody = append(p.OpenToAnybody, row[0])
		}
	}
	return p, err
}

// columnRow returns the row that begins with a column's name, or nil. sqlc folds the case of names.
func columnRow(rows [][]string, name string) []string {
	var folded []string
	for _, row := range rows {
		if row[0] == name {
			return row
		}
		if strings.EqualFold(row[0], name) {
			folded = row
		}
	}
	return folded
}

// columnRights reads a row that begins with a column's name and its rights.
func columnRights(engine sqlscan.Engine, row []string, isVersion bool) driver.ColumnRights {
	return driver.ColumnRights{Name: sqlscan.Quote(engine, row[0]).SQL, IsVersion: isVersion, Rights: rightsIn(row[1])}
}

const mysqlColumnRights = `SELECT column_name, privileges FROM information_schema.columns WHERE ` + mysqlTable

var mysqlOwnRights = `
SELECT table_name, privileges FROM information_schema.columns
WHERE table_schema = DATABASE() AND table_name IN (` + ownTableList + `) AND ordinal_position = 1`

// mysqlPrivileges reads what this user may do with a table's columns, and with the occ_ tables.
// MySQL's catalog leaves out the tables and columns on which a user has no privilege at all.
// Only an attempt to read one tells it from one that does not exist.
func mysqlPrivileges(ctx context.Context, query Query, spec driver.Spec) (driver.Privileges, error) {
	p := driver.Privileges{Table: mysqlName(spec.Schema, spec.Name)}
	account, err := query(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return p, err
	}
	p.Grantee = mysqlGrantee(account[0][0])
	columns, err := query(ctx, mysqlColumnRights, spec.Schema, spec.Name)
	if err != nil {
		return p, err
	}
	for _, name := range spec.Columns {
		row := columnRow(columns, name)
		if row == nil {
			denied, err := mysqlDenies(ctx, query, mysqlName("", name), p.Table)
			if err != nil {
				return p, err
			}
			if !denied {
				continue
			}
			row = []string{name, ""}
		}
		p.Columns = append(p.Columns, columnRights(sqlscan.MySQL, row, name == spec.Columns[spec.Version]))
	}
	p.OwnTables, err = mysqlOwnPrivileges(ctx, query)
	return p, err
}

// mysqlGrantee spells an account such as app@% as GRANT needs it. It returns "" for one with no host.
func mysqlGrantee(account string) string {
	at := strings.LastIndexByte(account, '@')
	if at < 0 {
		return ""
	}
	user, host := account[:at], account[at+1:]
	return mysqlName("", user) + "@" + mysqlName("", host)
}

// mysqlOwnPrivileges reads this user's rights on each of the occ_ tables that exists.
func mysqlOwnPrivileges(ctx context.Context, query Query) (map[string]driver.Rights, error) {
	rows, err := query(ctx, mysqlOwnRights)
	if err != nil {
		return nil, err
	}
	own := map[string]driver.Rights{}
	for _, row := range rows {
		own[row[0]] = rightsIn(row[1])
	}
	for _, name := range OwnTables {
		if _, listed := own[name]; listed {
			continue
		}
		denied, err := mysqlDenies(ctx, query, "1", name)
		if err != nil {
			return nil, err
		}
		if denied {
			own[name] = driver.Rights{}
		}
	}
	return own, nil
}

// mysqlDenies reports whether this user lacks the privilege to select something from a table.
func mysqlDenies(ctx context.Context, query Query, what, table string) (bool, error) {
	refusal, err := mysqlRefusal(ctx, query, "SELECT "+what+" FROM "+table+" LIMIT 0")
	return refusal == mysqlTableDenied || refusal == mysqlColumnDenied, err
}
