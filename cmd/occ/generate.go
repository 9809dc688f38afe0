package main

import (
	"context"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/project"
)

func generateCommand() *cobra.Command {
	var checkOnly bool
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Bring the queries, sqlc's code and the typed tables up to date",
		Args:  arguments(0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return runGenerate(cmd, checkOnly) },
	}
	cmd.Flags().BoolVar(&checkOnly, "check", false, "change nothing; show the diff and fail if anything is out of date")
	return cmd
}

func runGenerate(cmd *cobra.Command, checkOnly bool) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	p, err := project.OpenAdopted()
	if err != nil {
		return err
	}
	if _, err := generate.Run(ctx, p); err != nil {
		return err
	}
	changes, err := p.Files.Changes()
	if err != nil {
		return err
	}
	if !checkOnly {
		return apply(ctx, w, p, changes)
	}
	if len(changes) > 0 {
		printDiff(w, p, changes)
		return finding("the generated code is out of date; run: occ generate")
	}
	return nil
}

// apply writes the changes, runs the project's own generator if it has one, and lists the files.
func apply(ctx context.Context, w io.Writer, p *project.Project, changes []project.Change) error {
	if err := project.Apply(changes, func() error { return p.RunOwn(ctx) }); err != nil {
		return err
	}
	for _, c := range changes {
		verb := "updated"
		if c.Old == nil {
			verb = "created"
		} else if c.New == nil {
			verb = "removed"
		}
		say(w, "%s %s", verb, p.Rel(c.Path))
	}
	return nil
}

// printDiff prints the changes as a unified diff, without carriage returns and byte order marks.
func printDiff(w io.Writer, p *project.Project, changes []project.Change) {
	normalize := strings.NewReplacer("\r\n", "\n", "\uFEFF", "").Replace
	for _, c := range changes {
		name := p.Rel(c.Path)
		diff := udiff.Unified("a/"+name, "b/"+name, normalize(string(c.Old)), normalize(string(c.New)))
		for line := range strings.Lines(diff) {
			say(w, "%s", strings.TrimSuffix(line, "\n"))
		}
	}
}
