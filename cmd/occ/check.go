package main

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/check"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/project"
)

type checkFlags struct {
	url, out       string
	asJSON, strict bool
}

func checkCommand() *cobra.Command {
	var o checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Compare a database with occ.yaml, and list the queries that write adopted tables",
		Args:  arguments(0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return runCheck(cmd, o) },
	}
	f := cmd.Flags()
	f.StringVar(&o.url, "db", "", "the database's `URL`; without it, only the queries are listed")
	f.StringVar(&o.out, "out", "", "check only the tables of the entry with this output `DIR`")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	f.BoolVar(&o.strict, "strict", false, "also fail on a warning, or on a query that updates or deletes directly and is not marked occ:direct")
	return cmd
}

func runCheck(cmd *cobra.Command, o checkFlags) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	p, err := project.OpenAdopted()
	if err != nil {
		return err
	}
	var db *livedb.DB
	if cmd.Flags().Changed("db") { // even if it is empty: an unset variable in CI must not pass
		if db, err = livedb.Open(ctx, o.url); err != nil {
			return err
		}
		defer db.Close()
	}
	tables, err := adoptedTables(p, o.out, db)
	if err != nil {
		return err
	}
	report, err := check.Run(ctx, p, tables, db)
	if err != nil {
		return err
	}

	if o.asJSON {
		if err := printJSON(w, report); err != nil {
			return err
		}
	} else {
		printReport(w, report)
	}
	return judge(report, o.strict)
}

// judge returns the finding for a report that does not pass, or nil.
func judge(report check.Report, strict bool) error {
	if len(report.Errors) > 0 {
		return finding("the database does not match occ.yaml")
	}
	if !strict {
		return nil
	}
	var unmarked []string
	for _, w := range report.Writers {
		// Table.Insert wraps the project's own INSERT, so a project keeps those.
		if w.Verb != "INSERT" && w.Reason == "" && !slices.Contains(unmarked, w.Query) {
			unmarked = append(unmarked, w.Query)
		}
	}
	if len(unmarked) > 0 {
		return finding("--strict allows no writers but INSERT: move " + strings.Join(unmarked, ", ") +
			" to the typed table or, if the write is deliberate, say why under its name line: -- occ:direct REASON")
	}
	if len(report.Warnings) > 0 {
		return finding("--strict allows no warnings")
	}
	return nil
}

// adoptedTables returns the tables of occ.yaml. An output directory limits them to
// those of its entry, and a database to those of its engine. Both are optional.
func adoptedTables(p *project.Project, out string, db *livedb.DB) ([]project.Located, error) {
	tables, err := p.LocateAll()
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(t project.Located) bool {
		otherEntry := out != "" && t.Entry.Out != p.Path(out)
		otherEngine := db != nil && t.Entry.Engine != db.Engine
		return otherEntry || otherEngine
	})
	if len(tables) == 0 && len(p.Tables) > 0 {
		return nil, errors.New("no table in occ.yaml is for the engine of --db and the entry of --out")
	}
	return tables, nil
}

func printReport(w io.Writer, r check.Report) {
	list := func(level string, problems []check.Problem) {
		for _, p := range problems {
			if p.Table == "" {
				say(w, "%s: %s", level, p.Message)
			} else {
				say(w, "%s: %s: %s", level, p.Table, p.Message)
			}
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
		note := ""
		if q.Reason != "" {
			note = ", on purpose: " + q.Reason
		}
		say(w, "  %s:%d: %s (%s %s)%s", q.File, q.Line, q.Query, q.Verb, q.Table, note)
	}
}
