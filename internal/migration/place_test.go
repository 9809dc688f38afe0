package migration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
)

const table = "CREATE TABLE t (id INT PRIMARY KEY);\n"

// The atlas.sum of that table in a plain file, in one of goose, and in a pair of golang-migrate.
const (
	plainSum = `h1:sLP9joTAt5Z6brJKJ5DcfFaPocCVB6wZJ47SEvIMZIc=
1_a.sql h1:BTuyMseNqjARjVZtOHdgrnlYI2sjAQ2BjpnoEsu1ttE=
`
	gooseSum = `h1:b83qJ+/xim+kbt1x/nozDUKFl+Qt13WFERUH0OBMyho=
1_a.sql h1:xvhLAf4EOB0cv/cVgKWK4Y2Qnl2lFuEwe3WYHdbFP6o=
`
	pairSum = `h1:hn//KagEmu01gl3e3ZOI053T7Su1Utv1hc6NRj49/Dk=
1_a.down.sql h1:8ugZ/j/8VGn7sYlX9BS2KF2Cdr+S3lHCmzgEI9sZ8+k=
1_a.up.sql h1:poED+it0Gem6fHMQWDnQCupCTF594heea6vPmt1yQYI=
`
)

// place writes the migration of t in a MySQL project whose sqlc reads schema.
func place(t *testing.T, schema string, files map[string]string) (*project.Project, migration.Placed, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	files["sqlc.yaml"] = "sql: [{engine: mysql, schema: " + schema + ", gen: {go: {out: store}}}]"
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p, err := project.Open()
	if err != nil {
		t.Fatal(err)
	}
	located, err := p.Locate(project.Table{Name: "t", Key: []string{"id"}, Column: "version"}, "")
	if err != nil {
		t.Fatal(err)
	}
	placed, err := migration.Write(p, located, "", time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC))
	return p, placed, err
}

func TestTheMigrationFollowsTheProjectsToolAndNumbering(t *testing.T) {
	type files = map[string]string
	const stamp = "UPDATE info SET n = "
	for _, c := range []struct {
		schema           string
		files            files
		path, tool, file string
		text             string // in file, or else in path
	}{
		{"m", files{"m/009_a.up.sql": table, "m/009_a.down.sql": ""}, "m/010_occ_t.up.sql", "golang-migrate", "m/010_occ_t.down.sql", "DROP COLUMN"},
		{"m/*.up.sql", files{"m/1600000000_a.up.sql": table}, "m/1893553445_occ_t.up.sql", "", "", "-- To undo"},
		{"m", files{"m/01_a.sql": "-- +goose Up\n" + table, "m/02_b.go": ""}, "m/03_occ_t.sql", "goose", "", "-- +goose Down\nDROP TRIGGER"},
		{"m", files{"m/20200101000000_a.sql": "-- migrate:up\n" + table}, "m/20300102030405_occ_t.sql", "dbmate", "", "-- +migrate Down (this only"},
		{"m", files{"m/20400101000000-a.sql": "-- +migrate Up\n" + table}, "m/20400101000001-occ_t.sql", "sql-migrate", "", "-- migrate:down (this only"},
		{"m", files{"m/001_a.sql": table, "m/tern.conf": ""}, "m/002_occ_t.sql", "tern", "", "drop below ----\nDROP"},
		{"m", files{"m/1_a.sql": table, "m/atlas.sum": plainSum}, "m/2_occ_t.sql", "Atlas", "m/atlas.sum", "\n1_a.sql h1:BTuyMseNqjARjVZtOHdgrnlYI2sjAQ2BjpnoEsu1ttE=\n2_occ_t.sql h1:"},
		{"m", files{"m/V1__a.sql": table}, "m/V2__occ_t.sql", "Flyway", "", "-- To undo"},
		{"m", files{"m/V1.2__a.sql": table, "m/V1.1.9__b.sql": ""}, "m/V1.3__occ_t.sql", "Flyway", "", "-- To undo"},
		{"m", files{"m/V1_02__a.sql": table}, "m/V1_03__occ_t.sql", "Flyway", "", "-- To undo"},
		{"m", files{"m/20401231235959_a.sql": table}, "m/20410101000000_occ_t.sql", "", "", "ADD COLUMN"},
		{"m", files{"m/20400131_a.sql": table}, "m/20400201_occ_t.sql", "", "", "ADD COLUMN"},
		{"m", files{"m/1_a.sql": "-- +goose Up\n" + table, "m/atlas.sum": gooseSum}, "m/2_occ_t.sql", "goose", "m/atlas.sum", "\n2_occ_t.sql h1:"},
		{"m", files{"m/1_a.up.sql": table, "m/1_a.down.sql": "", "m/atlas.sum": pairSum}, "m/2_occ_t.up.sql", "golang-migrate", "m/atlas.sum", "\n2_occ_t.down.sql h1:"},
		{"[s/v0.sql, s/v1-core.sql]", files{"s/v0.sql": table, "s/v1-core.sql": "", "m/1_a.sql": "-- +goose Up\n" + table}, "m/2_occ_t.sql", "goose", "s/v0.sql", "KEY, version BIGINT"},
		{"m", files{"m/01.sql": table}, "m/02.sql", "", "", "ADD COLUMN"},
		{"[m/1_a.sql]", files{"m/1_a.sql": table}, "m/2_occ_t.sql", "", "sqlc.yaml", "[m/1_a.sql, m/2_occ_t.sql]"},
		{"s.sql", files{"s.sql": table, "m/1_a.up.sql": table, "seeds/1_a.sql": ""}, "m/2_occ_t.up.sql", "", "s.sql", "KEY, version BIGINT"},
		{"s", files{"s/00_types.sql": "", "s/t.sql": table, "m/1_a.up.sql": table}, "m/2_occ_t.up.sql", "", "s/t.sql", "KEY, version BIGINT"},
		{"[s.sql, m]", files{"s.sql": table, "m/1_a.sql": ""}, "m/2_occ_t.sql", "", "", "ADD COLUMN"},
		{"m/now.sql", files{"m/now.sql": table + "INSERT INTO info VALUES (9);", "m/08-from-07.sql": stamp + "8;", "m/09-from-08.sql": stamp + "9;"},
			"m/10-from-09.sql", "", "m/now.sql", "VALUES (10)"},
		{"m", files{"m/1_a.sql": table + stamp + "1;", "m/2_b.sql": stamp + "2"}, "m/3_occ_t.sql", "", "", stamp + "3;"},
	} {
		p, placed, err := place(t, c.schema, c.files)
		if err != nil || p.Rel(placed.Path) != c.path || placed.Tool != c.tool {
			t.Errorf("got %+v, %v; want %s for %q", placed, err, c.path, c.tool)
			continue
		}
		if c.file == "" {
			c.file = c.path
		}
		if text, _ := p.Files.Read(p.Path(c.file)); !strings.Contains(string(text), c.text) {
			t.Errorf("%s lacks %q:\n%s", c.file, c.text, text)
		}
	}
}

func TestOneMigrationsDataChangeIsNotTakenForAStamp(t *testing.T) {
	p, placed, err := place(t, "m", map[string]string{"m/1_a.sql": table, "m/2_b.sql": "UPDATE t SET id = 2;"})
	if text, _ := p.Files.Read(placed.Path); err != nil || strings.Contains(string(text), "SET id") {
		t.Errorf("%v:\n%s", err, text)
	}
}

func TestAMigrationWithNoClearPlaceIsRefused(t *testing.T) {
	_, _, err := place(t, "s.sql", map[string]string{"s.sql": table, "a/1_a.sql": table, "b/1_a.sql": table})
	if err == nil || !strings.Contains(err.Error(), "a or b: choose with --migrations") {
		t.Errorf("two series: %v", err)
	}
	_, _, err = place(t, "s", map[string]string{"s/01_t.sql": table, "m/1_a.up.sql": table})
	if err == nil || !strings.Contains(err.Error(), "m or s: choose with --migrations") {
		t.Errorf("a schema in numbered parts: %v", err)
	}
	_, _, err = place(t, "m", map[string]string{"m/9_a.sql": table})
	if err == nil || !strings.Contains(err.Error(), "pad the numbers") {
		t.Errorf("10 before 9: %v", err)
	}
}

func TestAProjectWithNoRollbacksGetsNone(t *testing.T) {
	p, _, err := place(t, "m/*.up.sql", map[string]string{"m/1_a.up.sql": table})
	if err != nil {
		t.Fatal(err)
	}
	if files := p.Files.List(p.Path("m")); len(files) != 2 {
		t.Errorf("got %v, want only the two files that end in .up.sql", files)
	}
}
