package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/occ"
)

type historyFlags struct {
	url, tenant  string
	since, until string
	asJSON       bool
	query        occ.HistoryQuery
}

func historyCommand() *cobra.Command {
	var o historyFlags
	cmd := &cobra.Command{
		Use:   "history [TABLE [KEY]] --db URL",
		Short: "Print who changed a row, or what an actor did, newest first",
		Example: `  occ history orders 101 --db "$DATABASE_URL"
  occ history --actor bot-7 --since 1h --db "$DATABASE_URL"
  occ history billing.order_lines 101,2 --db sqlite:shop.db --json`,
		Args: func(cmd *cobra.Command, args []string) error { return arguments(min(len(args), 2))(cmd, args) },
		RunE: func(cmd *cobra.Command, args []string) error { return runHistory(cmd, o, args) },
	}
	f := cmd.Flags()
	f.StringVar(&o.url, "db", "", "the database's `URL`")
	f.StringVar(&o.tenant, "tenant", "", "print the writes of this `TENANT`, rather than those made with none")
	f.StringVar(&o.query.Actor, "actor", "", "print only the writes of the actor with this `ID`")
	f.StringVar(&o.since, "since", "", "print only the writes from a `TIME` on: 90m for that long ago, 2027-01-31 or 2027-01-31T14:05:00Z")
	f.StringVar(&o.until, "until", "", "print only the writes before a `TIME`")
	f.StringVar((*string)(&o.query.Op), "op", "", "print only one `OPERATION`: insert, update, delete or touch")
	f.StringVar(&o.query.Commit, "commit", "", "print only the writes of the commit with this `ID`")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	f.IntVar(&o.query.Limit, "limit", 100, "print at most `N` writes, up to 100")
	f.StringVar(&o.query.Cursor, "cursor", "", "go on from the `CURSOR` that the page before ended with")
	cobra.CheckErr(cmd.MarkFlagRequired("db"))
	return cmd
}

// historyQuery returns what the flags and the arguments ask for.
func (o historyFlags) historyQuery(args []string) (q occ.HistoryQuery, err error) {
	q = o.query
	if len(args) > 0 {
		q.Table = args[0]
	}
	if len(args) > 1 {
		q.Key = args[1]
	}
	if q.Since, err = parseTime("--since", o.since); err != nil {
		return q, err
	}
	if q.Until, err = parseTime("--until", o.until); err != nil {
		return q, err
	}
	if q == (occ.HistoryQuery{Page: q.Page}) {
		return q, errors.New("say which writes to print: give a TABLE and a KEY, or --actor, or --since")
	}
	return q, nil
}

// parseTime reads the value of a flag, which may be empty. A time with no zone is in UTC, as those that are printed.
func parseTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s takes how long ago, such as 90m or 48h, or a time, such as 2027-01-31 or 2027-01-31T14:05:00Z", flag)
}

func runHistory(cmd *cobra.Command, o historyFlags, args []string) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	query, err := o.historyQuery(args)
	if err != nil {
		return err
	}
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

	history, err := db.History(occ.WithTenant(ctx, o.tenant), query)
	if err != nil {
		return err
	}
	if o.asJSON {
		return printJSON(w, history)
	}
	return printHistory(w, history, query.Key != "")
}

func printHistory(w io.Writer, h occ.History, ofOneRow bool) error {
	switch {
	case len(h.Entries) == 0 && ofOneRow:
		say(w, "No write to that row is recorded. Spell the table as occ.yaml does, join the parts of a key with commas, and name its tenant with --tenant.")
		return nil
	case len(h.Entries) == 0:
		say(w, "No write matches. Spell a table and an actor exactly, and name their tenant with --tenant.")
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	sayRow := func(row string, cells ...string) {
		if !ofOneRow {
			cells = slices.Insert(cells, 1, row)
		}
		sayCells(table, cells...)
	}
	sayRow("ROW", "TIME", "OPERATION", "VERSION", "ACTOR", "CHANGED", "NOTES")
	for _, e := range h.Entries {
		sayRow(e.Table+" "+e.Key, historyRow(e)...)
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
	add("action", e.Action)
	add("reviewer", e.Reviewer)
	for _, edit := range e.Edits {
		list = append(list, fmt.Sprintf("edited %s %s -> %s", edit.Field, edit.From, edit.To))
	}
	add("key", e.IdempotencyKey)
	add("reason", e.Reason)
	add("reverts", e.Reverts)
	if e.Erased {
		list = append(list, "values erased")
	}
	if e.Attempts > 1 {
		list = append(list, fmt.Sprint(e.Attempts, " attempts"))
	}
	if e.Override {
		list = append(list, "override")
	}
	return strings.Join(list, ", ")
}
