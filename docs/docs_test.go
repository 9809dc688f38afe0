// Package docs_test checks the manual against the code.
package docs_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func pages(t *testing.T) map[string]string {
	t.Helper()
	top, _ := filepath.Glob("../*.md")
	manual, _ := filepath.Glob("*.md")
	all := map[string]string{}
	for _, path := range append(top, manual...) {
		all[path] = read(t, path)
	}
	return all
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Each Go block is checked as part of testdata/service.go, which declares what the
// manual takes for granted, unless it is a whole file. A block need not use what it declares.
func TestTheGoInTheManualCompiles(t *testing.T) {
	c := newChecker(t)
	service, blocks := read(t, "testdata/service.go"), 0
	for path, text := range pages(t) {
		if path == "tutorial.md" { // whose files make one program, which a test of cmd/occ builds and runs
			continue
		}
		for _, at := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatchIndex(text, -1) {
			blocks++
			code := fmt.Sprintf("\n//line %s:%d\n%s", path, 1+strings.Count(text[:at[2]], "\n"), text[at[2]:at[3]])
			switch {
			case strings.HasPrefix(text[at[2]:], "func "):
				code = service + code
			case !strings.HasPrefix(text[at[2]:], "package "):
				code = service + "func _() {" + code + "}"
			}
			if _, err := c.check("service", code); err != nil {
				t.Error(err)
			}
		}
	}
	if blocks == 0 {
		t.Error("the manual has no Go")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	punctuation := regexp.MustCompile(`[^\w\s#-]`)
	for path, text := range pages(t) {
		text = regexp.MustCompile("(?s)```.*?```").ReplaceAllString(text, "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if link[2] != "" {
				slugs := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(read(t, target)), ""), " ", "-")
				if !strings.Contains(slugs, "#-"+link[2]+"\n") {
					t.Errorf("%s: %s has no heading %q", path, target, link[2])
				}
			}
		}
	}
}

// A checker type-checks source against the compiler's view of the real packages.
type checker struct {
	files    *token.FileSet
	compiled types.Importer
	store    *types.Package
}

func newChecker(t *testing.T) *checker {
	c := &checker{files: token.NewFileSet()}
	service, err := parser.ParseFile(c.files, "testdata/service.go", nil, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	list := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}"}
	for _, spec := range service.Imports {
		if path, _ := strconv.Unquote(spec.Path.Value); path != "store" {
			list = append(list, path)
		}
	}
	out, err := exec.CommandContext(t.Context(), "go", list...).Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = file
	}
	c.compiled = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	if c.store, err = c.check("store", read(t, "testdata/store.go")); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *checker) Import(path string) (*types.Package, error) {
	if path == "store" {
		return c.store, nil
	}
	return c.compiled.Import(path)
}

func (c *checker) check(name, source string) (*types.Package, error) {
	file, err := parser.ParseFile(c.files, name+".go", source, 0)
	if err != nil {
		return nil, err
	}
	var errs []error
	excused := regexp.MustCompile(`and not used|missing function body`)
	config := types.Config{Importer: c, Error: func(err error) {
		if !excused.MatchString(err.Error()) {
			errs = append(errs, err)
		}
	}}
	pkg, _ := config.Check(name, c.files, []*ast.File{file}, nil)
	return pkg, errors.Join(errs...)
}
