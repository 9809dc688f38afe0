package main

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/adopt"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/live"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

type adoptFlags struct {
	adopt.Options
	url, sqlc, run string
	yes, dryRun    bool
}

func adoptCommand() *cobra.Command {
	var o adoptFlags
	cmd := &cobra.Command{
		Use:   "adopt TABLE",
		Short: "Write a table's migration, record it in occ.yaml and generate its code",
		Example: `  occ adopt orders
  occ adopt billing.order_lines --key order_id,line --dry-run
  occ adopt incidents --column revision --existing`,
		Args: arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Schema, o.Name = sqlscan.ParseName(args[0])
			return runAdopt(cmd, o)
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

func runAdopt(cmd *cobra.Command, o adoptFlags) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	p, err := project.Open()
	if err != nil {
		return err
	}
	if err := p.UseCommands(o.sqlc, o.run); err != nil {
		return err
	}
	if cmd.Flags().Changed("db") {
		if o.DB, err = live.Open(ctx, o.url); err != nil {
			return err
		}
		defer o.DB.Close()
	}
	plan, err := adopt.Prepare(ctx, p, o.Options)
	if err != nil {
		return err
	}
	changes, err := p.Files.Changes()
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		say(w, "%s is adopted already, and nothing changed.", plan.Table)
		return nil
	}

	if o.dryRun {
		printDiff(w, p, changes)
	}
	if len(plan.Concerns) > 0 {
		say(cmd.ErrOrStderr(), "Adopting %s affects code that you have:", plan.Table)
		for _, concern := range plan.Concerns {
			say(cmd.ErrOrStderr(), "  %s", concern)
		}
		if !o.yes && !o.dryRun && !confirm(cmd) {
			return finding("nothing was written; pass --yes to accept these effects")
		}
	}
	if o.dryRun {
		return nil
	}
	if o.NoGenerate {
		p.Run = ""
	}
	if err := apply(ctx, w, p, changes); err != nil {
		return err
	}
	if !plan.Again {
		printNextSteps(w, p, plan)
	}
	return nil
}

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

var requiresLibrary = regexp.MustCompile(`(?m)^(module|require)?\s*` + regexp.QuoteMeta(generate.Library) + `(\s+v\d|\s*$)`)

func printNextSteps(w io.Writer, p *project.Project, plan *adopt.Plan) {
	say(w, "")
	say(w, "Adopted %s, with key (%s) and version column %s. Next:", plan.Table, strings.Join(plan.Key, ", "), plan.Column)
	gomod, _ := os.ReadFile(filepath.Join(project.Module(plan.Entry.Out), "go.mod")) // there may be none yet
	if !requiresLibrary.Match(gomod) {
		say(w, "- Run go mod tidy. The package imports %s now, and will not build without it.", generate.Library)
	}
	if m := plan.Migration; m.Path != "" {
		say(w, "- Apply %s with %s, before you deploy this code.", p.Rel(m.Path), cmp.Or(m.Tool, "your own tool"))
		if m.Schema != "" {
			say(w, "  A new database gets the same from %s.", p.Rel(m.Schema))
		}
		if plan.Def.Engine == dburl.MySQL && !plan.NoTrigger {
			say(w, "  With the binary log on, CREATE TRIGGER needs SUPER or log_bin_trust_function_creators (error 1419).")
			say(w, "  If you can have neither, adopt with --no-trigger.")
			if plan.Existing && m.Tool == "" {
				say(w, "  The mysql client needs --delimiter=// to run these triggers.")
			}
		}
	}
	if plan.NoTrigger {
		say(w, "- There is no trigger: make every other UPDATE of %s raise %s itself.", plan.Table, plan.Column)
	}
	code := plan.Code
	if code.Package == "" {
		say(w, "- Generate the code: occ generate")
		return
	}
	if code.Querier {
		say(w, "- Regenerate your mocks of %s.Querier, which has three more methods.", code.Package)
	}
	say(w, "- Open the table: %[1]s.New%[2]sTable(ctx, db, occ.TableConfig[%[1]s.%[2]s]{})", code.Package, code.Models[plan.String()])
	say(w, "- Move your writes to it. Until then they can still overwrite a row; occ check lists them.")
}
