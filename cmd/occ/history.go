package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/occ"
)

type historyFlags struct {
	url, tenant string
	asJSON      bool
	page        occ.Page
}

func historyCommand() *cobra.Command {
	var o historyFlags
	cmd := &cobra.Command{
		Use:   "history TABLE KEY --db URL",
		Short: "Print who changed a row, newest first",
		Example: `  occ history orders 101 --db "$DATABASE_URL"
  occ history billing.order_lines 101,2 --db sqlite:shop.db --json`,
		Args: arguments(2),
		RunE: func(cmd *cobra.Command, args []string) error { return runHistory(cmd, o, args[0], args[1]) },
	}
	f := cmd.Flags()
	f.StringVar(&o.url, "db", "", "the database's `URL`")
	f.StringVar(&o.tenant, "tenant", "", "print the writes of this `TENANT`, rather than those made with none")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	f.IntVar(&o.page.Limit, "limit", 100, "print at most `N` writes, up to 100")
	f.StringVar(&o.page.Cursor, "cursor", "", "go on from the `CURSOR` that the page before ended with")
	cobra.CheckErr(cmd.MarkFlagRequired("db"))
	return cmd
}

func runHistory(cmd *cobra.Command, o historyFlags, table, key string) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	conn, err := livedb.Open(ctx, o.url)
	if err != nil {
		return err
	}
	defer conn.Close()
	db, err := conn.Library(ctx)
	if err != nil {
		return err
	}
	defer db.Close()

	query := occ.HistoryQuery{Table: table, Key: key, Page: o.page}
	history, err := db.History(occ.WithTenant(ctx, o.tenant), query)
	if err != nil {
		return err
	}
	if o.asJSON {
		return printJSON(w, history)
	}
	return printHistory(w, history)
}

func printHistory(w io.Writer, h occ.History) error {
	if len(h.Entries) == 0 {
		say(w, "No write to that row is recorded. Spell the table as occ.yaml does, join the parts of a key with commas, and name its tenant with --tenant.")
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	say(table, "TIME\tOPERATION\tVERSION\tACTOR\tCHANGED\tNOTES")
	for _, e := range h.Entries {
		sayCells(table, historyRow(e)...)
	}
	if h.Next != "" {
		say(table, "For older writes, add: --cursor %s", h.Next)
	}
	return table.Flush()
}

// historyRow returns the cells for an entry.
func historyRow(e occ.Entry) []string {
	versions := fmt.Sprintf("%d -> %d", e.VersionBefore, e.VersionAfter)
	return []string{formatTime(e.Time), string(e.Op), versions, e.Actor.ID, changedColumns(e), notes(e)}
}

// changedColumns lists an entry's columns, with their values where those were recorded: "total 5 -> 7, note".
func changedColumns(e occ.Entry) string {
	columns := e.Columns
	if len(columns) == 0 { // an insert or a delete
		columns = append(slices.Sorted(maps.Keys(e.Old)), slices.Sorted(maps.Keys(e.New))...)
	}
	var list []string
	for _, name := range columns {
		values := []string{string(e.Old[name]), string(e.New[name])}
		values = slices.DeleteFunc(values, func(v string) bool { return v == "" })
		list = append(list, strings.TrimSpace(name+" "+strings.Join(values, " -> ")))
	}
	return strings.Join(list, ", ")
}

// notes lists the facts about an entry that have no column of their own.
func notes(e occ.Entry) string {
	var list []string
	add := func(label, value string) {
		if value != "" {
			list = append(list, label+" "+strconv.Quote(value))
		}
	}
	add("model", e.Actor.Model)
	add("reviewer", e.Reviewer)
	add("key", e.IdempotencyKey)
	add("reason", e.Reason)
	if e.Attempts > 1 {
		list = append(list, fmt.Sprint(e.Attempts, " attempts"))
	}
	if e.Override {
		list = append(list, "override")
	}
	return strings.Join(list, ", ")
}
