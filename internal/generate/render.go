package generate

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/format"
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

	Names               TableNames
	Model, KeyType      string   // the Go types of a row and of its key
	Fields              []string // of the model, one for each of Columns
	KeyFields           []field  // of a composite key
	KeyOfRow            string   // Go for the key of a variable called row
	Get, Update, Delete string   // Go that calls sqlc's methods
	Pointer             bool     // those methods return a pointer to the model
	Returning           bool     // the update returns the row
}

// render returns the Go file of an entry.
func render(pkg *goPackage, tables []*table, names *fileNames) ([]byte, error) {
	imports := []string{strconv.Quote(Library + "/occ")}
	var views []typedTable
	for _, t := range tables {
		view, err := t.view(pkg, names.tables[t.String()])
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Table, err)
		}
		keyImports, err := t.keyImports(pkg)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Table, err)
		}
		views = append(views, view)
		imports = append(imports, keyImports...)
	}
	slices.Sort(imports)

	var out bytes.Buffer
	err := goFile.Execute(&out, map[string]any{
		"Marker":   project.Marker,
		"BuildTag": pkg.buildTag,
		"Package":  pkg.name,
		"Imports":  slices.Compact(imports),
		"Tables":   views,
		"Enums":    enumsOf(pkg, tables, names.taken),
		"Names":    names,
		// This is an option of the whole package, so any method shows it.
		"TakesDB": pkg.methods[tables[0].getQuery().name].takesDB,
	})
	if err != nil {
		return nil, err
	}
	return format.Source(out.Bytes())
}

// packageQualifier matches the uuid of a type such as uuid.UUID.
var packageQualifier = regexp.MustCompile(`(\w+)\.`)

// keyImports returns the imports that the types of t's key need, as lines of an import block.
func (t *table) keyImports(pkg *goPackage) ([]string, error) {
	var imports []string
	for _, c := range t.key {
		for _, match := range packageQualifier.FindAllStringSubmatch(c.field.Type, -1) {
			name := match[1]
			path := pkg.imports[name]
			switch {
			case path == "":
				return nil, fmt.Errorf("cannot tell which import has the key's type %s: give its override a package", c.field.Type)
			case strings.HasSuffix("/"+path, "/"+name):
				imports = append(imports, strconv.Quote(path))
			default:
				imports = append(imports, name+" "+strconv.Quote(path))
			}
		}
	}
	return imports, nil
}

// view returns what the template needs to write t's typed table.
func (t *table) view(pkg *goPackage, goNames TableNames) (typedTable, error) {
	get, update, del := t.getQuery(), t.updateQuery(), t.deleteQuery()
	v := typedTable{
		Name:      t.Def.Name.Name,
		Version:   t.version.Name,
		Columns:   names(t.columns),
		Key:       names(t.key),
		Writes:    names(t.writes),
		Triggers:  !t.NoTrigger,
		Model:     t.model,
		Names:     goNames,
		KeyType:   t.key[0].field.Type,
		KeyOfRow:  "row." + t.key[0].field.Name,
		Pointer:   strings.HasPrefix(pkg.methods[get.name].result, "*"),
		Returning: pkg.methods[update.name].result != "error",
	}
	if isQualified := t.sqlName() != t.Def.Name.SQL; isQualified {
		v.Schema = t.Def.Schema.Name
	}
	for _, c := range t.columns {
		v.Fields = append(v.Fields, c.field.Name)
	}

	// In the template, the get has a parameter called key, and the writes one called row.
	fromKey := func(column) string { return "key" }
	fromRow := func(c column) string { return "row." + c.field.Name }
	if len(t.key) > 1 {
		v.KeyType = goNames.Key
		fromKey = func(c column) string { return "key." + c.field.Name }
		var parts []string
		for _, c := range t.key {
			v.KeyFields = append(v.KeyFields, c.field)
			parts = append(parts, c.field.Name+": "+fromRow(c))
		}
		v.KeyOfRow = v.KeyType + "{" + strings.Join(parts, ", ") + "}"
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

// call returns the Go that calls a query's method, in whichever form sqlc gave
// it. argument returns the Go expression for the value of a column.
func (t *table) call(pkg *goPackage, q query, argument func(column) string) (string, error) {
	params, paramsStruct := pkg.queryParams(q.name)
	if err := t.checkMethod(pkg, q, params); err != nil {
		return "", err
	}

	var args []string
	for i, c := range q.params {
		arg := argument(c)
		if paramsStruct != "" {
			arg = "\n" + params[i].Name + ": " + arg
		}
		args = append(args, arg)
	}
	list := strings.Join(args, ", ")
	if paramsStruct != "" {
		list = paramsStruct + "{" + list + ",\n}"
	}
	if pkg.methods[q.name].takesDB {
		return fmt.Sprintf("New().%s(ctx, tx, %s)", q.name, list), nil
	}
	return fmt.Sprintf("New(tx).%s(ctx, %s)", q.name, list), nil
}

// queryParams returns the values that a query's method takes. If it takes them in a struct,
// paramsStruct is how a literal of that begins: GetOrderParams, or &GetOrderParams.
func (p *goPackage) queryParams(query string) (params []field, paramsStruct string) {
	params = p.methods[query].params
	structName := query + "Params"
	if len(params) != 1 || strings.TrimPrefix(params[0].Type, "*") != structName {
		return params, ""
	}
	return p.structs[structName], strings.Replace(params[0].Type, "*", "&", 1)
}

// checkMethod makes sure that sqlc has understood q, and that its method takes the types of the model's fields.
func (t *table) checkMethod(pkg *goPackage, q query, params []field) error {
	result := strings.TrimPrefix(pkg.methods[q.name].result, "*")
	hasUsualResult := result == t.model || result == "error"
	if !q.matches(pkg.sql[q.name]) || len(params) != len(q.params) || !hasUsualResult {
		return fmt.Errorf("sqlc did not keep %s as occ wrote it: try its newest release%s", q.name, t.oddColumnsHint())
	}
	for i, c := range q.params {
		if params[i].Type != c.field.Type {
			return fmt.Errorf("sqlc makes column %s a %s in %s but a %s in %s: give the column an override, so that they agree%s",
				c.Name, c.field.Type, t.model, params[i].Type, q.name, t.oddColumnsHint())
		}
	}
	return nil
}
