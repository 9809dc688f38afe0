package occ_test

import (
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestAServiceLinksOnlyWhatItUses(t *testing.T) {
	const own = `github.com/occkit/occkit/`
	for pkg, allowed := range map[string]string{
		"retry":             own + `retry`,
		"occ/driver":        own + `occ/driver`,
		"occ":               own + `(occ|occ/driver|occ/internal/\w+|retry)`,
		"dialects/postgres": own + `.*|github.com/jackc/.*|golang.org/x/.*`,
		"dialects/mysql":    own + `.*|github.com/go-sql-driver/.*|filippo.io/.*`,
		"dialects/sqlite":   own + `.*|modernc.org/.*|golang.org/x/.*|github.com/(dustin|google/uuid|mattn/go-isatty|ncruces|remyoudompheng).*`,
	} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", own+pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, dependency := range strings.Fields(string(out)) {
			if !regexp.MustCompile(`^(` + allowed + `)$`).MatchString(dependency) {
				t.Errorf("%s imports %s", pkg, dependency)
			}
		}
	}
}

// A package may import only those of the layers before its own.
func TestTheInternalPackagesImportOneWay(t *testing.T) {
	layerOf := map[string]int{}
	for n, layer := range []string{
		"retry driver dbformat govalue paging",
		"failure jsondoc",
		"apijson row poll",
		"tenancy number",
		"preview",
		"session",
		"lease auditlog",
		"validity",
		"commit queue locking",
		"review groupcommit revert",
		"idempotency contention",
		"turns claims action",
		"occ",
	} {
		for _, name := range strings.Fields(layer) {
			layerOf[name] = n + 1
		}
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{if not .Standard}}{{.Name}} {{join .Imports " "}}{{end}}`).Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		name, imports, _ := strings.Cut(strings.TrimSpace(line), " ")
		if layerOf[name] == 0 {
			t.Errorf("%s has no layer: give it one here, and on the architecture page", name)
		}
		for _, imported := range strings.Fields(imports) {
			if strings.HasPrefix(imported, "github.com/occkit/occkit/occ") && layerOf[path.Base(imported)] >= layerOf[name] {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}
