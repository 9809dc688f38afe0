package values

import (
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the random values")
	inputs = flag.Int("inputs", 6, "how many of the awkward inputs each column is sent")
)

func newGenerator() generator { return generator{rand.New(rand.NewPCG(*seed, 0))} }

// Row 1 gets each value by plain SQL. It is then read, and written to row 2, which must come to hold the same.
func TestWhatIsShownCanBeSentBackAndIsStoredUnchanged(t *testing.T) {
	each(t, func(s *service) {
		samples := newGenerator().samples(s.server.Engine)
		for i, column := range s.columns {
			if !column.Writable {
				continue
			}
			literals := samples[column.Name]
			if literals == nil {
				s.Errorf("column %s has no samples", column.Name)
			}
			if s.store == "pgx" {
				literals = append(literals, pgxOnly[column.Name]...)
			}
			for _, literal := range literals {
				s.set(1, column.Name, literal)
				s.checkCopies(i, s.initial(column))
			}
			s.set(1, column.Name, s.initial(column))
			if column.Nullable {
				s.checkCopies(i, literals[0])
			}
			s.set(2, column.Name, s.initial(column))
		}
	})
}

// initial returns SQL for the value that a column has in a new row.
func (s *service) initial(column occ.Column) string {
	switch {
	case column.Nullable:
		return "NULL"
	case s.server.Engine != dburl.SQLite:
		return "DEFAULT"
	}
	var expression string
	s.ok(s.raw.QueryRowContext(s.Context(), "SELECT dflt_value FROM pragma_table_info('samples') WHERE name = ?", column.Name).Scan(&expression))
	return expression
}

// checkCopies copies a column from row 1 to row 2, in each way. Before is SQL for what row 2 holds until then.
func (s *service) checkCopies(i int, before string) {
	column := s.columns[i].Name
	want := s.stored(1, column)

	s.set(2, column, before)
	err := s.copyInGo(i)
	refused := s.cannotWrite(column) && errors.Is(err, occ.ErrInvalid) && strings.Contains(err.Error(), column)
	if got := s.stored(2, column); !refused && (err != nil || got != want) {
		s.Errorf("Go: %s holds %q, and its copy %q: %v", column, want, got, err)
	}

	for _, front := range s.frontEnds() {
		read := front.get(1)
		if read.row == nil {
			s.Errorf("%s: %s holds %q, which is not shown: %s", front.name, column, want, read.text)
			continue
		}
		shown := read.row[column]
		if strings.Contains(want, "NaN") || want == "Infinity" && column == "a_numeric" {
			s.checkKeptButNotSet(front, column, shown)
			continue
		}
		s.set(2, column, before)
		written := front.patch(2, shownRow{column: shown})
		refused := s.store == "postgres" && s.cannotWrite(column) && written.names(column)
		if got := s.stored(2, column); !refused && (written.row == nil || got != want) {
			s.Errorf("%s: %s holds %q, is shown as %s, and is then stored as %q: %s", front.name, column, want, shown, got, written.failure())
		}
	}
}

// cannotWrite reports whether the driver itself cannot write all the values that it reads from
// a column. Those have to be refused.
func (s *service) cannotWrite(column string) bool {
	columns := map[string][]string{"pgx": {"a_uuid_domain", "a_jsonb_domain"}, "pgx-stdlib": {"documents"}, "libpq": {"a_bytea_domain"}}
	return slices.Contains(columns[s.name], column)
}

// checkKeptButNotSet checks a value that would defeat the rules on an amount. A caller can send
// it back to the row that holds it. Its Go type decides whether another row can be given it.
func (s *service) checkKeptButNotSet(front frontEnd, column string, shown json.RawMessage) {
	want := s.stored(1, column)
	if a := front.patch(1, shownRow{column: shown}); a.row == nil || s.stored(1, column) != want {
		s.Errorf("%s: %s is shown as %s, and cannot be sent back: %s", front.name, column, shown, a.text)
	}
	if a := front.patch(2, shownRow{column: shown}); !a.names(column) && s.stored(2, column) != want {
		s.Errorf("%s: %s was sent %s, which is neither stored nor refused: %s", front.name, column, shown, a.text)
	}
}

func TestAWholeRowSentBackIsNotWritten(t *testing.T) {
	each(t, func(s *service) {
		g := newGenerator()
		samples := g.samples(s.server.Engine)
		for range 4 {
			for _, column := range s.columns {
				if literals := samples[column.Name]; literals != nil {
					s.set(1, column.Name, literals[g.IntN(len(literals))])
				}
			}
			version := s.stored(1, "version")
			overHTTP, overMCP := s.frontEnds()[0], s.frontEnds()[1]
			for _, a := range []answer{overHTTP.patch(1, overHTTP.get(1).row), s.updateByMCP(1, overMCP.get(1).row)} {
				if a.row == nil || s.stored(1, "version") != version {
					s.Fatalf("the version went from %s to %s: %s", version, s.stored(1, "version"), a.text)
				}
			}
		}
	})
}

func TestAStoredValueThatItsGoTypeCannotHoldIsAnErrorThatNamesTheColumn(t *testing.T) {
	each(t, func(s *service) {
		column, literal := "bigints", "'{NULL}'"
		switch s.server.Engine {
		case dburl.MySQL:
			column, literal = "an_unsigned", "4294967295"
		case dburl.SQLite:
			column, literal = "an_integer", "'word'"
		case dburl.Postgres:
		}
		s.set(1, column, literal)
		if err := s.copyInGo(1); err == nil || !strings.Contains(err.Error(), column) {
			s.Errorf("got error %v", err)
		}
	})
}

// awkward holds JSON that some column can store, and most cannot.
var awkward = []string{
	`0`, `-1`, `2`, `1.5`, `1.005`, `300`, `70000`, `4294967296`, `9007199254740993`, `18446744073709551616`, `1e39`, `1e-400`,
	`true`, `""`, `"2"`, `"1.005"`, `"123456789012.50"`, `"NaN"`, `"-Inf"`, `"infinity"`,
	`"word"`, `"more than five"`, `"語😀"`, `"a\u0000b"`, `"\ud800"`, `"YWJjZGVmZ2g="`, `"(1,2)"`, `"10.0.0.1/8"`,
	`"2026-01-31"`, `"2026-02-30"`, `"2026-01-31T09:30:00Z"`, `"2026-01-31T00:00:00+02:00"`, `"0000-01-01T00:00:00Z"`, `"25:61:00"`,
	`[]`, `[null]`, `[1,2]`, `["a"]`, `[[1],[2,3]]`, `[[]]`, `[{"größe":1}]`,
	`{"größe":1}`, `{"a":"\u0000"}`, `{"a":"\ud800"}`, `{"a":0.1000000000000000000001}`, `{"base64":"AP8="}`, `{"base64":7}`,
}

// awkwardFor holds what a column is always sent, since a driver or an engine would change it in silence.
var awkwardFor = map[string][]string{
	"a_decimal":      {`"1.005"`, `1.005`, `"1005e-3"`},
	"a_double":       {`1e-400`, `9007199254740993`},
	"a_date":         {`"2026-01-31T09:30:00Z"`, `"2026-01-31T00:00:00+02:00"`},
	"a_year":         {`2`},
	"a_varchar":      {`"more than five"`, `"a\u0000b"`},
	"a_varbit":       {`"word"`},
	"a_bit":          {`1.5`},
	"an_xml":         {`300`},
	"an_enum":        {`"word"`, `"2"`},
	"a_bytea":        {`"NaN"`},
	"a_time_domain":  {`"infinity"`},
	"matrix":         {`[[1],[2,3]]`},
	"checked":        {`-1`},
	"typed_document": {`{"größe":1}`},
	"größe":          {`"word"`, `4294967296`},
}

func TestWhatCannotBeStoredIsRefusedWithTheColumnsName(t *testing.T) {
	each(t, func(s *service) {
		g := newGenerator()
		for _, column := range s.columns {
			if !column.Writable {
				continue
			}
			chosen := slices.Clone(awkwardFor[column.Name])
			for _, i := range g.Perm(len(awkward))[:min(*inputs, len(awkward))] {
				chosen = append(chosen, awkward[i])
			}
			for n, input := range chosen {
				s.checkStoredOrRefused(s.frontEnds()[n%2], column, input)
			}
		}
	})
}

// checkStoredOrRefused sends a value for a column of row 2, which is as new before and after.
func (s *service) checkStoredOrRefused(front frontEnd, column occ.Column, input string) {
	before := s.stored(2, column.Name)
	a := front.patch(2, shownRow{column.Name: json.RawMessage(input)})
	after := s.stored(2, column.Name)
	switch {
	case a.row != nil && !s.sameMeaning(input, string(a.row[column.Name]), column):
		s.Errorf("%s: %s was sent %s, and is stored as %q and shown as %s", front.name, column.Name, input, after, a.row[column.Name])
	case a.row == nil && (!a.names(column.Name) || after != before):
		s.Errorf("%s: %s was sent %s, went from %q to %q, and the answer is %s", front.name, column.Name, input, before, after, a.text)
	}
	if after != before {
		s.set(2, column.Name, s.initial(column))
	}
}
