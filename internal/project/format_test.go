package project

import (
	"os"
	"reflect"
	"testing"
)

func TestAManifestOfTheFirstReleaseOpensWhole(t *testing.T) {
	src, err := os.ReadFile("testdata/v1/occ.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := Manifest{Version: "1", Sqlc: "go tool sqlc", Run: "make generate", Tables: []Table{
		{Name: "orders", Key: []string{"id"}, Column: "version"},
		{
			Name: "order_lines", Schema: "billing", Config: "db/sqlc.json", Out: "internal/store", Key: []string{"order_id", "line"},
			Column: "revision", Existing: true, NoTrigger: true, Generated: []string{"total"},
		},
	}}
	if got, err := parseManifest(src); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
