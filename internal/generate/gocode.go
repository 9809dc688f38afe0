package generate

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A goPackage is what we need to know of the Go that sqlc wrote. Names and types
// are read from it, since sqlc's options can change any of them.
type goPackage struct {
	name       string
	buildTag   string
	release    string // of sqlc
	declared   map[string]bool
	underlying map[string]string // of the other types, such as enums
	structs    map[string][]field
	methods    map[string]method // of Queries
	sql        map[string]string // by query name
	imports    map[string]string // paths, by the name that the code uses
}

type field struct{ Name, Type string }

type method struct {
	takesDB bool
	params  []field // after the context and the DBTX
	result  string  // the first
}

var (
	queryName    = regexp.MustCompile(`^-- name: (\S+)`)
	header       = regexp.MustCompile(`(?m)^// versions:\s+// +sqlc (v[\w.+-]+)`)
	majorVersion = regexp.MustCompile(`[/.]v\d+$`)
)

// parseGo reads the Go files that are directly in dir.
func parseGo(files map[string][]byte, dir string) *goPackage {
	p := &goPackage{
		declared: map[string]bool{}, underlying: map[string]string{}, structs: map[string][]field{}, methods: map[string]method{},
		sql: map[string]string{}, imports: map[string]string{},
	}
	for name, src := range files {
		if filepath.Dir(name) != dir || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, src, parser.SkipObjectResolution)
		if err != nil {
			continue // the compiler will say so
		}
		p.name = file.Name.Name
		if line, _, _ := strings.Cut(string(src), "\n"); strings.HasPrefix(line, "//go:build ") {
			p.buildTag = line
		}
		// A file whose queries are gone keeps the header of the release that wrote it.
		if m := header.FindSubmatch(src); m != nil && bytes.Contains(src, []byte("type DBTX interface")) {
			p.release = string(m[1])
		}
		ast.Inspect(file, p.visit)
	}
	return p
}

func (p *goPackage) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.File, *ast.GenDecl:
		return true
	case *ast.ImportSpec:
		importPath := constant(n.Path)
		name := strings.TrimSuffix(strings.TrimPrefix(path.Base(majorVersion.ReplaceAllString(importPath, "")), "go-"), "-go")
		if n.Name != nil {
			name = n.Name.Name
		}
		p.imports[name] = importPath
	case *ast.TypeSpec:
		p.declared[n.Name.Name] = true
		if s, ok := n.Type.(*ast.StructType); ok {
			p.structs[n.Name.Name] = fields(s.Fields)
		} else {
			p.underlying[n.Name.Name] = types.ExprString(n.Type)
		}
	case *ast.ValueSpec:
		p.declared[n.Names[0].Name] = true
		for _, value := range n.Values {
			if m := queryName.FindStringSubmatch(constant(value)); m != nil {
				p.sql[m[1]] = constant(value)
			}
		}
	case *ast.FuncDecl:
		params, results := fields(n.Type.Params), fields(n.Type.Results)
		if n.Recv == nil {
			p.declared[n.Name.Name] = true
		} else if fields(n.Recv)[0].Type == "*Queries" && len(params) > 0 && len(results) > 0 {
			m := method{params: params[1:], result: results[0].Type}
			if len(m.params) > 0 && m.params[0].Type == "DBTX" {
				m.takesDB, m.params = true, m.params[1:]
			}
			p.methods[n.Name.Name] = m
		}
	}
	return false
}

func fields(list *ast.FieldList) (all []field) {
	if list == nil {
		return nil
	}
	for _, f := range list.List {
		if len(f.Names) == 0 {
			all = append(all, field{Type: types.ExprString(f.Type)})
		}
		for _, name := range f.Names {
			all = append(all, field{name.Name, types.ExprString(f.Type)})
		}
	}
	return all
}

// constant returns the value of string literals joined by +.
func constant(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.BinaryExpr:
		return constant(e.X) + constant(e.Y)
	case *ast.BasicLit:
		s, _ := strconv.Unquote(e.Value) // empty for a number
		return s
	}
	return ""
}
