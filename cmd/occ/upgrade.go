package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/adopt"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

type upgradeFlags struct {
	url, out, migrations string
	dryRun               bool
}

func upgradeCommand() *cobra.Command {
	var o upgradeFlags
	cmd := &cobra.Command{
		Use:   "upgrade [TABLE...]",
		Short: "Write the migration that brings adopted tables' triggers up to date",
		Long: `Upgrade writes a migration that replaces a table's triggers with those that occ
would write today. Run it after a rename, a new unique index on SQLite, a new
child table on PostgreSQL, an online schema change, or a new release of occ.`,
		RunE: func(cmd *cobra.Command, args []string) error { return runUpgrade(cmd, o, args) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.url, "db", "", "upgrade only the tables whose triggers differ in the database at `URL`")
	f.StringVar(&o.out, "out", "", "upgrade only the tables of the entry with this output `DIR`")
	f.StringVar(&o.migrations, "migrations", "", "the `DIR` for the migration (default: where yours are)")
	f.BoolVar(&o.dryRun, "dry-run", false, "change nothing; show the diff")
	return cmd
}

func runUpgrade(cmd *cobra.Command, o upgradeFlags, names []string) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	p, err := project.OpenAdopted()
	if err != nil {
		return err
	}
	var db *livedb.DB
	if cmd.Flags().Changed("db") {
		if db, err = livedb.Open(ctx, o.url); err != nil {
			return err
		}
		defer db.Close()
	}
	tables, err := adoptedTables(p, o.out, db)
	if err != nil {
		return err
	}
	tables, err = tablesToUpgrade(tables, names)
	if err != nil {
		return err
	}
	migrations, err := adopt.Upgrade(ctx, p, tables, o.migrations, db)
	if err != nil {
		return err
	}
	changes, err := p.Files.Changes()
	if err != nil {
		return err
	}
	if o.dryRun {
		printDiff(w, p, changes)
		return nil
	}
	p.Run = "" // an upgrade changes no Go, so the project's own generator need not run
	if err := apply(ctx, w, p, changes); err != nil {
		return err
	}
	if len(migrations) == 0 {
		say(w, "No table needs an upgrade.")
	}
	for _, m := range migrations {
		if m.Old {
			say(w, "%s is the upgrade already. If it is applied and the triggers differ again, pass --db URL.", p.Rel(m.Path))
		} else {
			say(w, "Apply %s with %s.", p.Rel(m.Path), cmp.Or(m.Tool, "your own tool"))
		}
	}
	return nil
}

// tablesToUpgrade returns the tables that are named or, if none is, all that have triggers.
func tablesToUpgrade(tables []project.Located, names []string) (chosen []project.Located, _ error) {
	if len(names) == 0 {
		return slices.DeleteFunc(tables, func(t project.Located) bool { return t.NoTrigger }), nil
	}
	for _, arg := range names {
		schema, name := sqlscan.ParseName(arg)
		matches := slices.DeleteFunc(slices.Clone(tables), func(t project.Located) bool {
			return !t.Def.InSchema(schema) || !strings.EqualFold(t.Name, name)
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("occ.yaml has no table %s: correct its name there after a rename, or start with: occ adopt", arg)
		}
		if slices.ContainsFunc(matches, func(t project.Located) bool { return t.NoTrigger }) {
			return nil, fmt.Errorf("table %s has no_trigger in occ.yaml: take that out to give it triggers", arg)
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}
