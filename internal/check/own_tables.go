package check

import (
	"context"
	"fmt"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/occ/driver"
)

// checkOwnTables checks the occ_ tables.
func (r *Report) checkOwnTables(ctx context.Context, db *livedb.DB) error {
	fail := func(format string, args ...any) {
		r.Errors = append(r.Errors, Problem{Code: "occ_tables", Message: fmt.Sprintf(format, args...)})
	}
	applied, oldest, err := db.Formats(ctx)
	switch {
	case err != nil:
		return err
	case applied < driver.SchemaVersion:
		fail("the occ_ tables are missing or out of date: call DB.Migrate, or apply what occ schema prints")
		return nil
	case oldest > driver.SchemaVersion:
		fail("the occ_ tables are from a newer release: upgrade occ")
		return nil
	}

	// The record of the format outlasts a restore that leaves some of the tables out.
	complete := true
	for _, name := range catalog.OwnTables {
		table, err := db.Describe(ctx, "", name)
		if err != nil {
			return err
		}
		if len(table.Columns) == 0 {
			fail("table %s is missing, or hidden from this user: restore it, or create it as occ schema prints it", name)
			complete = false
		}
	}
	// InnoDB and SQLite move their counters past the rows that they are given.
	if complete && db.Engine == dburl.Postgres {
		return r.checkAuditSequence(ctx, db)
	}
	return nil
}

// checkAuditSequence finds a sequence that stayed behind when the entries were copied, as by logical replication.
func (r *Report) checkAuditSequence(ctx context.Context, db *livedb.DB) error {
	sequence, err := db.AuditSequence(ctx)
	switch {
	case err != nil:
		return err
	case !sequence.Readable:
		r.Warnings = append(r.Warnings, Problem{Code: "sequence", Message: fmt.Sprintf(
			"the sequence of occ_audit was not checked: grant this user SELECT on occ_audit and on %s", sequence.Name)})
	case sequence.Behind:
		r.Errors = append(r.Errors, Problem{Code: "sequence", Message: "the sequence of occ_audit is behind its entries, " +
			"so writes fail or their history is out of order; run: SELECT setval(pg_get_serial_sequence('occ_audit', 'id'), max(id)) FROM occ_audit"})
	}
	return nil
}
