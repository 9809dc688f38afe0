package occ

import (
	"context"
	"fmt"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// checkRecordsAreInReach refuses a table whose records a change of PostgreSQL's search path has left
// behind, since a request that is sent again would then be applied twice. The table's history stands
// for all its records: it outlasts the others.
func (db *DB) checkRecordsAreInReach(ctx context.Context, s session.Session, t *row.Table, location driver.Location) error {
	if !t.Audit || !tenancy.IsLoneSchemaInFront(t.Catalog, location) {
		return nil
	}
	format, err := appliedFormat(ctx, s)
	if err != nil || format < driver.SchemaVersion { // the first call asks for Migrate
		return err
	}
	s.Caller, err = db.tenants.Locate(ctx, s.Caller, s)
	if err != nil {
		return err
	}
	former, isHidden := s.BeforePathChanged()
	if !isHidden {
		return nil
	}

	hasHistoryHere, err := auditlog.HasEntries(ctx, s, t.Name)
	if hasHistoryHere || err != nil {
		return err
	}
	// Tenants leave notices in that scope too, which a search passes over.
	const newest = 100
	leftBehind, err := auditlog.NewSearch(s.As(former), auditlog.Query{Table: t.Name}).Next(ctx, newest)
	if len(leftBehind) == 0 || err != nil {
		return err
	}
	return fmt.Errorf("its keys, reviews and history were stored under another search path, and would not be found with %q first: "+
		"put the schema that has the occ_ tables first on the path", location.Schema)
}
