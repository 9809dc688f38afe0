package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/occ"
)

type statusFlags struct {
	url, tenant, table string
	period             time.Duration
	asJSON             bool
}

func statusCommand() *cobra.Command {
	var o statusFlags
	cmd := &cobra.Command{
		Use:   "status --db URL",
		Short: "Print who holds rows now, and which rows are hot",
		Example: `  occ status --db "$DATABASE_URL"
  occ status --db "$DATABASE_URL" --tenant acme --table orders --period 1h`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runStatus(cmd, o) },
	}
	f := cmd.Flags()
	f.StringVar(&o.url, "db", "", "the database's `URL`")
	f.StringVar(&o.tenant, "tenant", "", "print only the rows of this `TENANT`")
	f.StringVar(&o.table, "table", "", "print only the rows of this `TABLE`")
	f.DurationVar(&o.period, "period", 15*time.Minute, "count the conflicts and waits of the last `DURATION`, up to 1h")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	cobra.CheckErr(cmd.MarkFlagRequired("db"))
	return cmd
}

// A status is all that the command prints.
type status struct {
	Turns   []occ.Turn   `json:"turns"`
	Leases  []heldLease  `json:"leases"`
	HotRows []occ.HotRow `json:"hot_rows"`
}

// A heldLease is what a list shows of an occ.Lease.
type heldLease struct {
	Table      string    `json:"table"`
	Key        string    `json:"key"`
	Actor      string    `json:"actor"`
	Since      time.Time `json:"since"`
	Expires    time.Time `json:"expires"`
	Unfinished int       `json:"unfinished"`
}

func runStatus(cmd *cobra.Command, o statusFlags) error {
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

	if o.tenant == "" {
		ctx = occ.AcrossTenants(ctx, "occ status")
	} else {
		ctx = occ.WithTenant(ctx, o.tenant)
	}
	s, err := readStatus(ctx, db, o)
	if err != nil {
		return err
	}
	if o.asJSON {
		return printJSON(w, s)
	}
	return printStatus(w, s, o.period)
}

func readStatus(ctx context.Context, db *occ.DB, o statusFlags) (s status, err error) {
	s.HotRows, err = db.HotRows(ctx, occ.HotRowQuery{Table: o.table, Period: o.period})
	if err != nil {
		return s, err
	}
	s.Turns, err = db.Turns(ctx)
	if err != nil {
		return s, err
	}
	s.Turns = slices.DeleteFunc(s.Turns, func(t occ.Turn) bool { return o.table != "" && o.table != t.Table })
	s.Leases, err = readLeases(ctx, db, o.table)
	return s, err
}

// readLeases returns the leases that are held, the oldest first.
func readLeases(ctx context.Context, db *occ.DB, table string) ([]heldLease, error) {
	leases := []heldLease{}
	q := occ.LeaseQuery{Table: table}
	for more := true; more; more = q.Cursor != "" {
		list, err := db.Leases(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, l := range list.Leases {
			leases = append(leases, heldLease{l.Table, l.Key, l.Actor, l.Since, l.Expires, l.Unfinished})
		}
		q.Cursor = list.Next
	}
	slices.SortStableFunc(leases, func(a, b heldLease) int { return a.Since.Compare(b.Since) })
	return leases, nil
}

func printStatus(w io.Writer, s status, period time.Duration) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	heading := func(rows int, none string, columns ...string) {
		if rows == 0 {
			say(table, "%s", none)
		} else {
			sayCells(table, columns...)
		}
	}

	heading(len(s.Turns), "Nobody queues for a row.", "TURN ON", "TENANT", "ACTOR", "SINCE", "WAITING")
	for _, t := range s.Turns {
		sayCells(table, t.Table+" "+t.Key, t.Tenant, t.Actor, formatTime(t.Since), fmt.Sprint(t.Waiting))
	}
	say(table, "")

	heading(len(s.Leases), "No row is claimed.", "LEASE ON", "ACTOR", "SINCE", "EXPIRES", "UNFINISHED")
	for _, l := range s.Leases {
		sayCells(table, l.Table+" "+l.Key, l.Actor, formatTime(l.Since), formatTime(l.Expires), fmt.Sprint(l.Unfinished))
	}
	say(table, "")

	noHotRow := fmt.Sprintf("No call has lost or waited in the last %v.", period)
	heading(len(s.HotRows), noHotRow, "HOT ROW", "TENANT", "CONFLICTS", "WAITS", "ACTORS", "COLUMNS", "REMEDY")
	for _, h := range s.HotRows {
		sayCells(table, h.Table+" "+h.Key, h.Tenant, fmt.Sprint(h.Conflicts), fmt.Sprint(h.Waits),
			firstNames(h.Actors), firstNames(h.Columns), string(h.Remedy))
	}
	return table.Flush()
}

// firstNames lists the first few of some names, as in "a, b, c, +2".
func firstNames(names []string) string {
	const most = 3
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, cmp.Or(name, "-"))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprint("+", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
