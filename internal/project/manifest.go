package project

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ManifestName is the file that lists a project's adopted tables.
const ManifestName = "occ.yaml"

// A Manifest is the contents of occ.yaml, which docs/cli.md describes.
type Manifest struct {
	Version string  `yaml:"version"`
	Sqlc    string  `yaml:"sqlc"`
	Run     string  `yaml:"run"`
	Tables  []Table `yaml:"tables"`
}

// A Table is an adopted table.
type Table struct {
	Name      string   `yaml:"name"`
	Schema    string   `yaml:"schema,omitempty"`
	Config    string   `yaml:"config,omitempty"`
	Out       string   `yaml:"out,omitempty"`
	Key       []string `yaml:"key,flow"`
	Column    string   `yaml:"version_column"`
	Existing  bool     `yaml:"existing,omitempty"`
	NoTrigger bool     `yaml:"no_trigger,omitempty"`
	Generated []string `yaml:"generated,flow,omitempty"`
}

func (t Table) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

var unknownField = regexp.MustCompile(`field (.*) not found in type \S+`)

func parseManifest(src []byte) (Manifest, error) {
	var m Manifest
	dec := yaml.NewDecoder(bytes.NewReader(src))
	dec.KnownFields(true)
	err := dec.Decode(&m)
	switch {
	case m.Version != "" && m.Version != "1":
		return m, fmt.Errorf("%s has version %q, and this occ reads version 1: install a newer occ", ManifestName, m.Version)
	case err != nil && !errors.Is(err, io.EOF):
		text := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "project.", "").Replace(err.Error())
		return m, fmt.Errorf("%s: %s", ManifestName, unknownField.ReplaceAllString(text, `unknown field "$1"`))
	case m.Version == "":
		return m, fmt.Errorf(`%s has no version: start it with "version: 1"`, ManifestName)
	}
	for rest := new(yaml.Node); ; {
		if err := dec.Decode(rest); errors.Is(err, io.EOF) {
			break
		} else if err != nil || rest.Content[0].Tag != "!!null" {
			return m, fmt.Errorf(`%s holds a second document: remove the "---" between them`, ManifestName)
		}
	}
	for i := range m.Tables {
		t := &m.Tables[i]
		if t.Name == "" {
			return m, fmt.Errorf("%s: table %d has no name", ManifestName, i+1)
		}
		t.Column = cmp.Or(t.Column, "version")
		if len(t.Key) == 0 {
			t.Key = []string{"id"}
		}
	}
	return m, nil
}

// UseCommands sets Sqlc and Run, where they are not empty, for [Project.Record] to save.
func (p *Project) UseCommands(sqlc, run string) error {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	if differ(sqlc, p.Sqlc) || differ(run, p.Run) {
		return fmt.Errorf("%s names another command than --sqlc or --run: change it there", ManifestName)
	}
	p.Sqlc, p.Run = cmp.Or(sqlc, p.Sqlc), cmp.Or(run, p.Run)
	return nil
}

// Record adds a table to occ.yaml, and keeps the file's comments and layout.
func (p *Project) Record(t Table) error {
	path := p.Path(ManifestName)
	src, err := p.Files.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		src = []byte("# The tables that occ guards. After an edit, run: occ generate\nversion: 1\n")
	} else if err != nil {
		return err
	}
	if !bytes.HasSuffix(src, []byte("\n")) {
		src = Splice(src, len(src), "\n")
	}
	item, err := yaml.Marshal([]Table{t})
	if err != nil {
		return err
	}
	for _, setting := range [][2]string{{"sqlc", p.Sqlc}, {"run", p.Run}, {"tables", "-"}} {
		name, value := setting[0], setting[1]
		if key, _, _ := topField(src, name); key != nil || value == "" {
			continue
		}
		line := []byte("tables:\n")
		if name != "tables" {
			line, _ = yaml.Marshal(map[string]string{name: value}) // text always encodes
		}
		src = Splice(src, len(src), string(line))
	}
	src = appendItem(src, string(item))

	m, err := parseManifest(src)
	if err != nil || len(m.Tables) != len(p.Tables)+1 {
		return fmt.Errorf(`cannot add to %s as it is laid out: save it as UTF-8, with a "- name:" line for each table`, ManifestName)
	}
	p.Tables = m.Tables
	p.Files.Write(path, src)
	return nil
}

// appendItem adds the lines of an item to the list of tables.
func appendItem(src []byte, item string) []byte {
	key, list, next := topField(src, "tables")
	if key == nil {
		return src
	}
	lines := bytes.SplitAfter(src, []byte("\n"))
	indent := "  "
	if len(list.Content) > 0 {
		indent = strings.Repeat(" ", list.Column-1)
	} else if list.Line <= len(lines) {
		lines[list.Line-1] = bytes.Replace(lines[list.Line-1], []byte(" []"), nil, 1)
	}
	end := len(lines)
	if next != nil {
		end = min(end, next.Line-1)
	}
	// Blank lines and unindented comments belong to what follows.
	for end > key.Line && (len(bytes.TrimSpace(lines[end-1])) == 0 || lines[end-1][0] == '#') {
		end--
	}
	item = indent + strings.ReplaceAll(strings.TrimSuffix(item, "\n"), "\n", "\n"+indent) + "\n"
	return Splice(slices.Concat(lines...), len(slices.Concat(lines[:end]...)), item)
}

// topField returns a top-level key of a document, its value and the next key.
func topField(src []byte, name string) (key, value, next *yaml.Node) {
	var doc yaml.Node
	if yaml.Unmarshal(src, &doc) != nil || len(doc.Content) == 0 {
		return nil, nil, nil
	}
	return field(doc.Content[0], name)
}

func field(mapping *yaml.Node, name string) (key, value, next *yaml.Node) {
	nodes := append(slices.Clone(mapping.Content), nil)
	for i := 0; i+2 < len(nodes); i += 2 {
		if nodes[i].Value == name {
			return nodes[i], nodes[i+1], nodes[i+2]
		}
	}
	return nil, nil, nil
}
