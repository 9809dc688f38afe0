package agents

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
)

func TestAClientThatIsGeneratedFromTheOpenAPIDocumentDoesTheWholeJob(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("set CI=true to generate and compile the client")
	}
	need(t, "node")
	document := filepath.Join(t.TempDir(), "openapi.json")
	download(t, "http://"+start(t)+"/openapi.json", document)
	runNode(t, "node_modules/.bin/validate-api", document)
	runNode(t, "node_modules/.bin/openapi-typescript", document, "--output", "openapi/generated.d.ts")
	runNode(t, compiler, "--project", "openapi")

	// The order after it has an id that JavaScript rounds to the same number.
	const id, nextID = "912345678901234567", "912345678901234568"
	dbtest.EachEngine(t, func(t *testing.T, s dbtest.Server) {
		t.Parallel()
		database := s.NewURL(t)
		service := "http://" + start(t, "--db", database)
		dbtest.Exec(t, dbtest.Open(t, database),
			"INSERT INTO example_orders (id, tenant_id, total_cents) VALUES ("+id+", 'globex', 30000), ("+nextID+", 'globex', 1)",
			"INSERT INTO example_customers (id, tenant_id, email, credit_cents) VALUES ("+id+", 'globex', 'dan@example.com', 1000)",
			"INSERT INTO example_tickets (id, tenant_id, customer_id) VALUES ("+id+", 'globex', "+id+")")
		runJob(t, service, "ann@globex", "dist/openapi/job.js", service, id)
	})
}

func download(t *testing.T, url, file string) {
	t.Helper()
	r, err := http.NewRequestWithContext(within(t, time.Minute), http.MethodGet, url, nil)
	must(t, err)
	res, err := http.DefaultClient.Do(r)
	must(t, err)
	defer func() { _ = res.Body.Close() }()
	body, err := io.ReadAll(res.Body)
	must(t, err)
	must(t, os.WriteFile(file, body, 0o600))
}

func runNode(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(within(t, 5*time.Minute), "node", args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
}
