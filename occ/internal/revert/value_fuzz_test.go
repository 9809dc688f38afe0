package revert

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/row"
)

type parcel struct {
	ID      int64
	Label   string
	Weight  float64
	Scan    []byte
	Sent    *time.Time
	Doc     json.RawMessage
	Extra   any
	Version int64
}

func parcels(f *testing.F) *row.Table {
	t := &row.Table{Name: "parcels", RowType: reflect.TypeFor[parcel](), KeyType: reflect.TypeFor[int64]()}
	names := []string{"id", "label", "weight", "scan", "sent", "doc", "extra", "version"}
	if err := t.MapColumns(names, names[:1], "version", names[1:7]); err != nil {
		f.Fatal(err)
	}
	for i, sqlType := range []string{"bigint", "text", "double", "blob", "timestamp", "json", "blob", "bigint"} {
		t.Catalog.Columns = append(t.Catalog.Columns, driver.Column{Name: names[i], Type: sqlType})
		t.Columns[i].SQLType = sqlType
		t.Columns[i].JSON = sqlType == "json"
	}
	return t
}

// keptByDelete returns the details that an entry stores of a deleted row.
func keptByDelete(tb testing.TB, t *row.Table, p parcel) []byte {
	deletion := &row.Change{Ref: t.Ref(p.ID), Op: row.Delete, Seen: reflect.ValueOf(&p).Elem()}
	replaced := auditlog.Replaced{Columns: []int{0, 1, 2, 3, 4, 5, 6}, Exact: map[int]any{1: p.Scan, 6: p.Extra}}
	details := auditlog.Details{Undo: auditlog.Undo{Kept: auditlog.Keep(deletion, reflect.Value{}, replaced)}}
	stored, err := json.Marshal(details)
	if err != nil {
		tb.Fatal(err)
	}
	return stored
}

func FuzzKeptValuesComeBackAsTheyWere(f *testing.F) {
	f.Add(int64(1), "label", 0.1, []byte{0xff, 0}, int64(1_800_000_000_000_000), int16(60))
	f.Add(int64(-1<<63), "\xff\x00\"", 5e-324, []byte{}, int64(-1), int16(-1))
	table := parcels(f)
	f.Fuzz(func(t *testing.T, id int64, label string, weight float64, scan []byte, micros int64, zoneMinutes int16) {
		sent := time.UnixMicro(micros).In(time.FixedZone(label, int(zoneMinutes)*60))
		deleted := parcel{ID: id, Label: label, Weight: weight, Scan: scan, Sent: &sent, Doc: scan, Extra: label, Version: 3}
		entry := auditlog.Entry{Entry: driver.Entry{VersionBefore: deleted.Version}}
		if err := json.Unmarshal(keptByDelete(t, table, deleted), &entry.Details); err != nil {
			t.Fatal(err)
		}
		values, ok := decode(table, &entry)
		if !ok || !hasEveryColumn(table, values) {
			t.Fatalf("%+v was not kept", deleted)
		}
		if back := wholeRow(table, &entry, values); !govalue.Same(back, reflect.ValueOf(&deleted).Elem()) {
			t.Fatalf("%+v comes back as %+v", deleted, back)
		}
		if exact, _ := values[1].exact.([]byte); !bytes.Equal(exact, scan) {
			t.Fatalf("the exact value %q comes back as %q", scan, values[1].exact)
		}
	})
}

func FuzzDamagedKeptValuesAreRefusedOrFitTheirColumns(f *testing.F) {
	table := parcels(f)
	f.Add(keptByDelete(f, table, parcel{ID: 1, Label: "a", Sent: new(time.Unix(1, 0).UTC()), Doc: []byte(`{"a":1}`), Extra: int64(2)}))
	f.Add([]byte(`{"kept":{"columns":[{"name":"doc","old":{"b":"e30="},"new":{"b":"W10="},"document":"MQ==","exact":{}}]}}`))
	f.Add([]byte(`{"kept":{"columns":[{"name":"extra","old":{"t":"[]interface {}","i":[null]},"derived":true},{"name":"sent"}]}}`))
	f.Fuzz(func(t *testing.T, details []byte) {
		var entry auditlog.Entry
		_ = json.Unmarshal(details, &entry.Details) // as the log does, which keeps what it could read
		values, ok := decode(table, &entry)
		if !ok {
			return
		}
		for _, v := range values {
			fieldType := table.RowType.Field(v.column).Type
			if v.old.Type() != fieldType || v.written.Type() != fieldType {
				t.Fatalf("%s gives the column %s a %s and a %s", details, v.Name, v.old.Type(), v.written.Type())
			}
			if len(v.changedMembers(table)) == 0 {
				t.Fatalf("%s has changed no part of the column %s", details, v.Name)
			}
		}
	})
}
