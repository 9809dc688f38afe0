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
		if !e.IsDir() {
			paths[filepath.Join(dir, e.Name())] = true
		}
	}
	for path, data := range f.edits {
		if data == nil {
			delete(paths, path)
		} else if filepath.Dir(path) == dir {
			paths[path] = true
		}
	}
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
	withLF := func(b []byte) string { return strings.ReplaceAll(string(b), "\r\n", "\n") }
	var changes []Change
	for _, path := range slices.Sorted(maps.Keys(f.edits)) {
		old, err := read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		edited := f.edits[path]
		if withLF(old) != withLF(edited) {
			changes = append(changes, Change{Path: path, Old: old, New: edited})
		}
	}
	return changes, nil
}

// Apply writes the changes to disk, and then calls finish. If either step
// fails, it puts back the files and directories as they were.
func Apply(changes []Change, finish func() error) (err error) {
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
	return finish()
}

// firstMissing returns the topmost directory that making dir would create.
func firstMissing(dir string) (missing string) {
	for {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return missing
		}
		missing = dir
		dir = filepath.Dir(dir)
	}
}

func read(path string) ([]byte, error) {
	return os.ReadFile(path) //nolint:gosec // the user's config chooses the paths
}

// put makes the file at path hold data, or removes it if data is nil. It leaves alone one that is right already.
//
//nolint:gosec // source files take their mode from the umask
func put(path string, data []byte) error {
	old, _ := read(path) // nil if there is no file
	exists, shouldExist := old != nil, data != nil
	if exists == shouldExist && bytes.Equal(old, data) {
		return nil
	}
	if !shouldExist {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
