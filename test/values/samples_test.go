package values

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/dburl"
)

// A generator makes SQL literals from a seed.
type generator struct{ *rand.Rand }

func (g generator) integer(bits int) string {
	return strconv.FormatInt(int64(g.Uint64())>>(64-bits), 10)
}

func (g generator) float() string {
	return strconv.FormatFloat(g.NormFloat64()*math.Pow10(g.IntN(60)-30), 'e', -1, 64)
}

func (g generator) decimal() string { return fmt.Sprintf("%s.%02d", g.integer(24), g.IntN(100)) }

// word returns text that needs no escape in SQL or JSON.
func (g generator) word(length int) string {
	letters := []rune("aZ09<&%_?$éß語😀\u2028")
	word := make([]rune, length)
	for i := range word {
		word[i] = letters[g.IntN(len(letters))]
	}
	return string(word)
}

func (g generator) text(length int) string { return "'" + g.word(length) + "'" }

func (g generator) hex(length int) string { return fmt.Sprintf("%016x", g.Uint64())[:2*length] }

func (g generator) time(layout string) string {
	return "'" + time.UnixMicro(1e12+g.Int64N(2e15)).UTC().Format(layout) + "'"
}

// document is spelled as the front ends show it, since some engines keep a document's text.
func (g generator) document() string {
	return fmt.Sprintf(`'{"%s":[%s,null,{"n":%s}]}'`, g.word(3), g.integer(64), g.integer(8))
}

const microseconds = "2006-01-02 15:04:05.000000"

// samples returns, for each column of an engine, SQL for the values that are the hardest to carry,
// and for some random ones. The test adds NULL.
func (g generator) samples(engine dburl.Engine) map[string][]string {
	samples := map[string][]string{
		"an_integer":     {"0", "-2147483648", g.integer(32)},
		"a_decimal":      {"0", "-99999999.99", "1.10", g.decimal()},
		"a_boolean":      {"true", "false"},
		"a_text":         {"''", "' '", `'null'`, `'{"a": 1}'`, `'"it''s"'`, g.text(40)},
		"a_varchar":      {"''", "'a  '", g.text(5)},
		"required_text":  {"''", g.text(9)},
		"typed_document": {`'{"theme":"語😀","payees":[{"name":"Ann"}]}'`},
		"typed_text":     {`'{"theme":"größer","limits":{"größe":1}}'`},
	}
	ofEngine := map[dburl.Engine]func() map[string][]string{dburl.Postgres: g.postgres, dburl.MySQL: g.mysql, dburl.SQLite: g.sqlite}
	for column, literals := range ofEngine[engine]() {
		samples[column] = append(samples[column], literals...)
	}
	return samples
}

func (g generator) postgres() map[string][]string {
	const uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	documents := []string{`'"text"'`, `'[]'`, `'1.10'`, `'{"größe":1e300}'`, g.document()}
	return map[string][]string{
		"a_smallint":      {"-32768", g.integer(16)},
		"a_bigint":        {"-9223372036854775808", "9007199254740993", g.integer(64)},
		"a_real":          {"0.1", "'NaN'", "3.4028235e38", g.float()},
		"a_double":        {"0.1", "'-0'", "'NaN'", "'-Infinity'", "5e-324", g.float()},
		"a_numeric":       {"1.10", "12345678901234567890.1230", "1e-40", "1e40", "'NaN'", "'Infinity'", g.decimal()},
		"a_money":         {"12.50", "-1234567.89"},
		"a_char":          {"'ab'", g.text(4)},
		"a_bytea":         {"''", `'\x00ff5c'`, `'\x` + g.hex(8) + "'"},
		"a_date":          {"'0001-01-01'", "'0044-03-15 BC'", "'12345-01-01'", g.time(time.DateOnly)},
		"a_timestamp":     {"'2026-11-01 01:30:00.000001'", "'0044-03-15 12:00 BC'", "'12345-01-01'", g.time(microseconds)},
		"a_timestamptz":   {"'2026-11-01 01:30:00-05'", "'1800-01-01 00:00+00'", g.time(microseconds)},
		"a_uuid":          {"'" + uuid + "'", "'00000000-0000-0000-0000-000000000000'"},
		"a_json":          documents,
		"a_jsonb":         documents,
		"an_inet":         {"'2001:db8::1'", "'10.0.0.1'"},
		"a_cidr":          {"'10.0.0.0/8'"},
		"a_macaddr":       {"'08:00:2b:01:02:03'"},
		"an_enum":         {"'calm'", "'größer'"},
		"a_domain":        {"1", "2147483647"},
		"a_uuid_domain":   {"'" + uuid + "'"},
		"a_bytea_domain":  {"'abcd'", `'\x00ff5c'`},
		"a_jsonb_domain":  {`'{"a":[1,"b"]}'`, `'"text"'`},
		"a_number_domain": {"1.10", "12345678901234567890.1230"},
		"a_time_domain":   {g.time(microseconds)},
		"a_composite":     {`'(1,"a b")'`},
		"an_xml":          {"'<a>größer</a>'"},
		"a_tsvector":      {"'a:1 fat:2'"},
		"a_bit":           {"B'101'", "B'000'"},
		"a_varbit":        {"B''", "B'0110'"},
		"a_point":         {"'(1.5,-2)'"},
		"a_range":         {"'[1,5)'", "'empty'", "'(,5)'"},
		"a_time_range":    {"'[2026-01-01,2026-02-01)'", "'[2026-01-01,infinity)'"},
		"texts":           {"'{}'", `'{"",NULL_,"a,b","NULL"}'`, "ARRAY[" + g.text(5) + "]"},
		"bigints":         {"'{}'", "'{9007199254740993," + g.integer(64) + "}'"},
		"doubles":         {"'{0.1,NaN}'"},
		"byteas":          {`ARRAY['\x00ff'::bytea, '']`},
		"uuids":           {"'{" + uuid + "}'"},
		"documents":       {"'{}'", "ARRAY[" + g.document() + `, '"text"', '[1]', 'null']::jsonb[]`},
		"required_bigint": {g.integer(64)},
		"required_double": {"'Infinity'", g.float()},
		"required_bytea":  {"''", `'\x` + g.hex(8) + "'"},
		"required_jsonb":  documents,
		"required_enum":   {"'größer'"},
		"größe":           {g.integer(32)},

		// Only pgx's own interface has these.
		"a_time":          {"'00:00'", "'24:00'", g.time("15:04:05.000000")},
		"a_timetz":        {"'12:30:00+02'"},
		"an_interval":     {"'1 mon -2 days 00:00:00.000003'", "'-100 hours'", "'0'"},
		"an_oid":          {"4294967295"},
		"a_box":           {"'(3,4),(1,2)'"},
		"a_date_range":    {"'[2026-01-01,2026-02-01)'", "'[2026-01-01,infinity)'"},
		"a_decimal_range": {"'[1.10,12345678901234567890.123]'"},
		"dates":           {"'{2026-01-31,NULL,infinity}'"},
		"decimals":        {"'{1.10,NULL,NaN}'"},
		"matrix":          {"'{{1,2},{3,4}}'", "'{}'"},
	}
}

// pgxOnly has the values that sqlc's types for database/sql cannot read.
var pgxOnly = map[string][]string{
	"a_date":        {"'infinity'"},
	"a_timestamp":   {"'-infinity'"},
	"a_timestamptz": {"'infinity'"},
}

func (g generator) mysql() map[string][]string {
	return map[string][]string{
		"a_tinyint":          {"-128", g.integer(8)},
		"a_smallint":         {g.integer(16)},
		"a_mediumint":        {g.integer(24)},
		"a_bigint":           {"-9223372036854775808", "9007199254740993", g.integer(64)},
		"an_unsigned":        {"2147483647"},
		"a_float":            {"0.1", "1234567.89", g.float()},
		"a_double":           {"0.1", "1.7976931348623157e308", g.float()},
		"a_bit":              {"b'101'", "b'000'"},
		"a_year":             {"1901", "0"},
		"a_char":             {"'ab'", g.text(4)},
		"a_latin1":           {"'größe'"},
		"a_blob":             {"''", "x'00ff5c'", "x'" + g.hex(8) + "'"},
		"a_varbinary":        {"'abcd'", "x'" + g.hex(5) + "'"},
		"a_binary":           {"x'ff'", "x'" + g.hex(4) + "'"},
		"a_date":             {"'1000-01-01'", "'9999-12-31'", g.time(time.DateOnly)},
		"a_datetime":         {"'9999-12-31 23:59:59.999999'", g.time(microseconds)},
		"a_timestamp":        {g.time(microseconds)},
		"a_time":             {"'-838:59:59'", g.time("15:04:05.000000")},
		"an_enum":            {"'calm'", "'größer'"},
		"a_set":              {"''", "'a,b'"},
		"required_bigint":    {g.integer(64)},
		"required_unsigned":  {"18446744073709551615"},
		"required_double":    {g.float()},
		"required_varbinary": {"''", "x'" + g.hex(8) + "'"},
		"required_json":      {`'"text"'`, "'[]'", "'1.5'", g.document()},
		"required_enum":      {"'größer'"},
		"größe":              {g.integer(32)},
	}
}

func (g generator) sqlite() map[string][]string {
	blob := func(literal string) string { return "CAST(" + literal + " AS BLOB)" } // database/sql scans no text into a json.RawMessage
	anything := []string{"7", "2.0", "1e30", g.float(), g.integer(64), "''", "'7'", g.text(5), "'YWJj'", blob("'abc'"), "x'" + g.hex(8) + "'"}
	// The driver writes a time as Go prints it.
	asTheDriverWrites := func(layout string) string { return strings.TrimSuffix(g.time(layout), "'") + " +0000 UTC'" }
	return map[string][]string{
		"an_integer":       {"-9223372036854775808", "9007199254740993", g.integer(64)},
		"a_real":           {"0.1", "9e999", g.float()},
		"a_numeric":        {"7", "0.1", g.float()},
		"a_varchar":        {"'longer than five'"},
		"a_blob":           {"x'00ff5c'", "x'" + g.hex(8) + "'"},
		"a_date":           {asTheDriverWrites("2006-01-02 00:00:00")},
		"a_datetime":       {asTheDriverWrites("2006-01-02 15:04:05.999999")},
		"a_uuid":           {"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "x'" + g.hex(8) + g.hex(8) + "'"},
		"untyped":          anything,
		"required_integer": {g.integer(64)},
		"required_real":    {g.float()},
		"required_blob":    {"x'" + g.hex(8) + "'"},
		"required_json":    {blob(`'"text"'`), blob("'1.10'"), blob(g.document())},
		"checked":          {"1"},
	}
}
