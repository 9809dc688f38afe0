package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/adopt"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/project"
)

type adoptFlags struct {
	adopt.Options
	url, sqlc, run string
	yes, dryRun    bool
}

func adoptCommand() *cobra.Command {
	var o adoptFlags
	cmd := &cobra.Command{
		Use:   "adopt TABLE...",
		Short: "Write the migrations of tables, record them in occ.yaml and generate their code",
		Example: `  occ adopt orders customers
  occ adopt billing.order_lines --key order_id,line --dry-run
  occ adopt incidents --column revision --existing`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			return runAdopt(cmd, o, args)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringSliceVar(&o.Key, "key", nil, "the `COLUMNS` that identify a row (default id, or else the primary key)")
	f.StringVar(&o.Column, "column", "", "the version column's `NAME` (default version)")
	f.BoolVar(&o.Existing, "existing", false, "use the version column that the table has")
	f.StringSliceVar(&o.Generated, "generated", nil, "generated `COLUMNS` that the schema does not show as such")
	f.BoolVar(&o.NoTrigger, "no-trigger", false, "install no trigger, so that writes from outside occkit go unseen")
	f.StringVar(&o.url, "db", "", "read keys and generated columns from the database at `URL`")
	f.StringVar(&o.Migrations, "migrations", "", "the `DIR` for the migration (default: where yours are)")
	f.StringVarP(&o.Config, "config", "f", "", "the sqlc config `FILE` (default sqlc.yaml, .yml or .json)")
	f.StringVar(&o.Out, "out", "", "choose the config's entry by its output `DIR`")
	f.StringVar(&o.sqlc, "sqlc", "", "the `PROGRAM` that is sqlc (default: go.mod's tool, or else from PATH)")
	f.StringVar(&o.run, "run", "", "your own `COMMAND` that writes sqlc's code, such as \"make sqlc\"")
	f.BoolVar(&o.NoGenerate, "no-generate", false, "write only the migration and occ.yaml")
	f.BoolVar(&o.dryRun, "dry-run", false, "change nothing; show the diff")
	f.BoolVarP(&o.yes, "yes", "y", false, "accept the effects on existing queries and triggers")
	return cmd
}

func runAdopt(cmd *cobra.Command, o adoptFlags, tables []string) error {
	ctx := cmd.Context()
	w, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	p, err := project.Open()
	if err != nil {
		return err
	}
	if err := p.UseCommands(o.sqlc, o.run); err != nil {
		return err
	}
	if cmd.Flags().Changed("db") {
		if o.DB, err = livedb.Open(ctx, o.url); err != nil {
			return err
		}
		defer o.DB.Close()
	}
	plan, err := adopt.Prepare(ctx, p, o.Options, tables)
	if err != nil {
		return err
	}
	changes, err := p.Files.Changes()
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		for _, t := range plan.Tables {
			say(w, "%s is adopted already, and nothing changed.", t.Table)
		}
		return nil
	}

	if plan.ReleaseWarning != "" {
		say(stderr, "%s", plan.ReleaseWarning)
	}
	if o.dryRun {
		printDiff(w, p, changes)
	}
	printConcerns(stderr, tables, plan.Concerns)
	if o.dryRun {
		return nil
	}

	needsConsent := plan.ReleaseWarning != "" || len(plan.Concerns) > 0
	if needsConsent && !o.yes && !confirm(cmd) {
		return finding("nothing was written; pass --yes to accept these effects")
	}
	if o.NoGenerate {
		p.Run = "" // or apply would run the project's own generator
	}
	if err := apply(ctx, w, p, changes); err != nil {
		return err
	}
	printNextSteps(w, p, plan)
	return nil
}

func printConcerns(w io.Writer, tables, concerns []string) {
	if len(concerns) == 0 {
		return
	}
	say(w, "Adopting %s affects code that you have:", strings.Join(tables, ", "))
	for _, concern := range concerns {
		say(w, "  %s", concern)
	}
}

// confirm asks the user whether to go on. It reads in a goroutine, so that an interrupt ends the wait.
func confirm(cmd *cobra.Command) bool {
	say(cmd.ErrOrStderr(), "Go on? [y/N]")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no input is no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case a := <-answer:
		return a == "y" || a == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
