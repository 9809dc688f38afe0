package conformance

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
)

// A speller makes up values that lie close together, so that some are stored alike in
// one column and differently in another. Only the database knows which.
type speller struct{ *rand.Rand }

func newSpeller() speller { return speller{rand.New(rand.NewPCG(11, 15))} }

func (s speller) times() []time.Time {
	t := time.Date(2000+s.IntN(30), time.Month(1+s.IntN(12)), 1+s.IntN(28), 4+s.IntN(16), s.IntN(60), s.IntN(60), 0, time.UTC)
	east := time.FixedZone("EET", 2*3600)
	return []time.Time{
		t, t.In(east), t.Add(-2 * time.Hour).In(east), t.Add(300), t.Add(300 * time.Microsecond), t.Add(300 * time.Millisecond),
		t.Add(time.Second), t.Add(time.Hour), t.AddDate(0, 0, 1),
	}
}

func (s speller) days() []time.Time {
	day := s.times()[0].Truncate(24 * time.Hour)
	return []time.Time{day, day.Add(time.Hour), day.In(time.FixedZone("CVT", -3600)), day.AddDate(0, 0, 1)}
}

func (s speller) decimals() []string {
	n := fmt.Sprint(1 + s.IntN(9999))
	return []string{n, n + ".0", "0" + n + ".00", n + ".004", n + ".005", n + ".01", n + "e0", "-" + n, "0", "-0.001"}
}

func (s speller) floats() []float64 {
	x := float64(s.IntN(1000)) + 0.1
	return []float64{x, x + 1e-11, x + 0.001, x + 1, 0, 1e30}
}

func (s speller) words() []string {
	word := string([]byte{'a' + byte(s.IntN(26)), 'a' + byte(s.IntN(26))}) + "e"
	return []string{word, word + " ", strings.ToUpper(word), word[:2] + "é", " " + word, word + ",", "", `"\`}
}

func (s speller) uuids() []string {
	var id uuid.UUID
	for i := range id {
		id[i] = byte(s.Uint32())
	}
	id[6], id[8] = 0x4a, 0x8b
	text := id.String()
	id[15]++
	return []string{text, strings.ToUpper(text), strings.ReplaceAll(text, "-", ""), id.String()}
}

func (s speller) documents() []string {
	n := s.IntN(1000)
	return mapped([]string{
		`{"a":N,"b":"é"}`, `{ "b": "\u00e9", "a": N }`, `{"a":0,"a":N,"b":"é"}`, `{"a":N.0,"b":"é"}`, `{"a":N,"b":"é","c":null}`,
		`[N,1]`, `[1,N]`, `[9007199254740992]`, `[9007199254740993]`, `null`,
	}, func(text string) string { return strings.ReplaceAll(text, "N", fmt.Sprint(n)) })
}

func (s speller) blobs() [][]byte {
	b := byte(1 + s.IntN(255))
	return [][]byte{{b}, {b, 0}, {0, b}, {0xff, 0xfe}, {}, nil}
}

func (s speller) integers() []int64 {
	return []int64{s.Int64(), 0, math.MaxInt64, math.MaxInt64 - 1, math.MinInt64}
}

func mapped[A, B any](values []A, f func(A) B) (all []B) {
	for _, v := range values {
		all = append(all, f(v))
	}
	return all
}

// orNull wraps values as sqlc does for a column that may be NULL, and adds NULL.
func orNull[V any](values ...V) []sql.Null[V] {
	return append(mapped(values, func(v V) sql.Null[V] { return sql.Null[V]{V: v, Valid: true} }), sql.Null[V]{})
}

func pointers[V any](values ...V) []*V {
	return append(mapped(values, func(v V) *V { return &v }), nil)
}

func anything[V any](values ...V) []any { return mapped(values, func(v V) any { return v }) }

func rawMessages(texts []string) []json.RawMessage {
	return mapped(texts, func(text string) json.RawMessage { return json.RawMessage(text) })
}

// parsed has pgx read the text of each value.
func parsed[V any](w *world, typeName string, texts ...string) []V {
	types := pgtype.NewMap()
	t, _ := types.TypeForName(typeName)
	return mapped(texts, func(text string) (v V) {
		w.ok(types.Scan(t.OID, pgtype.TextFormatCode, []byte(text), &v))
		return v
	})
}
