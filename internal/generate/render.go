package generate

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/format"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/occkit/occkit/internal/project"
)

// Library is the module that generated code imports.
const Library = "github.com/occkit/occkit"

//go:embed tables.go.tmpl
var templateText string

var goFile = template.Must(template.New("").Funcs(template.FuncMap{
	"list": func(names []string) string { return fmt.Sprintf("%#v", append([]string{}, names...)) },
}).Parse(templateText))

// A typedTable is the template's view of a table.
type typedTable struct {
	Schema, Name, Version string
	Columns, Key, Writes  []string
	Triggers              bool

	Model, Type, KeyType string
	KeyFields            []field // of a composite key
	Get, Update, Delete  string  // calls of sqlc's methods
	Pointer, Returning   bool
}

var qualifier = regexp.MustCompile(`(\w+)\.`)

// render returns the Go file of an entry. taken holds the names that its package
// declares elsewhere.
func render(pkg *goPackage, tables []*table, taken map[string]bool) ([]byte, error) {
	imports := map[string]bool{strconv.Quote(Library + "/occ"): true}
	var views []typedTable
	for _, t := range tables {
		view, err := t.view(pkg, taken)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Table, err)
		}
		views = append(views, view)
		for _, c := range t.key {
			for _, m := range qualifier.FindAllStringSubmatch(c.field.Type, -1) {
				name, path := m[1], pkg.imports[m[1]]
				switch {
				case path == "":
					return nil, fmt.Errorf("table %s: cannot tell which import has the key's type %s: give its override a package", t.Table, c.field.Type)
				case strings.HasSuffix("/"+path, "/"+name):
					imports[strconv.Quote(path)] = true
				default:
					imports[name+" "+strconv.Quote(path)] = true
				}
			}
		}
	}
	var out bytes.Buffer
	err := goFile.Execute(&out, map[string]any{
		"Marker": project.Marker, "BuildTag": pkg.buildTag, "Package": pkg.name,
		"Imports": slices.Sorted(maps.Keys(imports)), "Tables": views,
	})
	if err != nil {
		return nil, err
	}
	return format.Source(out.Bytes())
}

func (t *table) view(pkg *goPackage, taken map[string]bool) (typedTable, error) {
	// A table order_keys has a model OrderKey already.
	free := func(name string) string {
		if taken[name] {
			return "Occ" + name
		}
		return name
	}
	queries := t.queries()
	get, update, del := queries[0], queries[1], queries[2]
	v := typedTable{
		Name: t.Def.Name.Name, Version: t.version.Name, Triggers: !t.NoTrigger,
		Columns: names(t.columns), Key: names(t.key), Writes: names(t.writes),
		Model: t.model, Type: free(t.model + "Table"), KeyType: t.key[0].field.Type,
		Pointer:   strings.HasPrefix(pkg.methods[get.name].result, "*"),
		Returning: pkg.methods[update.name].result != "error",
	}
	if t.sqlName() != t.Def.Name.SQL {
		v.Schema = t.Def.Schema.Name
	}
	if name := "New" + t.model + "Table"; taken[name] {
		return v, fmt.Errorf("package %s declares %s already: rename yours", pkg.name, name)
	}
	fromKey := func(column) string { return "key" }
	fromRow := func(c column) string { return "row." + c.field.Name }
	if len(t.key) > 1 {
		v.KeyType = free(t.model + "Key")
		fromKey = func(c column) string { return "key." + c.field.Name }
		for _, c := range t.key {
			v.KeyFields = append(v.KeyFields, c.field)
		}
	}
	var err error
	if v.Get, err = t.call(pkg, get, fromKey); err != nil {
		return v, err
	}
	if v.Update, err = t.call(pkg, update, fromRow); err != nil {
		return v, err
	}
	v.Delete, err = t.call(pkg, del, fromRow)
	return v, err
}

// call returns the Go that calls a query's method, in whichever form sqlc gave it.
func (t *table) call(pkg *goPackage, q query, value func(column) string) (string, error) {
	m := pkg.methods[q.name]
	params, wrapper := m.params, ""
	if len(params) == 1 && strings.TrimPrefix(params[0].Type, "*") == q.name+"Params" {
		params, wrapper = pkg.structs[q.name+"Params"], strings.Replace(params[0].Type, "*", "&", 1)
	}
	result := strings.TrimPrefix(m.result, "*")
	if !q.survived(pkg.sql[q.name]) || len(params) != len(q.params) || result != t.model && result != "error" {
		return "", fmt.Errorf("sqlc did not keep %s as occ wrote it: try its newest release%s", q.name, t.hint())
	}
	var args []string
	for i, c := range q.params {
		if params[i].Type != c.field.Type {
			return "", fmt.Errorf("sqlc makes column %s a %s in %s but a %s in %s: give the column an override, so that they agree%s",
				c.Name, c.field.Type, t.model, params[i].Type, q.name, t.hint())
		}
		if args = append(args, value(c)); wrapper != "" {
			args[i] = "\n" + params[i].Name + ": " + args[i]
		}
	}
	list := strings.Join(args, ", ")
	if wrapper != "" {
		list = wrapper + "{" + list + ",\n}"
	}
	if m.takesDB {
		return fmt.Sprintf("New().%s(ctx, tx, %s)", q.name, list), nil
	}
	return fmt.Sprintf("New(tx).%s(ctx, %s)", q.name, list), nil
}
