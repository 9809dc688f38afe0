package sqlscan

import "strings"

// A starExpansion works out what a new column of a table does to the stars in a statement.
// It counts the columns that each query's result gains, from the innermost query outwards. In
//
//	WITH recent AS (SELECT * FROM orders) INSERT INTO archive (id, total) SELECT * FROM recent
//
// a new column of orders adds one to recent, and so one to the rows of the INSERT, which then fails.
type starExpansion struct {
	table          *Table
	gainByCTE      map[string]int // the columns that each WITH query gains, by its name in lower case
	gainBySubquery map[int]int    // and each subquery, by the offset of its opening bracket

	widensInsert    bool // the rows of an INSERT gain a column
	unbalancesUnion bool // the branches of a UNION or the like gain different numbers of columns
}

// expandStars follows a new column of t through s.
func (s Statement) expandStars(t *Table) starExpansion {
	e := starExpansion{table: t, gainByCTE: map[string]int{}, gainBySubquery: map[int]int{}}
	e.queryGain(s.tokens, "")
	return e
}

// queryGain returns how many columns a query gains. cteName is the name that a WITH gives it, or "".
func (e *starExpansion) queryGain(query tokens, cteName string) int {
	branches := query.branches()
	gain := e.branchGain(branches[0])
	if cteName != "" {
		// The later branches of a recursive query read it by this name.
		e.gainByCTE[strings.ToLower(cteName)] = gain
	}
	for _, branch := range branches[1:] {
		if e.branchGain(branch) != gain {
			e.unbalancesUnion = true
		}
	}
	return gain
}

// branchGain returns how many columns one branch of a query gains.
func (e *starExpansion) branchGain(branch tokens) int {
	lastSubqueryGain := e.visitSubqueries(branch)
	if e.insertGains(branch, lastSubqueryGain) {
		e.widensInsert = true
	}
	items, _ := branch.result()
	if len(items[0]) == 0 { // it has no select list outside brackets, as in (SELECT …)
		return lastSubqueryGain
	}
	return e.starGain(branch)
}

// visitSubqueries records the gain of whatever a branch has in brackets, and returns that of the last.
func (e *starExpansion) visitSubqueries(branch tokens) (lastGain int) {
	latestName := "" // the last name that could be that of a WITH query
	for i := 0; i < len(branch); i++ {
		if branch.at(i-1).is("WITH", "RECURSIVE", ",") {
			latestName = branch[i].Name
		}
		if !branch[i].is("(") {
			continue
		}
		cteName := ""
		if branch.at(i-1).is("AS", "MATERIALIZED") {
			cteName = latestName
		}
		end := branch.closingBracket(i)
		lastGain = e.queryGain(branch[i+1:end], cteName)
		e.gainBySubquery[branch[i].offset] = lastGain
		i = end
	}
	return lastGain
}

// insertGains reports whether a branch is an INSERT whose rows gain a column.
func (e *starExpansion) insertGains(branch tokens, lastSubqueryGain int) bool {
	write, _, _ := branch.cut("RETURNING")
	_, insert, found := write.cut("INSERT", "REPLACE")
	isFunctionCall := insert.at(0).is("(") // such as replace(name, 'a', 'b')
	if !found || isFunctionCall {
		return false
	}
	if e.starGain(insert) > 0 {
		return true
	}
	_, _, hasRowsOutsideBrackets := insert.cut("SELECT", "VALUES")
	return !hasRowsOutsideBrackets && lastSubqueryGain > 0
}

// starGain returns how many columns the stars in a branch's own result gain.
func (e *starExpansion) starGain(branch tokens) int {
	gain := 0
	items, sources := branch.result()
	for _, item := range items {
		if !item.last().is("*") {
			continue
		}
		isBareStar := len(item) == 1
		qualifier := item.at(len(item) - 3).Name // the o of o.*
		for _, s := range sources {
			if isBareStar || strings.EqualFold(qualifier, s.alias.Name) {
				gain += e.sourceGain(s)
			}
		}
	}
	return gain
}

// sourceGain returns how many columns a table, a WITH query or a subquery gains.
func (e *starExpansion) sourceGain(s source) int {
	if gain, isCTE := e.gainByCTE[strings.ToLower(s.name.Name)]; isCTE {
		return gain
	}
	if s.subquery != notSubquery {
		return e.gainBySubquery[s.subquery]
	}
	if e.table.isNamed(s.schema, s.name) {
		return 1
	}
	return 0
}
