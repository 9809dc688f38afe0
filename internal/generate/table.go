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
	model   string
	columns []column
	key     []column
	version column
	writes  []column
}

// A column is a column and its field in the model.
type column struct {
	sqlscan.Ident
	field field
}

func (t *table) sqlName() string {
	if t.Schema == "" && t.Entry.Engine != dburl.MySQL {
		return t.Def.Name.SQL
	}
	return t.Def.Qualify(t.Def.Name)
}

// ask forgets what is known of t, so that its one query asks sqlc for the rest.
func (t *table) ask(n int) { *t = table{Located: t.Located, model: fmt.Sprint("Unknown", n)} }

// guess takes the columns from the schema's text, and for the model the struct
// of the current code that looks most like it. It may leave t as it is.
func (t *table) guess(current *goPackage) {
	g := table{Located: t.Located}
	for _, c := range t.Def.Columns {
		g.columns = append(g.columns, column{Ident: c.Ident})
	}
	name, best := strings.ToLower(strings.ReplaceAll(t.Schema+t.Name, "_", "")), 0
	for _, model := range slices.Sorted(maps.Keys(current.structs)) {
		n, lower := 0, strings.ToLower(model)
		for n < min(len(name), len(lower)) && name[n] == lower[n] {
			n++
		}
		if added := len(g.columns) - len(current.structs[model]); n > best && n >= len(model)-1 && added >= -1 && added <= 1 {
			g.model, best = model, n
		}
	}
	if g.model != "" && g.selectList() == "*" && g.assignRoles() == nil {
		*t = g
	}
}

// notInteger matches the Go types that sqlc gives to columns that can be NULL or
// are not integers. Any other may be an override, which the library checks.
var notInteger = regexp.MustCompile(`^(\*|\[]|pgtype\.|sql\.|time\.|uuid\.|json\.|Null|float|(string|bool|any|interface\{})$)`)

// learn takes the model and the columns from what sqlc made of the get query.
func (t *table) learn(pkg *goPackage, get string) error {
	*t = table{Located: t.Located, model: strings.TrimPrefix(pkg.methods[get].result, "*")}
	fields := pkg.structs[t.model]
	_, list, _ := strings.Cut(pkg.sql[get], "\nSELECT ")
	list, _, complete := strings.Cut(list, " FROM "+t.sqlName()+"\n")
	names := strings.Split(list, ", ")
	switch {
	case strings.ContainsFunc(list+t.sqlName(), unicode.IsControl):
		return errors.New("a name in it holds a line break or another control character: rename it")
	case len(names) == 1 && complete:
		return fmt.Errorf("sqlc sees only the column %s in it, and occ needs a key and a version", list)
	case !complete || len(names) != len(fields) || strings.HasPrefix(t.model, get):
		return fmt.Errorf("sqlc gives it no model with one field for each column: keep the models in the package of the queries%s", t.hint())
	}
	for i, name := range names {
		_, name = sqlscan.ParseName(name)
		c, _ := t.Def.Column(name)
		if t.Entry.Engine == dburl.SQLite && name != strings.ToLower(name) {
			c.SQL = sqlscan.Quote(dburl.SQLite, name).SQL // sqlc kept its case, and matches no other
		}
		t.columns = append(t.columns, column{c.Ident, fields[i]})
	}
	if err := t.assignRoles(); err != nil {
		return err
	}
	if goType := t.version.field.Type; notInteger.MatchString(cmp.Or(pkg.underlying[goType], goType)) {
		return fmt.Errorf("%s is a %s in Go, and a version must be an integer that is NOT NULL: have occ add a column of another name, with --column", t.version.Name, goType)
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
	if def, _ := t.Def.Column(t.version.Name); def.Generated || slices.Contains(t.key, t.version) {
		return fmt.Errorf("%s cannot be the version, since it is generated or part of the key: choose another column", t.version.Name)
	}
	unwritten := slices.Concat(t.key, version, generated)
	for _, c := range t.columns {
		if def, _ := t.Def.Column(c.Name); !def.Generated && !slices.Contains(unwritten, c) {
			t.writes = append(t.writes, c)
		}
	}
	return nil
}

// hint names the columns that sqlc may have stumbled over, on a line of its own.
func (t *table) hint() string {
	var odd []string
	for _, c := range t.Def.Columns {
		if !plainName.MatchString(c.Name) || t.Entry.Engine == dburl.SQLite && c.SQL != c.Name {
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

// A query is one of a table's three queries.
type query struct {
	name   string
	text   string   // from the name comment on, with no semicolon
	params []column // in the order of the text
}

// queries returns the get, the update and the delete in Layout 1. The library
// edits them by line, so each parameter ends a line of its own.
func (t *table) queries() []query {
	all := t.selectList()
	start := func(verb, returns string) query {
		name := "Occ" + verb + t.model
		return query{name: name, text: "-- name: " + name + " " + returns}
	}
	bind := func(q *query, before string, c column, after string) {
		q.params = append(q.params, c)
		param := "?"
		if t.Entry.Engine == dburl.Postgres {
			param = fmt.Sprintf("$%d", len(q.params))
		}
		q.text += "\n" + before + c.SQL + " = " + param + after
	}
	where := func(q *query, columns ...column) {
		bind(q, "WHERE ", columns[0], "")
		for _, c := range columns[1:] {
			bind(q, "  AND ", c, "")
		}
	}
	guard := append(slices.Clone(t.key), t.version)

	get := start("Get", ":one")
	get.text += "\nSELECT " + all + " FROM " + t.sqlName()
	if t.key == nil {
		return []query{get}
	}
	where(&get, t.key...)

	update, returning := start("Update", ":one"), "\nRETURNING "+all
	if t.Entry.Engine == dburl.MySQL {
		update, returning = start("Update", ":exec"), ""
	}
	update.text += "\nUPDATE " + t.sqlName() + " SET"
	for _, c := range t.writes {
		bind(&update, "  ", c, ",")
	}
	update.text += "\n  " + t.version.SQL + " = " + t.version.SQL + " + 1"
	where(&update, guard...)
	update.text += returning

	del := start("Delete", ":exec")
	del.text += "\nDELETE FROM " + t.sqlName()
	where(&del, guard...)
	return []query{get, update, del}
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_$]*$`)

// selectList is *, unless sqlc would expand that to a name without its quotes.
func (t *table) selectList() string {
	var list []string
	odd := false
	for _, c := range t.columns {
		list, odd = append(list, c.SQL), odd || !plainName.MatchString(c.Name)
	}
	if odd {
		return strings.Join(list, ", ")
	}
	return "*"
}

// survived reports whether sqlc's constant is still q, line for line.
func (q query) survived(constant string) bool {
	pattern := strings.NewReplacer(`SELECT \* `, `SELECT .* `, "\nRETURNING \\*", "\nRETURNING .*").Replace(regexp.QuoteMeta(q.text))
	ok, _ := regexp.MatchString(`^`+pattern+`\n$`, constant) // it was quoted
	return ok
}
