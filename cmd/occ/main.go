// Occ adopts the tables of a sqlc project for occkit, and keeps their generated
// code current. docs/cli.md is its manual.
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
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

// A finding is an answer of no from a command that did its work. It exits with
// status 1, and a command that could not do its work with 2.
type finding string

func (f finding) Error() string { return string(f) }

// An error about a mistyped flag quotes it, and it may hold a URL or a MySQL DSN.
var passwords = []*regexp.Regexp{
	regexp.MustCompile(`(://[^:/\s]*:|password=)(?:\S*(@)|\S*)`),
	regexp.MustCompile(`(\w:)\S*(@(?:tcp\(|unix\(|/))`),
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	message := strings.TrimPrefix(err.Error(), "occ: ")
	for _, password := range passwords {
		message = password.ReplaceAllString(message, "${1}***${2}")
	}
	for line := range strings.SplitSeq("occ: "+message, "\n") {
		say(os.Stderr, "%s", line)
	}
	if errors.As(err, new(finding)) {
		return 1
	}
	return 2
}

func rootCommand() *cobra.Command {
	var dir string
	root := &cobra.Command{
		Use:   "occ",
		Short: "Stop lost updates in a sqlc project",
		Long: `Occ gives the tables of a sqlc project a version, and generates typed tables
that never overwrite a change they have not seen. Run it beside sqlc.yaml.`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return os.Chdir(dir) },
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	root.PersistentFlags().StringVarP(&dir, "directory", "C", ".", "run as if started in `DIR`")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see: %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(adoptCommand(), generateCommand(), checkCommand(), upgradeCommand(), schemaCommand(), historyCommand())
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

// printJSON prints a value with escapes for what could steer a terminal.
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

// say prints a line, with escapes for what could steer a terminal.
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
