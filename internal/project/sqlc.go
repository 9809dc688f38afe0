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
		if delete(entry, "codegen"); c.Entries[i].Out != "" {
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
	if err == nil && p.Run != "" {
		config, err = withoutPlugins(c, config)
	}
	if err != nil {
		return nil, err
	}
	inputs := Output{c.Path: config}
	program, err := p.sqlcCommand(ctx)
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("", "occ")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)

	// The copy has the whole path under root, so that "../" in the config works.
	volume := filepath.VolumeName(c.Path)
	staged := func(path string) string { return root + strings.TrimPrefix(path, volume) }
	for _, e := range c.Entries {
		paths := slices.Concat(e.Schema, e.Queries)
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				inputs[filepath.Join(path, ".keep")] = []byte{}
			}
		}
		for _, path := range p.Files.Expand(paths) {
			if inputs[path], err = p.Files.Read(path); err != nil {
				return nil, err
			}
		}
	}
	for path, data := range inputs {
		if err := put(staged(path), data); err != nil {
			return nil, err
		}
	}

	cmd := command(ctx, append(program, "generate", "-f", staged(c.Path)))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%w (%w)\n%s", ErrSqlc, err, strings.TrimSpace(strings.ReplaceAll(stderr.String(), root, "")))
	}
	output := Output{}
	return output, filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		path := volume + strings.TrimPrefix(file, root)
		if _, isInput := inputs[path]; err == nil && !d.IsDir() && !isInput {
			output[path], err = read(file)
		}
		return err
	})
}

var pinned = regexp.MustCompile(`github.com/sqlc-dev/sqlc (v\S+)`)

// sqlcCommand takes the sqlc on PATH, unless go.mod pins another release as a tool.
func (p *Project) sqlcCommand(ctx context.Context) ([]string, error) {
	if words := strings.Fields(p.Sqlc); len(words) > 0 {
		if _, err := exec.LookPath(p.Sqlc); err == nil {
			return []string{p.Sqlc}, nil // a path with spaces
		}
		return words, nil
	}
	gomod, _ := os.ReadFile(filepath.Join(Module(p.Dir), "go.mod")) // there may be none
	if bytes.Contains(gomod, []byte("sqlc/cmd/sqlc")) {
		version, _ := exec.CommandContext(ctx, "sqlc", "version").Output() // there may be none
		if m := pinned.FindSubmatch(gomod); m == nil || !bytes.Equal(m[1], bytes.TrimSpace(version)) {
			return []string{"go", "tool", "sqlc"}, nil
		}
	}
	if _, err := exec.LookPath("sqlc"); err != nil {
		return nil, errors.New("sqlc is neither on PATH nor a tool in go.mod: install it, " +
			"or name it with --sqlc (sqlc in occ.yaml), as in: go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1")
	}
	return []string{"sqlc"}, nil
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
