package statement

import (
	"context"
	sqldriver "database/sql/driver"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// A Watcher fills in a [driver.Insertion] from the statements that the user's code sends. A nil
// Watcher leaves them as they are. It is not safe for concurrent use.
type Watcher struct {
	Syntax    *Syntax
	Insertion *driver.Insertion
	// Query runs a statement on the code's connection, and returns its rows as text.
	Query func(ctx context.Context, query string, args ...any) ([][]string, error)
	// SetSavepoint sets a savepoint there.
	SetSavepoint func(ctx context.Context, name string) error

	started bool
}

// A Method is the way in which a statement is sent, which decides what can be seen of its result.
type Method int

// The methods.
const (
	Unseen   Method = iota // in a batch, or for rows that the user's code reads one by one
	Exec                   // for a number of rows
	QueryRow               // for one row
)

// A Watched is a statement to send in place of the user's.
type Watched struct {
	Query
	// AddedReturning reports that an Exec now returns the key. It must be sent as a query.
	AddedReturning bool

	// insertion is nil if the result is of no interest.
	insertion *driver.Insertion
	key       []keySource
	keyGiven  bool
}

// WantsResult reports whether Report must be called once the statement has succeeded.
func (s *Watched) WantsResult() bool { return s.insertion != nil }

// A Result is what the driver says of a statement.
type Result struct {
	Rows int64
	// First holds the values of the first row that the statement returned, if any.
	First []any
	// LastInsertID is the key that MySQL or SQLite has generated, or 0.
	LastInsertID int64
}

// Report notes the result of the statement.
func (s *Watched) Report(r Result) {
	s.insertion.Rows += int(r.Rows)
	if r.Rows != 1 || s.key == nil {
		return
	}
	key := make([]any, len(s.key))
	for i, source := range s.key {
		key[i] = source(r)
	}
	s.insertion.NewKey = key
	s.insertion.KeyGiven = s.keyGiven
}

// A keySource gives one column of the new row's key, once the result is there.
type keySource func(Result) any

// Watch is called before each of the user's statements, and returns what to send instead.
func (w *Watcher) Watch(ctx context.Context, q Query, method Method) (Watched, error) {
	watched := Watched{Query: q}
	if w == nil {
		return watched, nil
	}
	script := w.Syntax.script(q.SQL)
	inserts, err := w.intoTable(ctx, script.inserts)
	if err != nil {
		return watched, err
	}
	byPosition := script.parameters == len(q.Args) // else some go by name, or the driver will refuse them
	upserts := slices.ContainsFunc(inserts, (*insert).isUpsert)
	switch {
	case upserts && !byPosition: // it has to be sent as it is, and so proves nothing
	case len(inserts) == 1 && inserts[0].alone && byPosition:
		watched = w.watchInsert(q, script, inserts[0], method)
	default:
		watched.Query = w.Syntax.plainInserts(q, script, inserts, "")
		for _, in := range inserts {
			w.Insertion.Rows += in.rows
		}
	}
	showsKey := watched.key != nil
	return watched, w.begin(ctx, showsKey)
}

// Copy is called before rows are copied into a table, by its name with or without a schema. It
// reports whether that is the watched table, whose rows the caller must then count.
func (w *Watcher) Copy(ctx context.Context, name []string) (watched bool, _ error) {
	if w == nil || len(name) == 0 {
		return false, nil
	}
	if err := w.begin(ctx, false); err != nil {
		return false, err
	}
	schema := ""
	if len(name) > 1 {
		schema = name[len(name)-2]
	}
	return w.isTable(ctx, schema, name[len(name)-1])
}

// begin sets the insertion's savepoint, if this is the first statement and it does not show
// the new row's key. occ will then undo the insert, to check that the key was free.
func (w *Watcher) begin(ctx context.Context, showsKey bool) error {
	first := !w.started
	w.started = true
	if !first || showsKey || w.Insertion.Savepoint == "" {
		return nil
	}
	err := w.SetSavepoint(ctx, w.Insertion.Savepoint)
	w.Insertion.SavepointSet = err == nil
	return err
}

// intoTable returns the inserts that go into the watched table.
func (w *Watcher) intoTable(ctx context.Context, inserts []insert) (own []*insert, _ error) {
	for i := range inserts {
		in := &inserts[i]
		schema := ""
		if in.schema != nil {
			schema = w.Syntax.identifier(*in.schema)
		}
		is, err := w.isTable(ctx, schema, w.Syntax.identifier(in.table))
		if err != nil {
			return nil, err
		}
		if is {
			own = append(own, in)
		}
	}
	return own, nil
}

// isTable reports whether a name in a statement is that of the watched table. Its schema may be empty.
func (w *Watcher) isTable(ctx context.Context, schema, name string) (bool, error) {
	x, table := w.Syntax, w.Insertion
	if !x.sameName(name, table.Name) {
		return false, nil
	}
	bothOrNeither := (schema == "") == (table.Schema == "")
	if bothOrNeither {
		return x.sameName(schema, table.Schema), nil
	}
	if table.DefaultSchema == "" {
		rows, err := w.Query(ctx, x.FindSchema, table.Name)
		if err != nil || len(rows) == 0 {
			return false, err
		}
		table.DefaultSchema = rows[0][0]
	}
	theOneNamed := schema + table.Schema
	return x.sameName(theOneNamed, table.DefaultSchema), nil
}

// watchInsert is Watch for a text that is one insert into the table, and nothing else.
func (w *Watcher) watchInsert(q Query, script *script, in *insert, method Method) Watched {
	x := w.Syntax
	watched := Watched{insertion: w.Insertion, key: w.keySources(in, q.Args, method)}
	watched.keyGiven = w.givesKey(in, q.Args)

	// PostgreSQL tells a generated key only to a statement that asks for it.
	var returning string
	returnsNothing := method == Exec && in.returning == nil
	if watched.key == nil && x.postgres() && returnsNothing {
		returning, watched.key = w.returningKey()
		watched.AddedReturning = true
	}
	watched.Query = x.plainInserts(q, script, []*insert{in}, returning)

	resultIsSeen := returnsNothing || method == QueryRow && in.returning != nil
	if !resultIsSeen {
		watched.Report(Result{Rows: int64(in.rows)})
		watched.insertion = nil
	}
	return watched
}

// returningKey returns a RETURNING clause for the key, and the sources that read it.
func (w *Watcher) returningKey() (clause string, sources []keySource) {
	var columns []string
	for i, column := range w.Insertion.Key {
		columns = append(columns, w.Syntax.Quote(column)+w.Syntax.AsText)
		sources = append(sources, returned(i))
	}
	return "\nRETURNING " + strings.Join(columns, ", "), sources
}

// keySources says where each column of the new row's key will show. It returns nil if one will not.
func (w *Watcher) keySources(in *insert, args []any, method Method) (sources []keySource) {
	for _, column := range w.Insertion.Key {
		source := w.keySource(in, column, args, method)
		if source == nil {
			return nil
		}
		sources = append(sources, source)
	}
	return sources
}

func (w *Watcher) keySource(in *insert, column string, args []any, method Method) keySource {
	x := w.Syntax
	if place := x.placeInReturning(in, column); place >= 0 && method == QueryRow {
		return returned(place)
	}
	if in.columns == nil {
		return nil
	}
	hasLastInsertID := !x.postgres() && method == Exec && in.returning == nil
	generates := w.Insertion.Serial && hasLastInsertID
	if x.placeInColumns(in, column) < 0 && generates {
		return func(r Result) any { return r.LastInsertID }
	}
	given, ok := x.givenValue(in, column, args)
	if !ok {
		return nil
	}
	return func(r Result) any {
		if generates && r.LastInsertID != 0 && asksForKey(given) {
			return r.LastInsertID
		}
		return given
	}
}

// givesKey reports whether an insert supplies every column of the key, and leaves none to the engine.
func (w *Watcher) givesKey(in *insert, args []any) bool {
	zeroGenerates := w.Insertion.Serial && w.Syntax.mysql()
	for _, column := range w.Insertion.Key {
		given, ok := w.Syntax.givenValue(in, column, args)
		if !ok {
			return false
		}
		// This unwraps pointers and the likes of sql.NullInt64. A type that it does not know stays.
		if plain, err := sqldriver.DefaultParameterConverter.ConvertValue(given); err == nil {
			given = plain
		}
		if given == nil || zeroGenerates && asksForKey(given) {
			return false
		}
	}
	return true
}

// placeInColumns returns the place of a column in the insert's list of them, or -1.
func (x *Syntax) placeInColumns(in *insert, column string) int {
	return slices.IndexFunc(in.columns, func(t token) bool { return x.namesColumn(t, column) })
}

// givenValue returns what an insert gives a column in its first row, if that is a constant.
func (x *Syntax) givenValue(in *insert, column string, args []any) (value any, ok bool) {
	place := x.placeInColumns(in, column)
	if place < 0 || place >= len(in.values) {
		return nil, false
	}
	return x.constant(in.values[place], args)
}

// asksForKey reports whether a value may have the engine generate a key: it is NULL, or 0.
func asksForKey(given any) bool { return given == nil || reflect.ValueOf(given).IsZero() }

func returned(place int) keySource {
	return func(r Result) any {
		if place >= len(r.First) {
			return nil
		}
		return r.First[place]
	}
}

// placeInReturning returns the place of a column in the insert's RETURNING clause, or -1.
func (x *Syntax) placeInReturning(in *insert, column string) int {
	for place, expression := range in.returning {
		if len(expression) == 3 && expression[1].is(".") {
			expression = expression[2:]
		}
		switch {
		case len(expression) != 1:
			continue
		case expression[0].is("*"):
			return -1 // the places of the rest are not known
		case x.namesColumn(expression[0], column):
			return place
		}
	}
	return -1
}

// constant returns the value of an expression that is a parameter, an integer or a plain string.
func (x *Syntax) constant(expression []token, args []any) (value any, ok bool) {
	isCast := len(expression) == 4 && expression[1].is(":") && expression[2].is(":") // as in $1::uuid
	if len(expression) != 1 && !isCast {
		return nil, false
	}
	t := expression[0]
	if t.parameter > 0 {
		return args[t.parameter-1], true
	}
	if n, err := strconv.ParseInt(t.text, 10, 64); err == nil {
		return n, true
	}
	if t.text[0] == '\'' && !strings.Contains(t.text, `\`) {
		return strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'"), true
	}
	return nil, false
}

// plainInserts returns a query without the clauses that would let some of its inserts meet an
// existing row, and with a suffix after each. The arguments that only those clauses took are left out.
func (x *Syntax) plainInserts(q Query, script *script, inserts []*insert, suffix string) Query {
	if suffix == "" && !slices.ContainsFunc(inserts, (*insert).isUpsert) {
		return q
	}
	var parts []part
	from := 0
	replace := func(old span, text string) {
		parts = append(parts, split(q.SQL, script.tokens, from, old.from)...)
		parts = append(parts, part{text: text, arg: -1})
		from = old.to
	}
	for _, in := range inserts {
		replace(in.verb, "INSERT INTO ")
		if !in.onConflict.empty() {
			replace(in.onConflict, "")
		}
		replace(span{in.end, in.end}, suffix)
	}
	replace(span{len(q.SQL), len(q.SQL)}, "")
	return x.assemble(parts, q.Args)
}

// assemble makes a query of parts, with only the arguments that they use.
func (x *Syntax) assemble(parts []part, args []any) Query {
	b := Builder{Syntax: x}
	numbers := map[int]int{} // PostgreSQL infers one type for all uses of a parameter
	for _, p := range parts {
		b.text(p.text)
		switch {
		case p.arg < 0:
		case x.Numbered && numbers[p.arg] > 0:
			b.number(numbers[p.arg])
		default:
			b.arg(args[p.arg])
			numbers[p.arg] = len(b.args)
		}
	}
	return b.query()
}
