package project_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/project"
)

// open returns a project with one file. A tilde in the text is a line break.
func open(t *testing.T, name, text, eol string) (*project.Project, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile(name, []byte(strings.ReplaceAll(text, "~", eol)), 0o600); err != nil {
		t.Fatal(err)
	}
	return project.Open()
}

// eachEdit checks that edit turns each text into the same with what is in «».
func eachEdit(t *testing.T, name string, texts []string, edit func(*project.Project) error) {
	t.Helper()
	for _, text := range texts {
		var before string
		for i, part := range strings.FieldsFunc(text, func(r rune) bool { return r == '«' || r == '»' }) {
			if i%2 == 0 {
				before += part
			}
		}
		for _, form := range [][2]string{{"", "\n"}, {"\uFEFF", "\r\n"}} {
			bom, eol := form[0], form[1]
			p, err := open(t, name, bom+before, eol)
			if err == nil {
				err = edit(p)
			}
			if err != nil {
				t.Errorf("%s: %v", text, err)
				continue
			}
			got, _ := p.Files.Read(p.Path(name))
			if want := bom + strings.NewReplacer("«", "", "»", "", "~", eol).Replace(text); string(got) != want {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		}
	}
}

func TestAddingAQueryFileKeepsTheConfigsLayout(t *testing.T) {
	eachEdit(t, "sqlc.yaml", []string{
		"sql:~- queries: «[»q/a.sql«, q/occ.sql]» # ours~",
		"sql:~- queries: ['q/a.sql'«, \"q/occ.sql\"»]~",
		"sql:~- queries:~  - q/a.sql~  -   \"q/é.sql\" # last«~  -   \"q/occ.sql\"»~  schema: s",
		"{\"packages\": [{\"name\": \"é\", \"queries\": «[»\"q/a.sql\"«, \"q/occ.sql\"]»}]}",
		"{\"sql\": [{\"queries\": [~\t\"q/a.sql\"«,~\t\"q/occ.sql\"»~]}]}",
		"sql:~- queries: q/*.sql~",
	}, func(p *project.Project) error {
		c, err := p.Config("")
		if err != nil {
			return err
		}
		return c.Entries[0].Include("queries", c.Entries[0].QueryFile())
	})
}

func TestRecordingATableKeepsTheManifestsLayout(t *testing.T) {
	eachEdit(t, "occ.yaml", []string{
		"version: 1~«tables:~  - name: \"no\"~    key: [id]~    version_column: v~»",
		"version: 1~tables:~- name: a # first~«- name: \"no\"~  key: [id]~  version_column: v~»~# how~sqlc: x~",
		"# ours~version: \"1\"~tables:~    - {name: a}«~    - name: \"no\"~      key: [id]~      version_column: v~»",
	}, func(p *project.Project) error {
		return p.Record(project.Table{Name: "no", Key: []string{"id"}, Column: "v"})
	})
}

func TestABadManifestIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"version: 1~tables:~- name: a~  Key: [b]": `line 4: unknown field "Key"`,
		"version: 1~tables:~- name: a~  key: b":   "line 4: ",
		"version: 1~version: 1":                   "line 2: ",
		"version: 2~more: 1":                      "install a newer occ",
		"tables: []":                              "no version",
		"version: 1~tables:~- key: [a]":           "table 1 has no name",
		"version: 1~---~tables: []":               "second document",
	} {
		if _, err := open(t, "occ.yaml", text, "\n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestAFailedApplyPutsEverythingBack(t *testing.T) {
	p, err := open(t, "old", "before", "\n")
	if err != nil {
		t.Fatal(err)
	}
	p.Files.Write(p.Path("old"), []byte("after"))
	p.Files.Write(p.Path("new/deep/file"), []byte("text"))
	changes, err := p.Files.Changes()
	if err != nil {
		t.Fatal(err)
	}
	broken := errors.New("broken")
	if err := project.Apply(changes, func() error { return broken }); !errors.Is(err, broken) {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(".")
	if old, _ := os.ReadFile("old"); len(entries) != 1 || string(old) != "before" {
		t.Errorf("left %v, with %q", entries, old)
	}
}
