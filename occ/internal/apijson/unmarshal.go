package apijson

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
)

// maxDigits is the greatest precision that PostgreSQL lets a column declare.
const maxDigits = 1000

var (
	errUnfit      = errors.New("is not a value that its type can hold")
	integerSyntax = regexp.MustCompile(`^(-?)(0|[1-9][0-9]*)(?:\.([0-9]+))?(?:[eE]([-+]?[0-9]{1,3}))?$`)
)

// Unmarshal returns the value of type t that valid JSON stands for. It refuses what
// it would have to cut or guess. An error's text follows the name of the column, as
// in "must be a string".
func Unmarshal(data json.RawMessage, t reflect.Type, document bool) (reflect.Value, error) {
	v := reflect.New(t).Elem()
	return v, set(v, bytes.TrimSpace(data), document)
}

// set fills a zero value.
func set(v reflect.Value, data json.RawMessage, document bool) error {
	if string(data) == "null" {
		if !Nullable(v.Type()) {
			return errors.New("cannot be null")
		}
		return nil
	}
	if values := EnumValues(v.Type()); len(values) > 0 && !document {
		return setEnum(v, data, values)
	}
	f := formOf(v.Type(), document)
	if isInfinity(data) && holdsTime(v.Type(), f) && govalue.Scan(v, unquote(data)) {
		return nil
	}
	switch f {
	case pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return set(v.Elem(), data, document)
	case wrapper:
		v.Field(1).SetBool(true)
		return set(v.Field(0), data, document)
	case dynamic:
		return setDynamic(v, data, document)
	case valuer:
		return setValuer(v, data, document)
	case decimal:
		s := unquote(data)
		if len(s) > maxDigits+len("-.") || !decimalSyntax.MatchString(s) {
			return fmt.Errorf(`must be a decimal such as "12.50", with no exponent and at most %d digits`, maxDigits)
		}
		return scan(v, s)
	case verbatim:
		v.Set(reflect.ValueOf(bytes.Clone(data)).Convert(v.Type()))
		return nil
	case boolean:
		if string(data) != "true" && string(data) != "false" {
			return errors.New("must be true or false")
		}
		v.SetBool(string(data) == "true")
		return nil
	case integer:
		return setInteger(v, unquote(data))
	case float:
		return setFloat(v, string(data))
	case list:
		return setList(v, data)
	case other:
		return setOther(v, data)
	default:
		s, err := stringOf(data)
		if err != nil {
			return err
		}
		return setFromString(v, f, s)
	}
}

// holdsTime reports whether a type gives the driver a time.
func holdsTime(t reflect.Type, f form) bool {
	if f != date && f != valuer {
		return false
	}
	_, isTime := sample(t).(time.Time)
	return isTime
}

// setFloat takes the nearest float, unless that is another integer, or zero for a number that
// is not. It refuses NaN, which would pass every rule that compares a value with a limit.
func setFloat(v reflect.Value, number string) error {
	bits := v.Type().Bits()
	if number == `"+Inf"` || number == `"-Inf"` {
		number = strings.Trim(number, `"`)
	}
	x, err := strconv.ParseFloat(number, bits)
	if err != nil || !keepsValue(number, x, bits) {
		return fmt.Errorf("must be a number that fits %d bits", bits)
	}
	v.SetFloat(x)
	return nil
}

// keepsValue reports whether the float that is nearest to a number can stand for it.
func keepsValue(number string, x float64, bits int) bool {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	if x == 0 || math.IsInf(x, 0) {
		return !strings.ContainsAny(mantissa, "123456789")
	}
	if strings.ContainsAny(number, ".eE") {
		return true
	}
	exact := strconv.FormatFloat(x, 'f', 0, 64)
	shortest := strconv.FormatFloat(x, 'f', -1, bits)
	return number == exact || number == shortest
}

// unquote lets a number come in a string, from a client whose numbers are floats.
func unquote(data json.RawMessage) string {
	if s, err := stringOf(data); err == nil {
		return s
	}
	return string(data)
}

func stringOf(data json.RawMessage) (s string, err error) {
	if json.Unmarshal(data, &s) != nil {
		return "", errors.New("must be a string")
	}
	if !jsondoc.IsUnicode(data) {
		return "", errors.New("must be valid Unicode, with no half of a surrogate pair")
	}
	return s, nil
}

// integerDigits spells a JSON number as an integer, or returns "". An exponent comes
// from a client whose numbers are floats, so it is taken only where a float is exact.
func integerDigits(s string) string {
	m := integerSyntax.FindStringSubmatch(s)
	if m == nil {
		return ""
	}
	sign, whole, fraction, exponent := m[1], m[2], m[3], m[4]
	shift, _ := strconv.Atoi(exponent)
	digits := strings.TrimRight(whole+fraction, "0")
	zeros := len(whole) + shift - len(digits) // that follow the digits; below 0, it has a fraction
	digits = strings.TrimLeft(digits, "0")
	if digits == "" {
		return "0"
	}
	if zeros < 0 {
		return ""
	}
	n := digits + strings.Repeat("0", zeros)
	size, _ := strconv.ParseUint(n, 10, 64)
	exceedsFloat := size >= firstUnsafe && len(digits) > floatDigits
	if exponent != "" && exceedsFloat {
		return ""
	}
	return sign + n
}

func setInteger(v reflect.Value, s string) error {
	s = integerDigits(s)
	bits := v.Type().Bits()
	if v.CanUint() {
		n, err := strconv.ParseUint(s, 10, bits)
		if err != nil {
			return fmt.Errorf("must be an integer from 0 to %d", uint64(math.MaxUint64)>>(64-bits))
		}
		v.SetUint(n)
		return nil
	}
	n, err := strconv.ParseInt(s, 10, bits)
	if err != nil {
		most := int64(math.MaxInt64) >> (64 - bits)
		return fmt.Errorf("must be an integer from %d to %d", -most-1, most)
	}
	v.SetInt(n)
	return nil
}

// setFromString fills a value of one of the forms that JSON has as a string.
func setFromString(v reflect.Value, f form, s string) (err error) {
	defer govalue.RecoverPanic(&err)
	switch f {
	case date:
		day, err := parseWithAnyYear(time.DateOnly, s)
		if err != nil {
			return errors.New(`must be a date such as "2026-01-31"`)
		}
		return scan(v, day)
	case instant:
		t, err := parseTime(s)
		v.Set(reflect.ValueOf(t))
		return err
	case text:
		wouldBeNull := s == "" && v.Kind() == reflect.Struct // as the zero netip.Addr is
		if wouldBeNull || as[encoding.TextUnmarshaler](v).UnmarshalText([]byte(s)) != nil {
			return errUnfit
		}
	case mac:
		address, err := net.ParseMAC(s)
		if err != nil {
			return errors.New("must be a MAC address")
		}
		v.SetBytes(address)
	case binary:
		return setBytes(v, s)
	default:
		v.SetString(s)
	}
	return nil
}

// setBytes takes base64's alphabet for URLs too, in which a key may come.
func setBytes(v reflect.Value, s string) error {
	s = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(s, "="))
	data, err := base64.RawStdEncoding.Strict().DecodeString(s)
	switch {
	case err != nil:
		return errors.New("must be base64")
	case v.Kind() == reflect.Slice:
		v.SetBytes(data)
	case len(data) != v.Len():
		return fmt.Errorf("must be %d bytes in base64", v.Len())
	default:
		copy(v.Bytes(), data)
	}
	return nil
}

func setList(v reflect.Value, data json.RawMessage) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		return errors.New("must be an array")
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	ofDocuments := formOf(v.Type().Elem(), false) == verbatim
	for i, item := range items {
		if ofDocuments { // null too is a document: database/sql could not read SQL's NULL back
			v.Index(i).SetBytes(item)
			continue
		}
		if err := set(v.Index(i), item, false); err != nil {
			return fmt.Errorf("at index %d %w", i, err)
		}
	}
	return nil
}

func setOther(v reflect.Value, data json.RawMessage) (err error) {
	defer govalue.RecoverPanic(&err)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if decoder.Decode(v.Addr().Interface()) != nil {
		return errors.New("has a member that its type lacks, or one of another type: keep to the shape that a read shows")
	}
	return nil
}

// setValuer scans a value of the type that v gives the driver.
func setValuer(v reflect.Value, data json.RawMessage, document bool) error {
	if document {
		return scan(v, bytes.Clone(data))
	}
	t := reflect.TypeOf(sample(v.Type()))
	if t == nil || t == v.Type() {
		t = reflect.TypeFor[any]()
	}
	x, err := Unmarshal(data, t, false)
	if err != nil {
		return err
	}
	switch x := x.Interface().(type) {
	case string:
		return cmp.Or(scanString(v, x), checkDocumentKept(v, []byte(x)))
	case []byte:
		return cmp.Or(scan(v, x), checkDocumentKept(v, x))
	default:
		return scan(v, x)
	}
}

// scanString gives v a string or, if it refuses that, the time or the large integer that
// the string spells.
func scanString(v reflect.Value, s string) error {
	spellings := []any{s}
	if when, err := parseTime(s); err == nil {
		spellings = append(spellings, when)
	}
	if n, err := strconv.ParseInt(s, 10, 64); err == nil && isLargeInteger(s) {
		spellings = append(spellings, n)
	}
	if err := scan(v, spellings...); err != nil {
		return err
	}
	// uuid.UUID takes "" for nothing to scan, and stays all zeros.
	back, _ := govalue.Driver(v)
	if s == "" && back != "" {
		return errUnfit
	}
	return nil
}

// checkDocumentKept is for a type that keeps a document in a column for text, and has scanned one.
func checkDocumentKept(v reflect.Value, scanned []byte) error {
	if !json.Valid(scanned) || !jsondoc.Structured(v) {
		return nil
	}
	kept, _, _ := jsondoc.Text(v) // Structured has seen it succeed
	return jsondoc.CheckKept(v.Type(), nil, scanned, kept)
}

// scan gives v the first of the spellings that it takes.
func scan(v reflect.Value, spellings ...any) error {
	if !govalue.Scan(v, spellings...) {
		return errUnfit
	}
	return nil
}
