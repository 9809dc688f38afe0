package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/sqllex"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/driver"
)

// This file keeps tenants apart that have a schema each, and choose it by the search path.

// maxName is the length in bytes to which PostgreSQL cuts a name, without an error.
const maxName = 63

// checkSettingLengths refuses settings that name a role or a schema which the server would take for another.
func checkSettingLengths(settings map[string]string) error {
	if len(settings) == 0 {
		return nil
	}
	for _, name := range append(schemasOf(settings["search_path"]), settings["role"]) {
		if len(name) > maxName {
			return fmt.Errorf("%w: Config.Settings names a role or a schema of more than %d bytes, which PostgreSQL would cut short "+
				"and might take for another: use a shorter name, such as a hash of the tenant", occ.ErrInvalid, maxName)
		}
	}
	return nil
}

// pathElement matches one name of a search path, with or without quotes.
var pathElement = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,"][^\s,]*`)

// schemasOf returns the names on a search path, as the catalog would have them.
func schemasOf(path string) []string {
	names := pathElement.FindAllString(path, -1)
	for i, name := range names {
		names[i] = sqllex.Postgres.Name(name)
	}
	return names
}

// wrongSchema is the name of a schema that does not exist. SQL has no way to raise an error of
// its own, so checkPath looks this up.
const wrongSchema = "occ_search_path_leads_elsewhere"

const wrongSchemaAdvice = "the first schema on the search path from Config.Settings does not exist, or the role may not use it, " +
	"or it lacks a table that other schemas have, so PostgreSQL would use another schema's rows: " +
	"create and migrate the tenant's schema first"

// checkPath returns the statement for a [driver.PathCheck].
func checkPath(settings map[string]string, check *driver.PathCheck) statement.Query {
	schemas := schemasOf(settings["search_path"])
	// By custom, these may stand on a path without being there.
	if len(schemas) == 0 || schemas[0] == "$user" || schemas[0] == "pg_temp" {
		return statement.Query{SQL: "SELECT 1"}
	}
	const query = `SELECT (CASE WHEN current_schema()::text = $1::text AND ($2::text = ''
  OR to_regclass(quote_ident($1::text) || '.' || quote_ident($2::text)) IS NOT NULL
  OR (SELECT count(*) FROM pg_class WHERE relname = $2::name AND relkind IN ('r', 'p')) < 2)
THEN 'pg_catalog' ELSE '` + wrongSchema + `' END)::regnamespace`
	return statement.Query{SQL: query, Args: []any{schemas[0], check.Table}}
}

// isWrongSchema reports whether an error is that of checkPath.
func isWrongSchema(e serverError) bool {
	return e.SQLState() == "3F000" && strings.Contains(e.Error(), wrongSchema)
}

// schemaTypes knows whether one text can stand for statements of different types. pgx prepares a
// text once for each connection, and keeps the types of its parameters. If each schema has an enum
// of its own, what was prepared for one tenant fails for the next.
type schemaTypes struct {
	// defined reports that the database has types of the user's.
	defined atomic.Bool
	// tablesRepeat reports that several schemas have a table of one name.
	tablesRepeat atomic.Bool
}

// learn is called for each table that is defined.
func (s *schemaTypes) learn(ctx context.Context, query catalog.Query, table driver.Table) error {
	const firstUserOID = "16384"
	rows, err := query(ctx, `SELECT 'found' FROM pg_type LEFT JOIN pg_class ON pg_class.oid = typrelid
WHERE pg_type.oid >= `+firstUserOID+` AND (typtype IN ('e', 'r') OR relkind = 'c') LIMIT 1`)
	if len(rows) > 0 {
		s.defined.Store(true)
	}
	if table.NameInOtherSchemas {
		s.tablesRepeat.Store(true)
	}
	return err
}

// tag returns a comment that gives the statements of each search path a text of their own. It is
// empty where they may share one, which spares the server many prepared statements.
func (s *schemaTypes) tag(access driver.Access) string {
	if !s.defined.Load() {
		return ""
	}
	path := access.Settings["search_path"]
	if path == "" && s.tablesRepeat.Load() {
		path = access.CallerKey // a hook, or the caller's transaction, may have set one
	}
	if path == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(path))
	return fmt.Sprintf("\n-- occ path %x", sum[:8])
}

// isTypeMismatch reports whether a statement may have failed for the types that it was prepared with.
func isTypeMismatch(err error) bool {
	e, ok := errors.AsType[serverError](err)
	if !ok {
		return false
	}
	switch e.SQLState() {
	case "42804", "42846", "42883": // datatype_mismatch, cannot_coerce, undefined_function
		return true
	}
	return field(e, "Routine") == replan
}
