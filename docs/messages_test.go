package docs_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// In a table of messages, each code span of the first column is part of a string in the source. Its "…" stands for a verb, such as %s.
func TestTheMessagesOnThePageOfErrorsAreInTheSource(t *testing.T) {
	source := stringsIn(t, "../occ", "../dialects", "../internal/catalog")
	_, section, _ := strings.Cut(read(t, "errors.md"), "\n## By message\n")
	section, _, _ = strings.Cut(section, "\n## ")

	rows := regexp.MustCompile("(?m)^\\| (`[^|]+)").FindAllStringSubmatch(section, -1)
	for _, row := range rows {
		for _, span := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(row[1], -1) {
			message := strings.TrimPrefix(span[1], "could not ") // which the logger puts before a warning
			pattern := strings.ReplaceAll(regexp.QuoteMeta(message), "…", `%\w`)
			if !regexp.MustCompile(pattern).MatchString(source) {
				t.Errorf("no message has %q", span[1])
			}
		}
	}
	if len(rows) == 0 {
		t.Error("the page has no messages")
	}
}

func TestThePageOfErrorsHasEveryKind(t *testing.T) {
	page := read(t, "errors.md")
	kinds := regexp.MustCompile(`(?m)^\t(Err\w+) = `).FindAllStringSubmatch(read(t, "../occ/errors.go"), -1)
	for _, kind := range kinds {
		if !strings.Contains(page, "\n| `"+kind[1]+"` |") {
			t.Errorf("%s has no row", kind[1])
		}
	}
	if len(kinds) == 0 {
		t.Error("package occ has no errors")
	}
}

// stringsIn returns the string literals of the Go under some directories, without their tests, each on a line.
func stringsIn(t *testing.T, dirs ...string) string {
	t.Helper()
	var all strings.Builder
	collect := func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value)
			all.WriteString(text + "\n")
		}
		return true
	}
	visit := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, collect)
		}
		return err
	}
	for _, dir := range dirs {
		if err := filepath.WalkDir(dir, visit); err != nil {
			t.Fatal(err)
		}
	}
	return all.String()
}
