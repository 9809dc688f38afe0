package batching

import (
	"bytes"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/occkit/occkit/internal/sqllex"
)

func FuzzALiteralIsDigitsOrHexAndReadsBack(f *testing.F) {
	for _, text := range fragments {
		f.Add([]byte(text), uint8(textColumn), 0.1)
	}
	f.Add([]byte("-1.005"), uint8(decimalColumn), math.Inf(1))
	f.Add([]byte("1.5 OR 1"), uint8(decimalColumn), 5e-324)
	f.Add([]byte{0xff, '\''}, uint8(bytesColumn), math.NaN())

	var (
		hexLiteral     = regexp.MustCompile(`^_(binary|utf8mb4) X'([0-9a-f]*)'$`)
		decimalLiteral = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)
		floatLiteral   = regexp.MustCompile(`^-?[0-9](\.[0-9]+)?e[-+][0-9]+$`)
	)
	s := session{charset: "utf8mb4", maxText: maxText}
	f.Fuzz(func(t *testing.T, value []byte, columnNumber uint8, x float64) {
		if literal, ok := s.appendLiteral(nil, x, floatColumn); ok {
			back, _ := strconv.ParseFloat(string(literal), 64)
			if !floatLiteral.Match(literal) || math.Float64bits(back) != math.Float64bits(x) {
				t.Fatalf("%v is spelled %s", x, literal)
			}
		}

		column := family(columnNumber) % (timeColumn + 1)
		literal, ok := s.appendLiteral(nil, string(value), column)
		if !ok {
			return
		}
		if column == decimalColumn {
			if !decimalLiteral.Match(literal) || !bytes.Equal(literal, value) {
				t.Fatalf("the decimal %q is spelled %s", value, literal)
			}
			return
		}
		parts := hexLiteral.FindStringSubmatch(string(literal))
		if parts == nil || parts[2] != hex.EncodeToString(value) {
			t.Fatalf("%q is spelled %s", value, literal)
		}
		if parts[1] == "utf8mb4" && !utf8.Valid(value) {
			t.Fatalf("%q is passed off as UTF-8", value)
		}
	})
}

// In a batch, a statement must neither end early nor take in the one after it.
func FuzzAStatementOfABatchEndsWhereItsTextDoes(f *testing.F) {
	for _, text := range fragments {
		f.Add("UPDATE t SET a = ? WHERE b = 1 "+text, int64(-1), "it's")
	}
	f.Add("SELECT '?', `?`, 1 -? /* ? */ # ?\n, ?", int64(-1), "*/")
	f.Add("SELECT 1 -- ?\n", int64(0), "")

	s := session{charset: "utf8mb4", maxText: maxText}
	f.Fuzz(func(t *testing.T, query string, number int64, text string) {
		var args []sqldriver.NamedValue
		for _, token := range tokensOf(query) {
			if token.Kind == sqllex.Parameter {
				values := []any{number, text, nil}
				args = append(args, sqldriver.NamedValue{Value: values[len(args)%len(values)]})
			}
		}
		spelled, ok := s.appendStatement(nil, query, args, nil)
		if !ok {
			return
		}
		if !isSurelyOneStatement(string(spelled)) {
			t.Fatalf("%q is spelled as several statements: %s", query, spelled)
		}
		tokens := tokensOf(string(spelled) + ";")
		if last := tokens[len(tokens)-1]; last.Text != ";" {
			t.Fatalf("%q takes in the next statement: %s", query, spelled)
		}
		for _, token := range tokens {
			if token.Kind == sqllex.Parameter {
				t.Fatalf("%q still has a parameter: %s", query, spelled)
			}
		}
	})
}

func FuzzATextThatIsSentUnpreparedHasNoSecondStatement(f *testing.F) {
	for _, text := range fragments {
		f.Add("SELECT 1" + text)
	}
	f.Add("SELECT 1; ;\r\n")
	f.Fuzz(func(t *testing.T, query string) {
		_, rest, _ := strings.Cut(query, ";")
		hasSecond := strings.ContainsFunc(rest, func(c rune) bool { return c > ' ' && c != ';' })
		if hasSecond && isSurelyOneStatement(query) {
			t.Fatalf("%q counts as one statement", query)
		}
	})
}

func tokensOf(query string) (tokens []sqllex.Token) {
	for query != "" {
		token := sqllex.MySQL.Next(query)
		tokens = append(tokens, token)
		query = query[len(token.Text):]
	}
	return tokens
}
