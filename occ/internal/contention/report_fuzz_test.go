package contention

import (
	"errors"
	"slices"
	"testing"

	"github.com/occkit/occkit/occ/internal/fake"
)

func FuzzAReportIsAddedUpOrCalledDamaged(f *testing.F) {
	const sound = `{"name":"YQ==","rows":[{"table":"t","key":"1","conflicts":2,"actors":{"a":2},"changed":{"c":2}}],` +
		`"lines":[{"table":"t","key":"1","queue":"YQ==","notices":"Yg==","members":3,"actor":"a","since":1}]}`
	for _, seed := range []string{sound, `{"name":"","rows":[null],"lines":[{}]}`, `{"rows":[]}`, `[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		db, s := fake.New()
		db.With(func(d *fake.Data) { d.Reports = [][]byte{[]byte(sound), stored} })

		rows, rowsErr := HotRows(t.Context(), s, Retention)
		turns, turnsErr := Turns(t.Context(), s)
		if errors.Is(rowsErr, errDamaged) && errors.Is(turnsErr, errDamaged) {
			return
		}
		fake.Is(t, errors.Join(rowsErr, turnsErr), nil)
		if !slices.IsSortedFunc(rows, hottestFirst) || !slices.IsSortedFunc(turns, longestFirst) {
			t.Fatalf("%s leaves the rows out of order", stored)
		}
		isSoundRow := func(c *Counts) bool { return c.Owner == "" && c.Table == "t" && c.Key == "1" }
		if !slices.ContainsFunc(rows, isSoundRow) {
			t.Fatalf("%s hides the row of another report", stored)
		}
	})
}
