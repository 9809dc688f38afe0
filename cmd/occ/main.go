// Occ adopts the tables of a sqlc project for occkit, and keeps their generated
// code current. docs/cli.md is its manual.
//
// Each command is in a file of its name, which holds only its flags and its output. The work is
// done by the packages adopt, generate and check in internal. A command that changes files
// collects its edits in a project.Project, and applies them last, or shows them as a diff.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

// The exit statuses.
const (
	exitOK      = 0
	exitFinding = 1 // see finding
	exitFailure = 2 // the command could not do its work
)

// A finding is an answer of no from a command that did its work, such as "the generated
// code is out of date". Its own exit status lets a script tell it from a failure.
type finding string

func (f finding) Error() string { return string(f) }

// passwords match the password in a URL and in a MySQL DSN, between two groups that are to be kept.
// An error about a mistyped flag quotes the flag, which may hold either.
var passwords = []*regexp.Regexp{
	regexp.MustCompile(`(://[^:/\s]*:|password=)(?:\S*(@)|\S*)`),
	regexp.MustCompile(`(\w:)\S*(@(?:tcp\(|unix\(|/))`),
}

// run runs the command in os.Args, and returns the exit status.
func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	printError(os.Stderr, err)
	if errors.As(err, new(finding)) {
		return exitFinding
	}
	return exitFailure
}

// printError prints an error with any password masked.
func printError(w io.Writer, err error) {
	message := strings.TrimPrefix(err.Error(), "occ: ") // the library's errors have the prefix already
	for _, password := range passwords {
		message = password.ReplaceAllString(message, "${1}***${2}")
	}
	for line := range strings.SplitSeq("occ: "+message, "\n") {
		say(w, "%s", line)
	}
}

func rootCommand() *cobra.Command {
	var dir string
	root := &cobra.Command{
		Use:   "occ",
		Short: "Stop lost updates in a sqlc project",
		Long: `Occ gives the tables of a sqlc project a version, and generates typed tables
that never overwrite a change they have not seen. Run it beside sqlc.yaml.`,
		Version:           release(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return os.Chdir(dir) },
	}
	root.PersistentFlags().StringVarP(&dir, "directory", "C", ".", "run as if started in `DIR`")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see: %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(adoptCommand(), generateCommand(), checkCommand(), upgradeCommand(), schemaCommand(), historyCommand(), statusCommand())
	root.AddCommand(versionCommand())
	return root
}

// arguments requires the arguments that a command's usage line names.
func arguments(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// printJSON prints a value as JSON, with escapes for the characters that could control a terminal.
func printJSON(w io.Writer, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(w, text.String())
	return err
}

// say prints a line. Names and values come from files and databases, so it
// escapes the characters that could control a terminal.
func say(w io.Writer, format string, args ...any) {
	var line strings.Builder
	for _, r := range fmt.Sprintf(format, args...) {
		if unicode.IsGraphic(r) || r == '\t' {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	_, _ = fmt.Fprintln(w, line.String()) // there is nowhere to report it
}
