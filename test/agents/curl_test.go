package agents

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A page's commands run in one shell. Each line that it shows after one must be in the
// output, with anything in the place of "…".
func TestTheManualsCommandsPrintWhatItShows(t *testing.T) {
	need(t, "bash", "curl", "jq")
	for _, page := range []string{"http.md", "mcp.md"} {
		t.Run(page, func(t *testing.T) {
			text, err := os.ReadFile("../../docs/" + page)
			must(t, err)
			var commands, shown []string
			for _, block := range regexp.MustCompile("(?s)```console(\n.*?)```").FindAllSubmatch(text, -1) {
				for _, step := range strings.Split(string(block[1]), "\n$ ")[1:] {
					if command, output, _ := strings.Cut(step, "\n"); !strings.HasPrefix(command, "go run") {
						commands, shown = append(commands, command), append(shown, output)
					}
				}
			}
			const between = "-- next --"
			script := strings.ReplaceAll(strings.Join(commands, "\necho '"+between+"'\n"), "127.0.0.1:8080", start(t))
			out, err := exec.CommandContext(within(t, time.Minute), "bash", "-euo", "pipefail", "-c", script).Output()
			printed := strings.Split(strings.ReplaceAll(string(out), "\r", ""), between+"\n")
			if err != nil || len(printed) != len(commands) {
				t.Fatalf("%v, after %s", err, out)
			}
			for i, command := range commands {
				for line := range strings.Lines(strings.TrimSpace(shown[i])) {
					pattern := "(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*") + "$"
					if !regexp.MustCompile(pattern).MatchString(printed[i]) {
						t.Errorf("%s\nprints %s\nand not %s", command, printed[i], line)
					}
				}
			}
		})
	}
}
