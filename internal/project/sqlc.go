package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrSqlc is the error for a run of sqlc that failed.
var ErrSqlc = errors.New("sqlc failed")

// Output is the files that sqlc wrote, by the path that each has in the project.
type Output map[string][]byte

// withoutPlugins returns a config that only writes Go, with sqlc's own generator.
func withoutPlugins(c *Config, src []byte) ([]byte, error) {
	var doc struct {
		SQL  []map[string]any `yaml:",omitempty"`
		Rest map[string]any   `yaml:",inline"`
	}
	if err := yaml.Unmarshal(src, &doc); err != nil {
		return nil, err
	}
	var kept []map[string]any
	for i, entry := range doc.SQL {
		if c.Entries[i].Out != "" {
			delete(entry, "codegen")
			kept = append(kept, entry)
		}
	}
	doc.SQL = kept
	return yaml.Marshal(doc)
}

// RunSqlc runs sqlc on a copy of a config and of its inputs as they will be, so
// that the project stays untouched. It leaves plugins to the project's own
// command, if there is one.
func (p *Project) RunSqlc(ctx context.Context, c *Config) (Output, error) {
	config, err := p.Files.Read(c.Path)
	if err != nil {
		return nil, err
	}
	if p.Run != "" {
		config, err = withoutPlugins(c, config)
		if err != nil {
			return nil, err
		}
	}
	program, err := p.sqlcCommand(ctx)
	if err != nil {
		return nil, err
	}
	inputs, err := p.sqlInputs(c)
	if err != nil {
		return nil, err
	}
	inputs[c.Path] = config

	root, err := os.MkdirTemp("", "occ")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	stage := stagingDir{root: root, volume: filepath.VolumeName(c.Path)}
	for path, data := range inputs {
		if err := put(stage.path(path), data); err != nil {
			return nil, err
		}
	}

	cmd := command(ctx, append(program, "generate", "-f", stage.path(c.Path)))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		message := strings.ReplaceAll(stderr.String(), root, "") // so that it names the project's files
		return nil, fmt.Errorf("%w (%w)\n%s", ErrSqlc, err, strings.TrimSpace(message))
	}
	return stage.filesOtherThan(inputs)
}

// sqlInputs returns the schema and query files that sqlc reads for a config, by path.
func (p *Project) sqlInputs(c *Config) (map[string][]byte, error) {
	inputs := map[string][]byte{}
	for _, e := range c.Entries {
		paths := slices.Concat(e.Schema, e.Queries)
		for _, path := range paths {
			if isDir(path) { // it must be in the copy even if it is empty
				inputs[filepath.Join(path, ".keep")] = []byte{}
			}
		}
		for _, path := range p.Files.Expand(paths) {
			src, err := p.Files.Read(path)
			if err != nil {
				return nil, err
			}
			inputs[path] = src
		}
	}
	return inputs, nil
}

// A stagingDir is a temporary directory with copies of a project's files. Each
// has its whole absolute path under root, so that "../" in a config works.
type stagingDir struct {
	root   string
	volume string // the project's drive on Windows, which cannot be part of a path under root
}

// path returns where the copy of a file goes.
func (s stagingDir) path(original string) string {
	return s.root + strings.TrimPrefix(original, s.volume)
}

// filesOtherThan reads the files that are not copies of inputs, which are those that sqlc wrote.
func (s stagingDir) filesOtherThan(inputs map[string][]byte) (Output, error) {
	output := Output{}
	err := filepath.WalkDir(s.root, func(staged string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		path := s.volume + strings.TrimPrefix(staged, s.root)
		if _, isInput := inputs[path]; isInput {
			return nil
		}
		output[path], err = read(staged)
		return err
	})
	return output, err
}

// sqlcCommand returns the words that start sqlc. It prefers the command in occ.yaml,
// then a tool in go.mod, and then the sqlc on PATH.
func (p *Project) sqlcCommand(ctx context.Context) ([]string, error) {
	if words := strings.Fields(p.Sqlc); len(words) > 0 {
		if _, err := exec.LookPath(p.Sqlc); err == nil {
			return []string{p.Sqlc}, nil // a path with spaces
		}
		return words, nil
	}
	if p.needsGoTool(ctx) {
		return []string{"go", "tool", "sqlc"}, nil
	}
	if _, err := exec.LookPath("sqlc"); err != nil {
		return nil, errors.New("sqlc is neither on PATH nor a tool in go.mod: install it, " +
			"or name it with --sqlc (sqlc in occ.yaml), as in: go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1")
	}
	return []string{"sqlc"}, nil
}

// sqlcRequirement matches the release of sqlc that a go.mod requires.
var sqlcRequirement = regexp.MustCompile(`github.com/sqlc-dev/sqlc (v\S+)`)

// needsGoTool reports whether go.mod has sqlc as a tool, and PATH lacks that
// release. The one on PATH is otherwise better, since it needs no compiling.
func (p *Project) needsGoTool(ctx context.Context) bool {
	gomod, _ := os.ReadFile(filepath.Join(Module(p.Dir), "go.mod")) // there may be none
	if !bytes.Contains(gomod, []byte("sqlc/cmd/sqlc")) {
		return false
	}
	onPath, _ := exec.CommandContext(ctx, "sqlc", "version").Output() // there may be none
	required := sqlcRequirement.FindSubmatch(gomod)
	return required == nil || !bytes.Equal(required[1], bytes.TrimSpace(onPath))
}

func command(ctx context.Context, words []string) *exec.Cmd {
	return exec.CommandContext(ctx, words[0], words[1:]...) //nolint:gosec // the user names the program
}

// RunOwn runs the command that the project generates its code with, if it has one.
func (p *Project) RunOwn(ctx context.Context) error {
	if p.Run == "" {
		return nil
	}
	shell := []string{"sh", "-c"}
	if runtime.GOOS == "windows" {
		shell = []string{"cmd", "/C"}
	}
	if out, err := command(ctx, append(shell, p.Run)).CombinedOutput(); err != nil {
		return fmt.Errorf("%q failed (%w)\n%s", p.Run, err, bytes.TrimSpace(out))
	}
	return nil
}
