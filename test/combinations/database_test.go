package combinations

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

// serviceRole is the PostgreSQL role that row security applies to. Roles belong to the server,
// so all runs share it.
const serviceRole = "occ_combinations"

// inSchema holds the features that are a matter of the tables' definitions.
const inSchema = model.Triggers | model.PostgresOnly

var tableNames = []string{model.Accounts, model.Items}

// A database serves all the scripts of one engine, and is emptied for each.
type database struct {
	engine
	t    *testing.T
	pool pool
	// admin is the test's own pool. It is for set-up, plain SQL and checks, and sees every row.
	admin *sql.DB
	// definedFor holds the features that the tables are defined for at present.
	definedFor model.Features
}

func newDatabase(t *testing.T, e engine) *database {
	url := e.server.NewURL(t)
	d := &database{engine: e, t: t, admin: dbtest.Open(t, url+e.setUpOptions)}
	d.pool = e.connect(t, url+e.urlOptions)

	d.migrate("")
	d.exec("CREATE TABLE outbox (line VARCHAR(200) NOT NULL)")
	db, err := d.pool.open(t.Context(), occ.Config{})
	d.must(err)
	d.must(db.Migrate(t.Context()))
	d.must(db.Close())

	if e.isPostgres() {
		d.exec("DO 'BEGIN CREATE ROLE " + serviceRole + "; EXCEPTION WHEN duplicate_object OR unique_violation THEN END'")
		d.grant("public")
		for _, tenant := range model.Tenants {
			d.exec("CREATE SCHEMA " + tenant)
			d.migrate(tenant)
			d.grant(tenant)
		}
	}
	// SQLite numbers versions differently once a row has been deleted. This has the first script
	// start as all the others do.
	d.reset(model.NewState(model.NoTenant))
	return d
}

func (d *database) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *database) exec(statements ...string) {
	d.t.Helper()
	dbtest.Exec(d.t, d.admin, statements...)
}

// execIn runs statements in a tenant's schema, or in the default one if that is empty.
func (d *database) execIn(schema, statements string) {
	d.t.Helper()
	if schema != "" {
		statements = fmt.Sprintf("SET LOCAL search_path = %s; %s", schema, statements)
	}
	d.exec(statements)
}

// migrate makes the tables, and adopts them with the migrations that `occ adopt` wrote.
func (d *database) migrate(schema string) {
	directory := strings.Replace(d.server.Name, "mariadb", "mysql", 1)
	files, err := filepath.Glob(filepath.Join("store", "migrations", directory, "*.sql"))
	d.must(err)
	for _, file := range files {
		migration, err := os.ReadFile(file)
		d.must(err)
		d.execIn(schema, string(migration))
	}
}

func (d *database) grant(schema string) {
	d.exec(
		fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s", schema, serviceRole),
		fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %s TO %s", schema, serviceRole),
	)
}

// schemasOf returns the schemas that have rows under some features. The default one is "".
func schemasOf(features model.Features) []string {
	if features.Has(model.Schemas) {
		return model.Tenants
	}
	return []string{""}
}

// reset removes all that the script before has left, and stores a state's rows.
func (d *database) reset(state *model.State) {
	var statements []string
	for _, name := range []string{"outbox", "occ_audit", "occ_keys", "occ_leases", "occ_requests", "occ_reviews", "occ_turns"} {
		statements = append(statements, "DELETE FROM "+name)
	}
	for _, schema := range schemasOf(d.definedFor) {
		for _, name := range tableNames {
			statements = append(statements, "DELETE FROM "+qualified(schema, name))
		}
	}
	for ref, row := range state.Rows() {
		statements = append(statements, insertStatement(qualified(ref.Schema, ref.Table), row))
	}
	d.exec(strings.Join(statements, ";"))

	if wanted := state.Features & inSchema; wanted != d.definedFor {
		for _, schema := range schemasOf(wanted) {
			d.define(schema, wanted)
		}
		d.definedFor = wanted
	}
}

// define gives a schema's tables the trigger and the row security of some features, and no other.
func (d *database) define(schema string, features model.Features) {
	d.execIn(schema, d.dropTrigger)
	if features.Has(model.Triggers) {
		d.execIn(schema, d.addTrigger)
	}
	if !d.isPostgres() {
		return
	}
	for _, name := range tableNames {
		d.execIn(schema, fmt.Sprintf("DROP POLICY IF EXISTS own ON %[1]s; ALTER TABLE %[1]s DISABLE ROW LEVEL SECURITY", name))
		if features.HasAny(model.TenantPolicy | model.UserPolicy) {
			d.execIn(schema, fmt.Sprintf("CREATE POLICY own ON %[1]s USING (%[2]s); ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY", name, policy(features)))
		}
	}
}

func policy(features model.Features) string {
	var conditions []string
	if features.Has(model.TenantPolicy) {
		conditions = append(conditions, "tenant = current_setting('app.tenant', true)")
	}
	if features.Has(model.UserPolicy) {
		conditions = append(conditions, "owner = current_setting('app.user', true)")
	}
	condition := strings.Join(conditions, " AND ")
	if features.Has(model.OperatorPolicy) {
		condition += " OR current_setting('app.user', true) = 'operator'"
	}
	return condition
}

func qualified(schema, name string) string {
	if schema == "" {
		return name
	}
	return schema + "." + name
}

// The statements below have their values written in, since the drivers spell parameters
// differently. No value in a script has a quote in it.

const columns = "id, name, tenant, owner, parent, amount, total, beat, note, doc"

func rowFields(r *model.Row) []any {
	return []any{&r.ID, &r.Name, &r.Tenant, &r.Owner, &r.Parent, &r.Amount, &r.Total, &r.Beat, &r.Note, &r.Doc}
}

// unknownMember is in every stored document, and is not in the document's Go type.
const unknownMember = `"unknown"`

func documentText(doc model.Document) string {
	return fmt.Sprintf(`{"summary": %q, "notes": %q, %s: 1}`, doc.Summary, doc.Notes, unknownMember)
}

func insertStatement(table string, r model.Row) string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%d, '%s', '%s', '%s', %d, %d, %d, %d, '%s', '%s')",
		table, columns, r.ID, r.Name, r.Tenant, r.Owner, r.Parent, r.Amount, r.Total, r.Beat, r.Note, documentText(r.Doc))
}

// writePlainly makes a change with plain SQL.
func (d *database) writePlainly(c *model.Change) {
	table, r := qualified(c.Ref.Schema, c.Ref.Table), c.Row
	switch {
	case c.Inserts:
		d.exec(insertStatement(table, r))
	case c.Deletes:
		d.exec(fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, r.ID))
	default:
		d.exec(fmt.Sprintf("UPDATE %s SET amount = %d, total = %d, beat = %d, note = '%s', doc = '%s' WHERE id = %d",
			table, r.Amount, r.Total, r.Beat, r.Note, documentText(r.Doc), r.ID))
	}
}

func sumQuery(table string, account int64) string {
	return fmt.Sprintf("SELECT COALESCE(SUM(amount), 0) FROM %s WHERE parent = %d", table, account)
}

func (d *database) sumOfItems(account model.Ref) int64 {
	sums, err := query(d.t.Context(), d.admin, sumQuery(qualified(account.Schema, model.Items), account.ID), oneColumn[int64])
	d.must(err)
	return sums[0]
}

// compareWith checks that the database holds what a state does.
func (d *database) compareWith(state *model.State) *model.Fault {
	type stored struct {
		ref      model.Ref
		row      model.Row
		document string
	}
	var selects []string
	for _, schema := range schemasOf(state.Features) {
		for _, name := range tableNames {
			selects = append(selects, fmt.Sprintf("SELECT %s, doc, '%s', '%s' FROM %s", columns, schema, name, qualified(schema, name)))
		}
	}
	found, err := query(d.t.Context(), d.admin, strings.Join(selects, " UNION ALL "), func(s *stored) []any {
		return append(rowFields(&s.row), &s.document, &s.ref.Schema, &s.ref.Table)
	})
	d.must(err)

	rows := map[model.Ref]model.Row{}
	for _, s := range found {
		s.ref.ID = s.row.ID
		rows[s.ref] = s.row
		if !strings.Contains(s.document, unknownMember) {
			return &model.Fault{Kind: "a document lost a member that its type lacks", Detail: s.ref.String() + " has " + s.document}
		}
	}

	var outbox []string
	if state.Features.HasAny(model.Effects | model.CloseEffects) {
		outbox, err = query(d.t.Context(), d.admin, "SELECT line FROM outbox", oneColumn[string])
		d.must(err)
	}
	return state.CheckStored(rows, outbox)
}
