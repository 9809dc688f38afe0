package generate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// A table is an adopted table as sqlc sees it.
type table struct {
	project.Located
	model   string   // the name of the struct for its rows
	columns []column // in the order of that struct's fields
	key     []column // nil while the columns are unknown
	version column
	writes  []column // those that an update sets: all but the key, the version and generated columns
}

// A column is a column and its field in the model.
type column struct {
	sqlscan.Ident
	field field
}

// sqlName returns the table's name as the queries spell it.
func (t *table) sqlName() string {
	if t.Schema == "" && t.Entry.Engine != dburl.MySQL {
		return t.Def.Name.SQL
	}
	return t.Def.Qualify(t.Def.Name)
}

// reset forgets all that was guessed or learned about t. Its only query is then a SELECT *, whose
// Go will show the model and the columns. n keeps that query's name apart from other tables'.
func (t *table) reset(n int) {
	*t = table{Located: t.Located, model: fmt.Sprint("Unknown", n)}
}

// guess takes the columns from the schema's text, and the model from the
// package as it is now. It leaves t as it is if it has no usable guess.
func (t *table) guess(current *goPackage) {
	guessed := table{Located: t.Located, model: t.likeliestModel(current)}
	for _, c := range t.Def.Columns {
		guessed.columns = append(guessed.columns, column{Ident: c.Ident})
	}
	if guessed.model == "" || guessed.selectList() != "*" {
		return
	}
	if err := guessed.assignRoles(); err != nil {
		return // learn will report it, if it is so in sqlc's view too
	}
	*t = guessed
}

// likeliestModel returns the struct that looks most like t's model, or "".
func (t *table) likeliestModel(current *goPackage) string {
	tableName := strings.ToLower(strings.ReplaceAll(t.Schema+t.Name, "_", ""))
	best, bestShared := "", 0
	for _, model := range slices.Sorted(maps.Keys(current.structs)) {
		shared := commonPrefixLength(tableName, strings.ToLower(model))
		// A singular may end in another letter than its plural: Category and categories.
		similarName := shared >= len(model)-1
		// The table may have gained or lost a column since the code was generated.
		gained := len(t.Def.Columns) - len(current.structs[model])
		similarWidth := -1 <= gained && gained <= 1
		if similarName && similarWidth && shared > bestShared {
			best, bestShared = model, shared
		}
	}
	return best
}

func commonPrefixLength(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// notInteger matches the Go types that sqlc gives to columns that can be NULL or
// are not integers. Any other may be an override, which the library checks.
var notInteger = regexp.MustCompile(`^(\*|\[]|pgtype\.|sql\.|time\.|uuid\.|json\.|Null|float|(string|bool|any|interface\{})$)`)

// learn takes the model and the columns from what sqlc made of the query called get.
func (t *table) learn(pkg *goPackage, get string) error {
	*t = table{Located: t.Located, model: strings.TrimPrefix(pkg.methods[get].result, "*")}
	if err := t.learnColumns(pkg, get); err != nil {
		return err
	}
	if err := t.assignRoles(); err != nil {
		return err
	}
	goType := t.version.field.Type
	if notInteger.MatchString(cmp.Or(pkg.underlying[goType], goType)) {
		return fmt.Errorf("%s is a %s in Go, and a version must be an integer that is NOT NULL: have occ add a column of another name, with --column", t.version.Name, goType)
	}
	return nil
}

// learnColumns pairs the model's fields with the columns that sqlc has put in place of the get query's star.
func (t *table) learnColumns(pkg *goPackage, get string) error {
	_, afterSelect, _ := strings.Cut(pkg.sql[get], "\nSELECT ")
	list, _, foundList := strings.Cut(afterSelect, " FROM "+t.sqlName()+"\n")
	selected := strings.Split(list, ", ")
	fields := pkg.structs[t.model]
	returnsOwnRowType := strings.HasPrefix(t.model, get) // such as OccGetOrderRow
	switch {
	case strings.ContainsFunc(list+t.sqlName(), unicode.IsControl):
		return errors.New("a name in it holds a line break or another control character: rename it")
	case foundList && len(selected) == 1:
		return fmt.Errorf("sqlc sees only the column %s in it, and occ needs a key and a version", list)
	case !foundList || len(selected) != len(fields) || returnsOwnRowType:
		return fmt.Errorf("sqlc gives it no model with one field for each column: keep the models in the package of the queries%s", t.oddColumnsHint())
	}

	for i, spelled := range selected {
		_, name := sqlscan.ParseName(spelled)
		c, _ := t.Def.Column(name)
		if t.Entry.Engine == dburl.SQLite && name != strings.ToLower(name) {
			// sqlc has kept the name's letter case, and will match it only in quotes.
			c.SQL = sqlscan.Quote(dburl.SQLite, name).SQL
		}
		t.columns = append(t.columns, column{Ident: c.Ident, field: fields[i]})
	}
	return nil
}

// assignRoles sorts the columns into key, version and those that an update writes.
func (t *table) assignRoles() (err error) {
	if t.key, err = t.pick("key", t.Key...); err != nil {
		return err
	}
	version, err := t.pick("version column", t.Column)
	if err != nil {
		return err
	}
	generated, err := t.pick("generated column", t.Generated...)
	if err != nil {
		return err
	}
	t.version = version[0]
	if t.isGeneratedInSchema(t.version) || slices.Contains(t.key, t.version) {
		return fmt.Errorf("%s cannot be the version, since it is generated or part of the key: choose another column", t.version.Name)
	}
	unwritten := slices.Concat(t.key, version, generated)
	for _, c := range t.columns {
		if !t.isGeneratedInSchema(c) && !slices.Contains(unwritten, c) {
			t.writes = append(t.writes, c)
		}
	}
	return nil
}

func (t *table) isGeneratedInSchema(c column) bool {
	def, _ := t.Def.Column(c.Name)
	return def.Generated
}

// oddColumnsHint returns a line to append to an error, with the columns whose
// names sqlc may have stumbled over. It returns "" if there are none.
func (t *table) oddColumnsHint() string {
	var odd []string
	for _, c := range t.Def.Columns {
		quotedOnSQLite := t.Entry.Engine == dburl.SQLite && c.SQL != c.Name
		if quotedOnSQLite || !plainName.MatchString(c.Name) {
			odd = append(odd, c.SQL)
		}
	}
	if odd == nil {
		return ""
	}
	hint := fmt.Sprintf("\nsqlc may misread these columns of %s: %s. It needs names with no comma, quote or question mark.", t.Table, strings.Join(odd, ", "))
	if t.Entry.Engine == dburl.SQLite {
		hint += " On SQLite it needs them in ASCII, with no backticks or brackets, and with no quotes after ADD COLUMN."
	}
	return hint
}

// pick returns the columns that occ.yaml names for a role, such as "key". The role is for errors.
func (t *table) pick(role string, wanted ...string) (picked []column, _ error) {
	for _, name := range wanted {
		def, _ := t.Def.Column(name)
		i := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == def.Name })
		switch {
		case i < 0:
			return nil, fmt.Errorf("it has no column %q for its %s; its columns are %s", name, role, strings.Join(names(t.columns), ", "))
		case slices.Contains(picked, t.columns[i]):
			return nil, fmt.Errorf("column %q is named twice for its %s", name, role)
		}
		picked = append(picked, t.columns[i])
	}
	return picked, nil
}

func names(columns []column) (all []string) {
	for _, c := range columns {
		all = append(all, c.Name)
	}
	return all
}
