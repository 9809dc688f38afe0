package sqldb

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/occkit/occkit/dialects/internal/statement"
)

// outgoing returns the arguments to send with a statement, as the engine's [Values] want them. It
// remembers the statement, in case that fails.
func (c *conn) outgoing(query string, args []any) []any {
	c.history.last = statement.Query{SQL: query, Args: args}
	check := argumentCheck{conn: c, query: query, isOwnInsert: strings.Contains(query, "INSERT INTO occ_")}
	var copied []any // the caller's slice is left alone
	for i, arg := range args {
		switch arg.(type) {
		case nil, bool, int64: // every engine stores these as they are, or refuses them itself
			continue
		}
		named, isNamed := arg.(sql.NamedArg)
		if isNamed {
			arg = named.Value
		}
		replacement, replaced := check.replace(i+1, arg)
		if !replaced {
			continue
		}
		if isNamed {
			replacement = sql.Named(named.Name, replacement)
		}
		if copied == nil {
			copied = slices.Clone(args)
		}
		copied[i] = replacement
	}
	if copied == nil {
		return args
	}
	return copied
}

// An argumentCheck goes through the arguments of one statement.
type argumentCheck struct {
	conn  *conn
	query string
	// isOwnInsert says that it inserts into one of the occ_ tables, whose columns keep what they are given.
	isOwnInsert bool
	// uses is nil until an argument needs it. Few do.
	uses statement.Uses
}

// replace returns what to send for a parameter, if that is not its own argument.
func (k *argumentCheck) replace(parameter int, arg any) (_ any, replaced bool) {
	values := &k.conn.engine.Values
	if values.Argument != nil {
		arg, replaced = values.Argument(arg)
	}
	if _, refused := arg.(statement.Refused); refused {
		return arg, !k.onlyCompares(parameter)
	}
	if k.isOwnInsert || values.Ambiguous == nil || !values.Ambiguous(arg) {
		return arg, replaced
	}
	if reason := k.mismatch(parameter, arg); reason != "" {
		return statement.Refused{Reason: reason}, true
	}
	return arg, replaced
}

// mismatch says why a column that the parameter is stored in would change its argument, or returns "".
func (k *argumentCheck) mismatch(parameter int, arg any) string {
	for _, use := range k.usesOf(parameter) {
		if !use.Stored {
			continue
		}
		column, known := k.conn.tables.table(use.Table).Column(use.Column)
		if !known {
			continue
		}
		if reason := k.conn.engine.Values.Mismatch(column, arg); reason != "" {
			return reason
		}
	}
	return ""
}

// onlyCompares reports whether the statement is known not to store a parameter. A value that no
// column can hold may still be a good bound for a search.
func (k *argumentCheck) onlyCompares(parameter int) bool {
	uses := k.usesOf(parameter)
	return len(uses) > 0 && !slices.ContainsFunc(uses, func(a statement.Argument) bool { return a.Stored })
}

func (k *argumentCheck) usesOf(parameter int) statement.Arguments {
	if k.uses == nil {
		k.uses = k.conn.engine.Syntax.Uses(k.query)
	}
	return k.uses[parameter]
}
