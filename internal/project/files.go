package project

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files is the disk as it will be. A command makes all its edits here and
// applies them last, so that one that fails has changed nothing.
type Files struct {
	edits map[string][]byte // by absolute path; nil removes the file
}

// Read returns a file's contents.
func (f *Files) Read(path string) ([]byte, error) {
	data, edited := f.edits[path]
	switch {
	case !edited:
		return read(path)
	case data == nil:
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return data, nil
}

// Exists reports whether there is a file at path.
func (f *Files) Exists(path string) bool {
	_, err := f.Read(path)
	return err == nil
}

// Write sets a file's contents, or removes it if data is nil.
func (f *Files) Write(path string, data []byte) {
	if f.edits == nil {
		f.edits = map[string][]byte{}
	}
	f.edits[path] = data
}

// List returns the paths of the files in a directory, sorted.
func (f *Files) List(dir string) []string {
	paths := map[string]bool{}
	entries, _ := os.ReadDir(dir) // a missing directory is empty
	for _, e := range entries {
		paths[filepath.Join(dir, e.Name())] = !e.IsDir()
	}
	for path, data := range f.edits {
		if filepath.Dir(path) == dir {
			paths[path] = data != nil
		}
	}
	maps.DeleteFunc(paths, func(_ string, present bool) bool { return !present })
	return slices.Sorted(maps.Keys(paths))
}

// Splice returns src with text inserted at an offset, in src's line endings.
func Splice(src []byte, offset int, text string) []byte {
	if bytes.Contains(src, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return slices.Concat(src[:offset], []byte(text), src[offset:])
}

// A Change is a file before and after. Nil is no file.
type Change struct {
	Path     string
	Old, New []byte
}

// Changes returns the edits that differ from the disk by more than line endings.
func (f *Files) Changes() ([]Change, error) {
	lf := func(b []byte) string { return strings.ReplaceAll(string(b), "\r\n", "\n") }
	var changes []Change
	for _, path := range slices.Sorted(maps.Keys(f.edits)) {
		old, err := read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if data := f.edits[path]; lf(old) != lf(data) {
			changes = append(changes, Change{path, old, data})
		}
	}
	return changes, nil
}

// Apply writes the changes to disk and calls then. If either fails, it puts back
// what was there.
func Apply(changes []Change, then func() error) (err error) {
	var undo []func() error
	defer func() {
		if err != nil {
			for _, step := range slices.Backward(undo) {
				err = errors.Join(err, step())
			}
		}
	}()
	for _, c := range changes {
		if dir := firstMissing(filepath.Dir(c.Path)); dir != "" {
			undo = append(undo, func() error { return os.RemoveAll(dir) })
		}
		undo = append(undo, func() error { return put(c.Path, c.Old) })
		if err := put(c.Path, c.New); err != nil {
			return err
		}
	}
	return then()
}

// firstMissing returns the topmost directory that making dir would create.
func firstMissing(dir string) (missing string) {
	for {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return missing
		}
		missing, dir = dir, filepath.Dir(dir)
	}
}

func read(path string) ([]byte, error) {
	return os.ReadFile(path) //nolint:gosec // the user's config chooses the paths
}

//nolint:gosec // source files take their mode from the umask
func put(path string, data []byte) error {
	old, _ := read(path) // nil if there is no file
	switch {
	case (old == nil) == (data == nil) && bytes.Equal(old, data):
		return nil
	case data == nil:
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
