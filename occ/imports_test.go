package occ_test

import (
	"os/exec"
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
