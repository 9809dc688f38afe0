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
	var check bool
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Bring the queries, sqlc's code and the typed tables up to date",
		Args:  arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := project.OpenAdopted()
			if err != nil {
				return err
			}
			if _, err := generate.Run(cmd.Context(), p); err != nil {
				return err
			}
			changes, err := p.Files.Changes()
			switch {
			case err != nil:
				return err
			case !check:
				return apply(cmd.Context(), cmd.OutOrStdout(), p, changes)
			case len(changes) > 0:
				printDiff(cmd.OutOrStdout(), p, changes)
				return finding("the generated code is out of date; run: occ generate")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing; show the diff and fail if anything is out of date")
	return cmd
}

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

func printDiff(w io.Writer, p *project.Project, changes []project.Change) {
	lf := strings.NewReplacer("\r\n", "\n", "\uFEFF", "")
	for _, c := range changes {
		name := p.Rel(c.Path)
		for line := range strings.Lines(udiff.Unified("a/"+name, "b/"+name, lf.Replace(string(c.Old)), lf.Replace(string(c.New)))) {
			say(w, "%s", strings.TrimSuffix(line, "\n"))
		}
	}
}
