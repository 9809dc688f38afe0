package sqlscan

import (
	"slices"
	"strconv"
	"strings"
)

// A later migration drops a constraint by its name. Most are given none, so this file
// works out the name that the engine gives them.

// mysqlPrimaryKey is the name of every primary key on MySQL.
const mysqlPrimaryKey = "PRIMARY"

// addConstraint adds the primary key or unique constraint that a definition has. Its terms are
// as for addUnique.
func (t *Table) addConstraint(def, terms tokens, primary bool) {
	t.addUnique("", terms, primary)
	added := &t.indexes[len(t.indexes)-1]
	added.name = t.constraintName(def, added.terms, primary)
}

// constraintName returns the name by which a new constraint can be dropped, or "".
func (t *Table) constraintName(def tokens, terms []tokens, primary bool) string {
	switch {
	case t.Engine == SQLite, len(terms) == 0:
		return ""
	case t.Engine == MySQL && primary:
		return mysqlPrimaryKey
	}
	if name := t.givenName(def); name != "" {
		return name
	}
	if t.Engine == MySQL {
		return t.freeName(terms[0].at(0).Name, "_", 2)
	}
	if primary {
		return t.freeName(t.Name.Name+"_pkey", "", 1)
	}
	parts := []string{t.Name.Name}
	for _, term := range terms {
		parts = append(parts, term.at(0).Name)
	}
	return t.freeName(strings.Join(parts, "_")+"_key", "", 1)
}

// givenName returns the name in CONSTRAINT name UNIQUE, or in MySQL's UNIQUE KEY name (…), or "".
func (t *Table) givenName(def tokens) string {
	at := slices.IndexFunc(def, func(tok token) bool { return tok.is("PRIMARY", "UNIQUE") })
	if t.Engine == MySQL && t.isConstraint(def) {
		rest := def[at+1:]
		rest.eat("KEY", "INDEX")
		if !rest.at(0).is("(", "USING") {
			return rest.at(0).Name
		}
	}
	if def.at(at - 2).is("CONSTRAINT") {
		return def.at(at - 1).Name
	}
	return ""
}

// freeName returns name or, if an index has that, name with the first number that makes it new.
func (t *Table) freeName(name, separator string, firstNumber int) string {
	free := name
	for n := firstNumber; t.indexNamed(free) >= 0; n++ {
		free = name + separator + strconv.Itoa(n)
	}
	return free
}

func (t *Table) renameIndex(from, to string) {
	if i := t.indexNamed(from); i >= 0 {
		t.indexes[i].name = to
	}
}
