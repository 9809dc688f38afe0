package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/live"
	"github.com/occkit/occkit/occ"
)

func historyCommand() *cobra.Command {
	var url, tenant string
	var asJSON bool
	var page occ.Page
	cmd := &cobra.Command{
		Use:   "history TABLE KEY --db URL",
		Short: "Print who changed a row, newest first",
		Example: `  occ history orders 101 --db "$DATABASE_URL"
  occ history billing.order_lines 101,2 --db sqlite:shop.db --json`,
		Args: arguments(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, err := live.Open(cmd.Context(), url)
			if err != nil {
				return err
			}
			defer conn.Close()
			db, err := conn.Library(cmd.Context())
			if err != nil {
				return err
			}
			defer db.Close()
			h, err := db.History(occ.WithTenant(cmd.Context(), tenant), occ.HistoryQuery{Table: args[0], Key: args[1], Page: page})
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), h)
			}
			return printHistory(cmd.OutOrStdout(), h)
		},
	}
	f := cmd.Flags()
	f.StringVar(&url, "db", "", "the database's `URL`")
	f.StringVar(&tenant, "tenant", "", "print the writes of this `TENANT`, rather than those made with none")
	f.BoolVar(&asJSON, "json", false, "print JSON")
	f.IntVar(&page.Limit, "limit", 100, "print at most `N` writes, up to 100")
	f.StringVar(&page.Cursor, "cursor", "", "go on from the `CURSOR` that the page before ended with")
	cobra.CheckErr(cmd.MarkFlagRequired("db"))
	return cmd
}

func printHistory(w io.Writer, h occ.History) error {
	if len(h.Entries) == 0 {
		say(w, "No write to that row is recorded. Spell the table as occ.yaml does, join the parts of a key with commas, and name its tenant with --tenant.")
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	say(table, "TIME\tOPERATION\tVERSION\tACTOR\tCHANGED\tNOTES")
	for _, e := range h.Entries {
		cells := []string{"", string(e.Op), fmt.Sprintf("%d -> %d", e.VersionBefore, e.VersionAfter), e.Actor.ID, changed(e), notes(e)}
		if !e.Time.IsZero() {
			cells[0] = e.Time.UTC().Format(time.RFC3339)
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(strings.ReplaceAll(cell, "\t", `\t`), "-")
		}
		say(table, "%s", strings.Join(cells, "\t"))
	}
	if h.Next != "" {
		say(table, "For older writes, add: --cursor %s", h.Next)
	}
	return table.Flush()
}

// changed lists an entry's columns, with their values where those were recorded.
func changed(e occ.Entry) string {
	columns := e.Columns
	if len(columns) == 0 { // an insert or a delete
		columns = append(slices.Sorted(maps.Keys(e.Old)), slices.Sorted(maps.Keys(e.New))...)
	}
	var list []string
	for _, name := range columns {
		values := slices.DeleteFunc([]string{string(e.Old[name]), string(e.New[name])}, func(v string) bool { return v == "" })
		list = append(list, strings.TrimSpace(name+" "+strings.Join(values, " -> ")))
	}
	return strings.Join(list, ", ")
}

func notes(e occ.Entry) string {
	var list []string
	for _, note := range [][2]string{{"model", e.Actor.Model}, {"reviewer", e.Reviewer}, {"key", e.IdempotencyKey}, {"reason", e.Reason}} {
		if note[1] != "" {
			list = append(list, note[0]+" "+strconv.Quote(note[1]))
		}
	}
	if e.Attempts > 1 {
		list = append(list, fmt.Sprint(e.Attempts, " attempts"))
	}
	if e.Override {
		list = append(list, "override")
	}
	return strings.Join(list, ", ")
}
