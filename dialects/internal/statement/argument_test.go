package statement

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachArgumentIsPairedWithItsColumn(t *testing.T) {
	numbered, plain := &Syntax{Numbered: true}, &Syntax{Backslashes: true}
	for _, c := range []struct {
		syntax      *Syntax
		query, want string // a stored argument is marked with "="
	}{
		{numbered, `UPDATE s.t SET a = $1, "B" = coalesce($2, b), c = c + $3 WHERE id = $4 AND version = $5`, "t.a= t.B= t.c= t.id t.version"},
		{numbered, `INSERT INTO t (a, b, c) VALUES ($2, f(1, $1), ARRAY[$3, $4]) RETURNING id`, "t.a= t.b= t.c= t.c="},
		{numbered, `INSERT INTO t (a, b, c) VALUES (ARRAY[$1, $2], $3, $4)`, "t.a= t.a= t.b= t.c="},
		{numbered, `INSERT INTO t (a, b) VALUES ($1, $2), ($3, $4)`, "t.a= t.b= t.a= t.b="},
		{numbered, `INSERT INTO t (a, b) SELECT $1, $2 FROM u WHERE c = $3`, "t.a= t.b= t.c"},
		{numbered, `INSERT INTO t (a, b) VALUES ((SELECT x FROM u WHERE y = 1), $1)`, "t.b="},
		{numbered, `INSERT INTO t (a, b) VALUES (extract(year FROM now()), $1)`, "t.b="},
		{numbered, `INSERT INTO t (a) VALUES ($1) ON CONFLICT (a) DO UPDATE SET b = $2`, "t.a= t.b="},
		{numbered, `WITH w AS (UPDATE t SET a = $1 WHERE id = $2) INSERT INTO log (m) SELECT $3 FROM w`, "t.a= t.id log.m="},
		{numbered, `SELECT a FROM t WHERE k = $1 AND n > $2 FOR UPDATE`, "t.k t."},
		{plain, "INSERT INTO t VALUES (?, ?)", "t.= t.="},
		{plain, "INSERT INTO t SET `a` = ?, b = REPLACE(?, 'x', 'y') ON DUPLICATE KEY UPDATE c = ?", "t.a= t.b= t.c="},
		{plain, "UPDATE t SET a = ? -- , b = ?\nWHERE c = '?' OR d = ?", "t.a= t.d"},
		{plain, "INSERT INTO t (", ""},
		{plain, "UPDATE", ""},
	} {
		var got []string
		for _, a := range c.syntax.Arguments(Query{c.query, make([]any, 5)}) {
			got = append(got, fmt.Sprint(a.Table, ".", a.Column, map[bool]string{true: "="}[a.Stored]))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s:\n got %q\nwant %q", c.query, got, c.want)
		}
	}
}
