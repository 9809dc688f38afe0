package migration

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/project"
)

func (s series) sumPath() string { return filepath.Join(s.dir, "atlas.sum") }

// checkSum refuses a series whose atlas.sum does not match its files. To add to it would
// sign someone else's edit, which is what that file is there to expose.
func (s series) checkSum(p *project.Project) error {
	stored, computed, err := s.sums(&p.Files)
	if err != nil {
		return err
	}
	// A checkout may have changed the ends of the lines.
	if !slices.Equal(strings.Fields(stored), strings.Fields(computed)) {
		return fmt.Errorf("%s does not match the migrations beside it: find out what has changed them and, "+
			"if that is right, run: atlas migrate hash", p.Rel(s.sumPath()))
	}
	return nil
}

// writeSum brings atlas.sum up to date, if there is one.
func (s series) writeSum(files *project.Files) error {
	_, computed, err := s.sums(files)
	if computed != "" {
		files.Write(s.sumPath(), []byte(computed))
	}
	return err
}

// sums returns what atlas.sum holds, and what it should. Both are empty if there is no such file.
func (s series) sums(files *project.Files) (stored, computed string, _ error) {
	text, err := files.Read(s.sumPath())
	if errors.Is(err, fs.ErrNotExist) {
		return "", "", nil
	}
	if err != nil {
		return "", "", err
	}
	// Whether Atlas counts the ways back depends on its release.
	countsDowns := bytes.Contains(text, []byte(".down.sql "))

	running := sha256.New() // each file's hash covers the files before it
	total := sha256.New()
	var lines strings.Builder
	for _, path := range files.List(s.dir) {
		name := filepath.Base(path)
		isSkippedDown := !countsDowns && strings.HasSuffix(name, ".down.sql")
		if filepath.Ext(name) != ".sql" || isSkippedDown {
			continue
		}
		src, err := files.Read(path)
		if err != nil {
			return "", "", err
		}
		running.Write([]byte(name))
		if bytes.HasPrefix(src, []byte("-- atlas:sum ignore")) {
			continue
		}
		running.Write(src)
		hash := base64.StdEncoding.EncodeToString(running.Sum(nil))
		total.Write([]byte(name + hash))
		lines.WriteString(name + " h1:" + hash + "\n")
	}
	return string(text), "h1:" + base64.StdEncoding.EncodeToString(total.Sum(nil)) + "\n" + lines.String(), nil
}
