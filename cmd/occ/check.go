package main

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/check"
	"github.com/occkit/occkit/internal/live"
	"github.com/occkit/occkit/internal/project"
)

func checkCommand() *cobra.Command {
	var url, out string
	var asJSON, strict bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Compare a database with occ.yaml, and list the queries that write adopted tables",
		Args:  arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := project.OpenAdopted()
			if err != nil {
				return err
			}
			var db *live.DB
			if cmd.Flags().Changed("db") { // an unset variable in CI must not pass
				if db, err = live.Open(cmd.Context(), url); err != nil {
					return err
				}
				defer db.Close()
			}
			tables, err := adopted(p, out, db)
			if err != nil {
				return err
			}
			r, err := check.Run(cmd.Context(), p, tables, db)
			if err != nil {
				return err
			}

			if !asJSON {
				printReport(cmd.OutOrStdout(), r)
			} else if err := printJSON(cmd.OutOrStdout(), r); err != nil {
				return err
			}
			// Insert wraps the project's own INSERT, so those stay.
			unguarded := slices.ContainsFunc(r.Writers, func(w check.Writer) bool { return w.Verb != "INSERT" })
			switch {
			case len(r.Errors) > 0:
				return finding("the database does not match occ.yaml")
			case strict && (len(r.Warnings) > 0 || unguarded):
				return finding("--strict allows no warnings, and no writers but INSERT")
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.StringVar(&url, "db", "", "the database's `URL`; without it, only the queries are listed")
	f.StringVar(&out, "out", "", "check only the tables of the entry with this output `DIR`")
	f.BoolVar(&asJSON, "json", false, "print JSON")
	f.BoolVar(&strict, "strict", false, "also fail on a warning, or on a query that updates or deletes directly")
	return cmd
}

// adopted returns the tables of occ.yaml that are for an entry and a database, where those are given.
func adopted(p *project.Project, out string, db *live.DB) ([]project.Located, error) {
	tables, err := p.LocateAll()
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(t project.Located) bool {
		return out != "" && t.Entry.Out != p.Path(out) || db != nil && t.Entry.Engine != db.Engine
	})
	if len(tables) == 0 && len(p.Tables) > 0 {
		return nil, errors.New("no table in occ.yaml is for the engine of --db and the entry of --out")
	}
	return tables, nil
}

func printReport(w io.Writer, r check.Report) {
	list := func(level string, problems []check.Problem) {
		for _, p := range problems {
			say(w, "%s: %s", level, strings.TrimPrefix(p.Table+": "+p.Message, ": "))
		}
	}
	list("error", r.Errors)
	list("warning", r.Warnings)
	if !r.Database {
		say(w, "No database was checked: pass --db URL for that.")
	} else if len(r.Errors) == 0 {
		say(w, "The database matches occ.yaml: %s.", strings.Join(r.Tables, ", "))
	}
	for _, definer := range r.Definers {
		advice := "keep that account and its privileges."
		if !definer.Found {
			advice = "this user did not find that account in mysql.user, so make sure that it exists."
		}
		say(w, "The triggers of %s run as %s: %s", definer.Table, definer.User, advice)
	}
	say(w, "Queries that write an adopted table directly: %d", len(r.Writers))
	for _, q := range r.Writers {
		say(w, "  %s:%d: %s (%s %s)", q.File, q.Line, q.Query, q.Verb, q.Table)
	}
}
