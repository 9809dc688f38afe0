package generate

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/occkit/occkit/internal/project"
)

// TableNames are the Go names of a table: its model's, and those that occ declares.
type TableNames struct {
	Model       string // Order
	Constructor string // NewOrderTable
	Table       string // OrderTable
	Key         string // OrderKey, or empty if the key is one column
	Config      string // OrderConfig
	Rule        string // OrderRule
	Change      string // OrderChange
	Columns     string // OrderColumns
	Insert      string // OrderInsert
	Spec        string // occOrderSpec
}

// fileNames are all the names in one file of typed tables.
type fileNames struct {
	Query, ClaimQuery string // the adapters of sqlc's methods
	Params            string // a type parameter, which must not hide a model

	tables map[string]TableNames // by the table's name in occ.yaml
	taken  namespace
}

// A namespace holds the names that a package declares. A method is there as Type.Method.
type namespace map[string]bool

// namespaceOf returns what the files in dir declare in a package. That includes its tests, and files
// under any build tag, since each may be compiled with ours.
func namespaceOf(packageName string, files project.Output, dir string) namespace {
	taken := namespace{}
	for path, src := range files {
		if filepath.Dir(path) != dir || !strings.HasSuffix(path, ".go") {
			continue
		}
		file := newGoPackage()
		file.addFile(path, src)
		if file.name == packageName {
			maps.Copy(taken, file.declared)
		}
	}
	return taken
}

// reserve takes a name, with the prefix Occ if the package has that name already.
// For example, OrderKey may be the model of a table called order_keys.
func (n namespace) reserve(name string) string {
	for n[name] {
		name = "Occ" + name
	}
	n[name] = true
	return name
}

// chooseNames names all that the file declares. Names can clash among tables too: NewOrderTable is
// the constructor for orders, and would be the type for new_orders. So the names that
// most code uses are chosen first, for all tables.
func chooseNames(packageName string, tables []*table, taken namespace) (*fileNames, error) {
	all := make([]TableNames, len(tables))
	for i, t := range tables {
		constructor := "New" + t.model + "Table"
		if taken[constructor] {
			return nil, fmt.Errorf("table %s: package %s declares %s already: rename yours", t.Table, packageName, constructor)
		}
		all[i].Model = t.model
		all[i].Constructor = taken.reserve(constructor)
		all[i].Spec = taken.reserve("occ" + t.model + "Spec")
	}
	for i, t := range tables {
		all[i].Table = taken.reserve(t.model + "Table")
		if len(t.key) > 1 {
			all[i].Key = taken.reserve(t.model + "Key")
		}
	}

	file := &fileNames{tables: map[string]TableNames{}, taken: taken}
	for i, t := range tables {
		all[i].Config = taken.reserve(t.model + "Config")
		all[i].Rule = taken.reserve(t.model + "Rule")
		all[i].Change = taken.reserve(t.model + "Change")
		all[i].Columns = taken.reserve(t.model + "Columns")
		all[i].Insert = taken.reserve(t.model + "Insert")
		file.tables[t.String()] = all[i]
	}
	file.Query = taken.reserve("Query")
	file.ClaimQuery = taken.reserve("ClaimQuery")
	file.Params = taken.reserve("Params")
	return file, nil
}
