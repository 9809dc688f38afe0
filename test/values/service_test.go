package values

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/lib/pq"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/dialects/mysql"
	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
	mysqlstore "github.com/occkit/occkit/test/values/store/mysql"
	pgxstore "github.com/occkit/occkit/test/values/store/pgx"
	pgstore "github.com/occkit/occkit/test/values/store/postgres"
	sqlitestore "github.com/occkit/occkit/test/values/store/sqlite"
)

// A target is a driver on a server.
type target struct {
	name   string
	server dbtest.Server
	store  string // the directory of its schema and its sqlc package
	driver string // for sql.Open, if it is not the engine's usual one; MySQL's usual is mysql.Connect
}

var targets = []target{
	{name: "pgx", server: dbtest.Postgres, store: "pgx"},
	{name: "pgx-stdlib", server: dbtest.Postgres, store: "postgres"},
	{name: "libpq", server: dbtest.Postgres, store: "postgres", driver: "postgres"},
	{name: "mysql", server: dbtest.MySQL, store: "mysql"},
	{name: "mysql-open", server: dbtest.MySQL, store: "mysql", driver: "mysql"},
	{name: "mariadb", server: dbtest.MariaDB, store: "mysql"},
	{name: "sqlite", server: dbtest.SQLite, store: "sqlite"},
}

// A service serves the table "samples", with the rows 1 and 2, over HTTP and MCP.
type service struct {
	*testing.T
	target
	url     string
	raw     *sql.DB // for plain SQL
	columns []occ.Column
	mux     *http.ServeMux
	tools   *mcp.ClientSession
	// copyInGo gives a column of row 2 the Go value that it has in row 1.
	copyInGo func(column int) error
	reverter *reverter

	toolServer *mcp.Server
	// addTools offers the table to agents under a name, with some columns to write.
	addTools func(name string, write []string)
}

func each(t *testing.T, test func(s *service)) {
	t.Parallel()
	for _, target := range targets {
		t.Run(target.name, func(t *testing.T) { test(newService(t, target)) })
	}
}

func newService(t *testing.T, target target) *service {
	url := target.server.NewURL(t)
	if target.server.Engine == dburl.SQLite {
		url += "?_pragma=busy_timeout(30000)&_pragma=synchronous(off)"
	}
	s := &service{T: t, target: target, url: url, raw: dbtest.Open(t, url), mux: http.NewServeMux()}
	s.migrate(url)
	s.exec("INSERT INTO samples (id) VALUES (1), (2)")

	db := s.connect(url)
	t.Cleanup(func() { s.ok(db.Close()) })
	s.ok(db.Migrate(t.Context()))
	switch target.store {
	case "pgx":
		serve(s, db, pgxstore.NewSampleTable)
	case "postgres":
		serve(s, db, pgstore.NewSampleTable)
	case "mysql":
		serve(s, db, mysqlstore.NewSampleTable)
	default:
		serve(s, db, sqlitestore.NewSampleTable)
	}
	return s
}

// migrate sends each migration as one query, as golang-migrate does.
func (s *service) migrate(url string) {
	if s.server.Engine == dburl.MySQL {
		url += "?multiStatements=true"
	}
	pool := dbtest.Open(s.T, url)
	files, err := filepath.Glob("store/schema/" + s.store + "/*.sql")
	s.ok(err)
	for _, file := range files {
		script, err := os.ReadFile(file)
		s.ok(err)
		dbtest.Exec(s.T, pool, string(script))
	}
}

func (s *service) connect(url string) *occ.DB {
	config := occ.Config{Logger: slog.New(slog.DiscardHandler)}
	if s.store == "pgx" {
		pool, err := pgxpool.New(context.Background(), url)
		s.ok(err)
		s.Cleanup(pool.Close)
		db, err := postgres.Open(s.Context(), pool, config)
		s.ok(err)
		return db
	}
	source, err := dburl.Parse(url)
	s.ok(err)
	if s.store == "mysql" && s.driver == "" {
		db, err := mysql.Connect(s.Context(), source.DSN, config)
		s.ok(err)
		return db
	}
	if s.driver != "" {
		source.Driver = s.driver
	}
	pool, err := source.Open()
	s.ok(err)
	s.Cleanup(func() { s.ok(pool.Close()) })
	db, err := source.Connect(s.Context(), pool, config)
	s.ok(err)
	return db
}

func serve[Row, DBTX any](
	s *service, db *occ.DB, newTable func(context.Context, *occ.DB, occ.TableConfig[Row]) (*occ.Table[Row, int64, DBTX], error),
) {
	table, err := newTable(s.Context(), db, occ.TableConfig[Row]{Revertible: true})
	s.ok(err)
	s.reverter = newReverter(s, table)
	s.columns = table.Columns()
	s.copyInGo = func(column int) error {
		source, err := table.Get(s.Context(), 1)
		if err != nil {
			return err
		}
		_, err = table.Update(s.Context(), 2, func(_ context.Context, row *Row) error {
			reflect.ValueOf(row).Elem().Field(column).Set(reflect.ValueOf(source).Field(column))
			return nil
		})
		return err
	}

	offer := &occoffer.Offer[Row, int64, DBTX]{Table: table}
	for _, column := range s.columns {
		offer.Read = append(offer.Read, column.Name)
		if column.Writable {
			offer.Write = append(offer.Write, column.Name)
		}
	}
	agent := occ.Actor{ID: "agent"}
	log := slog.New(slog.NewTextHandler(s.Output(), nil))
	api, err := occhttp.New(db, occhttp.Config{Logger: log, Caller: func(*http.Request) (occ.Actor, error) { return agent, nil }})
	s.ok(err)
	s.ok(occhttp.Mount(api, openapitest.Checking(s.T, s.mux), "/samples", offer))

	s.toolServer = mcp.NewServer(&mcp.Implementation{Name: "samples"}, nil)
	s.addTools = func(name string, write []string) {
		s.ok(occmcp.AddOffer(s.toolServer, &occoffer.Offer[Row, int64, DBTX]{Table: table, Read: offer.Read, Write: write}, occmcp.Config{
			Name: name, Logger: log, Caller: func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return agent, nil },
		}))
	}
	s.addTools("samples", offer.Write)
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err = s.toolServer.Connect(s.Context(), serverEnd, nil)
	s.ok(err)
	s.tools, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(s.Context(), clientEnd, nil)
	s.ok(err)
	s.Cleanup(func() { _ = s.tools.Close() })
}

func (s *service) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *service) exec(statement string) {
	s.Helper()
	dbtest.Exec(s.T, s.raw, statement)
}

func (s *service) quote(column string) string {
	if s.server.Engine == dburl.MySQL {
		return "`" + column + "`"
	}
	return `"` + column + `"`
}

// set gives a column the value of an SQL expression.
func (s *service) set(id int, column, expression string) {
	s.Helper()
	s.exec(fmt.Sprintf("UPDATE samples SET %s = %s WHERE id = %d", s.quote(column), expression, id))
}

// stored returns all that the engine holds of a value, as text.
func (s *service) stored(id int, column string) string {
	s.Helper()
	expression := s.quote(column)
	switch {
	case s.server.Engine == dburl.Postgres:
		expression += "::text"
	case s.server.Engine == dburl.SQLite:
		expression = "quote(" + expression + ")"
	case column == "a_float": // its own text has only six digits
		expression += " + 0e0"
	default:
		expression = "CAST(" + expression + " AS BINARY)"
	}
	var text sql.NullString
	s.ok(s.raw.QueryRowContext(s.Context(), fmt.Sprintf("SELECT %s FROM samples WHERE id = %d", expression, id)).Scan(&text))
	if !text.Valid {
		return "NULL"
	}
	return text.String
}

// A shownRow is a row as a front end shows it.
type shownRow map[string]json.RawMessage

// An answer is what a front end says to a request.
type answer struct {
	row     shownRow // nil if the request failed
	refused bool     // as invalid: with status 422, or the code "invalid"
	text    string
}

// A frontEnd reads and writes rows, with JSON values.
type frontEnd struct {
	name string
	get  func(id int) answer
	// patch sends the JSON of some columns.
	patch func(id int, changes shownRow) answer
}

func (s *service) frontEnds() []frontEnd {
	return []frontEnd{
		{
			name:  "HTTP",
			get:   func(id int) answer { return s.request(http.MethodGet, id, "") },
			patch: func(id int, changes shownRow) answer { return s.request(http.MethodPatch, id, s.encode(changes)) },
		},
		{
			name: "MCP",
			get:  func(id int) answer { return s.call("samples_get", fmt.Sprintf(`{"key":{"id":%d}}`, id)) },
			patch: func(id int, changes shownRow) answer {
				var cleared []string // to a model, null means "leave it alone"
				for column, value := range changes {
					if string(value) == "null" {
						cleared = append(cleared, column)
					}
				}
				return s.updateByMCP(id, changes, cleared...)
			},
		},
	}
}

func (s *service) encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	s.ok(encoder.Encode(value))
	return text.String()
}

func (s *service) request(method string, id int, body string) answer {
	r := httptest.NewRequestWithContext(s.Context(), method, fmt.Sprint("/samples/", id), strings.NewReader(body))
	if method == http.MethodPatch {
		r.Header.Set("Content-Type", "application/merge-patch+json")
		r.Header.Set("If-Match", "*")
	}
	w := httptest.NewRecorder()
	s.mux.ServeHTTP(w, r)

	a := answer{refused: w.Code == http.StatusUnprocessableEntity, text: strings.TrimSpace(w.Body.String())}
	if w.Code == http.StatusOK {
		s.ok(json.Unmarshal(w.Body.Bytes(), &a.row))
	}
	return a
}

func (s *service) updateByMCP(id int, changes shownRow, cleared ...string) answer {
	return s.call("samples_update", s.encode(map[string]any{
		"key": map[string]int{"id": id}, "version": json.Number(s.stored(id, "version")), "changes": changes, "clear": cleared,
	}))
}

func (s *service) call(tool, arguments string) answer {
	res, err := s.tools.CallTool(s.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	s.ok(err)
	text := res.Content[0].(*mcp.TextContent).Text
	var body struct {
		Row   shownRow
		Error string
	}
	s.ok(json.Unmarshal([]byte(text), &body))
	if res.IsError {
		return answer{refused: body.Error == "invalid", text: text}
	}
	return answer{row: body.Row, text: text}
}

// names reports whether an answer is a refusal that names a column, or a member within it.
func (a answer) names(column string) bool {
	return a.refused && (strings.Contains(a.text, `\"`+column+`\"`) || strings.Contains(a.text, `\"`+column+`/`))
}

func (a answer) failure() string {
	if a.row != nil {
		return "with no error"
	}
	return a.text
}
