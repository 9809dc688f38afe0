package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// tutorialBlock matches a code block of the tutorial: the name of a file that stands before it, its language and its text.
var tutorialBlock = regexp.MustCompile("(?s)(?:`([^`\n]+)`:\n\n)?```(\\w+)\n(.*?)```")

// The test follows docs/tutorial.md as a reader would. It saves each block that has a file's name, and runs each
// command. Where the page shows a command's output, that must be it, with any text in place of "…".
func TestTheTutorialRunsAsItIsWritten(t *testing.T) {
	if _, err := exec.LookPath("sqlc"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("sqlc is not on PATH; scripts/test provides it")
	}
	t.Parallel()
	dir := t.TempDir()
	writeOfflineModule(t, dir)

	compared := 0
	for _, block := range tutorialBlock.FindAllStringSubmatch(readFile(t, "../../docs/tutorial.md"), -1) {
		file, language, text := block[1], block[2], block[3]
		if file != "" {
			writeFile(t, filepath.Join(dir, file), text)
			continue
		}
		if language != "console" {
			t.Fatalf("this block is neither a file nor commands, so nothing checks it:\n%s", text)
		}
		for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			if strings.HasPrefix(command, "go mod ") { // writeOfflineModule stands for these
				continue
			}
			got := runInShell(t, dir, command)
			if shown == "" {
				continue
			}
			compared++
			if !isAsShown(got, shown) {
				t.Errorf("%s printed\n%s\nand the tutorial shows\n%s", command, got, shown)
			}
		}
	}
	if compared == 0 {
		t.Error("the tutorial shows no output")
	}
}

// writeOfflineModule gives the tutorial's module this checkout and its dependencies, so that nothing is downloaded.
func writeOfflineModule(t *testing.T, dir string) {
	t.Helper()
	const library = "github.com/occkit/occkit"
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	gomod := strings.Replace(readFile(t, "../../go.mod"), library, "example.com/shop", 1)
	gomod += fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", library, checkout)
	writeFile(t, filepath.Join(dir, "go.mod"), gomod)
	writeFile(t, filepath.Join(dir, "go.sum"), readFile(t, "../../go.sum"))
}

func runInShell(t *testing.T, dir, command string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOTOOLCHAIN=local", "GOFLAGS=-mod=mod "+os.Getenv("GOFLAGS"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

func isAsShown(got, shown string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(strings.TrimSpace(got))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
