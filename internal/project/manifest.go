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
	Sqlc    string  `yaml:"sqlc"` // the command that is sqlc, if not the usual one
	Run     string  `yaml:"run"`  // the project's own command that writes sqlc's code, if it has one
	Tables  []Table `yaml:"tables"`
}

// A Table is an adopted table.
type Table struct {
	Name      string   `yaml:"name"`
	Schema    string   `yaml:"schema,omitempty"`
	Config    string   `yaml:"config,omitempty"` // the sqlc config, if not the default one
	Out       string   `yaml:"out,omitempty"`    // picks an entry of that config by its output directory
	Key       []string `yaml:"key,flow"`
	Column    string   `yaml:"version_column"`
	Existing  bool     `yaml:"existing,omitempty"`       // the version column was there before the adoption
	NoTrigger bool     `yaml:"no_trigger,omitempty"`     // no trigger raises the version for other writers
	Generated []string `yaml:"generated,flow,omitempty"` // generated columns that the schema does not show as such
}

func (t Table) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// parseManifest reads occ.yaml, and fills in the defaults of its tables.
func parseManifest(src []byte) (Manifest, error) {
	var m Manifest
	dec := yaml.NewDecoder(bytes.NewReader(src))
	dec.KnownFields(true)
	err := dec.Decode(&m)
	switch {
	case m.Version != "" && m.Version != "1": // which would explain any error
		return m, fmt.Errorf("%s has version %q, and this occ reads version 1: install a newer occ", ManifestName, m.Version)
	case err != nil && !errors.Is(err, io.EOF):
		return m, fmt.Errorf("%s: %s", ManifestName, describeYAMLError(err))
	case m.Version == "":
		return m, fmt.Errorf(`%s has no version: start it with "version: 1"`, ManifestName)
	case hasAnotherDocument(dec):
		return m, fmt.Errorf(`%s holds a second document: remove the "---" between them`, ManifestName)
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

var unknownField = regexp.MustCompile(`field (.*) not found in type \S+`)

// describeYAMLError returns the text of a decoder's error, without the names of Go packages.
func describeYAMLError(err error) string {
	text := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "project.", "").Replace(err.Error())
	return unknownField.ReplaceAllString(text, `unknown field "$1"`)
}

// hasAnotherDocument reports whether the rest of a YAML stream holds more than empty documents.
func hasAnotherDocument(dec *yaml.Decoder) bool {
	for {
		var doc yaml.Node
		err := dec.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return false
		}
		if err != nil || doc.Content[0].Tag != "!!null" {
			return true
		}
	}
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
	src = addSetting(src, "sqlc", p.Sqlc)
	src = addSetting(src, "run", p.Run)
	if !hasTopField(src, "tables") {
		src = Splice(src, len(src), "tables:\n")
	}
	src = appendTable(src, string(item))

	// YAML has more layouts than appendTable knows, so see what the file says now.
	m, err := parseManifest(src)
	if err != nil || len(m.Tables) != len(p.Tables)+1 {
		return fmt.Errorf(`cannot add to %s as it is laid out: save it as UTF-8, with a "- name:" line for each table`, ManifestName)
	}
	p.Tables = m.Tables
	p.Files.Write(path, src)
	return nil
}

// addSetting appends a top-level setting, unless its value is empty or the file has it already.
func addSetting(src []byte, name, value string) []byte {
	if value == "" || hasTopField(src, name) {
		return src
	}
	line, _ := yaml.Marshal(map[string]string{name: value}) // text always encodes
	return Splice(src, len(src), string(line))
}

// appendTable adds the lines of an item to the list of tables, with the indentation of that list.
func appendTable(src []byte, item string) []byte {
	key, list, nextKey := topField(src, "tables")
	if key == nil {
		return src
	}
	lines := bytes.SplitAfter(src, []byte("\n"))
	indent := "  "
	if len(list.Content) > 0 {
		indent = strings.Repeat(" ", list.Column-1)
	} else if list.Line <= len(lines) {
		// "tables: []" can have no items below it.
		lines[list.Line-1] = bytes.Replace(lines[list.Line-1], []byte(" []"), nil, 1)
	}

	end := len(lines) // how many lines come before the new item
	if nextKey != nil {
		end = min(end, nextKey.Line-1)
	}
	for end > key.Line && belongsToNextKey(lines[end-1]) {
		end--
	}
	var indented strings.Builder
	for line := range strings.Lines(item) {
		indented.WriteString(indent + line)
	}
	offset := len(slices.Concat(lines[:end]...))
	return Splice(slices.Concat(lines...), offset, indented.String())
}

// belongsToNextKey reports whether a line after a list is blank, or a comment with no indentation.
func belongsToNextKey(line []byte) bool {
	return len(bytes.TrimSpace(line)) == 0 || line[0] == '#'
}

func hasTopField(src []byte, name string) bool {
	key, _, _ := topField(src, name)
	return key != nil
}

// topField is [field] for the top level of a document. It finds nothing in one that is not valid.
func topField(src []byte, name string) (key, value, next *yaml.Node) {
	var doc yaml.Node
	if yaml.Unmarshal(src, &doc) != nil || len(doc.Content) == 0 {
		return nil, nil, nil
	}
	return field(doc.Content[0], name)
}

// field returns a key of a mapping, its value, and the key after it. Each is nil if there is none.
func field(mapping *yaml.Node, name string) (key, value, next *yaml.Node) {
	nodes := mapping.Content // keys and values in turn
	for i := 0; i+1 < len(nodes); i += 2 {
		if nodes[i].Value != name {
			continue
		}
		if i+2 < len(nodes) {
			next = nodes[i+2]
		}
		return nodes[i], nodes[i+1], next
	}
	return nil, nil, nil
}
