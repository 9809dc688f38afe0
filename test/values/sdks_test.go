package values

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/occkit/occkit/occ/occmcp"
)

// The program in sdks/ hands the tools to the SDKs of OpenAI, Vercel, LangChain and Google, and
// calls them through each. No model is asked.
func TestThroughEachSDKACallChangesOnlyItsColumn(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("the SDKs are slow to install and to load: run scripts/test with CI=true")
	}
	const longID = 912345678901234567
	// The column of 64-bit integers, on one target for each engine.
	integers := map[string]string{"pgx": "a_bigint", "mysql": "a_bigint", "sqlite": "an_integer"}

	t.Parallel()
	for _, target := range targets {
		integer := integers[target.name]
		if integer == "" {
			continue
		}
		t.Run(target.name, func(t *testing.T) {
			s := newService(t, target)
			s.exec(fmt.Sprintf("INSERT INTO samples (id) VALUES (%d)", longID))

			// Half of the columns get a value and half stay NULL, since a slip could overwrite either.
			samples := newGenerator().samples(s.server.Engine)
			before := map[string]string{}
			var plain []string
			for i, column := range s.columns {
				if column.Writable && i%2 == 0 {
					s.set(longID, column.Name, samples[column.Name][0])
				}
				if !slices.Contains([]string{"a_text", integer, "version"}, column.Name) {
					before[column.Name] = s.stored(longID, column.Name)
				}
				if slices.Contains([]string{"a_text", integer, "a_boolean", "an_enum", "required_text", "typed_document"}, column.Name) {
					plain = append(plain, column.Name)
				}
			}

			// No tool that takes any document can be strict, so a second set has none.
			s.addTools("plain", plain)
			handler, err := occmcp.NewHandler(s.toolServer)
			s.ok(err)
			web := httptest.NewServer(handler)
			defer web.Close()

			node := exec.CommandContext(t.Context(), "node", "sdks/main.js", web.URL, fmt.Sprint(longID), integer, "samples", "plain")
			if out, err := node.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			for column, want := range before {
				if got := s.stored(longID, column); got != want {
					t.Errorf("%s went from %q to %q", column, want, got)
				}
			}
		})
	}
}
